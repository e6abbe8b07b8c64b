//! Quick reads that arrive together share a connection and a round trip.
//!
//! For such a read, waking a server's process and being woken by it costs more than the statement does. Each is still
//! a statement of its own, sent after its call began. One that fails or is held up in a convoy runs again alone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout},
};

use crate::{
    Limit, Result, Rows, Value,
    driver::Query,
    gather,
    pool::{Pool, State},
};

/// A statement joins convoys once it has taken less than this alone.
const QUICK: Duration = Duration::from_millis(1);
/// It leaves them when one takes this much for each read: several connections would then have been quicker.
const SLOW: Duration = Duration::from_millis(3);
/// The longest that a read waits behind one that turns out to be slow.
const PATIENCE: Duration = Duration::from_millis(50);
/// How long the statements of such a convoy then travel alone.
const BAN: Duration = Duration::from_secs(10);
const MOST_READS: usize = 16;
const MOST_STATEMENTS: usize = 1024;

pub(crate) struct Convoys {
    pool: Arc<Pool>,
    statements: Mutex<HashMap<Arc<str>, Standing>>,
    /// The convoy that has yet to leave, unless it is full or closed.
    next: Mutex<mpsc::Sender<Read>>,
}

enum Standing {
    Quick,
    BannedUntil(Instant),
}

/// A read in a convoy. Dropping it sends it on alone.
pub(crate) struct Read {
    sql: Arc<str>,
    parameters: Vec<Value>,
    limit: Limit,
    reply: oneshot::Sender<Result<Rows>>,
}

impl Convoys {
    pub fn new(pool: Arc<Pool>) -> Arc<Self> {
        Arc::new(Self { pool, statements: Mutex::default(), next: Mutex::new(mpsc::channel(1).0) })
    }

    /// The rows, if the read could travel with others.
    pub async fn join(self: &Arc<Self>, Query { sql, parameters, limit, .. }: Query<'_>) -> Option<Result<Rows>> {
        let sql = match self.statements.lock().get_key_value(sql) {
            Some((sql, Standing::Quick)) if self.pool.is_in_use() => sql.clone(),
            _ => return None,
        };
        let (reply, rows) = oneshot::channel();
        self.board(Read { sql, parameters: parameters.to_vec(), limit, reply });
        rows.await.ok()
    }

    /// Notes how long a read took alone.
    pub fn note(&self, sql: &str, time: Duration) {
        if time >= QUICK {
            return;
        }
        let mut statements = self.statements.lock();
        let may_join = |standing: &Standing| matches!(standing, Standing::BannedUntil(end) if *end <= Instant::now());
        if statements.get(sql).is_none_or(may_join) {
            if statements.len() >= MOST_STATEMENTS {
                statements.clear();
            }
            statements.insert(sql.into(), Standing::Quick);
        }
    }

    fn board(self: &Arc<Self>, read: Read) {
        let mut next = self.next.lock();
        let Err(refused) = next.try_send(read) else { return };
        let (convoy, boarded) = mpsc::channel(MOST_READS);
        let _ = convoy.try_send(refused.into_inner());
        *next = convoy;
        tokio::spawn(self.clone().travel(boarded));
    }

    async fn travel(self: Arc<Self>, mut boarded: mpsc::Receiver<Read>) -> Option<()> {
        gather(|| boarded.len()).await;
        let (lease, mut reads) = (self.pool.lease().await, Vec::new());
        boarded.close();
        while boarded.recv_many(&mut reads, MOST_READS).await > 0 {}
        reads.retain(|read| !read.reply.is_closed());
        let mut lease = match lease {
            Ok(lease) => lease,
            Err(error) => {
                reads.into_iter().for_each(|read| drop(read.reply.send(Err(error.clone()))));
                return None;
            }
        };
        let (statements, start): (Vec<_>, _) = (reads.iter().map(|read| read.sql.clone()).collect(), Instant::now());
        let done = timeout(PATIENCE, lease.start().ok()?.read_together(reads)).await;
        if done.is_err() || start.elapsed() >= SLOW * statements.len() as u32 {
            let end = Instant::now() + if done.is_err() { BAN } else { Duration::ZERO };
            self.statements.lock().extend(statements.into_iter().map(|sql| (sql, Standing::BannedUntil(end))));
        }
        // Unfinished, the lease cancels what is still running.
        let done = done.ok()?;
        lease.finish(&done, State::Clean);
        lease.was_stale(&done);
        Some(())
    }
}

impl Read {
    pub fn query(&self) -> Query<'_> {
        Query { sql: &self.sql, parameters: &self.parameters, limit: self.limit, visitor: None }
    }

    pub fn answer(self, rows: Rows) {
        let _ = self.reply.send(Ok(rows));
    }
}
