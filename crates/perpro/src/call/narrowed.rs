//! The policy's filters, joined with delegations that cover only some records.

use std::{collections::BTreeMap, sync::Arc};

use perpro_policy::{Filter, Name, PolicyError, rule};
use perpro_sql::Scope;

use super::Call;
use crate::{Denied, authority::Pass, envelope::decide::Decision};

#[derive(Default)]
pub(crate) struct Narrowed {
    /// Whether the delegations were matched against the guard's types, and so say nothing of any other.
    is_by_type: bool,
    records: BTreeMap<Name, Arc<Filter>>,
}

impl Narrowed {
    pub fn new(pass: &Pass, decision: &Decision) -> Self {
        let (types, guard) = (&decision.actor.core.schema.types, &decision.tool.guard);
        let narrow = |name: &Name| Some((name.clone(), pass.narrow(name, types.get(name)?)?.into()));
        let is_by_type = guard.resources.is_empty() && !pass.mark().delegations.is_empty();
        Self { is_by_type, records: guard.types.iter().filter_map(narrow).collect() }
    }
}

impl Call {
    /// Denies the call if it may not go on, or if no delegation was asked about this type.
    pub(crate) fn reach(&self, record_type: &str) -> Result<(), Denied> {
        self.alive()?;
        match self.0.narrowed.is_by_type && !self.guard().types.iter().any(|declared| **declared == *record_type) {
            true => {
                tracing::warn!(tool = self.tool(), record_type, "a tool reached for a type that its guard leaves out");
                Err(self.deny(rule::NO_MATCHING_DELEGATION))
            }
            false => Ok(()),
        }
    }

    /// What this call may reach, for the rewriter.
    pub(crate) fn scope(&self) -> &impl Scope {
        &*self.0
    }
}

impl Scope for super::Running {
    fn filter(&self, record_type: &str, action: &str, after: bool) -> Result<Arc<Filter>, PolicyError> {
        let permitted = self.decision.actor.filter(record_type, action, after)?;
        let Some(delegated) = self.narrowed.records.get(record_type) else { return Ok(permitted) };
        Ok(self.trace.core.answers.joined(permitted, delegated))
    }
}
