//! Many calls at once over one child's stdin and stdout.

use std::{io, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::{
    io::{AsyncReadExt, BufReader},
    process::{ChildStderr, ChildStdout},
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Link,
    child::{self, Launch},
    input::{Input, ended},
    lines,
    message::{self, Incoming, Reply},
};
use crate::gateway::{fault::Fault, progress::Relay};

const LAST_WORDS: usize = 4096;
/// How long the output of a child that has ended is still read. Its own children may hold the pipe open.
const AFTER_EXIT: Duration = Duration::from_millis(250);

/// A running child. Dropping this stops it.
pub struct Pipe {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    link: Arc<Link>,
    input: Input,
    /// `None` once no more replies can come.
    waiting: Mutex<Option<HashMap<u64, Waiting>>>,
    /// What it wrote to stderr before it was ready. Later output may hold data, and is dropped.
    complaints: Mutex<Option<Vec<u8>>>,
    stop: CancellationToken,
    stopped: CancellationToken,
}

struct Waiting {
    reply: oneshot::Sender<Reply>,
    progress: Option<Relay>,
}

/// Cancels a request that is dropped unanswered.
struct Pending<'a>(&'a Shared, u64);

impl Pipe {
    pub fn start(launch: &Launch, link: Arc<Link>) -> io::Result<Self> {
        let mut child = launch.spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let shared = Arc::new(Shared {
            link,
            input: Input::new(stdin),
            waiting: Mutex::new(Some(HashMap::default())),
            complaints: Mutex::new(Some(Vec::new())),
            stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        let pipe = Self { shared: shared.clone(), _stop: shared.stop.clone().drop_guard() };
        let complaints = tokio::spawn(shared.clone().drain(stderr));
        tokio::spawn(async move {
            tokio::select! {
                biased;
                // Replies to earlier requests may still be on their way.
                () = async { shared.input.write().await; sleep(AFTER_EXIT).await } => {}
                _ = shared.read(stdout) => {}
                () = async { child.wait().await.map(drop).unwrap_or_default(); sleep(AFTER_EXIT).await } => {}
                () = shared.stop.cancelled() => {}
            }
            shared.input.close();
            shared.waiting.lock().take();
            child::stop(child).await;
            let _ = timeout(AFTER_EXIT, complaints).await;
            shared.stopped.cancel();
        });
        Ok(pipe)
    }

    pub async fn request(&self, id: u64, message: Vec<u8>, progress: Option<Relay>) -> Reply {
        let (reply, replied) = oneshot::channel();
        let is_alone = {
            let mut waiting = self.shared.waiting.lock();
            let waiting = waiting.as_mut().ok_or_else(ended)?;
            waiting.insert(id, Waiting { reply, progress });
            waiting.len() == 1
        };
        let _pending = Pending(&self.shared, id);
        self.shared.input.send(&message, is_alone)?;
        replied.await.unwrap_or(Err(Fault::Lost))
    }

    pub fn notify(&self, message: &Json) {
        self.shared.notify(message);
    }

    pub fn is_open(&self) -> bool {
        self.shared.waiting.lock().is_some()
    }

    /// What the child wrote to stderr so far. Nothing is kept after this.
    pub fn take_complaints(&self) -> String {
        String::from_utf8_lossy(&self.shared.complaints.lock().take().unwrap_or_default()).trim().into()
    }

    pub async fn close(&self) {
        self.shared.stop.cancel();
        self.shared.stopped.cancelled().await;
    }
}

impl Shared {
    async fn read(&self, stdout: ChildStdout) -> io::Result<()> {
        let (mut output, mut line) = (BufReader::with_capacity(1 << 16, stdout), Vec::new());
        loop {
            let fits = lines::read(&mut output, &mut line, self.link.reply_bytes).await?;
            match fits.then(|| Incoming::read(&line)).flatten() {
                Some(Incoming::Reply(id, reply)) => self.answer(id, reply),
                Some(Incoming::Progress(id, progress)) => {
                    let mut waiting = self.waiting.lock();
                    let relay = waiting.as_mut().and_then(|waiting| waiting.get_mut(&id)?.progress.as_mut());
                    relay.into_iter().for_each(|relay| relay.report(progress));
                }
                Some(Incoming::ListChanged) => self.link.mark_changed(),
                Some(Incoming::Request(answer)) => self.notify(&answer),
                Some(Incoming::Other) => {}
                None => {
                    let fault = if fits { Fault::Malformed("its answer is not JSON") } else { Fault::TooLarge };
                    lines::likely_ids(&line).into_iter().for_each(|id| self.answer(id, Err(fault.clone())));
                }
            }
        }
    }

    async fn drain(self: Arc<Self>, mut stderr: ChildStderr) {
        let mut chunk = Vec::with_capacity(LAST_WORDS);
        while stderr.read_buf(&mut chunk).await.is_ok_and(|read| read > 0) {
            if let Some(kept) = self.complaints.lock().as_mut() {
                kept.extend(chunk.iter().take(LAST_WORDS - kept.len()));
            }
            chunk.clear();
        }
    }

    fn answer(&self, id: u64, reply: Reply) {
        if let Some(waiting) = self.take(id) {
            let _ = waiting.reply.send(reply);
        }
    }

    fn take(&self, id: u64) -> Option<Waiting> {
        self.waiting.lock().as_mut()?.remove(&id)
    }

    fn notify(&self, message: &Json) {
        let _ = self.input.send(message.to_string().as_bytes(), false);
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.0.take(self.1).is_some() {
            self.0.notify(&message::cancelled(self.1));
        }
    }
}
