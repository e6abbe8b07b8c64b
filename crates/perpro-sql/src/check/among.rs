//! The condition that a row's key is among those looked for, and the values that go with it.
//!
//! It may let through rows whose keys only look alike. Ids are compared byte for byte once they are read.

use perpro_db::{Dialect, Type, Value};
use perpro_policy::Kind;
use serde_json::Value as Json;

use crate::{
    Error,
    catalog::Column,
    condition::compare::Choices,
    key::portable,
    query::Gap,
    writer::{Cell, Writer, all, list, padded, row},
};

/// Up to this many keys get a parameter for each part, which gives the planner the most to go by.
const MAX_LISTED: usize = 256;

/// How keys are bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Among {
    /// This many, part by part.
    Listed(usize),
    /// Any number: an array for each part on PostgreSQL, and one JSON array elsewhere.
    Packed,
}

impl Among {
    pub fn of(keys: usize) -> Self {
        if keys <= MAX_LISTED { Self::Listed(keys.next_power_of_two()) } else { Self::Packed }
    }

    /// `parts` has those of one key after those of another, `width` to a key.
    pub fn values(self, dialect: Dialect, parts: &[Value], width: usize) -> Vec<Value> {
        let keys = || parts.chunks(width);
        match (self, dialect) {
            (Self::Listed(_), _) => padded(&keys().collect::<Vec<_>>()).flat_map(|key| key.iter().cloned()).collect(),
            (Self::Packed, Dialect::Postgres) => {
                (0..width).map(|at| Value::Array(keys().filter_map(|key| key.get(at).cloned()).collect())).collect()
            }
            (Self::Packed, _) => {
                let json = match width {
                    1 => parts.iter().map(json).collect::<Json>(),
                    _ => keys().map(|key| key.iter().map(json).collect::<Json>()).collect(),
                };
                vec![serde_json::to_string(&json).unwrap_or_default().into()]
            }
        }
    }

    pub fn condition(self, writer: &mut Writer<'_>, key: &[Cell<'_>]) -> Result<String, Error> {
        match self {
            Self::Listed(count) => listed(writer, key, count),
            Self::Packed => packed(writer, key),
        }
    }
}

/// Whether the column is compared by its text, and so without its index. PostgreSQL fails a whole query on an id that
/// the column's type cannot read, and for these types only it can tell which ids those are.
pub(super) fn goes_by_text(dialect: Dialect, column: &Column) -> bool {
    dialect == Dialect::Postgres && column.kind().is_none() && !matches!(column.ty, Type::Bytes | Type::Decimal { .. })
}

fn listed(writer: &Writer<'_>, key: &[Cell<'_>], count: usize) -> Result<String, Error> {
    let among = key.iter().enumerate().map(|(position, cell)| {
        let values = (0..count).map(|id| Gap::Parameter(id * key.len() + position).to_string());
        match cell.column.kind() {
            Some(_) => writer.equals(cell, &Choices::Listed(values.collect())),
            None if goes_by_text(writer.dialect, cell.column) => {
                let texts = values.map(|value| format!("CAST({value} AS text)"));
                Ok(format!("{} IN ({})", portable(writer.dialect, cell), list(texts)))
            }
            None => Ok(format!("{cell} IN ({})", list(values.map(|value| writer.typed(cell.column, &value))))),
        }
    });
    Ok(all(among.collect::<Result<Vec<_>, _>>()?))
}

/// A subquery, so that a key with an index is looked up, and one without is scanned once.
fn packed(writer: &mut Writer<'_>, key: &[Cell<'_>]) -> Result<String, Error> {
    let (alias, dialect, first) = (writer.alias(), writer.dialect, Gap::Parameter(0));
    let path = |at: usize| if key.len() == 1 { "'$'".to_owned() } else { format!("'$[{at}]'") };
    let source = match dialect {
        Dialect::Sqlite => format!("json_each({first}) {alias}"),
        Dialect::Postgres => {
            let arrays = list((0..key.len()).map(|at| format!("CAST({} AS text[])", Gap::Parameter(at))));
            format!("unnest({arrays}) {alias} ({})", list((0..key.len()).map(|at| format!("part{at}"))))
        }
        Dialect::MySql => {
            let column = |(at, cell): (_, &Cell<'_>)| format!("part{at} {} PATH {}", holder(cell.column), path(at));
            format!("json_table({first}, '$[*]' COLUMNS ({})) {alias}", list(key.iter().enumerate().map(column)))
        }
    };
    let sides = key.iter().enumerate().map(|(at, cell)| {
        let part = match dialect {
            // Like a parameter, an expression has no affinity of its own.
            Dialect::Sqlite if key.len() == 1 => format!("+{alias}.value"),
            Dialect::Sqlite => format!("{alias}.value ->> {at}"),
            _ => format!("{alias}.part{at}"),
        };
        Ok(match (dialect, cell.column.kind()) {
            (Dialect::Postgres, Some(Kind::Bool | Kind::Decimal | Kind::Datetime)) => {
                (writer.value(cell)?.sql, format!("CAST({part} AS bigint)"))
            }
            (_, Some(Kind::Bool | Kind::Decimal | Kind::Datetime)) => (writer.value(cell)?.sql, part),
            _ if goes_by_text(dialect, cell.column) => (portable(dialect, cell), part),
            (Dialect::Postgres, _) => (writer.comparable(cell), writer.typed(cell.column, &part)),
            _ if cell.column.ty == Type::Bytes => (cell.sql.clone(), format!("unhex({part})")),
            _ => (cell.sql.clone(), part),
        })
    });
    let (cells, parts): (Vec<_>, Vec<_>) = sides.collect::<Result<_, Error>>()?;
    Ok(format!("{} IN (SELECT {} FROM {source})", row(cells), list(parts)))
}

/// The type in which MySQL reads a part from JSON. The closer it is to the column's, the better the plan.
fn holder(column: &Column) -> String {
    let is_sized = column.declared.starts_with("varchar(") || column.declared.starts_with("char(");
    match (column.kind(), &column.collation) {
        (Some(Kind::String) | None, Some(collation)) => {
            let charset = collation.split('_').next().unwrap_or_default();
            format!("{} CHARACTER SET {charset} COLLATE {collation}", if is_sized { &column.declared } else { "text" })
        }
        (None, None) if matches!(column.ty, Type::Decimal { .. }) => "decimal(65, 30)".into(),
        (Some(Kind::String) | None, None) => "text".into(),
        (Some(_), _) => "bigint".into(),
    }
}

fn json(part: &Value) -> Json {
    match part {
        Value::Integer(number) => (*number).into(),
        Value::Bytes(bytes) => hex::encode(bytes).into(),
        text => text.to_string().into(),
    }
}
