//! The policy's answers for one principal and agent, kept for as long as they cannot change.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use perpro_policy::{Entity, Filter, RecordType};
use quick_cache::{Equivalent, Weighter, sync::Cache};

/// About how many principals are remembered. One with large sets counts as several.
const REMEMBERED: usize = 8192;
const ELEMENTS_PER_PRINCIPAL: usize = 32;
const JOINS: usize = 1024;

/// Filters by record type or tool, action, and whether they are for after an update.
pub(crate) struct Filters<T = Filter>(RwLock<HashMap<Box<str>, Vec<Remembered<T>>>>);

struct Remembered<T> {
    action: Box<str>,
    after: bool,
    filter: Arc<T>,
}

/// The arguments with which a tool may be called.
pub(crate) struct Callable {
    pub filter: Filter,
    /// The parameters that the filter reads. No other need fit a policy's types, as a number with many places does not.
    pub reads: Option<RecordType>,
}

/// The answers about records, and those about tools.
#[derive(Default)]
pub(crate) struct Kept {
    pub records: Filters,
    pub tools: Filters<Callable>,
}

/// A principal as it was read for a call. A change to anything that the policy reads of it makes another.
pub(crate) struct Known {
    pub principal: Arc<Entity>,
    pub kept: Kept,
}

pub(crate) struct Answers {
    known: Cache<Key, Arc<Known>, BySize>,
    joins: Cache<[Arc<Filter>; 2], Arc<Filter>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key(Arc<Entity>, Box<str>);

#[derive(Hash)]
struct KeyRef<'a>(&'a Entity, &'a str);

#[derive(Clone)]
struct BySize;

impl<T> Default for Filters<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> Filters<T> {
    /// Gives the same `Arc` each time, by whose address the rewriter knows the SQL that it made.
    pub fn remember<E>(
        &self,
        (name, action, after): (&str, &str, bool),
        answer: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let find = |kept: &Vec<Remembered<T>>| {
            kept.iter().find(|kept| *kept.action == *action && kept.after == after).map(|kept| kept.filter.clone())
        };
        if let Some(filter) = self.0.read().get(name).and_then(find) {
            return Ok(filter);
        }
        let filter = Arc::new(answer()?);
        let mut filters = self.0.write();
        let kept = filters.entry(name.into()).or_default();
        Ok(find(kept).unwrap_or_else(|| {
            kept.push(Remembered { action: action.into(), after, filter: filter.clone() });
            filter
        }))
    }
}

impl Callable {
    pub fn new(filter: Filter, parameters: Option<&RecordType>) -> Self {
        let reads = parameters.filter(|_| !filter.is_all()).cloned().map(|mut parameters| {
            let read = filter.selection();
            parameters.attributes.retain(|name, _| read.fields.contains(name));
            parameters.sets.retain(|name, _| read.sets.contains(name));
            parameters
        });
        Self { filter, reads }
    }
}

impl Answers {
    pub fn new() -> Self {
        Self { known: Cache::with_weighter(REMEMBERED, REMEMBERED as u64, BySize), joins: Cache::new(JOINS) }
    }

    pub fn of(&self, principal: Entity, agent: &str) -> Arc<Known> {
        self.known.get(&KeyRef(&principal, agent)).unwrap_or_else(|| {
            let known = Arc::new(Known { principal: Arc::new(principal), kept: Kept::default() });
            self.known.insert(Key(known.principal.clone(), agent.into()), known.clone());
            known
        })
    }

    /// What is both permitted and delegated, at one address from call to call.
    pub fn joined(&self, permitted: Arc<Filter>, delegated: &Arc<Filter>) -> Arc<Filter> {
        let both = [permitted, delegated.clone()];
        self.joins.get(&both).unwrap_or_else(|| {
            let joined = Arc::new(Filter::all(both.iter().map(|filter| Filter::clone(filter))));
            self.joins.insert(both, joined.clone());
            joined
        })
    }
}

impl Equivalent<Key> for KeyRef<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        *self.0 == *key.0 && *self.1 == *key.1
    }
}

impl Weighter<Key, Arc<Known>> for BySize {
    fn weight(&self, key: &Key, _: &Arc<Known>) -> u64 {
        (1 + key.0.sets.values().map(Vec::len).sum::<usize>() / ELEMENTS_PER_PRINCIPAL) as u64
    }
}
