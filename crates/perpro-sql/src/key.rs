//! Keys, in a form that every driver can read and send back, and the ids that name them.

use std::fmt;

use perpro_db::{Dialect, Type, Value};
use perpro_policy::{Kind, id_text};

use crate::{
    catalog::Column,
    writer::{Backed, Cell},
};

/// The parts of a key, as [`portable`] selects them.
pub(crate) type Key = Vec<Value>;

/// How to write the ids of one record type.
#[derive(Clone, Debug)]
pub(crate) struct Naming(Vec<Option<Kind>>);

/// An id, to look it up by. Two are equal if their texts are.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Id {
    Integer(i64),
    /// Never the text of an integer.
    Text(String),
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        text.parse().ok().filter(|number: &i64| number.to_string() == text).map_or(Self::Text(text), Self::Integer)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl Naming {
    pub fn of(of: Backed<'_>) -> Self {
        Self(of.record.shape.key.iter().map(|name| of.table.column(name).and_then(Column::kind)).collect())
    }

    /// How many parts a key has.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// [`id`](Self::id), without writing out an integer.
    pub fn identify(&self, key: &[Value]) -> Id {
        match (&*self.0, key) {
            ([Some(Kind::Long)], [Value::Integer(number)]) => Id::Integer(*number),
            _ => self.id(key).into(),
        }
    }

    /// The same text on every database, and for a record in memory.
    pub fn id(&self, key: &[Value]) -> String {
        if let ([Some(Kind::Long | Kind::String)], [only]) = (&*self.0, key) {
            return only.to_string();
        }
        id_text(self.0.iter().zip(key).map(|(kind, part)| {
            let text = part.to_string();
            match kind {
                Some(Kind::Bool) => (text == "1" || text == "true").to_string(),
                Some(kind @ (Kind::Decimal | Kind::Datetime)) => {
                    perpro_policy::Value::parse(*kind, &text).map_or_else(|_| text.clone(), |value| value.to_string())
                }
                _ => text,
            }
        }))
    }
}

/// The cell as an integer, bytes or text.
pub(crate) fn portable(dialect: Dialect, cell: &Cell<'_>) -> String {
    match (dialect, cell.column.ty) {
        // An expression has no declared type for a driver to convert it by.
        (Dialect::Sqlite, Type::Integer | Type::Text) => cell.sql.clone(),
        (Dialect::Sqlite, _) => format!("+{cell}"),
        (Dialect::Postgres, Type::Integer) => format!("CAST({cell} AS bigint)"),
        (_, Type::Integer | Type::Bytes) => cell.sql.clone(),
        (Dialect::Postgres, _) => format!("CAST({cell} AS text)"),
        (Dialect::MySql, _) => format!("CAST({cell} AS char)"),
    }
}
