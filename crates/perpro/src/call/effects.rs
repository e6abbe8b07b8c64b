//! Effects that no rollback reaches, and what they make of a call's outcome.

use perpro_ledger::Outcome;
use perpro_policy::rule;

use super::Call;
use crate::{Denied, Effects, Failure, Refusal};

impl Call {
    /// Says that the tool will call [`sending`](Self::sending) before any effect outside the database. Until then,
    /// a panic or a cancellation is known to have changed nothing.
    pub fn preparing(&self) {
        self.0.progress.lock().has_sent.get_or_insert(false);
    }

    /// Call it just before an effect that no rollback reaches, and go on only if it succeeds. From then on the call
    /// is never a denial, a failure is `unknown`, and what it took from a budget stays spent.
    pub fn sending(&self) -> Result<(), Denied> {
        self.alive()?;
        self.require_leave()?;
        if !self.0.progress.lock().unchecked.is_empty() {
            return Err(self.deny(rule::OUT_OF_SCOPE_RECORD));
        }
        self.0.progress.lock().has_sent = Some(self.guard().effects != Effects::None);
        Ok(())
    }

    /// Says that the effect surely did not happen, as when a connection was refused. A failure then frees the budget.
    pub fn nothing_happened(&self) {
        self.0.progress.lock().has_sent = Some(false);
    }

    /// Says that the other side ran and reported a failure. The call is an `error`, but its budget stays spent, since
    /// a part of the effect may have taken place.
    pub fn failed_partway(&self) {
        self.nothing_happened();
        self.0.progress.lock().keeps_budget = true;
    }

    pub(crate) fn keeps_budget(&self) -> bool {
        self.0.progress.lock().keeps_budget
    }

    /// The failure of a body that was stopped at a point that is not known.
    pub(crate) fn cut_short(&self, why: &'static str) -> Failure {
        let failure = Failure::told(why);
        let is_committing = self.0.progress.lock().is_committing;
        if is_committing || self.may_have_sent() { failure.may_have_happened() } else { failure }
    }

    pub(super) fn may_have_sent(&self) -> bool {
        self.has_sent().unwrap_or(self.guard().effects == Effects::Outside)
    }

    /// A denial or an error means that nothing happened, so after an effect there is neither.
    pub(super) fn after_sending(&self, refusal: Refusal) -> Refusal {
        let has_sent = self.has_sent() == Some(true);
        match refusal.outcome {
            Outcome::Deny if has_sent => Refusal::withheld(),
            Outcome::Error if has_sent => refusal.in_doubt(),
            _ => refusal,
        }
    }

    /// An effect that no rollback of theirs reaches is one of the calls around this one too, so none of them can be a
    /// denial. A commit that is not in their transaction is such an effect.
    pub(super) fn pass_on_effects(&self) {
        let commits_alone = self.0.progress.lock().is_committing && self.outer().is_none();
        if commits_alone || self.has_sent() == Some(true) {
            self.ancestors().for_each(|call| call.0.progress.lock().inner_has_sent = true);
        }
    }

    fn has_sent(&self) -> Option<bool> {
        let progress = self.0.progress.lock();
        if progress.inner_has_sent { Some(true) } else { progress.has_sent }
    }
}
