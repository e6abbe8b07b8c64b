//! The host's transaction, as the envelope sees it.

use futures_util::{FutureExt, future::BoxFuture};
use perpro_db::{Database, Dialect, Error, ErrorKind, Result, Value};
use perpro_sql::{Facts, Lock, Query, Ran, ReadPlan, Scope, Session, Statement};

use super::{Transaction, literals::inlined, session::Steps, worker::Worker};
use crate::call::{Participant, Turn};

pub struct Open<T> {
    pub worker: Worker<T>,
    pub writes: bool,
    /// Whether it sees changes that are not committed.
    pub is_savepoint: bool,
    pub _turn: Option<Turn>,
}

impl<T: Transaction + 'static> Participant for Open<T> {
    fn run<'a>(&'a mut self, query: &'a Query, arguments: &'a [Value]) -> BoxFuture<'a, Result<Ran>> {
        let (query, arguments) = (query.clone(), T::arguments(arguments.to_vec()));
        let ran =
            self.worker.run(|transaction| async move { Steps::new(transaction, arguments).run(&query).await }.boxed());
        async { ran.await? }.boxed()
    }

    fn commit(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        // A read has nothing to wait for.
        async move { if self.writes { self.worker.commit().await } else { Ok(()) } }.boxed()
    }

    fn rollback(self: Box<Self>) -> BoxFuture<'static, ()> {
        async move { self.worker.rollback().await }.boxed()
    }

    /// The facts are read on Perpro's own connection, which decodes every type. In a savepoint that may show older
    /// rows than the tool will see, so both are asked, and they must agree.
    fn lock_facts<'a>(
        &'a mut self,
        statement: &'a Statement,
        database: &'a Database,
        scope: &'a dyn Scope,
        arguments: &'a [Value],
        lock: Lock,
    ) -> BoxFuture<'a, Result<Option<Facts>, perpro_sql::Error>> {
        Box::pin(async move {
            let readable = |plan: &ReadPlan| match database.dialect() {
                Dialect::Postgres => inlined(&plan.query, arguments).map(|query| Query {
                    sql: format!("SELECT CAST(_perpro_row AS text) FROM ({}) _perpro_row", query.sql).into(),
                    ..query
                }),
                _ => Ok(plan.query.clone()),
            };
            let locking = readable(&*statement.plan_locked(scope, lock)?)?;
            let here = self.run(&locking, arguments).await?;
            if self.is_savepoint {
                let query = readable(&*statement.plan_read(scope)?)?;
                let committed = Ran::from(database.query(&query.sql, &query.values(arguments)?).await?);
                if texts(&here) != texts(&committed) {
                    Err(Error::new(ErrorKind::Conflict, "the facts rest on changes that are not committed"))?;
                }
            }
            statement.facts(database, scope, arguments).await
        })
    }
}

fn texts(ran: &Ran) -> Vec<String> {
    let text = |value: &Value| value.as_bool().map_or_else(|| value.to_string(), |truth| truth.to_string());
    ran.rows.iter().flatten().map(text).collect()
}
