//! The one task in a process that appends. It takes whatever is queued and commits it together, with no timer.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use futures_util::future::BoxFuture;
use perpro_ledger::{Entry, Receipt};
use tokio::sync::{mpsc, oneshot};

use crate::{Batch, Error, Result, shared::Shared};

/// With these, one batch fits in the smallest packet that MySQL or MariaDB allows by default.
pub(crate) const MAX_ENTRY_BYTES: usize = 8 << 20;
const BATCH_BYTES: usize = 4 << 20;
const BATCH_JOBS: usize = 4096;
/// After this many jobs that came alone, only one in this many waits for company.
const LONE_JOBS: u64 = 8;

/// Statements and entries that run under the head's lock, and commit with whatever else is queued.
pub trait Work: Send + 'static {
    /// What the caller gets once it has committed.
    type Output: Send + 'static;

    /// Does the work. An error undoes the batch and fails the work before it too, so a refusal is an `Output`.
    fn run(self, batch: &mut Batch) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Something that is queued, and is committed whether or not this is awaited.
#[derive(Debug)]
pub struct Pending<T = Receipt>(oneshot::Receiver<Result<T>>);

pub(crate) enum Job {
    Append(Append),
    Work(Run),
    /// Answered once everything queued is done. Nothing is taken after it.
    Close(oneshot::Sender<()>),
}

pub(crate) struct Append {
    pub entry: Entry,
    /// The version of the delegations that it was decided under.
    pub authority: Option<u64>,
    pub reply: Reply<Receipt>,
}

type Reply<T> = oneshot::Sender<Result<T>>;
/// Runs work in the batch, or fails it if there is none.
type Run = Box<dyn for<'a> FnOnce(Result<&'a mut Batch>) -> BoxFuture<'a, Result<Finish>> + Send>;
/// Tells the caller how the commit went.
type Finish = Box<dyn FnOnce(Result<()>) + Send>;

impl<T> Pending<T> {
    pub(crate) fn new() -> (Reply<T>, Self) {
        let (reply, receiver) = oneshot::channel();
        (reply, Self(receiver))
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or(Err(Error::Closed)))
    }
}

impl Job {
    pub fn work<W: Work>(work: W, reply: Reply<W::Output>) -> Self {
        Self::Work(Box::new(|batch| {
            Box::pin(async {
                match async { work.run(batch?).await }.await {
                    Ok(output) => Ok(Box::new(|done: Result<()>| drop(reply.send(done.map(|()| output)))) as Finish),
                    Err(error) => {
                        let _ = reply.send(Err(error.clone()));
                        Err(error)
                    }
                }
            })
        }))
    }
}

pub(crate) async fn run(shared: Arc<Shared>, mut queue: mpsc::UnboundedReceiver<Job>) {
    let (mut appends, mut works, mut closers) = (Vec::new(), VecDeque::new(), Vec::new());
    let mut alone: u64 = 0;
    while let Some(first) = queue.recv().await {
        // A commit costs the CPU of several calls. But while they come alone, looking for more only wakes a thread.
        if alone < LONE_JOBS || alone.is_multiple_of(LONE_JOBS) {
            perpro_db::gather(|| queue.len()).await;
        }
        alone = if queue.is_empty() { alone + 1 } else { 0 };
        let (mut next, mut bytes) = (Some(first), 0);
        while let Some(job) = next.take() {
            match job {
                Job::Append(append) => {
                    bytes += append.entry.size();
                    appends.push(append);
                }
                Job::Work(work) => works.push_back(work),
                Job::Close(done) => {
                    queue.close();
                    closers.push(done);
                }
            }
            if bytes < BATCH_BYTES && appends.len() + works.len() < BATCH_JOBS {
                next = queue.try_recv().ok();
            }
        }
        while !appends.is_empty() || !works.is_empty() {
            commit(&shared, &mut appends, &mut works).await;
        }
    }
}

/// Answers at least one job. Work runs first, so that if it fails the plain entries are left for the next batch.
async fn commit(shared: &Arc<Shared>, appends: &mut Vec<Append>, works: &mut VecDeque<Run>) {
    let started = Instant::now();
    let mut batch = match Batch::lock(shared).await {
        Ok(batch) => batch,
        Err(error) => {
            appends.drain(..).for_each(|append| drop(append.reply.send(Err(error.clone()))));
            for work in works.drain(..) {
                let _ = work(Err(error.clone())).await;
            }
            return;
        }
    };
    let (before, mut finishes) = (batch.head.tree.size(), Vec::new());
    while let Some(work) = works.pop_front() {
        match work(Ok(&mut batch)).await {
            Ok(finish) => finishes.push(finish),
            Err(error) => return finishes.into_iter().for_each(|finish| finish(Err(error.clone()))),
        }
    }
    let answer = |Append { entry, authority, reply }| match authority {
        Some(authority) if authority != batch.authority() => (reply, Err(Error::Stale)),
        _ => (reply, Ok(batch.append(entry))),
    };
    let answers: Vec<_> = appends.drain(..).map(answer).collect();
    let entries = batch.head.tree.size() - before;
    let done = batch.commit().await;
    if let (Ok(()), Some(observer)) = (&done, &*shared.observer.read()) {
        observer(entries as usize, started.elapsed());
    }
    answers.into_iter().for_each(|(reply, answer)| drop(reply.send(done.clone().and(answer))));
    finishes.into_iter().for_each(|finish| finish(done.clone()));
}
