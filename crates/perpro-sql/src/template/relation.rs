//! The names that one `SELECT` gives to its tables, and the columns that they lead to.

use perpro_db::Dialect;
use sqlparser::ast::{Expr, Ident};

use crate::{catalog::Column, syntax::fold, writer::Backed};

/// The items of one `FROM`.
#[derive(Default)]
pub(super) struct Relations<'a> {
    pub tables: Vec<Relation<'a>>,
    /// The names of the other items: subqueries, common tables and functions.
    pub others: Vec<Other>,
    /// Whether a bare name may stand for the columns of several tables, as after `USING`.
    pub shares_names: bool,
}

/// A table, under its name in the statement.
#[derive(Clone)]
pub(crate) struct Relation<'a> {
    pub of: Backed<'a>,
    pub source: usize,
    pub name: Ident,
}

pub(super) struct Other {
    pub name: Ident,
    /// For a function, the columns that the statement gives it.
    pub columns: Option<Vec<Ident>>,
}

/// A column of a table.
#[derive(Clone, Copy)]
pub(super) struct Field<'a, 'r> {
    pub relation: &'r Relation<'a>,
    pub column: &'a Column,
}

impl<'a> Relations<'a> {
    pub fn table(&self, dialect: Dialect, name: &Ident) -> Option<&Relation<'a>> {
        self.tables.iter().find(|relation| is_same(dialect, &relation.name, name))
    }

    pub fn other(&self, dialect: Dialect, name: &Ident) -> Option<&Other> {
        self.others.iter().find(|other| is_same(dialect, &other.name, name))
    }

    pub fn has(&self, dialect: Dialect, name: &Ident) -> bool {
        self.table(dialect, name).is_some() || self.other(dialect, name).is_some()
    }

    /// The column that `expr` is. The database refuses a bare name that two items have.
    pub fn field(&self, dialect: Dialect, expr: &Expr) -> Option<Field<'a, '_>> {
        match column_name(expr)? {
            (Some(table), name) => self.table(dialect, table)?.field(name),
            (None, _) if self.shares_names => None,
            (None, name) => self.tables.iter().find_map(|relation| relation.field(name)),
        }
    }
}

impl<'a> Relation<'a> {
    pub(super) fn field(&self, name: &Ident) -> Option<Field<'a, '_>> {
        let table = self.of.table;
        Some(Field { relation: self, column: table.column(&fold(table.dialect, name))? })
    }

    /// Whether `expr` names one of its columns, with the table's name, and no comparison of that column can fail.
    pub fn compares_safely(&self, expr: &Expr) -> bool {
        matches!(column_name(expr), Some((Some(_), _)))
            && self.unmasked(expr).is_some_and(|column| super::risk::compares_safely(self.of.table.dialect, column))
    }

    /// The column of its own that `expr` is, unless that has a mask.
    pub fn unmasked(&self, expr: &Expr) -> Option<&'a Column> {
        let (table, name) = column_name(expr)?;
        let is_own = table.is_none_or(|table| is_same(self.of.table.dialect, table, &self.name));
        self.field(name).filter(|field| is_own && !field.is_masked()).map(|field| field.column)
    }

    pub fn column(&self, name: &str) -> Expr {
        Expr::CompoundIdentifier(vec![self.name.clone(), Ident::new(self.of.table.dialect.quote(name))])
    }
}

impl Field<'_, '_> {
    pub fn is_masked(self) -> bool {
        self.relation.of.record.masking(&self.column.name).next().is_some()
    }
}

/// The table's name, if given, and the column's.
pub(super) fn column_name(expr: &Expr) -> Option<(Option<&Ident>, &Ident)> {
    match expr {
        Expr::Nested(inner) => column_name(inner),
        Expr::Identifier(name) => Some((None, name)),
        Expr::CompoundIdentifier(names) => match &**names {
            [.., table, name] => Some((Some(table), name)),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn is_same(dialect: Dialect, one: &Ident, other: &Ident) -> bool {
    fold(dialect, one) == fold(dialect, other)
}
