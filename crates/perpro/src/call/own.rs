//! A call's transaction on Perpro's own connection.

use std::any::Any;

use futures_util::{FutureExt, future::BoxFuture};
use perpro_db::{Database, Result, Transaction, Value};
use perpro_sql::{Facts, Lock, Query, Ran, Scope, Statement};

use super::{
    Call,
    nesting::Turn,
    transaction::{Held, Participant},
};

pub(super) enum Own {
    Whole(Whole),
    /// In the transaction of the call around this one, which has to wait until this ends.
    Savepoint {
        around: Held<Self>,
        _turn: Turn,
    },
}

pub(super) struct Whole {
    transaction: Transaction,
    /// How many are open in the database. Those of calls that ended without a commit are undone at the next use.
    savepoints: usize,
}

impl Call {
    /// Starts this call's transaction, or its savepoint.
    pub(super) fn begin_own<'a>(&'a self, database: &'a Database) -> BoxFuture<'a, Result<Own>> {
        Box::pin(async move {
            #[cfg(feature = "sqlx")]
            if self.trace().lent.is_some() {
                return Err(super::misuse(
                    "`Call::statement` cannot join a lent transaction: use the scoped connection",
                ));
            }
            let Some(outer) = self.outer() else {
                return Ok(Own::Whole(Whole { transaction: database.begin().await?, savepoints: 0 }));
            };
            let (mut around, turn) = outer.give_turn(outer.begin_own(database)).await?;
            let whole = around.tidied().await?;
            whole.transaction.script(&savepoint(whole.savepoints)).await?;
            whole.savepoints += 1;
            Ok(Own::Savepoint { around, _turn: turn })
        })
    }

    /// Whether this call, or the nearest around it that has a transaction, has it on Perpro's connection.
    pub(super) fn is_in_own(&self) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            // The lock is kept, so that this call cannot take the outer one's transaction meanwhile.
            match (self.0.transaction.lock().await.as_deref().map(|it| (it as &dyn Any).is::<Own>()), self.outer()) {
                (None, Some(outer)) => outer.is_in_own().await,
                (is_own, _) => is_own == Some(true),
            }
        })
    }
}

impl Own {
    pub async fn transaction(&mut self) -> Result<&mut Transaction> {
        Ok(&mut self.tidied().await?.transaction)
    }

    /// The whole transaction, without the changes of inner calls that did not commit.
    async fn tidied(&mut self) -> Result<&mut Whole> {
        let (whole, depth) = self.whole();
        if whole.savepoints > depth {
            whole.transaction.script(&format!("ROLLBACK TO {}", savepoint(depth))).await?;
            whole.release(depth).await?;
        }
        Ok(whole)
    }

    /// With how many savepoints deep this is.
    fn whole(&mut self) -> (&mut Whole, usize) {
        match self {
            Self::Whole(whole) => (whole, 0),
            Self::Savepoint { around, .. } => {
                let (whole, depth) = around.whole();
                (whole, depth + 1)
            }
        }
    }
}

impl Whole {
    async fn release(&mut self, index: usize) -> Result<()> {
        self.transaction.script(&format!("RELEASE {}", savepoint(index))).await?;
        self.savepoints = index;
        Ok(())
    }
}

impl Participant for Own {
    fn run<'a>(&'a mut self, query: &'a Query, arguments: &'a [Value]) -> BoxFuture<'a, Result<Ran>> {
        async move { self.transaction().await?.query(&query.sql, &query.values(arguments)?).await.map(Ran::from) }
            .boxed()
    }

    fn commit(mut self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            self.tidied().await?;
            match *self {
                Self::Whole(whole) => whole.transaction.commit().await,
                Self::Savepoint { mut around, .. } => {
                    let (whole, depth) = around.whole();
                    whole.release(depth).await
                }
            }
        })
    }

    fn rollback(self: Box<Self>) -> BoxFuture<'static, ()> {
        match *self {
            Self::Whole(whole) => whole.transaction.rollback().boxed(),
            Self::Savepoint { .. } => async {}.boxed(),
        }
    }

    fn lock_facts<'a>(
        &'a mut self,
        statement: &'a Statement,
        _: &'a Database,
        scope: &'a dyn Scope,
        arguments: &'a [Value],
        lock: Lock,
    ) -> BoxFuture<'a, Result<Option<Facts>, perpro_sql::Error>> {
        Box::pin(async move { statement.lock_facts(self.transaction().await?, scope, arguments, lock).await })
    }
}

fn savepoint(index: usize) -> String {
    format!("SAVEPOINT _perpro_call_{index}")
}
