//! A table and its parts.

use std::fmt;

use perpro_db::{Dialect, Type};
use perpro_policy::Kind;

/// The most places that a policy's decimal has.
const DECIMAL_PLACES: u32 = 4;

/// A table or a view. Displayed, it is the shortest name that finds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The kind of database that it is in.
    pub dialect: Dialect,
    /// Its schema: `main` on SQLite, and the database on MySQL.
    pub schema: String,
    /// Its name, as the database spells it.
    pub name: String,
    /// What sort of table it is.
    pub kind: TableKind,
    /// Whether its name finds it without the schema.
    pub on_path: bool,
    /// Whether it has SQLite's hidden `rowid`.
    pub has_rowid: bool,
    /// The columns that `*` selects, in order.
    pub columns: Vec<Column>,
    /// The columns of the primary key, if it has one.
    pub primary_key: Vec<String>,
    /// The indexes that cover every row, the primary key's among them.
    pub indexes: Vec<Index>,
    /// Its foreign keys.
    pub foreign_keys: Vec<ForeignKey>,
    /// What runs when it is written.
    pub triggers: Vec<Trigger>,
    /// The schema and name of each table that it is a partition of, or inherits from.
    pub parents: Vec<(String, String)>,
    /// The text that defines it, where the database keeps one, so that a change to a view is noticed.
    pub(super) definition: String,
}

/// What sort of table a [`Table`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    /// An ordinary table, whose writes can be rolled back.
    Table,
    /// A view, materialized or not.
    View,
    /// A virtual or foreign table, or one whose engine has no transactions.
    Other,
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its name, as the database spells it.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// The database's name for the type. On PostgreSQL it has no length and no domain, so a cast to it loses nothing.
    pub declared: String,
    /// The collation of its text, where one is named.
    pub collation: Option<String>,
    /// Whether it holds text on which a plain `=` is byte for byte.
    pub exact: bool,
    /// Whether it can hold NULL.
    pub nullable: bool,
    /// Whether an insert that leaves it out gives it a value.
    pub has_default: bool,
    /// Whether the database numbers it.
    pub auto_increment: bool,
    /// Whether the database computes it, on updates too.
    pub generated: bool,
}

/// An index on a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Index {
    /// Its columns in order, up to the first part that is not a plain column.
    pub columns: Vec<String>,
    /// Whether no two rows are ever equal in those columns.
    pub unique: bool,
}

/// Columns that hold the key of a row in another table.
#[derive(Clone, Debug, PartialEq)]
pub struct ForeignKey {
    /// The columns that hold the key.
    pub columns: Vec<String>,
    /// The schema of the other table.
    pub schema: String,
    /// The other table.
    pub table: String,
    /// The columns that they match there.
    pub referenced: Vec<String>,
    /// Whether deleting that row deletes or changes this one.
    pub follows_delete: bool,
    /// Whether changing that row's key changes this one.
    pub follows_update: bool,
}

/// A trigger, or anything else that the database does of its own accord when a table is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    /// Words for it, such as "trigger audit".
    pub name: String,
    /// The write that sets it off.
    pub event: Event,
}

/// A kind of write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// `INSERT`
    Insert,
    /// `UPDATE`
    Update,
    /// `DELETE`
    Delete,
}

impl Table {
    /// The column of this name. Case matters only on PostgreSQL.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| self.same_name(&column.name, name))
    }

    /// Whether no two rows are equal in these columns.
    pub fn is_unique(&self, columns: &[impl AsRef<str>]) -> bool {
        let is_given = |name: &String| columns.iter().any(|given| self.same_name(name, given.as_ref()));
        self.indexes.iter().any(|index| index.unique && index.columns.iter().all(is_given))
    }

    /// Whether an index begins with this column.
    pub fn is_indexed(&self, column: &str) -> bool {
        self.indexes.iter().filter_map(|index| index.columns.first()).any(|first| self.same_name(first, column))
    }

    /// Whether an update that assigns some columns may change this one.
    pub(crate) fn may_change(&self, assigned: &[String], column: &str) -> bool {
        assigned.iter().any(|name| self.same_name(name, column)) || self.column(column).is_none_or(|it| it.generated)
    }

    pub(super) fn same_name(&self, one: &str, other: &str) -> bool {
        match self.dialect {
            Dialect::Postgres => one == other,
            Dialect::Sqlite => one.eq_ignore_ascii_case(other),
            Dialect::MySql => one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase)),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.on_path { f.write_str(&self.name) } else { write!(f, "{}.{}", self.schema, self.name) }
    }
}

impl Column {
    /// Its type in a policy, if a policy can read it.
    pub fn kind(&self) -> Option<Kind> {
        match self.ty {
            Type::Bool => Some(Kind::Bool),
            Type::Integer => Some(Kind::Long),
            Type::Text | Type::Uuid | Type::Enum => Some(Kind::String),
            Type::Decimal { scale: Some(..=DECIMAL_PLACES) } => Some(Kind::Decimal),
            Type::Date | Type::Timestamp | Type::TimestampTz => Some(Kind::Datetime),
            _ => None,
        }
    }
}

impl ForeignKey {
    /// Whether this is the other table.
    pub fn leads_to(&self, table: &Table) -> bool {
        self.table == table.name && self.schema == table.schema
    }
}
