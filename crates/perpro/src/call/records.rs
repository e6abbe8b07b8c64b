//! Checks of records that do not come through the call's own statements.

use std::sync::Arc;

use perpro_policy::{Filter, Lookup, Record, Typed, action, rule};
use perpro_sql::{Condition, Found, Lock, Scope, Shape};
use serde_json::Value as Json;

use super::Call;
use crate::{Data, Denied, authority::Target};

impl Call {
    /// Gives back `record` if the tool's action is permitted on it, and otherwise denies the call. So does `None`,
    /// so that a missing record reads the same as a foreign one.
    pub fn check<T: Typed>(&self, record: impl Lookup<Record = T>) -> Result<T, Denied> {
        self.check_for(&self.guard().action, record)
    }

    /// Like [`check`](Self::check), for another action, such as `read` on a record that the tool only looks at.
    pub fn check_for<T: Typed>(&self, action: &str, record: impl Lookup<Record = T>) -> Result<T, Denied> {
        let filter = self.filter(T::TYPE, action)?;
        let record = record.found().filter(|record| filter.matches(record));
        let record = record.ok_or_else(|| self.deny(rule::OUT_OF_SCOPE_RECORD))?;
        if action == self.guard().action() {
            self.decided_by(&filter, &record);
            self.vouch(T::TYPE, &record.id());
        }
        self.record(T::TYPE, [record.id()]);
        Ok(record)
    }

    /// Those of `records` that the caller may see. They are recorded as returned.
    pub fn keep<T: Typed>(&self, records: impl IntoIterator<Item = T>) -> Result<Vec<T>, Denied> {
        let action = self.guard().action_on_rows().unwrap_or(action::READ);
        let filter = self.filter(T::TYPE, action)?;
        let kept: Vec<_> = records.into_iter().filter(|record| filter.matches(record)).collect();
        kept.first().into_iter().for_each(|first| self.decided_by(&filter, first));
        self.record(T::TYPE, kept.iter().map(Typed::id));
        Ok(kept)
    }

    /// The records of a type on which the policy and the delegations permit `action`.
    ///
    /// A tool that applies the filter itself must then [`record`](Self::record) what it returns or changes.
    pub fn filter(&self, record_type: &str, action: &str) -> Result<Arc<Filter>, Denied> {
        self.reach(record_type)?;
        self.scope().filter(record_type, action, false).map_err(|error| self.refuse(error))
    }

    /// The same filter as SQL with binds, for a driver that Perpro cannot scope. It is a condition on the type's
    /// table under `alias`, and masks no column.
    pub fn condition(&self, record_type: &str, action: &str, alias: &str) -> Result<Condition, Denied> {
        let filter = self.filter(record_type, action)?;
        let data = self.0.trace.core.table_of(record_type).ok_or_else(|| self.deny(rule::POLICY_ERROR))?;
        data.rewriter.condition_as(record_type, alias, &filter, Shape::Set).map_err(|error| self.refuse(error))
    }

    /// For each id, the row that has it and whether each of `actions` is permitted on it, from one query for up
    /// to 100,000 ids. Nothing is recorded, and a row that is missing denies nothing.
    pub async fn permitted(
        &self,
        record_type: &str,
        actions: &[&str],
        ids: &[Json],
    ) -> Result<Vec<Option<Found>>, Denied> {
        let (data, filters) = self.table_filters(record_type, actions)?;
        let found = data.rewriter.check(&mut &data.database, record_type, &filters, ids, Lock::None).await;
        found.map_err(|error| self.refuse(error))
    }

    /// For each of `actions`, whether each id names a row on which it is permitted. It is
    /// [`permitted`](Self::permitted) with less to say, and faster for many ids.
    pub async fn matching(&self, record_type: &str, actions: &[&str], ids: &[Json]) -> Result<Vec<Vec<bool>>, Denied> {
        let (data, filters) = self.table_filters(record_type, actions)?;
        let matching = data.rewriter.matching(&mut &data.database, record_type, &filters, ids).await;
        matching.map_err(|error| self.refuse(error))
    }

    /// Says that the tool has held its records of this type to the policy, and lists them in the ledger. That lets
    /// its result leave, even with no ids.
    pub fn record(&self, record_type: &str, ids: impl IntoIterator<Item = String>) {
        let mut ids = ids.into_iter().peekable();
        self.checked(ids.peek().is_some());
        self.0.trace.notes.lock().add(record_type, ids);
    }

    /// Says that the tool's action is permitted on a resource that only the tool could load.
    pub fn vouch(&self, record_type: &str, id: &str) {
        let is_it = |target: &Target| matches!(target, Target::Record { record_type: t, id: i } if **t == *record_type && i == id);
        self.0.progress.lock().unchecked.retain(|target| !is_it(target));
    }

    /// Lets the result leave.
    pub(super) fn checked(&self, found_any: bool) {
        self.0.progress.lock().is_checked = true;
        self.0.trace.trial.iter().for_each(|trial| trial.seen.lock().reached |= found_any);
    }

    fn table_filters(&self, record_type: &str, actions: &[&str]) -> Result<(&Data, Vec<Arc<Filter>>), Denied> {
        let filters = actions.iter().map(|action| self.filter(record_type, action)).collect::<Result<_, _>>()?;
        Ok((self.0.trace.core.table_of(record_type).ok_or_else(|| self.deny(rule::POLICY_ERROR))?, filters))
    }

    /// Where nothing more specific has decided, the ledger names the permit that lets the first record through.
    fn decided_by(&self, filter: &Filter, record: &dyn Record) {
        let is_first = !self.0.progress.lock().is_checked;
        if is_first && let Some(rule) = filter.deciding_rule(record) {
            self.0.trace.notes.lock().rule = Some(rule.clone());
        }
    }
}
