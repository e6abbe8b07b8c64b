//! Lends connections in turn, and takes back only those that are clean.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    Error, ErrorKind, Result,
    driver::{Connection, Connector},
};

pub(crate) struct Pool {
    connector: Box<dyn Connector>,
    /// First come, first served.
    turns: Arc<Semaphore>,
    opening: Semaphore,
    /// The most recently used is last, and is lent first: its caches are warm.
    idle: Mutex<Vec<Box<dyn Connection>>>,
    size: usize,
    patience: Duration,
}

/// A borrowed connection. Its turn lasts until it is clean again or closed, so nobody inherits its state.
pub(crate) struct Lease {
    pool: Arc<Pool>,
    held: Option<(Box<dyn Connection>, OwnedSemaphorePermit)>,
    state: State,
    reused: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Clean,
    InTransaction,
    /// A statement may be running, or the link may be broken.
    Unknown,
}

impl Pool {
    pub fn new(connector: impl Connector + 'static, size: usize, patience: Duration) -> Arc<Self> {
        let size = size.clamp(1, Semaphore::MAX_PERMITS);
        let turns = Arc::new(Semaphore::new(size));
        let opening = Semaphore::new(connector.at_once());
        Arc::new(Self { connector: Box::new(connector), turns, opening, idle: Mutex::default(), size, patience })
    }

    pub fn is_in_use(&self) -> bool {
        self.turns.available_permits() < self.size
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let late = |what| Error::new(ErrorKind::Unavailable, format!("{what} within {:?}", self.patience));
        let turn = timeout(self.patience, self.turns.clone().acquire_owned()).await;
        let turn = turn.ok().and_then(Result::ok).ok_or_else(|| late("no database connection became free"))?;
        let idle = || std::iter::from_fn(|| self.idle.lock().pop()).find(|connection| !connection.is_spent());
        let open = async {
            let _opening = self.opening.acquire().await;
            match idle() {
                Some(connection) => Ok((connection, true)),
                None => self.connector.connect().await.map(|connection| (connection, false)),
            }
        };
        let (connection, reused) = match idle() {
            Some(connection) => (connection, true),
            None => timeout(self.patience, Box::pin(open)).await.map_err(|_| late("the database did not answer"))??,
        };
        Ok(Lease { pool: self.clone(), held: Some((connection, turn)), state: State::Clean, reused })
    }
}

impl Lease {
    /// The connection, for one operation. Until [`finish`](Self::finish), its state is unknown.
    pub fn start(&mut self) -> Result<&mut dyn Connection> {
        match &mut self.held {
            Some((connection, _)) if self.state != State::Unknown => {
                self.state = State::Unknown;
                Ok(connection.as_mut())
            }
            _ => Err(Error::new(ErrorKind::Other, "the transaction ended when an earlier statement was interrupted")),
        }
    }

    /// Notes the state that an operation left, unless its failure puts the connection in doubt.
    pub fn finish<T>(&mut self, result: &Result<T>, state: State) {
        let lost = matches!(result.as_ref().map_err(Error::kind), Err(ErrorKind::Unavailable | ErrorKind::Timeout));
        if !lost && self.held.as_ref().is_some_and(|(connection, _)| !connection.is_spent()) {
            self.state = state;
        }
    }

    /// Whether the connection died while it was idle. If so the other idle ones are dropped too, and an operation
    /// that changed nothing may be tried on a new one.
    pub fn was_stale<T>(&self, result: &Result<T>) -> bool {
        let stale = self.reused && result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable);
        if stale {
            self.pool.idle.lock().clear();
        }
        stale
    }

    /// Cleans or closes the connection now, rather than in the background.
    pub async fn release(mut self) {
        if let Some(work) = self.give_back() {
            // A task of its own finishes even if this future is dropped.
            let _ = tokio::spawn(work).await;
        }
    }

    /// Returns a clean connection to the pool, or gives the work that is left to do.
    fn give_back(&mut self) -> Option<impl Future<Output = ()> + Send + use<>> {
        let (mut connection, turn) = self.held.take()?;
        if self.state == State::Clean {
            self.pool.idle.lock().push(connection);
            return None;
        }
        let (pool, state) = (self.pool.clone(), self.state);
        Some(async move {
            if state == State::InTransaction && connection.rollback().await.is_ok() {
                pool.idle.lock().push(connection);
            } else {
                let _ = timeout(pool.patience, connection.close()).await;
            }
            drop(turn);
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // With no runtime left, dropping the work drops the connection, which ends its session.
        if let Some(work) = self.give_back()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work);
        }
    }
}
