//! What a call owes to the calls that it was made in.

use std::{iter::successors, sync::Arc};

use perpro_db::{Error, ErrorKind};
use tokio::sync::{OwnedRwLockWriteGuard, RwLockReadGuard};

use super::{Call, Participant, transaction::Held};
use crate::{Denied, Effects, envelope, trial::Trial};

/// An inner call's claim on the transaction around it, which it keeps until it ends.
pub(crate) type Turn = OwnedRwLockWriteGuard<()>;

const OUTER_IS_OVER: &str = "the call around this one is over";

impl Call {
    /// The call whose transaction this one works in.
    pub(crate) fn outer(&self) -> Option<&Self> {
        let (trace, parent) = (self.trace(), self.trace().parent.as_ref()?);
        #[cfg(feature = "sqlx")]
        if trace.lent.is_some() || parent.trace().lent.is_some() {
            return (trace.lent == parent.trace().lent).then_some(parent);
        }
        Arc::ptr_eq(&trace.core, &parent.trace().core).then_some(parent)
    }

    /// Fails the call if it may have effects, and a call around it only reads or is over.
    pub(super) fn require_leave(&self) -> Result<(), Denied> {
        let mut around = self.ancestors().filter(|_| self.guard().effects != Effects::None);
        around.try_for_each(|call| match call.guard().effects {
            Effects::None => Err(self.misused("a tool that only reads called one that may write")),
            _ => call.alive().map_err(|_| self.misused(OUTER_IS_OVER)),
        })
    }

    /// This call's transaction, for a call within it.
    pub(crate) async fn give_turn<P: Participant>(
        &self,
        begin: impl Future<Output = Result<P, Error>>,
    ) -> Result<(Held<P>, Turn), Error> {
        let turn = self.0.turn.clone().write_owned().await;
        Ok((self.transaction(None, begin).await.map_err(|_| misuse(OUTER_IS_OVER))?, turn))
    }

    /// Lets a statement wait for an inner call only in this call's own body. From anywhere else it fails the call,
    /// since the inner one may be waiting for that statement. The guard keeps inner calls from getting ahead of it.
    pub(super) fn require_turn(&self) -> Result<Option<RwLockReadGuard<'_, ()>>, Denied> {
        let current = envelope::current();
        match successors(current.as_ref(), |call| call.outer()).position(|call| call.id() == self.id()) {
            Some(0) => Ok(None),
            Some(_) => Err(self.misused("a call within another must use its own connection")),
            None => self.0.turn.try_read().map(Some).map_err(|_| {
                self.misused("another task used a call's connection while a call within it had the transaction")
            }),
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

    pub(super) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |call| call.trace().parent.as_ref()).skip(1)
    }
}

/// A mistake in the host's code. Its text holds no data, so it is logged.
pub(crate) fn misuse(message: &str) -> Error {
    tracing::error!("{message}");
    Error::new(ErrorKind::Configuration, message)
}
