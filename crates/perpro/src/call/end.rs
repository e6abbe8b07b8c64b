//! How a call ends: its result is checked, and its transaction commits or is rolled back.

use futures_util::future::OptionFuture;
use perpro_policy::rule;
use tokio::runtime::Handle;

use super::{Call, Participant};
use crate::{Effects, Failure, Refusal};

impl Call {
    /// The body gave a result. It may leave if this succeeds.
    pub(crate) async fn finish(&self) -> Result<(), Refusal> {
        let refusal = self.close();
        let is_checked = {
            let progress = self.0.progress.lock();
            (progress.is_checked || self.guard().unscoped.is_some()) && progress.unchecked.is_empty()
        };
        let refusal = match refusal {
            None if is_checked => return self.commit().await,
            Some(refusal) => self.after_sending(refusal),
            // The body ran to its end, so an effect that it may have had is taken to be done.
            None if self.may_have_sent() => Refusal::withheld(),
            None => Refusal::denied(rule::UNSCOPED_DERIVED_RESULT),
        };
        self.roll_back().await;
        Err(refusal)
    }

    /// The body failed.
    pub(crate) async fn abort(&self, failure: Failure) -> Refusal {
        let refusal = self.close();
        self.roll_back().await;
        match refusal {
            Some(refusal) if !failure.may_have_happened => self.after_sending(refusal),
            _ => self.after_sending(Refusal::failed(failure)),
        }
    }

    /// The call's future was dropped.
    pub(crate) fn abandon(&self, why: &'static str) -> Refusal {
        self.close();
        // A task that the body started may be in a statement, and keep its handle for long after.
        if self.0.transaction.try_lock().map(|mut transaction| transaction.take()).is_err()
            && let Ok(runtime) = Handle::try_current()
        {
            let call = self.clone();
            runtime.spawn(async move { call.roll_back().await });
        }
        Refusal::failed(self.cut_short(why))
    }

    fn close(&self) -> Option<Refusal> {
        self.pass_on_effects();
        let mut progress = self.0.progress.lock();
        progress.has_ended = true;
        progress.refusal.clone()
    }

    async fn commit(&self) -> Result<(), Refusal> {
        // A statement on another task may have been running when the body returned.
        let transaction = match (self.take_transaction().await, self.close()) {
            (Some(transaction), None) => transaction,
            (None, None) => return Ok(()),
            (transaction, Some(refusal)) => {
                OptionFuture::from(transaction.map(Participant::rollback)).await;
                return Err(self.after_sending(refusal));
            }
        };
        if let Some(trial) = self.trial() {
            return trial.instead_of_commit(transaction).await.map_err(|error| Refusal::failed(error.into()));
        }
        self.0.progress.lock().is_committing = self.guard().effects != Effects::None;
        self.pass_on_effects();
        transaction.commit().await.map_err(|error| match Failure::from(error) {
            failure if self.may_have_sent() => Refusal::failed(failure.may_have_happened()),
            failure => Refusal::failed(failure),
        })
    }

    async fn roll_back(&self) {
        if let Some(transaction) = self.take_transaction().await {
            transaction.rollback().await;
        }
    }

    async fn take_transaction(&self) -> Option<Box<dyn Participant>> {
        self.0.transaction.lock().await.take()
    }
}
