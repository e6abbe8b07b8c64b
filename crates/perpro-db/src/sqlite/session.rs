//! Chooses the thread that a statement runs on.
//!
//! Handing work to another thread costs more than most reads do. So a read is first tried in place, with a small
//! budget and no waiting for locks, and starts again on a blocking thread if that is not enough. A write cannot start
//! again, so it stays only if it is known to be brief. A commit stays if it is small and the disk has been quick.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::Mutex,
};

use super::{Watch, blocking, statement};
use crate::{
    Description, ErrorKind, Isolation, Limit, Result, Rows, Value, Write,
    driver::{Access, Connection, Pending, Query},
};

/// How long work may keep an async worker from its other tasks.
const INLINE_BUDGET: Duration = Duration::from_millis(1);
/// How many commits in a row must have kept to that. One could have had nothing to write.
const QUICK_COMMITS: u8 = 4;
/// The most that a commit writes in place. More means that the process is busy, and the worker has other work.
const INLINE_WRITES: Limit = Limit { rows: 5, bytes: 16 << 10 };

pub(super) struct Session {
    /// Locked for as long as a blocking thread has work on it, even after that work's future is dropped.
    connection: Arc<Mutex<rusqlite::Connection>>,
    watch: Watch,
    access: Access,
    timeout: Duration,
    /// How long the open transaction has worked on other threads, which bounds what it has to commit.
    away: Duration,
    quick_commits: u8,
}

impl Session {
    pub fn new(connection: rusqlite::Connection, watch: Watch, access: Access, timeout: Duration) -> Self {
        let connection = Arc::new(Mutex::new(connection));
        Self { connection, watch, access, timeout, away: Duration::ZERO, quick_commits: 0 }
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

    /// For work that is never tried twice, since interrupting a write rolls back its whole transaction.
    async fn here<T>(&self, work: impl FnOnce(&rusqlite::Connection) -> T) -> T {
        let connection = self.connection.lock().await;
        self.watch.allow(self.timeout, false);
        work(&connection)
    }

    async fn elsewhere<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&rusqlite::Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.connection.clone().lock_owned().await;
        self.watch.allow(self.timeout, true);
        let (done, time) = blocking(move || Ok(timed(|| work(&connection)))).await?;
        self.away += time;
        done
    }

    /// Runs a statement that opens or ends a transaction, and has nothing to write to disk.
    async fn control(&mut self, sql: &'static str) -> Result<()> {
        match self.inline(self.timeout, |connection| statement::control(connection, sql).map(Some)) {
            Some(done) => done,
            None => self.elsewhere(move |connection| statement::control(connection, sql)).await,
        }
    }

    fn commits_here(&self, writes: &[Write]) -> bool {
        let rows = || writes.iter().flat_map(|(_, rows)| rows);
        self.quick_commits >= QUICK_COMMITS
            && self.away < INLINE_BUDGET
            // Should the disk stall after all, a runtime with one thread would stop altogether.
            && Handle::current().runtime_flavor() != RuntimeFlavor::CurrentThread
            && rows().count() <= INLINE_WRITES.rows
            && rows().flatten().map(Value::size).sum::<usize>() <= INLINE_WRITES.bytes
    }

    async fn write_and_commit(&mut self, mut writes: Vec<Write>) -> Result<Duration> {
        if self.commits_here(&writes) {
            self.here(|connection| statement::run_writes(connection, &writes)).await?;
            writes.clear();
            match self.here(|connection| (timed_commit(connection), connection.is_autocommit())).await {
                // With no write-ahead log, a commit waits for readers. Until then its transaction stays open.
                (Err(error), false) if error.kind() == ErrorKind::Timeout => {}
                (time, _) => return time,
            }
        }
        self.elsewhere(move |connection| {
            statement::run_writes(connection, &writes)?;
            timed_commit(connection)
        })
        .await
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

    fn run_brief<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        Box::pin(self.here(move |connection| {
            statement::run(connection, &mut *connection.prepare_cached(query.sql)?, query.parameters, query.limit)
        }))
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
        self.away = Duration::ZERO;
        Box::pin(self.control(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }))
    }

    fn commit(&mut self) -> Pending<'_, ()> {
        if self.access == Access::Read { self.rollback() } else { self.commit_after(Vec::new()) }
    }

    fn commit_after(&mut self, writes: Vec<Write>) -> Pending<'_, ()> {
        Box::pin(async move {
            let time = self.write_and_commit(writes).await;
            let was_quick = time.as_ref().is_ok_and(|time| *time < INLINE_BUDGET);
            self.quick_commits = if was_quick { self.quick_commits.saturating_add(1) } else { 0 };
            time.map(drop)
        })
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

fn timed_commit(connection: &rusqlite::Connection) -> Result<Duration> {
    let (done, time) = timed(|| statement::control(connection, "COMMIT"));
    done.map(|()| time)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}
