//! Statements, run within the call's scope.

use std::borrow::Cow;

use perpro_db::{ErrorKind, Limit};
use perpro_policy::rule;
use perpro_sql::{Output, Records, Statement, StatementKind};
use tokio::sync::RwLockReadGuard;

use super::Call;
use crate::{Data, Denied, Effects};

impl Call {
    /// Runs a statement on Perpro's own connection, with the call's arguments as its `:name` parameters. Gives
    /// `{"rows": [...], "truncated": false}`, or for a write `{"changed": n}`. If it fails, so does the call.
    pub async fn statement(&self, statement: &Statement, limit: Limit) -> Result<String, Denied> {
        let _turn = self.permit(statement)?;
        let Data { database, .. } = self.0.trace.core.data.as_ref().ok_or_else(|| self.deny(rule::POLICY_ERROR))?;
        let required = self.guard().action_on_rows().filter(|action| statement.required() != Some(*action));
        let statement =
            required.map_or(Cow::Borrowed(statement), |action| Cow::Owned(statement.clone().requiring(action)));
        let arguments = self.0.decision.tool.bind(&statement, self.arguments(), database.dialect());
        let conclude = |output: Result<Output, _>| {
            let Output { json, records } = output.map_err(|error: perpro_sql::Error| self.refuse(error))?;
            self.note(&statement, records);
            Ok(json)
        };
        // A read joins the calls around it, to see what they have changed.
        if !self.writes() && (self.outer().is_none() || !self.is_in_own().await) {
            return conclude(statement.read(database, self.scope(), &arguments, limit).await);
        }
        Box::pin(async {
            let mut own = self.transaction(statement.target().map(|name| &**name), self.begin_own(database)).await?;
            let transaction = own.transaction().await.map_err(|error| self.fail(error))?;
            // The transaction is still held, so no commit can come between a write and its denial.
            conclude(statement.run(transaction, self.scope(), &arguments, limit).await)
        })
        .await
    }

    /// Denies the call unless it may run this statement. The guard must be kept until it has run.
    pub(crate) fn permit(&self, statement: &Statement) -> Result<Option<RwLockReadGuard<'_, ()>>, Denied> {
        self.alive()?;
        let turn = self.require_turn()?;
        if statement.kind() != StatementKind::Read && self.guard().effects == Effects::None {
            let error = perpro_db::Error::new(ErrorKind::ReadOnly, "a tool that only reads tried to write");
            return Err(self.refuse(crate::Refusal::denied(rule::TOOL_NOT_PERMITTED).because(error)));
        }
        statement.types().iter().try_for_each(|record_type| self.reach(record_type))?;
        Ok(turn)
    }

    /// Lists what a statement returned or changed. One that names no table is no reason to let a result leave.
    pub(crate) fn note(&self, statement: &Statement, records: Records) {
        if statement.types().is_empty() {
            return;
        }
        self.checked(!records.ids.is_empty() || records.partial.values().any(|rows| *rows > 0));
        let mut notes = self.0.trace.notes.lock();
        match notes.records.is_empty() {
            true => notes.records = records.ids,
            false => records.ids.into_iter().for_each(|(record_type, ids)| notes.add(&record_type, ids)),
        }
        records
            .partial
            .into_iter()
            .for_each(|(record_type, rows)| *notes.partial.entry(record_type).or_default() += rows);
    }
}
