//! The store as the rest of Perpro uses it.

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use jiff::Timestamp;
use perpro_db::Database;
use perpro_ledger::{Entry, Logged, Notice, Redactor};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use crate::{
    Batch, Error, Ledger, Pending, Result, Settings, Work,
    anchor::Anchor,
    committer::{self, Append, Job, MAX_ENTRY_BYTES},
    index, schema,
    shared::Shared,
};

/// Perpro's own database, open for writing. Clones share everything.
///
/// It runs tasks on the Tokio runtime that opened it: one commits, one indexes and one writes checkpoints.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    pub(crate) anchor: Arc<Anchor>,
    queue: mpsc::UnboundedSender<Job>,
    /// Stopped when the last clone is dropped. The committer is not, so that it finishes what is queued.
    _upkeep: Arc<JoinSet<()>>,
}

impl Store {
    /// Opens the store. Its tables and keys are made if it is new, and keys are never made for one that is not.
    pub async fn open(settings: Settings) -> Result<Self> {
        let anchor = Arc::new(Anchor::new(&settings)?);
        let shared = Arc::new(Shared::new(schema::open(&settings).await?, settings));
        Batch::lock(&shared).await?.commit().await?;
        let (queue, jobs) = mpsc::unbounded_channel();
        tokio::spawn(committer::run(shared.clone(), jobs));
        let mut upkeep = JoinSet::new();
        upkeep.spawn(index::keep(shared.clone()));
        upkeep.spawn(anchor.clone().keep(shared.clone()));
        Ok(Self { shared, anchor, queue, _upkeep: Arc::new(upkeep) })
    }

    /// Opens a SQLite store that is kept in `folder`, with its keys and checkpoints.
    pub async fn in_folder(folder: impl Into<PathBuf>) -> Result<Self> {
        Self::open(Settings::in_folder(folder)).await
    }

    /// Queues an entry at once. Await the answer to know that it is durable.
    pub fn append(&self, entry: Entry) -> Pending {
        self.enqueue(entry, None)
    }

    /// Like [`append`](Self::append), but fails with [`Error::Stale`] unless delegations are still at this version.
    pub fn append_under(&self, entry: Entry, authority: u64) -> Pending {
        self.enqueue(entry, Some(authority))
    }

    /// Queues work at once. Await the answer to know that it is durable.
    pub fn submit<W: Work>(&self, work: W) -> Pending<W::Output> {
        let (reply, pending) = Pending::new();
        let _ = self.queue.send(Job::work(work, reply));
        pending
    }

    /// Takes the head for a transaction of one's own. Every append, in any process, waits until that ends.
    pub async fn lock(&self) -> Result<Batch> {
        Batch::lock(&self.shared).await
    }

    /// The newest version of the delegations that this process has seen.
    pub fn authority(&self) -> u64 {
        self.shared.authority.load(Ordering::Acquire)
    }

    /// Records a policy's text, unless it is the one last recorded. Gives the id by which calls name it.
    pub async fn record_policy(&self, text: &str) -> Result<String> {
        let (id, mut batch) = (Notice::policy_id(text), self.lock().await?);
        if batch.head.state.policy.as_ref() != Some(&id) {
            batch.append(Notice::Policy(text.into()).entry());
            batch.head.state.policy = Some(id.clone());
        }
        batch.commit().await.map(|()| id)
    }

    /// Calls `observer` after each of the committer's batches, with the number of entries and the time taken.
    pub fn on_commit(&self, observer: impl Fn(usize, Duration) + Send + Sync + 'static) {
        *self.shared.observer.write() = Some(Box::new(observer));
    }

    /// Gives `recorder` a copy of each entry that this process commits from now on. It delays replies, so it must
    /// be quick.
    pub fn on_entry(&self, recorder: impl Fn(&Logged) + Send + Sync + 'static) {
        self.shared.recorders.write().push(Arc::new(recorder));
    }

    /// Dates entries by this clock in place of the system's. Their order never depends on it.
    pub fn set_clock(&self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) {
        *self.shared.clock.write() = Box::new(clock);
    }

    /// Checks that a commit would work now, without adding an entry.
    pub async fn probe(&self) -> Result<()> {
        struct Probe;
        impl Work for Probe {
            type Output = ();

            async fn run(self, batch: &mut Batch) -> Result<()> {
                // There and back: SQLite and MySQL write nothing for an update that changes nothing.
                let step = |sign| format!("UPDATE perpro_head SET size = size {sign} 1 WHERE id = 1");
                Ok(batch.transaction.script(&[step('+'), step('-')].join("; ")).await?)
            }
        }
        self.submit(Probe).await
    }

    /// Commits what is queued, and writes a checkpoint if one is due. Later appends fail, in every clone.
    pub async fn close(&self) -> Result<()> {
        let (done, closed) = oneshot::channel();
        let _ = self.queue.send(Job::Close(done));
        let _ = closed.await;
        self.anchor.catch_up(&self.shared).await
    }

    /// A digest that only the holders of the ledger's key can make. It changes when that key is rotated.
    pub fn digest(&self, bytes: &[u8]) -> [u8; 32] {
        self.shared.key.read().digest(bytes)
    }

    /// The ledger, for reading.
    pub fn ledger(&self) -> &Ledger {
        &self.shared.ledger
    }

    /// The redactor that the settings call for.
    pub fn redactor(&self) -> &Redactor {
        &self.shared.redactor
    }

    /// The database, for reading.
    pub fn database(&self) -> &Database {
        &self.shared.database
    }

    /// The settings that it was opened with.
    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    fn enqueue(&self, entry: Entry, authority: Option<u64>) -> Pending {
        let (reply, pending) = Pending::new();
        if entry.size() > MAX_ENTRY_BYTES {
            let _ = reply.send(Err(Error::Invalid(format!("an entry cannot be over {MAX_ENTRY_BYTES} bytes"))));
        } else {
            let _ = self.queue.send(Job::Append(Append { entry, authority, reply }));
        }
        pending
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("database", &self.shared.database).finish_non_exhaustive()
    }
}
