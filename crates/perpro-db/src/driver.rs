//! What each kind of database provides.

use std::{ops::ControlFlow, sync::Arc};

use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;

use crate::{Description, Field, Isolation, Limit, Result, Rows, Value, Write, convoy::Read};

/// How many prepared statements a connection keeps.
pub(crate) const STATEMENT_CACHE: usize = 256;

pub(crate) type Pending<'a, T> = BoxFuture<'a, Result<T>>;
/// Takes each row in turn, until it has had enough.
pub(crate) type Visitor = Arc<dyn Fn(&[Field<'_>]) -> ControlFlow<()> + Send + Sync>;

/// Opens connections to one database.
pub(crate) trait Connector: Send + Sync {
    fn connect(&self) -> Pending<'_, Box<dyn Connection>>;

    /// How many connections may be opening at one time.
    fn at_once(&self) -> usize {
        Semaphore::MAX_PERMITS
    }
}

/// One session. Outside a transaction it can only read. After one of its futures is dropped, it is only closed.
pub(crate) trait Connection: Send {
    /// Runs a read outside any transaction.
    fn read<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows>;

    /// Sends every read before it waits for any, outside any transaction, and answers those that succeed.
    fn read_together(&mut self, _: Vec<Read>) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Runs a statement in the open transaction.
    fn run<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows>;

    /// Like [`run`](Self::run), for a statement that cannot take long once it has its locks.
    fn run_brief<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        self.run(query)
    }

    /// Runs a write once for each list of parameters, in the open transaction.
    fn run_many<'a>(&'a mut self, sql: &'a str, rows: Vec<Vec<Value>>) -> Pending<'a, u64>;

    fn describe<'a>(&'a mut self, sql: &'a str) -> Pending<'a, Description>;

    fn script<'a>(&'a mut self, sql: &'a str) -> Pending<'a, ()>;

    fn begin(&mut self, access: Access, isolation: Isolation) -> Pending<'_, ()>;

    fn commit(&mut self) -> Pending<'_, ()> {
        self.script("COMMIT")
    }

    /// Runs each write as [`run_many`](Self::run_many) does, and commits if all succeed.
    fn commit_after(&mut self, writes: Vec<Write>) -> Pending<'_, ()> {
        Box::pin(async move {
            for (sql, rows) in writes {
                self.run_many(sql, rows).await?;
            }
            self.commit().await
        })
    }

    fn rollback(&mut self) -> Pending<'_, ()> {
        self.script("ROLLBACK")
    }

    /// Whether the session is known to be of no further use.
    fn is_spent(&self) -> bool {
        false
    }

    /// Stops any running statement and ends the session, which undoes its transaction.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub sql: &'a str,
    pub parameters: &'a [Value],
    pub limit: Limit,
    /// Gets the rows of a [`read`](Connection::read), which are then not kept.
    pub visitor: Option<&'a Visitor>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}
