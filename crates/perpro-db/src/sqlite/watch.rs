//! Stops a statement that runs, or waits for a lock, for too long.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::Result;

/// The wait between tries for a lock. It does not grow, or a busy process would starve a patient one.
pub(super) const PAUSE: Duration = Duration::from_micros(500);
/// How many of SQLite's instructions run between looks at the clock.
const STRIDE: i32 = 1000;
/// A statement this short that is out of time has most likely lost its core for a while, and is let finish.
const SHORT_STRIDES: u32 = 20;
const SHORT_GRACE: u32 = 20;

#[derive(Clone)]
pub(super) struct Watch(Arc<Mutex<Allowance>>);

struct Allowance {
    since: Instant,
    time: Duration,
    may_wait: bool,
    strides: u32,
}

impl Watch {
    pub fn install(connection: &mut rusqlite::Connection) -> Result<Self> {
        let watch = Self(Arc::new(Mutex::new(Allowance::new(Duration::ZERO, false))));
        let (running, waiting) = (watch.clone(), watch.clone());
        connection.progress_handler(STRIDE, Some(move || running.stride()))?;
        connection.busy_handler(Some(move |_| waiting.wait()))?;
        Ok(watch)
    }

    /// Gives the next statement this long, and says whether it may wait for a lock.
    pub fn allow(&self, time: Duration, may_wait: bool) {
        *self.0.lock() = Allowance::new(time, may_wait);
    }

    pub fn cancel(&self) {
        self.allow(Duration::ZERO, false);
    }

    pub fn is_over(&self) -> bool {
        let allowance = self.0.lock();
        allowance.since.elapsed() >= allowance.time
    }

    /// Counts a stride, and tells whether to stop.
    fn stride(&self) -> bool {
        let mut allowance = self.0.lock();
        allowance.strides = allowance.strides.saturating_add(1);
        let grace = if allowance.strides < SHORT_STRIDES && !allowance.may_wait { SHORT_GRACE } else { 1 };
        allowance.since.elapsed() >= allowance.time.saturating_mul(grace)
    }

    fn wait(&self) -> bool {
        let may_wait = self.0.lock().may_wait;
        let again = may_wait && !self.is_over();
        if again {
            thread::sleep(PAUSE);
        }
        again
    }
}

impl Allowance {
    fn new(time: Duration, may_wait: bool) -> Self {
        Self { since: Instant::now(), time, may_wait, strides: 0 }
    }
}
