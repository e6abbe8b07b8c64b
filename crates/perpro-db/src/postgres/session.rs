//! One connection to PostgreSQL.

use std::{mem, pin::pin, sync::Arc};

use futures_util::{
    StreamExt, TryStreamExt,
    future::{self, BoxFuture},
    stream::{FuturesOrdered, FuturesUnordered},
};
use hashlink::LruCache;
use tokio::{task::AbortHandle, time::timeout};
use tokio_postgres::{Client, RowStream, Statement, types::Type as PgType};

use super::{Settings, decode, encode::Parameter};
use crate::{
    Column, Description, Error, ErrorKind, Isolation, Result, Rows, Value, Write,
    convoy::Read,
    driver::{Access, Connection, Pending, Query, STATEMENT_CACHE},
    server::{DRAIN, transaction_modes, within},
};

/// The types of columns that are not built in, as arrays where they have one, since that teaches both.
const OWN_TYPES: &str = "SELECT pg_catalog.format_type(coalesce(nullif(typarray, 0), oid), NULL) \
    FROM pg_catalog.pg_type WHERE oid >= 16384 AND pg_catalog.has_schema_privilege(typnamespace, 'USAGE') \
    AND oid IN (SELECT atttypid FROM pg_catalog.pg_attribute)";

pub(super) struct Session {
    pub client: Client,
    /// The task that owns the socket.
    link: AbortHandle,
    settings: Arc<Settings>,
    statements: LruCache<String, Arc<Prepared>>,
    /// Whether rows are still coming that nobody will read.
    flooded: bool,
}

struct Prepared {
    /// `None` behind a pooler, where the next transaction may be in another session.
    statement: Option<Statement>,
    parameters: Vec<PgType>,
    columns: Arc<[Column]>,
}

impl Session {
    pub fn new(client: Client, link: AbortHandle, settings: Arc<Settings>) -> Self {
        Self { client, link, settings, statements: LruCache::new(STATEMENT_CACHE), flooded: false }
    }

    /// The driver looks types up with named statements that it keeps, which a pooler's next session would lack. So
    /// this has it learn the types of all columns in one transaction, and leaves no name for others to collide with.
    pub async fn learn_types(&self) -> Result<()> {
        self.client.batch_execute("BEGIN READ ONLY").await?;
        let types = self.client.query_typed(OWN_TYPES, &[]).await?;
        for row in &types {
            self.client.prepare(&format!("SELECT NULL::{}", row.try_get::<_, &str>(0)?)).await?;
        }
        Ok(self.client.batch_execute(if types.is_empty() { "ROLLBACK" } else { "DEALLOCATE ALL; ROLLBACK" }).await?)
    }

    async fn prepare(&mut self, sql: &str) -> Result<Arc<Prepared>> {
        if let Some(prepared) = self.statements.get(sql) {
            return Ok(prepared.clone());
        }
        let statement = self.client.prepare(sql).await?;
        let prepared = Arc::new(Prepared {
            parameters: statement.params().into(),
            columns: statement.columns().iter().map(decode::column).collect(),
            statement: self.settings.each_transaction.is_none().then_some(statement),
        });
        self.statements.insert(sql.into(), prepared.clone());
        Ok(prepared)
    }

    /// Sends the statement when first polled, so that several can be on their way at once.
    async fn send(client: &Client, prepared: &Prepared, sql: &str, values: &[Value]) -> Result<RowStream> {
        let values = values.get(..prepared.parameters.len());
        let values = values.ok_or_else(|| Error::no_parameter(&format!("${}", prepared.parameters.len())))?;
        let parameters = values.iter().map(Parameter);
        Ok(match &prepared.statement {
            Some(statement) => client.query_raw(statement, parameters).await?,
            None => client.query_typed_raw(sql, parameters.zip(prepared.parameters.iter().cloned())).await?,
        })
    }

    async fn fetch(&mut self, query: Query<'_>, must_finish: bool) -> Result<Rows> {
        let prepared = self.prepare(query.sql).await?;
        let (rows, flooded) = Self::exchange(&self.client, &prepared, query, must_finish).await?;
        self.flooded = flooded;
        Ok(rows)
    }

    async fn fetch_together(&mut self, reads: Vec<Read>) -> Result<()> {
        let mut statements = Vec::with_capacity(reads.len());
        for read in &reads {
            statements.push(self.prepare(read.query().sql).await?);
        }
        let client = &self.client;
        let exchange = |(read, prepared): (Read, Arc<Prepared>)| async move {
            let rows = Self::exchange(client, &prepared, read.query(), true).await?.0;
            read.answer(rows);
            Ok(())
        };
        let exchanges: FuturesUnordered<_> = reads.into_iter().zip(statements).map(exchange).collect();
        // Each is read to its end. A failure that spoils the connection must not be hidden by one that does not.
        let failures: Vec<Error> = exchanges.filter_map(|done: Result<()>| future::ready(done.err())).collect().await;
        failures.into_iter().max_by_key(|error| error.kind() == ErrorKind::Unavailable).map_or(Ok(()), Err)
    }

    /// The rows, and whether more are still coming.
    async fn exchange(
        client: &Client,
        prepared: &Prepared,
        query: Query<'_>,
        must_finish: bool,
    ) -> Result<(Rows, bool)> {
        let mut stream = pin!(Self::send(client, prepared, query.sql, query.parameters).await?);
        let mut rows = Rows::default();
        rows.columns = prepared.columns.clone();
        let mut is_first = true;
        while let Some(row) = stream.try_next().await? {
            if mem::take(&mut is_first)
                && !row.columns().iter().map(|c| c.name()).eq(rows.columns.iter().map(|c| &c.name))
            {
                return Err(Error::new(ErrorKind::Unavailable, "the schema changed under a prepared statement"));
            }
            match query.visitor {
                Some(visit) => rows.truncated = visit(&decode::fields(&row)).is_break(),
                None => rows.push(decode::row(&row), query.limit)?,
            }
            if rows.truncated && !must_finish {
                return Ok((rows, timeout(DRAIN, stream.try_for_each(|_| future::ok(()))).await.is_err()));
            }
        }
        rows.changed = stream.rows_affected().unwrap_or_default();
        Ok((rows, false))
    }

    /// Sends every write before it waits for any, and gives the number of rows that they matched.
    async fn pipeline(&mut self, writes: &[(&str, Vec<Vec<Value>>)]) -> Result<u64> {
        let mut statements = Vec::new();
        for (sql, _) in writes {
            statements.push(self.prepare(sql).await?);
        }
        let mut pipeline = FuturesOrdered::new();
        for ((sql, rows), prepared) in writes.iter().zip(&statements) {
            for values in rows {
                let sent = Self::send(&self.client, prepared, sql, values);
                pipeline.push_back(async {
                    let mut stream = pin!(sent.await?);
                    while stream.try_next().await?.is_some() {}
                    Ok(stream.rows_affected().unwrap_or_default())
                });
            }
        }
        pipeline.try_fold(0, |sum, changed| future::ok(sum + changed)).await
    }

    async fn open_transaction(&mut self, access: Access, isolation: Isolation) -> Result<()> {
        let settings = self.settings.each_transaction.as_deref().unwrap_or_default();
        Ok(self.client.batch_execute(&format!("BEGIN {}{settings}", transaction_modes(access, isolation))).await?)
    }

    /// Behind a pooler, only a transaction keeps a session from writing.
    async fn before_reading(&mut self) -> Result<()> {
        match self.settings.each_transaction {
            Some(_) => self.open_transaction(Access::Read, Isolation::ReadCommitted).await,
            None => Ok(()),
        }
    }

    async fn after_reading(&mut self) -> Result<()> {
        if self.settings.each_transaction.is_some() && !self.flooded {
            self.client.batch_execute("ROLLBACK").await?;
        }
        Ok(())
    }
}

impl Connection for Session {
    fn read<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        within(self.settings.timeout, async move {
            let rows = match self.before_reading().await {
                Ok(()) => self.fetch(query, false).await,
                Err(error) => Err(error),
            };
            self.after_reading().await.and(rows)
        })
    }

    fn read_together(&mut self, reads: Vec<Read>) -> Pending<'_, ()> {
        Box::pin(async move {
            let done = match self.before_reading().await {
                Ok(()) => self.fetch_together(reads).await,
                Err(error) => Err(error),
            };
            self.after_reading().await.and(done)
        })
    }

    fn run<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        within(self.settings.timeout, self.fetch(query, true))
    }

    fn run_many<'a>(&'a mut self, sql: &'a str, rows: Vec<Vec<Value>>) -> Pending<'a, u64> {
        within(self.settings.timeout, async move { self.pipeline(&[(sql, rows)]).await })
    }

    fn commit_after(&mut self, writes: Vec<Write>) -> Pending<'_, ()> {
        within(self.settings.timeout, async move {
            // The commit waits for their answers, since a write can also fail before it is sent.
            self.pipeline(&writes).await?;
            self.commit().await
        })
    }

    fn describe<'a>(&'a mut self, sql: &'a str) -> Pending<'a, Description> {
        within(self.settings.timeout, async move {
            let statement = self.client.prepare(sql).await?;
            Ok(Description {
                parameters: statement.params().iter().map(|ty| decode::type_of(ty, -1)).collect(),
                columns: statement.columns().iter().map(decode::column).collect(),
            })
        })
    }

    fn script<'a>(&'a mut self, sql: &'a str) -> Pending<'a, ()> {
        within(self.settings.timeout, async move { Ok(self.client.batch_execute(sql).await?) })
    }

    fn begin(&mut self, access: Access, isolation: Isolation) -> Pending<'_, ()> {
        within(self.settings.timeout, self.open_transaction(access, isolation))
    }

    fn is_spent(&self) -> bool {
        self.flooded || self.client.is_closed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if self.settings.each_transaction.is_some() {
                // PgBouncer 1.18 can exit on a cancellation whose sender hangs up at once, as this driver does.
                if !self.flooded {
                    let _ = self.client.batch_execute("ROLLBACK").await;
                }
                return;
            }
            // A cancellation that overtakes its statement is lost, so it is repeated until the session is idle.
            let token = self.client.cancel_token();
            let mut idle = pin!(self.client.batch_execute("ROLLBACK"));
            while token.cancel_query(self.settings.tls.clone()).await.is_ok()
                && timeout(DRAIN * 5, &mut idle).await.is_err()
            {}
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Left alone, the task would wait for the answers that are still due. With none due, it says goodbye.
        let (link, Ok(runtime)) = (self.link.clone(), tokio::runtime::Handle::try_current()) else { return };
        runtime.spawn(async move {
            tokio::time::sleep(DRAIN).await;
            link.abort();
        });
    }
}
