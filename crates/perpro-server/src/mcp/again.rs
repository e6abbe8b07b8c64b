//! Polling a future again at once if it woke itself, as a hyper connection does with each request's body.
//!
//! Tokio takes such a wake for a yield, and rouses an idle thread to share the work. That thread finds none, but takes
//! over the sockets, so a lone call would move from core to core.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::AcqRel},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures_util::task::AtomicWaker;

/// After this many polls in a row, other tasks get their turn.
const POLLS: usize = 2;
const IDLE: u8 = 0;
const POLLING: u8 = 1;
const WOKEN: u8 = 2;

#[derive(Default)]
struct Wakes {
    state: AtomicU8,
    task: AtomicWaker,
}

pub async fn at_once<F: Future>(future: F) -> F::Output {
    let (mut future, wakes) = (pin!(future), Arc::new(Wakes::default()));
    let waker = Waker::from(wakes.clone());
    poll_fn(|task| {
        wakes.task.register(task.waker());
        for _ in 0..POLLS {
            wakes.state.swap(POLLING, AcqRel);
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            if wakes.state.swap(IDLE, AcqRel) != WOKEN || polled.is_ready() {
                return polled;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        if self.state.swap(WOKEN, AcqRel) == IDLE {
            self.task.wake();
        }
    }
}
