//! Ties record types to the principal, along their links.

use std::collections::{BTreeMap, BTreeSet};

use perpro_sql::{Model, catalog::Table, model::Record};

use super::{
    names::words,
    roles::Role,
    secrets::is_confidential,
    written::{access, attribute},
};

/// Longer and wider rules are for a person to write.
const MAX_LINKS: usize = 5;
const MAX_PATHS: usize = 8;

/// When a record belongs to the principal.
#[derive(Clone)]
pub enum Owner {
    /// It is the principal.
    Itself,
    /// The record at the end of a link does.
    Through { link: String, optional: bool, owner: Box<Owner> },
    /// It names the principal in any of several links, as a message does its sender and its recipient.
    Any(Vec<Owner>),
    /// It has several owned parents, or one and a creator. Which of them should count is not known, so all must.
    All(Vec<Owner>),
}

/// A link, and what it seems to mean.
struct Key<'a> {
    link: &'a str,
    column: &'a str,
    optional: bool,
    to: &'a str,
    role: Role,
}

/// The owner of each record type that has one.
pub fn owners<'a>(model: &'a Model, principal: &'a str) -> BTreeMap<&'a str, Owner> {
    let mut owners = BTreeMap::from([(principal, Owner::Itself)]);
    let (mut children, mut creators, mut personal) = (BTreeMap::new(), Vec::new(), BTreeSet::from([principal]));
    let people_table = model.record(principal).and_then(|record| record.table.as_deref());
    for record in model.records().filter(|record| *record.name != *principal) {
        let (people, mut parents): (Vec<_>, Vec<_>) =
            keys(model, record).into_iter().partition(|it| it.to == principal);
        let (created, named): (Vec<_>, Vec<_>) = people.into_iter().partition(|key| key.role == Role::Creator);
        // A row that names people is not its parent's owner's: whoever wrote a post must not see who flagged it.
        if record.table.as_ref().is_none_or(|table| is_confidential(table)) {
            personal.insert(&*record.name);
        } else if named.is_empty() && !people_table.is_some_and(|people| names_without_link(record, people)) {
            parents.retain(|key| !matches!(key.role, Role::Actor | Role::Bystander));
            creators.extend(any_of(&created).map(|owner| (&*record.name, owner)));
            children.insert(&*record.name, parents.into_iter().chain(created).collect());
        } else {
            personal.insert(&*record.name);
            owners.extend(any_of(readers(&named)).map(|owner| (&*record.name, owner)));
        }
    }
    let descendants = inherit(&mut owners, &children, personal);
    // These come last, so that nothing is inherited: whoever created a plan does not own its subscriptions.
    owners.extend(creators.into_iter().filter(|(name, _)| !descendants.contains(name)));
    owners
}

/// The links that could tell whose a record is.
fn keys<'a>(model: &'a Model, record: &'a Record) -> Vec<Key<'a>> {
    let keys = record.shape.links.iter().filter_map(|(name, link)| {
        let role = Role::of(&link.field, &model.record(&link.to)?.table.as_ref()?.name);
        let optional = record.shape.attributes.get(&link.field)?.optional;
        Some(Key { link: name, column: &link.field, optional, to: &link.to, role })
    });
    let mut seen = BTreeSet::new();
    keys.filter(|key| key.role != Role::Trace && key.to != &*record.name && seen.insert((key.column, key.to))).collect()
}

/// Whether a column names a person although no rule can follow it, as a `user_id` with no foreign key does.
fn names_without_link(record: &Record, people: &Table) -> bool {
    let Some(table) = &record.table else { return false };
    let is_link = |column: &str| record.shape.links.values().any(|link| *link.field == *column);
    table.columns.iter().map(|column| &column.name).filter(|column| !is_link(column)).any(|column| {
        let is_key = table.foreign_keys.iter().any(|key| key.leads_to(people) && key.columns.contains(column));
        match Role::of(column, &people.name) {
            Role::Trace => false,
            Role::Plain => true,
            Role::Party | Role::Author => is_key || words(column).last().is_some_and(|word| word == "id"),
            _ => is_key,
        }
    })
}

/// Those of a record's keys to the principal that let them read it.
fn readers<'k, 'a>(keys: &'k [Key<'a>]) -> impl Iterator<Item = &'k Key<'a>> {
    keys.iter().filter(|key| match key.role {
        Role::Party | Role::Author => true,
        Role::Plain => keys.iter().all(|other| !matches!(other.role, Role::Author | Role::Actor)),
        Role::Unknown => keys.len() == 1,
        Role::Creator | Role::Trace | Role::Actor | Role::Bystander => false,
    })
}

fn any_of<'k>(keys: impl IntoIterator<Item = &'k Key<'k>>) -> Option<Owner> {
    Owner::Any(keys.into_iter().map(|key| key.leading_to(Owner::Itself)).collect()).if_plain()
}

/// Gives `children` the owners of their parents. Returns the `personal` types, and every type below them.
fn inherit<'a>(
    owners: &mut BTreeMap<&'a str, Owner>,
    children: &BTreeMap<&'a str, Vec<Key<'a>>>,
    personal: BTreeSet<&'a str>,
) -> BTreeSet<&'a str> {
    let mut reaching = personal;
    let mut unvisited = Vec::from_iter(reaching.iter().copied());
    while let Some(parent) = unvisited.pop() {
        let leads_up = |key: &Key| key.to == parent && key.role != Role::Creator;
        let below = children.iter().filter(|(_, keys)| keys.iter().any(leads_up));
        unvisited.extend(below.map(|(name, _)| *name).filter(|name| reaching.insert(name)));
    }
    // A type waits for all such parents, since the nearest may be a mere label. So a cycle stays closed,
    // and so does whatever is below a personal type that is closed.
    for _ in 1..MAX_LINKS {
        let tied = children.iter().filter(|(name, _)| reaching.contains(*name)).filter_map(|(name, keys)| {
            let parents = keys.iter().filter(|key| reaching.contains(key.to));
            let parents = parents.map(|key| Some(key.leading_to(owners.get(key.to)?.clone())));
            Some((*name, Owner::All(parents.collect::<Option<_>>()?).if_plain()?))
        });
        owners.extend(tied.collect::<Vec<_>>());
    }
    reaching
}

impl Key<'_> {
    fn leading_to(&self, owner: Owner) -> Owner {
        Owner::Through { link: self.link.into(), optional: self.optional, owner: owner.into() }
    }
}

impl Owner {
    /// The condition on `record`, in Cedar.
    pub fn condition(&self, record: &str) -> String {
        let each = |owners: &[Self]| owners.iter().map(|owner| owner.condition(record)).collect::<Vec<_>>();
        match self {
            Self::Itself => format!("{record} == principal"),
            Self::Through { link, optional, owner } => {
                let condition = owner.condition(&access(record, link));
                if *optional { format!("{record} has {} && {condition}", attribute(link)) } else { condition }
            }
            Self::Any(owners) if owners.len() > 1 => format!("({})", each(owners).join(" || ")),
            Self::Any(owners) | Self::All(owners) => each(owners).join(" && "),
        }
    }

    /// How many links each path to the principal has.
    pub fn lengths(&self) -> Vec<usize> {
        match self {
            Self::Itself => vec![0],
            Self::Through { owner, .. } => owner.lengths().into_iter().map(|links| links + 1).collect(),
            Self::Any(owners) | Self::All(owners) => owners.iter().flat_map(Self::lengths).collect(),
        }
    }

    /// Itself, if it has a path to the principal, and not too many.
    fn if_plain(self) -> Option<Self> {
        (1..=MAX_PATHS).contains(&self.lengths().len()).then_some(self)
    }
}
