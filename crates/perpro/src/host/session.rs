//! One statement of a tool's, from its text to its rows.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use perpro_db::Result;
use perpro_sql::{Query, Ran, Records, Session, Statement, StatementKind};

use super::{Step, Transaction};
use crate::{Call, Denied, call::misuse};

/// What a statement gave.
pub struct Executed<T: Transaction> {
    pub rows: Vec<T::Row>,
    pub changed: u64,
    /// What each part of a write reported, from the last to the first.
    pub parts: Vec<T::Done>,
}

/// Runs the rewriter's steps for one statement.
pub struct Steps<'t, T: Transaction> {
    transaction: &'t mut T,
    arguments: T::Arguments,
    changed: u64,
    parts: Vec<T::Done>,
    /// The library's own error, which the tool may want to look into.
    error: Option<T::Error>,
}

impl Call {
    /// Runs `sql` in the call's transaction and within its scope. If it fails, so does the call: the database's
    /// message may quote a hidden row, and a tool could pass that on.
    pub(crate) fn execute<T: Transaction + 'static>(
        &self,
        sql: impl AsRef<str> + Send + 'static,
        (arguments, count): (T::Arguments, usize),
        step: Step,
    ) -> BoxFuture<'_, Result<Executed<T>, T::Error>> {
        Box::pin(async move {
            let refused = |denied: Denied| T::refused(denied.to_string());
            self.alive().map_err(refused)?;
            let statement = self.parse(sql.as_ref(), count).map_err(|error| self.broken::<T>(error))?;
            let _turn = self.permit(&statement).map_err(refused)?;
            let open =
                self.transaction(statement.target().map(|name| &**name), self.begin::<T>()).await.map_err(refused)?;
            let call = self.clone();
            let executed = open.worker.run(move |transaction| {
                async move { Steps::new(transaction, arguments).execute(&call, &statement, step).await }.boxed()
            });
            executed.await.map_err(|error| self.broken::<T>(error))?
        })
    }

    /// Fails the call, and gives the error for the tool.
    pub(crate) fn broken<T: Transaction>(&self, error: perpro_db::Error) -> T::Error {
        let message = error.to_string();
        self.fail(error);
        T::refused(message)
    }

    fn parse(&self, sql: &str, arguments: usize) -> Result<Arc<Statement>> {
        let core = &self.trace().core;
        let data = core.data.as_ref().ok_or_else(|| misuse("Perpro was given no database"))?;
        let statement = core.statements.get(&data.rewriter, sql, self.guard().action_on_rows());
        match statement.map_err(|error| misuse(&format!("a statement of `{}` is refused: {error}", self.tool())))? {
            statement if statement.parameters().len() == arguments => Ok(statement),
            _ => Err(misuse("a statement needs exactly one value for each of its parameters")),
        }
    }
}

impl<'t, T: Transaction> Steps<'t, T> {
    pub fn new(transaction: &'t mut T, arguments: T::Arguments) -> Self {
        Self { transaction, arguments, changed: 0, parts: Vec::new(), error: None }
    }

    async fn execute(mut self, call: &Call, statement: &Statement, step: Step) -> Result<Executed<T>, T::Error> {
        let result = match statement.kind() {
            StatementKind::Read => self.read(call, statement, step).await,
            _ => self.write(call, statement).await,
        };
        match result {
            Ok((rows, records)) => {
                call.note(statement, records);
                Ok(Executed { rows, changed: self.changed, parts: self.parts })
            }
            Err(error) => {
                let denied = call.refuse(error);
                Err(self.error.unwrap_or_else(|| T::refused(denied.to_string())))
            }
        }
    }

    async fn read(&mut self, call: &Call, statement: &Statement, step: Step) -> Outcome<T> {
        let plan = statement.plan_read(call.scope())?;
        let rows = self.send(&plan.query, step).await?.0;
        let keys = self.values(&rows, plan.ids())?;
        Ok((rows, plan.records(keys)))
    }

    async fn write(&mut self, call: &Call, statement: &Statement) -> Outcome<T> {
        let written = statement.write(self, call.scope()).await?;
        self.changed = written.changed;
        // A part that lost a race was undone and run again, so only the last ones count.
        let mut left = written.changed;
        self.parts.reverse();
        self.parts.retain(|part| {
            let counts = left > 0;
            left = left.saturating_sub(T::changes(part).0);
            counts
        });
        Ok((written.rows.unwrap_or_default(), written.records))
    }

    async fn send(&mut self, query: &Query, step: Step) -> Result<(Vec<T::Row>, T::Done)> {
        self.error = None;
        let sent = self.transaction.send(query, &mut self.arguments, step).await;
        sent.map_err(|error| T::classify(self.error.insert(error)))
    }

    fn values(&self, rows: &[T::Row], count: usize) -> Result<Vec<Vec<perpro_db::Value>>> {
        rows.iter().map(|row| T::values(row, count).map_err(|error| T::classify(&error))).collect()
    }

    fn ran(&self, rows: &[T::Row], done: &T::Done) -> Result<Ran> {
        let (changed, last_insert_id) = T::changes(done);
        Ok(Ran { rows: self.values(rows, usize::MAX)?, changed, last_insert_id })
    }
}

type Outcome<T> = Result<(Vec<<T as Transaction>::Row>, Records), perpro_sql::Error>;

impl<T: Transaction> Session for Steps<'_, T> {
    type Rows = Vec<T::Row>;

    async fn run(&mut self, query: &Query) -> Result<Ran> {
        let (rows, done) = self.send(query, Step::AllRows).await?;
        self.ran(&rows, &done)
    }

    async fn change(&mut self, query: &Query) -> Result<Ran> {
        let (rows, done) = self.send(query, Step::Change).await?;
        let ran = self.ran(&rows, &done);
        self.parts.push(done);
        ran
    }

    async fn fetch(&mut self, query: &Query) -> Result<Self::Rows> {
        Ok(self.send(query, Step::AllRows).await?.0)
    }
}
