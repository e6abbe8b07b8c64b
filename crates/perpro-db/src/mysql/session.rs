//! One connection to MySQL or MariaDB.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use mysql_async::{Conn, Opts, prelude::Queryable};
use tokio::time::timeout;

use super::{translate::translate, value};
use crate::{
    Description, Error, Field, Isolation, Limit, Result, Rows, Type, Value,
    driver::{Access, Connection, Pending, Query},
    server::{DRAIN, transaction_modes, within},
};

pub(super) struct Session {
    conn: Conn,
    /// The name of a lock that only this session holds.
    name: String,
    timeout: Duration,
    /// The modes are set on the session: a change of schema ends its transaction, and would then be read-only.
    modes: Option<(Access, Isolation)>,
    /// Whether rows are still coming that nobody will read.
    flooded: bool,
}

impl Session {
    pub async fn new(mut conn: Conn, timeout: Duration) -> Result<Self> {
        let name: String = conn.query_first("SELECT concat('perpro ', uuid())").await?.unwrap_or_default();
        // Where named locks are refused, as in a Galera cluster, only the time limit stops an abandoned statement.
        let _ = conn.exec_drop("DO get_lock(?, 0)", (&name,)).await;
        Ok(Self { conn, name, timeout, modes: None, flooded: false })
    }

    async fn set_modes(&mut self, access: Access, isolation: Isolation) -> Result<()> {
        if self.modes != Some((access, isolation)) {
            self.conn.query_drop(format!("SET SESSION TRANSACTION {}", transaction_modes(access, isolation))).await?;
            self.modes = Some((access, isolation));
        }
        Ok(())
    }

    async fn fetch(&mut self, query: Query<'_>, must_finish: bool) -> Result<Rows> {
        let (sql, numbers) = translate(query.sql);
        let parameter = |number: &usize| {
            let given = number.checked_sub(1).and_then(|index| query.parameters.get(index));
            given.map(value::encode).ok_or_else(|| Error::no_parameter(&format!("${number}")))
        };
        let parameters = numbers.iter().map(parameter).collect::<Result<Vec<_>>>()?;
        let mut result = self.conn.exec_iter(sql, parameters).await?;
        let mut rows = Rows::default();
        let columns: Arc<[_]> = result.columns_ref().iter().map(value::column).collect();
        rows.columns = columns.clone();
        if columns.is_empty() {
            (rows.changed, rows.last_insert_id) = (result.affected_rows(), result.last_insert_id());
        }
        while let Some(row) = result.next().await? {
            // A write that returns rows does not report their number.
            rows.changed += 1;
            let fields = row.unwrap().into_iter().zip(columns.iter());
            let values = fields.map(|(field, column)| value::decode(field, column.ty));
            match query.visitor {
                Some(visit) => {
                    rows.truncated = visit(&Vec::from_iter(Vec::from_iter(values).iter().map(Field::from))).is_break();
                }
                None => rows.push(values.map(Ok), query.limit)?,
            }
            if rows.truncated && !must_finish {
                self.flooded = !matches!(timeout(DRAIN, result.drop_result()).await, Ok(Ok(())));
                break;
            }
        }
        Ok(rows)
    }
}

impl Connection for Session {
    fn read<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        within(self.timeout, async move {
            self.set_modes(Access::Read, Isolation::RepeatableRead).await?;
            self.fetch(query, false).await
        })
    }

    fn run<'a>(&'a mut self, query: Query<'a>) -> Pending<'a, Rows> {
        within(self.timeout, self.fetch(query, true))
    }

    fn run_many<'a>(&'a mut self, sql: &'a str, rows: Vec<Vec<Value>>) -> Pending<'a, u64> {
        within(self.timeout, async move {
            let mut changed = 0;
            for parameters in &rows {
                changed +=
                    self.fetch(Query { sql, parameters, limit: Limit::rows(0), visitor: None }, true).await?.changed;
            }
            Ok(changed)
        })
    }

    fn describe<'a>(&'a mut self, sql: &'a str) -> Pending<'a, Description> {
        within(self.timeout, async move {
            // A read-only session may not even prepare a write.
            self.conn.query_drop("ROLLBACK").await?;
            self.set_modes(Access::Write, Isolation::ReadCommitted).await?;
            let (sql, numbers) = translate(sql);
            // The comment keeps it apart from a cached statement, which may be older than the schema.
            let statement = self.conn.prep(format!("/* describe */ {sql}")).await?;
            let columns = statement.columns().iter().map(value::column).collect();
            self.conn.close(statement).await?;
            Ok(Description { parameters: vec![Type::Other; numbers.into_iter().max().unwrap_or(0)], columns })
        })
    }

    fn script<'a>(&'a mut self, sql: &'a str) -> Pending<'a, ()> {
        within(self.timeout, async move { Ok(self.conn.query_drop(translate(sql).0).await?) })
    }

    fn begin(&mut self, access: Access, isolation: Isolation) -> Pending<'_, ()> {
        within(self.timeout, async move {
            self.set_modes(access, isolation).await?;
            Ok(self.conn.query_drop("START TRANSACTION").await?)
        })
    }

    fn is_spent(&self) -> bool {
        self.flooded || self.conn.is_disconnected()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            // Even if it seems disconnected: the driver says so of every session whose statement was abandoned.
            let _ = kill(self.conn.opts().clone(), self.conn.id(), &self.name).await;
            let _ = self.conn.disconnect().await;
        })
    }
}

/// Ends a session from another one. After a restart or a failover its id is somebody else's, but its lock is not.
async fn kill(opts: Opts, id: u32, name: &str) -> mysql_async::Result<()> {
    let mut other = Conn::new(opts).await?;
    let holder: Option<Option<u32>> = other.exec_first("SELECT is_used_lock(?)", (name,)).await?;
    if holder == Some(Some(id)) {
        other.query_drop(format!("KILL {id}")).await?;
    }
    other.disconnect().await
}
