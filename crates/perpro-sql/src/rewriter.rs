//! Makes scoped SQL for one model.

use std::{collections::BTreeSet, sync::Arc};

use perpro_db::Dialect;
use perpro_policy::Filter;

use crate::{
    Condition, Error, Lock, Query, ReadPlan, Shape, Statement, StatementError,
    check::CheckKey,
    memo::{Memo, Texts},
    model::Model,
    syntax::{self, Style},
    write::Step,
    writer::{Backed, Writer},
};

/// Makes scoped SQL for one model. Clones share what has been made.
#[derive(Clone)]
pub struct Rewriter(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub model: Arc<Model>,
    pub functions: BTreeSet<String>,
    pub reads: Memo<(u64, Lock), ReadPlan>,
    pub writes: Memo<(u64, Step, usize), Query>,
    pub checks: Memo<CheckKey, Query>,
    pub texts: Texts,
}

impl Rewriter {
    /// `functions` names the database's functions and operators that the host declares harmless.
    pub fn new(model: impl Into<Arc<Model>>, functions: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let functions = functions.into_iter().map(|name| name.as_ref().to_ascii_lowercase()).collect();
        Self(Arc::new(Shared {
            model: model.into(),
            functions,
            reads: Memo::new(),
            writes: Memo::new(),
            checks: Memo::new(),
            texts: Texts::new(),
        }))
    }

    /// The record types.
    pub fn model(&self) -> &Arc<Model> {
        &self.0.model
    }

    /// Reads a statement whose parameters are written `:name`. Keep the result: nothing is cached by its text.
    pub fn parse(&self, sql: &str) -> Result<Statement, StatementError> {
        self.parse_as(sql, Style::Named)
    }

    /// Reads a statement whose parameters are written `$1` or `?`. They keep their numbers in every [`Query`].
    pub fn parse_native(&self, sql: &str) -> Result<Statement, StatementError> {
        self.parse_as(sql, Style::Native)
    }

    /// `filter` as a condition for a hand-written query that names the type's table without an alias.
    pub fn condition(&self, record_type: &str, filter: &Filter) -> Result<Condition, Error> {
        self.condition_as(record_type, &self.backed(record_type)?.table.name, filter, Shape::Set)
    }

    /// `filter` as a condition on the type's table under `alias`.
    pub fn condition_as(
        &self,
        record_type: &str,
        alias: &str,
        filter: &Filter,
        shape: Shape,
    ) -> Result<Condition, Error> {
        let of = self.backed(record_type)?;
        let mut writer = self.writer(of.table.dialect);
        let text = writer.condition(of, &of.table.dialect.quote(alias), filter, shape)?;
        let query = writer.fragment(&text)?;
        Ok(Condition { sql: query.sql.to_string(), binds: query.values(&[])? })
    }

    pub(crate) fn backed(&self, record_type: &str) -> Result<Backed<'_>, Error> {
        Backed::find(&self.0.model, record_type)
    }

    pub(crate) fn writer(&self, dialect: Dialect) -> Writer<'_> {
        Writer::new(&self.0.model, dialect)
    }

    fn parse_as(&self, sql: &str, style: Style) -> Result<Statement, StatementError> {
        let parse = || {
            let no_database = || syntax::Refusal::new("there is no database", "add [database] with a `url`");
            let dialect = self.0.model.dialect().ok_or_else(no_database)?;
            let (tree, parameters) = syntax::parse(sql, dialect, style, &self.0.functions)?;
            Statement::new(self.clone(), dialect, style, tree, parameters)
        };
        // The syntax tree is walked, printed and dropped by recursion.
        stacker::maybe_grow(syntax::STACK, 2 * syntax::STACK, || parse().map_err(|refusal| refusal.locate(sql)))
    }
}

impl std::fmt::Debug for Rewriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rewriter").finish_non_exhaustive()
    }
}
