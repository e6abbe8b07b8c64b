//! What a tool's body holds while it runs: who called, and what they may reach.

mod effects;
mod end;
mod narrowed;
mod nesting;
mod own;
mod protected;
mod records;
mod statement;
mod transaction;

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use perpro_ledger::CallId;
use perpro_policy::{Entity, Name};
use serde_json::Value as Json;

pub(crate) use narrowed::Narrowed;
#[cfg(feature = "sqlx")]
pub(crate) use nesting::{Turn, misuse};
pub use protected::Protected;
pub(crate) use transaction::Participant;

use crate::{
    Denied, Guard, Refusal,
    authority::{Facts, Target},
    envelope::{decide::Decision, trace::Trace},
};

/// A call that was permitted. It is the only way to records, and it is dead once the call ends.
///
/// A denial is final: whatever the body does with the error, the call is rolled back and its result is dropped.
#[derive(Clone)]
pub struct Call(Arc<Running>);

struct Running {
    trace: Arc<Trace>,
    decision: Decision,
    narrowed: Narrowed,
    progress: Mutex<Progress>,
    transaction: Arc<tokio::sync::Mutex<Option<Box<dyn Participant>>>>,
    /// Held alone by an inner call that works in the transaction, and shared by statements from outside the body.
    turn: Arc<tokio::sync::RwLock<()>>,
}

#[derive(Default)]
struct Progress {
    has_ended: bool,
    is_checked: bool,
    /// An effect that no rollback reaches may have begun. `None` where the tool has not said.
    has_sent: Option<bool>,
    /// A call within this one had such an effect.
    inner_has_sent: bool,
    is_committing: bool,
    keeps_budget: bool,
    /// Resources that the tool has yet to check.
    unchecked: Vec<Target>,
    refusal: Option<Refusal>,
}

impl Call {
    /// Its id in the ledger.
    pub fn id(&self) -> CallId {
        self.0.trace.id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.0.trace.name
    }

    /// The tool's guard.
    pub fn guard(&self) -> &Guard {
        &self.0.decision.tool.guard
    }

    /// The subject of the principal.
    pub fn subject(&self) -> &str {
        &self.0.decision.actor.subject
    }

    /// The agent's identifier.
    pub fn agent(&self) -> &str {
        &self.0.decision.actor.agent
    }

    /// The principal, as far as the policy reads it.
    pub fn principal(&self) -> &Entity {
        self.0.decision.actor.principal()
    }

    /// The arguments, as they were decided on and recorded.
    pub fn arguments(&self) -> &Json {
        &self.0.trace.arguments
    }

    /// The facts, as they were decided on and recorded.
    pub fn facts(&self) -> &Facts {
        &self.0.decision.facts
    }

    /// Denies the call, by a rule of the host's own or one in [`rule`](crate::policy::rule).
    pub fn deny(&self, rule: impl Into<Name>) -> Denied {
        self.refuse(Refusal::denied(rule))
    }

    /// Denies the call for its arguments. The agent is told `problem`, so it must repeat no data.
    pub fn invalid(&self, problem: impl fmt::Display) -> Denied {
        self.refuse(Refusal::invalid(problem))
    }

    pub(crate) fn new(trace: Arc<Trace>, decision: Decision, narrowed: Narrowed) -> Self {
        let progress = Mutex::new(Progress { unchecked: decision.deferred.clone(), ..Progress::default() });
        let (transaction, turn) = Default::default();
        Self(Arc::new(Running { trace, decision, narrowed, progress, transaction, turn }))
    }

    pub(crate) fn trace(&self) -> &Trace {
        &self.0.trace
    }

    pub(crate) fn decision(&self) -> &Decision {
        &self.0.decision
    }

    /// Fails once the call has ended or been refused.
    pub(crate) fn alive(&self) -> Result<(), Denied> {
        let progress = self.0.progress.lock();
        match &progress.refusal {
            Some(refusal) => Err(Denied { rule: refusal.rule.clone() }),
            None if progress.has_ended => Err(Denied { rule: "call_ended".into() }),
            None => Ok(()),
        }
    }

    /// Ends the call in this way, unless it was refused already.
    pub(crate) fn refuse(&self, refusal: impl Into<Refusal>) -> Denied {
        Denied { rule: self.0.progress.lock().refusal.get_or_insert(refusal.into()).rule.clone() }
    }

    /// Ends the call as an error of the database's.
    pub(crate) fn fail(&self, error: perpro_db::Error) -> Denied {
        self.refuse(perpro_sql::Error::from(error))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("id", &self.id()).field("tool", &self.tool()).finish_non_exhaustive()
    }
}
