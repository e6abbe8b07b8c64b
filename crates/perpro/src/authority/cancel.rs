//! A call that is dropped while the delegations are being asked. It leaves one row in the ledger, wherever that is.
//!
//! A commit that is queued goes ahead all the same, and only its answer tells what is left to do. It may have
//! recorded nothing, or a beginning whose budgets would stay spent although the tool never ran.

use perpro_ledger::{Outcome, Phase};
use perpro_policy::rule;
use perpro_store::{Error, Pending, Result};
use tokio::runtime::Handle;

use super::{Authority, Ending, MakeEntry, Mark, Pass};

/// The outcome and the rule of such a call.
pub const CANCELLED: (Outcome, &str) = (Outcome::Error, rule::TOOL_ERROR);

/// A call's row, which is written as a cancellation if this is dropped before it is [`settled`](Self::settled).
pub(super) struct Owed<'a, E: MakeEntry> {
    authority: &'a Authority,
    pub entry: E,
    is_due: bool,
}

/// What a commit recorded of a call.
pub(super) enum Recorded {
    Nothing,
    Beginning(Pass),
    Whole,
}

struct Waiting<T: Send + 'static, F: FnOnce(Result<T>) + Send + 'static>(Option<(Pending<T>, F)>);

impl<'a, E: MakeEntry> Owed<'a, E> {
    pub fn new(authority: &'a Authority, entry: E) -> Self {
        Self { authority, entry, is_due: true }
    }

    /// Waits for a commit. If this is dropped first, `recorded` gets the answer.
    pub async fn wait<T: Send + 'static>(
        &mut self,
        pending: Pending<T>,
        recorded: impl FnOnce(T) -> Recorded + Send + 'static,
    ) -> Result<T> {
        let (authority, entry) = (self.authority.clone(), self.entry.clone());
        let cancel = move |answer| match answer {
            Ok(answer) => authority.cancel(recorded(answer), &entry),
            Err(Error::Stale) => authority.cancel(Recorded::Nothing, &entry),
            Err(_) => {}
        };
        let mut waiting = Waiting(None);
        self.is_due = false;
        let answer = (&mut waiting.0.insert((pending, cancel)).0).await;
        (waiting.0, self.is_due) = (None, true);
        answer
    }

    /// The caller has its answer.
    pub fn settled(mut self) {
        self.is_due = false;
    }
}

impl Recorded {
    /// By the entry that let a call start.
    pub fn admitting(pass: Pass, phase: Phase) -> Self {
        if phase == Phase::Begin { Self::Beginning(pass) } else { Self::Whole }
    }
}

impl Authority {
    fn cancel(&self, recorded: Recorded, entry: &impl MakeEntry) {
        let last = |mark: Mark<'_>| entry(Mark { refusal: Some(CANCELLED), ..mark });
        match recorded {
            Recorded::Nothing => drop(self.0.store.append(last(Mark::ALONE))),
            Recorded::Beginning(pass) => {
                let last = last(pass.mark());
                self.abandon(pass, Ending::Failed, last);
            }
            Recorded::Whole => {}
        }
    }
}

impl<E: MakeEntry> Drop for Owed<'_, E> {
    fn drop(&mut self) {
        if self.is_due {
            self.authority.cancel(Recorded::Nothing, &self.entry);
        }
    }
}

impl<T: Send + 'static, F: FnOnce(Result<T>) + Send + 'static> Drop for Waiting<T, F> {
    fn drop(&mut self) {
        if let Some((pending, cancel)) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async { cancel(pending.await) });
        }
    }
}
