//! A tool's statement, checked and ready to run for any caller.

mod verify;

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use perpro_db::{Database, Dialect, ErrorKind, Limit, Rows, Transaction, Type, Value};
use perpro_policy::{Name, action};
use sqlparser::ast;

use crate::{
    Error, Lock, Output, Query, ReadPlan, Rewriter, Scope, Session, Written,
    read::Read,
    session::Call,
    syntax::{Refusal, Style},
    write::Write,
    writer::Writer,
};

/// A statement, checked and ready to run for any caller. Its arguments are given in the order of
/// [`parameters`](Self::parameters).
#[derive(Clone)]
pub struct Statement {
    /// Tells its cached SQL from that of other statements.
    pub(crate) id: u64,
    pub(crate) rewriter: Rewriter,
    pub(crate) dialect: Dialect,
    pub(crate) action: Option<Name>,
    style: Style,
    parameters: Vec<String>,
    /// The parameters that are items of an `IN (...)`.
    listed: Vec<usize>,
    types: Vec<Name>,
    form: Arc<Form>,
}

/// What a statement does. An upsert creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    /// `SELECT`
    Read,
    /// `INSERT`
    Create,
    /// `UPDATE`
    Update,
    /// `DELETE`
    Delete,
}

/// The columns of the one row that a query for facts gave.
pub type Facts = Vec<(String, Value)>;

enum Form {
    Read(Read),
    Write(Box<Write>),
}

impl StatementKind {
    /// The action that the policy must permit.
    pub fn action(self) -> &'static str {
        match self {
            Self::Read => action::READ,
            Self::Create => action::CREATE,
            Self::Update => action::UPDATE,
            Self::Delete => action::DELETE,
        }
    }
}

impl Statement {
    /// What it does.
    pub fn kind(&self) -> StatementKind {
        self.as_write().map_or(StatementKind::Read, |write| write.kind())
    }

    /// The names of its parameters. Native ones are `p1`, `p2` and so on.
    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// The record types whose tables it names.
    pub fn types(&self) -> &[Name] {
        &self.types
    }

    /// The record type that it changes.
    pub fn target(&self) -> Option<&Name> {
        self.as_write().map(|write| &write.target)
    }

    /// The same statement, for a tool whose `action` has no resource to be checked on. A write is then refused
    /// unless the action is permitted on each row that it changes, and a read returns only rows on which it is.
    pub fn requiring(self, action: impl Into<Name>) -> Self {
        let action = Some(action.into()).filter(|action| **action != *self.kind().action());
        Self { id: next_id(), action, ..self }
    }

    /// The action given to [`requiring`](Self::requiring).
    pub fn required(&self) -> Option<&str> {
        self.action.as_deref()
    }

    /// The SQL that would run for this caller, in order. In a write's, NULL stands for the keys that it finds.
    pub fn explain(&self, scope: &dyn Scope) -> Result<Vec<Query>, Error> {
        match &*self.form {
            Form::Read(_) => Ok(vec![self.plan_read(scope)?.query.clone()]),
            Form::Write(write) => write.explain(self, scope),
        }
    }

    /// Runs a read, outside any transaction.
    pub async fn read(
        &self,
        database: &Database,
        scope: &dyn Scope,
        arguments: &[Value],
        limit: Limit,
    ) -> Result<Output, Error> {
        let plan = self.plan_read(scope)?;
        Ok(plan.output(
            &database.query_up_to(&plan.query.sql, &plan.query.values(self.checked(arguments)?)?, limit).await?,
        ))
    }

    /// Runs a read or a write. After an error, the transaction must be rolled back.
    pub async fn run(
        &self,
        transaction: &mut Transaction,
        scope: &dyn Scope,
        arguments: &[Value],
        limit: Limit,
    ) -> Result<Output, Error> {
        let mut call = Call { transaction, arguments: self.checked(arguments)?, limit };
        if self.as_write().is_some() {
            return Ok(self.write(&mut call, scope).await?.into());
        }
        let plan = self.plan_read(scope)?;
        Ok(plan.output(&call.fetch(&plan.query).await?))
    }

    /// Runs a read for facts. `None` unless it gives exactly one row.
    pub async fn facts(
        &self,
        database: &Database,
        scope: &dyn Scope,
        arguments: &[Value],
    ) -> Result<Option<Facts>, Error> {
        let plan = self.plan_read(scope)?;
        let rows = database
            .query_up_to(&plan.query.sql, &plan.query.values(self.checked(arguments)?)?, Limit::rows(1))
            .await?;
        Ok(only_row(&plan, &rows))
    }

    /// Like [`facts`](Self::facts), and the rows read cannot change until the transaction ends. Take
    /// [`Lock::Update`] if the transaction goes on to change one of their types, so that two such do not deadlock.
    pub async fn lock_facts(
        &self,
        transaction: &mut Transaction,
        scope: &dyn Scope,
        arguments: &[Value],
        lock: Lock,
    ) -> Result<Option<Facts>, Error> {
        let plan = self.plan_locked(scope, lock)?;
        let rows =
            Call { transaction, arguments: self.checked(arguments)?, limit: Limit::rows(1) }.fetch(&plan.query).await?;
        Ok(only_row(&plan, &rows))
    }

    /// The query of a read, to run on a connection of the host's.
    pub fn plan_read(&self, scope: &dyn Scope) -> Result<Arc<ReadPlan>, Error> {
        self.plan_locked(scope, Lock::None)
    }

    /// Runs a write in the session's transaction. After an error, that must be rolled back.
    pub async fn write<S: Session>(&self, session: &mut S, scope: &dyn Scope) -> Result<Written<S::Rows>, Error> {
        let write = self.as_write().ok_or_else(|| Error::database(ErrorKind::Statement, "this is not a write"))?;
        write.run(self, session, scope).await
    }

    pub(crate) fn new(
        rewriter: Rewriter,
        dialect: Dialect,
        style: Style,
        tree: ast::Statement,
        parameters: Vec<String>,
    ) -> Result<Self, Refusal> {
        let listed = crate::template::shape::listed_parameters(&tree);
        let form = match tree {
            ast::Statement::Query(query) if !Write::is_in(&query) => {
                Form::Read(Read::new(rewriter.model(), dialect, *query)?)
            }
            tree => Form::Write(Box::new(Write::new(rewriter.model(), dialect, tree)?)),
        };
        let types: BTreeSet<_> = match &form {
            Form::Read(read) => read.template.types().cloned().collect(),
            Form::Write(write) => write.types().cloned().collect(),
        };
        let (types, form) = (types.into_iter().collect(), Arc::new(form));
        Ok(Self { id: next_id(), rewriter, dialect, action: None, style, parameters, listed, types, form })
    }

    /// The query that `write` gives the text of.
    pub(crate) fn query<'a>(
        &'a self,
        write: impl FnOnce(&mut Writer<'a>) -> Result<String, Error>,
    ) -> Result<Query, Error> {
        let mut writer = self.rewriter.writer(self.dialect);
        let text = write(&mut writer)?;
        Ok(writer.finish(&text, if self.style == Style::Native { self.parameters.len() } else { 0 }))
    }

    /// Like [`plan_read`](Self::plan_read), for a query that locks the rows that it reads.
    pub fn plan_locked(&self, scope: &dyn Scope, lock: Lock) -> Result<Arc<ReadPlan>, Error> {
        match &*self.form {
            Form::Read(read) => read.plan(self, scope, lock),
            Form::Write(_) => Err(Error::database(ErrorKind::ReadOnly, "a write cannot run as a read")),
        }
    }

    /// An array would be compared as one piece of text, so `NOT IN (:keep)` would keep nothing.
    fn checked<'v>(&self, arguments: &'v [Value]) -> Result<&'v [Value], Error> {
        if self.listed.iter().any(|index| matches!(arguments.get(*index), Some(Value::Array(_)))) {
            let message = "an array cannot be an item of IN (...): use = ANY, json_each or json_table";
            return Err(Error::database(ErrorKind::Statement, message));
        }
        Ok(arguments)
    }

    fn as_write(&self) -> Option<&Write> {
        match &*self.form {
            Form::Read(_) => None,
            Form::Write(write) => Some(write),
        }
    }
}

impl std::fmt::Debug for Statement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Statement").field("kind", &self.kind()).field("types", &self.types).finish_non_exhaustive()
    }
}

fn only_row(plan: &ReadPlan, rows: &Rows) -> Option<Facts> {
    let row = rows.first().filter(|_| !rows.truncated)?;
    let fields = rows.columns().iter().zip(row.values()).take(row.len().saturating_sub(plan.ids()));
    // SQLite holds a decimal column's values as floats, and constraints and budgets take only exact numbers.
    let exact = |ty, value: &Value| match (ty, value) {
        (Type::Decimal { .. }, Value::Float(number)) if number.is_finite() => Value::Decimal(number.to_string()),
        _ => value.clone(),
    };
    Some(fields.map(|(column, value)| (column.name.clone(), exact(column.ty, value))).collect())
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
