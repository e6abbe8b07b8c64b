//! Where a call gets its transaction: from the call around it, from one that the host lent, or from the pool.

use std::{any::Any, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use perpro_db::Result;

use super::{Transaction, lent::LENT, participant::Open, worker::Worker};
use crate::{Call, call::misuse};

/// Starts transactions of one type, which is known only to whoever made it.
#[derive(Clone)]
pub struct Source(Arc<dyn Any + Send + Sync>);

/// Its argument is whether the transaction may write.
type Start<T> = Box<dyn Fn(bool) -> Worker<T> + Send + Sync>;

impl Source {
    pub fn pool<T: Transaction + 'static, F>(begin: impl Fn(bool) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, T::Error>> + Send + 'static,
    {
        Self::new(move |writes| {
            let (worker, orders) = Worker::new();
            tokio::spawn(orders.in_transaction(begin(writes)));
            worker
        })
    }

    /// The transaction that the host has lent to the calls on this task.
    pub fn lent() -> Option<Self> {
        LENT.try_with(Self::clone).ok()
    }

    pub(super) fn new<T: Transaction + 'static>(start: impl Fn(bool) -> Worker<T> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Box::new(start) as Start<T>))
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Call {
    /// Starts this call's transaction, or its savepoint.
    pub(super) fn begin<T: Transaction + 'static>(&self) -> BoxFuture<'_, Result<Open<T>>> {
        async move {
            let (outer, lent, writes) = (self.outer(), self.trace().lent.as_ref(), self.writes());
            let (worker, turn) = match outer {
                Some(outer) => {
                    let (around, turn) = outer.give_turn(outer.begin::<T>()).await?;
                    (around.worker.nested(), Some(turn))
                }
                None => {
                    let source = lent.or(self.trace().core.host.as_ref());
                    let start = source.and_then(|source| source.0.downcast_ref::<Start<T>>());
                    let start = start.ok_or_else(|| misuse("Perpro was not given a pool of this library and database"));
                    (start?(writes), None)
                }
            };
            Ok(Open { worker, writes, is_savepoint: outer.is_some() || lent.is_some(), _turn: turn })
        }
        .boxed()
    }
}
