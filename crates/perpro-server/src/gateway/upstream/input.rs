//! Messages on their way to a child's stdin.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::{io::AsyncWrite, process::ChildStdin, sync::Notify, task::yield_now};

use crate::gateway::fault::Fault;

/// The most that waits for a child which is not reading.
const BACKLOG_BYTES: usize = 64 << 20;

pub struct Input {
    /// `None` once it is closed.
    open: Mutex<Option<Open>>,
    queued: Notify,
}

struct Open {
    stdin: ChildStdin,
    unsent: BytesMut,
}

impl Input {
    pub fn new(stdin: ChildStdin) -> Self {
        Self { open: Some(Open { stdin, unsent: BytesMut::new() }).into(), queued: Notify::new() }
    }

    /// The message of a call that `is_alone` is written at once, with no other task to wake. The rest are gathered.
    pub fn send(&self, message: &[u8], is_alone: bool) -> Result<(), Fault> {
        let mut open = self.open.lock();
        let open = open.as_mut().ok_or_else(ended)?;
        let waiting = open.unsent.len();
        if waiting > BACKLOG_BYTES {
            return Err(Fault::Unreachable("it is not reading its input".into()));
        }
        open.unsent.reserve(message.len() + 1);
        open.unsent.extend_from_slice(message);
        open.unsent.extend_from_slice(b"\n");
        // While anything waits, the writer has been told, and its waker must stay in place.
        if waiting == 0 {
            let mut unwaked = Context::from_waker(Waker::noop());
            if !(is_alone && matches!(open.write(&mut unwaked), Poll::Ready(Ok(())))) {
                self.queued.notify_one();
            }
        }
        Ok(())
    }

    /// Writes whatever is queued, until that fails.
    pub async fn write(&self) {
        loop {
            self.queued.notified().await;
            // Calls that are ready to run get to share the system call.
            yield_now().await;
            let write = |context: &mut Context<'_>| match &mut *self.open.lock() {
                Some(open) => open.write(context),
                None => Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
            };
            if poll_fn(write).await.is_err() {
                return self.close();
            }
        }
    }

    pub fn close(&self) {
        self.open.lock().take();
    }
}

impl Open {
    fn write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.stdin).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.unsent.advance(written),
            }
        }
        self.unsent = BytesMut::new();
        Poll::Ready(Ok(()))
    }
}

pub fn ended() -> Fault {
    Fault::Unreachable("its process has ended".into())
}
