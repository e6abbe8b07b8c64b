//! The one transaction of a call, on Perpro's connection or on the host's.

use std::any::Any;

use futures_util::future::BoxFuture;
use perpro_db::{Database, Error, ErrorKind, Result, Value};
use perpro_sql::{Facts, Lock, Query, Ran, Scope, Session, Statement};
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};

use super::Call;
use crate::{Denied, Effects, Failure, Refusal};

/// A call's transaction, for as long as nothing else can use it.
pub(crate) type Held<P> = OwnedMappedMutexGuard<Option<Box<dyn Participant>>, P>;

/// An open transaction, which the envelope commits or rolls back. Dropping it rolls it back.
pub(crate) trait Participant: Any + Send {
    /// Runs one of the rewriter's own queries.
    fn run<'a>(&'a mut self, query: &'a Query, arguments: &'a [Value]) -> BoxFuture<'a, Result<Ran>>;

    fn commit(self: Box<Self>) -> BoxFuture<'static, Result<()>>;

    fn rollback(self: Box<Self>) -> BoxFuture<'static, ()>;

    /// Locks the rows behind the facts, and reads those again.
    fn lock_facts<'a>(
        &'a mut self,
        statement: &'a Statement,
        database: &'a Database,
        scope: &'a dyn Scope,
        arguments: &'a [Value],
        lock: Lock,
    ) -> BoxFuture<'a, Result<Option<Facts>, perpro_sql::Error>>;
}

impl Call {
    /// Whether the call's statements need a transaction that can write.
    pub(crate) fn writes(&self) -> bool {
        self.guard().effects != Effects::None || self.0.trace.trial.iter().any(|trial| trial.disturbs())
    }

    /// The call's transaction, which `begin` opens the first time. A tool with effects then has its resources and
    /// facts checked again in it. `changing` is the type that is about to be changed, if any.
    pub(crate) async fn transaction<P: Participant>(
        &self,
        changing: Option<&str>,
        begin: impl Future<Output = Result<P>>,
    ) -> Result<Held<P>, Denied> {
        let mut held = self.0.transaction.clone().lock_owned().await;
        // The body may have returned meanwhile, and its call must not commit without this statement.
        self.alive().map_err(|_| self.fail(Error::new(ErrorKind::Other, "a statement outlasted its call")))?;
        if held.is_none() {
            self.require_leave()?;
            let mut begun = Box::new(begin.await.map_err(|error| self.fail(error))?);
            if self.guard().effects != Effects::None
                && let Err(refusal) = self.0.decision.confirm(&self.0.trace, &mut *begun, changing).await
            {
                begun.rollback().await;
                return Err(self.refuse(refusal));
            }
            if let Some(trial) = self.trial() {
                trial.after_begin(&mut *begun).await.map_err(|error| self.fail(error))?;
            }
            self.alive()?;
            *held = Some(begun);
        }
        let mixed = "It used two connections, and a call has one transaction.";
        OwnedMutexGuard::try_map(held, |held| (held.as_deref_mut()? as &mut dyn Any).downcast_mut())
            .map_err(|_| self.refuse(Refusal::failed(Failure::told(mixed))))
    }
}

/// For the rewriter's checks, which have no parameters of their own.
impl Session for &mut (dyn Participant + '_) {
    type Rows = Ran;

    async fn run(&mut self, query: &Query) -> Result<Ran> {
        Participant::run(&mut **self, query, &[]).await
    }

    async fn fetch(&mut self, query: &Query) -> Result<Ran> {
        Participant::run(&mut **self, query, &[]).await
    }
}
