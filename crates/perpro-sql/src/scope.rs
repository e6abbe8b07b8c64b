//! What one caller may reach.

use std::sync::Arc;

use perpro_policy::{Filter, PolicyError};

/// The filters of one caller.
pub trait Scope: Sync {
    /// The records of `record_type` on which the caller may take `action`. `after` is true while a row is checked
    /// after an update.
    ///
    /// Rewritten SQL is cached by the filter's address, so return the same `Arc` while the answer is unchanged.
    fn filter(&self, record_type: &str, action: &str, after: bool) -> Result<Arc<Filter>, PolicyError>;
}

impl<F: Fn(&str, &str, bool) -> Result<Arc<Filter>, PolicyError> + Sync> Scope for F {
    fn filter(&self, record_type: &str, action: &str, after: bool) -> Result<Arc<Filter>, PolicyError> {
        self(record_type, action, after)
    }
}

/// A record type, an action, and whether it is for after an update.
pub(crate) type Need<'a> = (&'a str, &'a str, bool);

/// The filters that a statement depends on, each asked for once: SQL must be made of the very filters that it is kept
/// under.
pub(crate) struct Asked<'a> {
    needs: Vec<Need<'a>>,
    pub filters: Vec<Arc<Filter>>,
}

impl<'a> Asked<'a> {
    pub fn new(scope: &dyn Scope, all: impl Iterator<Item = Need<'a>>) -> Result<Self, PolicyError> {
        let (mut needs, mut filters) = (Vec::new(), Vec::new());
        for need @ (record_type, action, after) in all {
            if !needs.contains(&need) {
                needs.push(need);
                filters.push(scope.filter(record_type, action, after)?);
            }
        }
        Ok(Self { needs, filters })
    }
}

impl Scope for Asked<'_> {
    fn filter(&self, record_type: &str, action: &str, after: bool) -> Result<Arc<Filter>, PolicyError> {
        let found = self.needs.iter().zip(&self.filters).find(|(need, _)| **need == (record_type, action, after));
        found.map(|(_, filter)| filter.clone()).ok_or_else(|| PolicyError(format!("no filter for `{record_type}`")))
    }
}
