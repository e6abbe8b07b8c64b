//! A transaction that the host opened.

use std::{fmt, sync::Arc};

use perpro_db::{Error, ErrorKind};
use tokio::sync::Mutex;

use super::{Source, Transaction, worker::Worker};

tokio::task_local! {
    pub(super) static LENT: Source;
}

/// An open `sqlx::Transaction` or `sea_orm::DatabaseTransaction` of the host's, lent to calls. Each works in a
/// savepoint of it, one call at a time. Their ledger entries stay, even if the host then rolls back.
///
/// It is moved in and out, so that a cancelled call can finish its rollback before the host goes on.
pub struct Lent<T> {
    transaction: Arc<Mutex<Option<T>>>,
    /// The same for every [`during`](Self::during), by which a call knows that the one around it has the transaction.
    source: Source,
}

impl<T: Transaction + 'static> Lent<T> {
    /// Lends `transaction`.
    pub fn new(transaction: T) -> Self {
        let transaction = Arc::new(Mutex::new(Some(transaction)));
        let lent = transaction.clone();
        let source = Source::new(move |_| {
            let ((worker, orders), lent) = (Worker::<T>::new(), lent.clone());
            tokio::spawn(async move {
                let mut lent = lent.lock().await;
                // It is put back only once the savepoint has ended, so that a panic cannot leave half a write in it.
                let Some(mut transaction) = lent.take() else { return };
                match orders.in_savepoint(&mut transaction, 0).await {
                    true => *lent = Some(transaction),
                    false => transaction.rollback().await,
                }
            });
            worker
        });
        Self { transaction, source }
    }

    /// Runs `calls`. Every call that it makes on this task uses the transaction in place of the pool.
    pub async fn during<F: Future>(&self, calls: F) -> F::Output {
        LENT.scope(self.source.clone(), calls).await
    }

    /// The transaction, once no call is using it. If a savepoint could not be undone, all of it was rolled back.
    pub async fn take_back(self) -> Result<T, Error> {
        let transaction = self.transaction.lock().await.take();
        transaction
            .ok_or_else(|| Error::new(ErrorKind::Other, "a savepoint failed, so the transaction was rolled back"))
    }
}

impl<T> fmt::Debug for Lent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lent").finish_non_exhaustive()
    }
}
