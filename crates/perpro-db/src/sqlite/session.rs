//! Chooses the thread that a statement runs on.
//!
//! Handing work to another thread costs more than most reads do. So a read is first tried in place, with a small
//! budget and no waiting for locks, and starts again on a blocking thread if that is not enough.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use super::{Watch, blocking, statement};
use crate::{
    Description, ErrorKind, Isolation, Result, Rows, Value, Write,
    driver::{Access, Connection, Pending, Query},
};

/// How long a read may keep an async worker from its other tasks.
const INLINE_BUDGET: Duration = Duration::from_millis(1);

pub(super) struct Session {
    /// Locked for as long as a blocking thread has work on it, even after that work's future is dropped.
    connection: Arc<Mutex<rusqlite::Connection>>,
    watch: Watch,
    access: Access,
    timeout: Duration,
}

impl Session {
    pub fn new(connection: rusqlite::Connection, watch: Watch, access: Access, timeout: Duration) -> Self {
        Self { connection: Arc::new(Mutex::new(connection)), watch, access, timeout }
    }

    /// Gives `None` if the work needs more time, a lock, or declines to run here.
    fn inline<T>(
        &self,
        budget: Duration,
        work: impl FnOnce(&rusqlite::Connection) -> Result<Option<T>>,
    ) -> Option<Result<T>> {
        let connection = self.connection.try_lock().ok()?;
        self.watch.allow(budget, false);
        match work(&connection) {
            Err(error) if error.kind() == ErrorKind::Timeout => None,
            other => other.transpose(),
        }
    }

    async fn elsewhere<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.connection.clone().lock_owned().await;
        self.watch.allow(self.timeout, true);
        blocking(move || work(&connection)).await
    }

    /// Runs a statement that opens or ends a transaction, and has nothing to write to disk.
    async fn control(&self, sql: &'static str) -> Result<()> {
        let work =
            move |connection: &rusqlite::Connection| Ok(connection.prepare_cached(sql)?.raw_execute().map(drop)?);
        match self.inline(self.timeout, |connection| work(connection).map(Some)) {
            Some(done) => done,
            None => self.elsewhere(work).await,
        }
    }
}

impl Connection for Session {
    fn read<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        // A visitor cannot start again, so its read is never tried in place.
        let Some(visitor) = query.visitor.cloned() else { return self.run(query) };
        let (sql, parameters) = (query.sql.to_owned(), query.parameters.to_vec());
        Box::pin(self.elsewhere(move |connection| {
            statement::visit(&mut *connection.prepare_cached(&sql)?, &parameters, &visitor).map(|()| Rows::default())
        }))
    }

    fn run<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        Box::pin(async move {
            let tried = self.inline(INLINE_BUDGET.min(self.timeout), |connection| {
                let mut prepared = connection.prepare_cached(query.sql)?;
                // Interrupting a write would roll back its whole transaction.
                let is_read = prepared.readonly();
                is_read.then(|| statement::run(connection, &mut prepared, query.parameters, query.limit)).transpose()
            });
            if let Some(rows) = tried {
                return rows;
            }
            let (sql, parameters, limit) = (query.sql.to_owned(), query.parameters.to_vec(), query.limit);
            self.elsewhere(move |connection| {
                statement::run(connection, &mut *connection.prepare_cached(&sql)?, &parameters, limit)
            })
            .await
        })
    }

    fn run_many<'a>(&'a mut self, sql: &'a str, rows: Vec<Vec<Value>>) -> Pending<'a, u64> {
        let sql = sql.to_owned();
        Box::pin(self.elsewhere(move |connection| statement::run_many(connection, &sql, &rows)))
    }

    fn describe<'a>(&'a mut self, sql: &'a str) -> Pending<'a, Description> {
        let sql = sql.to_owned();
        Box::pin(self.elsewhere(move |connection| statement::describe(connection, &sql)))
    }

    fn script<'a>(&'a mut self, sql: &'a str) -> Pending<'a, ()> {
        let sql = sql.to_owned();
        Box::pin(self.elsewhere(move |connection| Ok(connection.execute_batch(&sql)?)))
    }

    fn begin(&mut self, access: Access, _: Isolation) -> Pending<'_, ()> {
        Box::pin(self.control(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }))
    }

    fn commit(&mut self) -> Pending<'_, ()> {
        if self.access == Access::Read { self.rollback() } else { self.script("COMMIT") }
    }

    fn commit_after(&mut self, writes: Vec<Write>) -> Pending<'_, ()> {
        Box::pin(self.elsewhere(move |connection| {
            for (sql, rows) in &writes {
                statement::run_many(connection, sql, rows)?;
            }
            Ok(connection.execute_batch("COMMIT")?)
        }))
    }

    fn rollback(&mut self) -> Pending<'_, ()> {
        if self.access == Access::Read { Box::pin(self.control("ROLLBACK")) } else { self.script("ROLLBACK") }
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.watch.cancel();
        Box::pin(async move {
            drop(self.connection.lock().await);
            // Closing may roll back or checkpoint, which takes time.
            let _ = tokio::task::spawn_blocking(move || drop(self)).await;
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.watch.cancel();
    }
}
