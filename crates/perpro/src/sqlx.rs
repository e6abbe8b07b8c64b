//! A scoped connection for sqlx.

pub(crate) mod driver;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod transaction;

use std::{fmt, marker::PhantomData};

use futures_util::{FutureExt, StreamExt, TryFutureExt, future::BoxFuture, stream, stream::BoxStream};
use sqlx::{Arguments, Describe, Either, Error, Execute, Executor, Pool, SqlStr, Transaction};

pub use driver::Driver;

use self::driver::Given;
use crate::{
    Builder, Call,
    builder::Connect,
    host::{Executed, Source, Step},
};

/// An [`Executor`] whose statements reach only the caller's records. Use `&db` wherever a query took `&pool`.
///
/// All of a call's statements run in one transaction, which commits when the call is allowed. If one of them fails,
/// so does the call. The handle is dead once the call ends.
///
/// It cannot be turned into a connection, which would not be scoped:
///
/// ```compile_fail,E0277
/// async fn escape(db: &perpro::sqlx::Scoped<sqlx::Sqlite>) {
///     let _ = sqlx::Acquire::acquire(db).await;
/// }
/// ```
pub struct Scoped<DB>(Call, PhantomData<fn() -> DB>);

impl Builder {
    /// Takes the application's pool, for the tools' statements. Keep no copy where a tool can reach it.
    ///
    /// Perpro also connects to the same database by itself, to read the catalog, principals, resources and facts.
    /// [`database_url`](Self::database_url) gives another address for that.
    pub fn sqlx<DB: Driver>(mut self, pool: Pool<DB>) -> Self {
        self.database.get_or_insert_with(|| Connect::Url(DB::url(&pool.connect_options())));
        self.host = Some(Source::pool(move |writes| {
            let ([read, write], pool) = (DB::BEGIN, pool.clone());
            async move { pool.begin_with(if writes { write } else { read }).await }
        }));
        self
    }
}

impl Call {
    /// The call's connection, from the pool that [`Builder::sqlx`] took.
    pub fn sqlx<DB: Driver>(&self) -> Scoped<DB> {
        Scoped(self.clone(), PhantomData)
    }
}

impl<DB: Driver> Scoped<DB> {
    /// The call that it belongs to.
    pub fn call(&self) -> &Call {
        &self.0
    }

    fn run<'q>(
        &self,
        mut query: impl Execute<'q, DB>,
        step: Step,
    ) -> BoxFuture<'_, Result<Executed<Transaction<'static, DB>>, Error>> {
        let arguments = match query.take_arguments() {
            Ok(arguments) => arguments.unwrap_or_default(),
            Err(error) => {
                self.0.fail(perpro_db::Error::new(perpro_db::ErrorKind::Other, error.to_string()));
                return std::future::ready(Err(Error::Encode(error))).boxed();
            }
        };
        let count = arguments.len();
        self.0.execute::<Transaction<'static, DB>>(query.sql(), (Given::Bound(arguments), count), step)
    }
}

impl<'c, DB: Driver> Executor<'c> for &'c Scoped<DB> {
    type Database = DB;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Either<DB::QueryResult, DB::Row>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, DB>,
    {
        let steps = self.run(query, Step::AllRows).map_ok(|Executed { rows, parts, .. }| {
            let mut result = DB::QueryResult::default();
            result.extend(parts);
            stream::iter(rows.into_iter().map(Either::Right).chain([Either::Left(result)]).map(Ok))
        });
        steps.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<DB::Row>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, DB>,
    {
        self.run(query, Step::FirstRow).map_ok(|executed| executed.rows.into_iter().next()).boxed()
    }

    fn prepare_with<'e>(self, _: SqlStr, _: &'e [DB::TypeInfo]) -> BoxFuture<'e, Result<DB::Statement, Error>>
    where
        'c: 'e,
    {
        async { Err(not_ahead()) }.boxed()
    }

    fn describe<'e>(self, _: SqlStr) -> BoxFuture<'e, Result<Describe<DB>, Error>>
    where
        'c: 'e,
    {
        async { Err(not_ahead()) }.boxed()
    }
}

impl<DB> Clone for Scoped<DB> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<DB> fmt::Debug for Scoped<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scoped").field(&self.0).finish()
    }
}

fn not_ahead() -> Error {
    Error::InvalidArgument("a scoped statement depends on the caller, so it is prepared when it is first run".into())
}
