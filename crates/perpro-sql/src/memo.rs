//! SQL that was made for some filters, kept for the next call with the same ones.

use std::{hash::Hash, sync::Arc};

use perpro_policy::Filter;
use quick_cache::sync::Cache;

use crate::{Error, Query};

const CAPACITY: usize = 4096;

pub(crate) struct Memo<K, V>(Cache<(K, Vec<usize>), Arc<Made<V>>>);

/// Callers whose filters differ only in their constants get the same SQL, of which one copy is enough.
pub(crate) struct Texts(Cache<Arc<str>, Arc<str>>);

struct Made<V> {
    value: Arc<V>,
    /// Held so that no other filter can take one of their addresses.
    _filters: Vec<Arc<Filter>>,
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn new() -> Self {
        Self(Cache::new(CAPACITY))
    }

    pub fn get(
        &self,
        key: K,
        filters: &[Arc<Filter>],
        make: impl FnOnce() -> Result<V, Error>,
    ) -> Result<Arc<V>, Error> {
        let key = (key, filters.iter().map(|filter| Arc::as_ptr(filter).addr()).collect());
        if let Some(made) = self.0.get(&key) {
            return Ok(made.value.clone());
        }
        let value = Arc::new(make()?);
        self.0.insert(key, Arc::new(Made { value: value.clone(), _filters: filters.to_vec() }));
        Ok(value)
    }
}

impl Texts {
    pub fn new() -> Self {
        Self(Cache::new(CAPACITY))
    }

    pub fn share(&self, mut query: Query) -> Query {
        match self.0.get(&query.sql) {
            Some(known) => query.sql = known,
            None => self.0.insert(query.sql.clone(), query.sql.clone()),
        }
        query.binds.shrink_to_fit();
        query
    }
}
