//! Statements that take effect together or not at all.

use std::fmt;

use crate::{
    Description, Dialect, Error, ErrorKind, Limit, Result, Rows, Value,
    driver::{Connection, Query},
    pool::{Lease, State},
};

/// An open transaction. Dropping it rolls it back.
///
/// Once a statement has failed or been dropped, everything else fails too, the commit included.
pub struct Transaction {
    lease: Lease,
    dialect: Dialect,
    failed: bool,
}

/// What a transaction may see of concurrent ones. SQLite is always serializable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// Each statement sees what was committed before it began.
    ReadCommitted,
    /// Every read sees the data as of the first.
    RepeatableRead,
    /// As if serializable transactions ran one at a time.
    Serializable,
}

/// A statement that writes the rows which its parameters name, and a list of those for each time that it is to run.
pub type Write = (&'static str, Vec<Vec<Value>>);

impl Transaction {
    /// The kind of database.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Runs one statement.
    pub async fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Rows> {
        self.query_up_to(sql, parameters, Limit::NONE).await
    }

    /// Runs one statement, and keeps its rows up to the limit. A write runs to its end all the same.
    pub async fn query_up_to(&mut self, sql: &str, parameters: &[Value], limit: Limit) -> Result<Rows> {
        let rows = self.start()?.run(Query { sql, parameters, limit, visitor: None }).await;
        self.finish(rows)
    }

    /// Runs a statement that reaches one row by its key, and no other. SQLite then does without a blocking thread, so
    /// dropping the future does not stop it.
    pub async fn query_one_row(&mut self, sql: &str, parameters: &[Value]) -> Result<Rows> {
        let rows = self.start()?.run_brief(Query { sql, parameters, limit: Limit::NONE, visitor: None }).await;
        self.finish(rows)
    }

    /// Runs one write, and gives the number of rows that it matched.
    pub async fn execute(&mut self, sql: &str, parameters: &[Value]) -> Result<u64> {
        Ok(self.query_up_to(sql, parameters, Limit::rows(0)).await?.changed)
    }

    /// Runs one write for each list of parameters, faster than one by one, and within one time limit.
    pub async fn execute_many(&mut self, sql: &str, rows: Vec<Vec<Value>>) -> Result<u64> {
        let changed = self.start()?.run_many(sql, rows).await;
        self.finish(changed)
    }

    /// Runs several statements that have no parameters. On MySQL, a change of schema commits the transaction.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        let done = self.start()?.script(sql).await;
        self.finish(done)
    }

    /// Makes the changes permanent.
    pub async fn commit(self) -> Result<()> {
        self.commit_after(Vec::new()).await
    }

    /// Runs these writes and commits, with fewer waits than one by one. If any fails, nothing is committed.
    pub async fn commit_after(mut self, writes: Vec<Write>) -> Result<()> {
        let connection = self.start()?;
        let committed = if writes.is_empty() { connection.commit() } else { connection.commit_after(writes) }.await;
        self.lease.finish(&committed, if committed.is_ok() { State::Clean } else { State::InTransaction });
        committed.map_err(|error| match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Timeout | ErrorKind::Other => {
                Error::new(ErrorKind::CommitUnknown, format!("the commit may or may not have happened: {error}"))
            }
            _ => error,
        })
    }

    /// Undoes the changes, and waits until the locks are released.
    pub async fn rollback(mut self) {
        if let Ok(connection) = self.lease.start()
            && connection.rollback().await.is_ok()
        {
            self.lease.finish(&Ok(()), State::Clean);
        }
        self.lease.release().await;
    }

    pub(crate) fn new(lease: Lease, dialect: Dialect) -> Self {
        Self { lease, dialect, failed: false }
    }

    pub(crate) async fn describe(&mut self, sql: &str) -> Result<Description> {
        let description = self.start()?.describe(sql).await;
        self.finish(description)
    }

    fn start(&mut self) -> Result<&mut dyn Connection> {
        if self.failed {
            return Err(Error::new(ErrorKind::Other, "the transaction ended when an earlier statement failed"));
        }
        self.lease.start()
    }

    fn finish<T>(&mut self, result: Result<T>) -> Result<T> {
        self.failed = result.is_err();
        self.lease.finish(&result, State::InTransaction);
        result
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("dialect", &self.dialect).finish_non_exhaustive()
    }
}
