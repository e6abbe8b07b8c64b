//! A call that the checks make. It takes the real path, but commits nothing and sends nothing.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use perpro_db::Value;
use perpro_ledger::CallId;
use perpro_policy::Name;
use perpro_sql::Query;

use crate::{Effects, Failure, call::Participant};

/// The trial that is under way on one handle. It goes by the tool's name, so that it holds through any dispatcher.
#[derive(Default)]
pub(crate) struct Trials {
    armed: RwLock<Option<Arc<Trial>>>,
    turn: tokio::sync::Mutex<()>,
}

pub(crate) struct Trial {
    tool: String,
    subject: Option<Arc<str>>,
    plan: Plan,
    pub seen: Mutex<Seen>,
}

#[derive(Clone, Default)]
pub(crate) struct Plan {
    /// Whether the call needs a delegation, as a real one would.
    pub needs_delegation: bool,
    /// Whether it stops once it is decided.
    pub stops: bool,
    /// Whether it may have effects outside the database.
    pub sends: bool,
    /// Writes that its transaction starts with.
    pub disturb: Vec<Query>,
    /// Reads whose rows it must not change, by record type.
    pub watch: Vec<(Name, Query)>,
}

#[derive(Default)]
pub(crate) struct Seen {
    pub call: Option<CallId>,
    pub was_admitted: bool,
    /// It returned or changed a record.
    pub reached: bool,
    pub was_disturbed: bool,
    /// The watched types that it changed.
    pub changed: Vec<Name>,
    before: Vec<Vec<Vec<Value>>>,
}

impl Trials {
    /// Makes every call to `tool` a trial for as long as `calling` runs.
    pub async fn run<T>(
        &self,
        tool: &str,
        subject: Option<Arc<str>>,
        plan: Plan,
        calling: impl Future<Output = T>,
    ) -> (T, Seen) {
        struct Disarm<'a>(&'a Trials);
        impl Drop for Disarm<'_> {
            fn drop(&mut self) {
                *self.0.armed.write() = None;
            }
        }
        let (_turn, _disarm) = (self.turn.lock().await, Disarm(self));
        let trial = Arc::new(Trial { tool: tool.into(), subject, plan, seen: Mutex::default() });
        *self.armed.write() = Some(trial.clone());
        let reply = calling.await;
        (reply, std::mem::take(&mut *trial.seen.lock()))
    }

    pub fn of(&self, tool: &str, call: CallId) -> Option<Arc<Trial>> {
        let trial = self.armed.read().clone().filter(|trial| trial.tool == tool)?;
        trial.seen.lock().call.get_or_insert(call);
        Some(trial)
    }
}

impl Trial {
    pub fn waives_delegation(&self, subject: &str) -> bool {
        !self.plan.needs_delegation && self.subject.as_deref() == Some(subject)
    }

    /// Notes that the call was let through, and fails if its body must not run.
    pub fn admit(&self, effects: Effects) -> Result<(), Failure> {
        self.seen.lock().was_admitted = true;
        let runs = !self.plan.stops && (self.plan.sends || effects != Effects::Outside);
        if runs { Ok(()) } else { Err(Failure::told("A check stopped it before it ran.")) }
    }

    /// Whether even a read must run in a transaction that can write.
    pub fn disturbs(&self) -> bool {
        !self.plan.disturb.is_empty()
    }

    pub async fn after_begin(&self, transaction: &mut dyn Participant) -> perpro_db::Result<()> {
        for write in &self.plan.disturb {
            transaction.run(write, &[]).await?;
        }
        let before = self.watched(transaction).await?;
        let mut seen = self.seen.lock();
        (seen.before, seen.was_disturbed) = (before, self.disturbs());
        Ok(())
    }

    pub async fn instead_of_commit(&self, mut transaction: Box<dyn Participant>) -> perpro_db::Result<()> {
        let after = self.watched(&mut *transaction).await;
        transaction.rollback().await;
        let mut seen = self.seen.lock();
        let compared = self.plan.watch.iter().zip(std::mem::take(&mut seen.before)).zip(after?);
        seen.changed
            .extend(compared.filter(|((_, before), after)| before != after).map(|(((name, _), _), _)| name.clone()));
        Ok(())
    }

    async fn watched(&self, transaction: &mut dyn Participant) -> perpro_db::Result<Vec<Vec<Vec<Value>>>> {
        let mut rows = Vec::new();
        for (_, read) in &self.plan.watch {
            rows.push(transaction.run(read, &[]).await?.rows);
        }
        Ok(rows)
    }
}
