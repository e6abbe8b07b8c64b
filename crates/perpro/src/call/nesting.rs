//! What a call owes to the calls that it was made in.

use std::{iter::successors, sync::Arc};

use perpro_db::{Error, ErrorKind};

use super::Call;
use crate::{Denied, Effects, envelope, trial::Trial};

impl Call {
    /// The call whose transaction this one works in.
    pub(crate) fn outer(&self) -> Option<&Self> {
        let trace = self.trace();
        let outer = trace.parent.as_ref().filter(|parent| Arc::ptr_eq(&parent.trace().core, &trace.core));
        #[cfg(feature = "sqlx")]
        let outer = outer.filter(|outer| outer.trace().lent == trace.lent);
        outer
    }

    /// Fails the call if it may have effects, and a call around it only reads or is over.
    pub(super) fn require_leave(&self) -> Result<(), Denied> {
        let mut around = self.ancestors().filter(|_| self.guard().effects != Effects::None);
        around.try_for_each(|call| match call.guard().effects {
            Effects::None => Err(self.misused("a tool that only reads called one that may write")),
            _ => call.alive().map_err(|_| self.misused(OUTER_IS_OVER)),
        })
    }

    /// Fails the call if one within it is running on this task. Its statement would wait for that one for ever.
    pub(super) fn require_turn(&self) -> Result<(), Denied> {
        let current = envelope::current();
        match successors(current.as_ref(), |call| call.outer()).skip(1).any(|call| call.id() == self.id()) {
            true => Err(self.misused("a call within another must use its own connection")),
            false => Ok(()),
        }
    }

    /// An effect that no rollback reaches is one of the calls around this one too, so none of them can be a denial.
    pub(super) fn pass_on_effects(&self) {
        if self.has_sent() == Some(true) {
            self.ancestors().for_each(|call| call.0.progress.lock().inner_has_sent = true);
        }
    }

    /// The trial that watches and rolls back this call's transaction. A savepoint is left to the call around it.
    pub(super) fn trial(&self) -> Option<&Trial> {
        self.trace().trial.as_deref().filter(|_| self.outer().is_none_or(|outer| outer.trace().trial.is_none()))
    }

    /// Fails the call for a mistake in the host's code.
    pub(super) fn misused(&self, message: &str) -> Denied {
        self.fail(misuse(message))
    }

    fn ancestors(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |call| call.trace().parent.as_ref()).skip(1)
    }
}

pub(crate) const OUTER_IS_OVER: &str = "the call around this one is over";

/// A mistake in the host's code. Its text holds no data, so it is logged.
pub(crate) fn misuse(message: &str) -> Error {
    tracing::error!("{message}");
    Error::new(ErrorKind::Configuration, message)
}
