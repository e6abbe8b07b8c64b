//! Binds, runs and reads one statement.

use rusqlite::{
    Connection, Statement,
    types::{ToSqlOutput, ValueRef},
};

use crate::{Column, Description, Error, ErrorKind, Field, Limit, Result, Rows, Type, Value, Write, driver::Visitor};

/// A scan can take several of the kernel's time slices. On a busy core, calls go first.
const ROWS_A_TURN: u64 = 64;

pub(super) fn run(connection: &Connection, statement: &mut Statement, values: &[Value], limit: Limit) -> Result<Rows> {
    bind(statement, values)?;
    let is_read = statement.readonly();
    let mut rows = Rows::default();
    let mut cursor = statement.raw_query();
    while !(rows.truncated && is_read)
        && let Some(row) = cursor.next()?
    {
        let width = row.as_ref().column_count();
        rows.push((0..width).map(|index| Ok(decode(row.get_ref(index)?))), limit)?;
    }
    drop(cursor);
    if !is_read {
        rows.changed = connection.changes();
    }
    // Only now, because the first step prepares the statement again if the schema has changed.
    if statement.column_count() > 0 {
        rows.columns = columns(statement).collect();
    }
    for (value, column) in rows.values.iter_mut().zip(rows.columns.iter().cycle()) {
        match (column.ty, &mut *value) {
            (Type::Bool, Value::Integer(number @ (0 | 1))) => *value = Value::Bool(*number == 1),
            (Type::Json, Value::Text(text)) => *value = Value::Json(std::mem::take(text)),
            _ => {}
        }
    }
    Ok(rows)
}

pub(super) fn visit(statement: &mut Statement, values: &[Value], visitor: &Visitor) -> Result<()> {
    bind(statement, values)?;
    let (mut cursor, mut count) = (statement.raw_query(), 0);
    while let Some(row) = cursor.next()? {
        count += 1;
        if count % ROWS_A_TURN == 0 {
            std::thread::yield_now();
        }
        let field = |index| match row.get_ref(index) {
            Ok(ValueRef::Null) => Field::Null,
            Ok(ValueRef::Integer(number)) => Field::Integer(number),
            Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => Field::Bytes(bytes),
            _ => Field::Other,
        };
        if visitor(&Vec::from_iter((0..row.as_ref().column_count()).map(field))).is_break() {
            break;
        }
    }
    Ok(())
}

pub(super) fn run_many(connection: &Connection, sql: &str, rows: &[Vec<Value>]) -> Result<u64> {
    let mut prepared = connection.prepare_cached(sql)?;
    rows.iter().map(|row| Ok(run(connection, &mut prepared, row, Limit::rows(0))?.changed)).sum()
}

pub(super) fn run_writes(connection: &Connection, writes: &[Write]) -> Result<()> {
    writes.iter().try_for_each(|(sql, rows)| run_many(connection, sql, rows).map(drop))
}

/// Runs a statement that has no parameters and no rows.
pub(super) fn control(connection: &Connection, sql: &str) -> Result<()> {
    Ok(connection.prepare_cached(sql)?.raw_execute().map(drop)?)
}

pub(super) fn describe(connection: &Connection, sql: &str) -> Result<Description> {
    // Preparing alone would not notice that another connection has changed the schema.
    connection.execute_batch("SELECT 1 FROM sqlite_schema")?;
    let statement = connection.prepare(sql)?;
    let count = (1..=statement.parameter_count()).filter_map(|index| number(&statement, index)).max();
    Ok(Description { parameters: vec![Type::Other; count.unwrap_or(0)], columns: columns(&statement).collect() })
}

fn bind(statement: &mut Statement, values: &[Value]) -> Result<()> {
    for index in 1..=statement.parameter_count() {
        let value = number(statement, index).and_then(|number| values.get(number.checked_sub(1)?));
        let value = value.ok_or_else(|| Error::no_parameter(statement.parameter_name(index).unwrap_or("?")))?;
        statement.raw_bind_parameter(index, encode(value)?)?;
    }
    Ok(())
}

/// The `n` of `$n`. To SQLite that is a name, whose index follows the order of first use.
fn number(statement: &Statement, index: usize) -> Option<usize> {
    statement.parameter_name(index).map_or(Some(index), |name| name.get(1..)?.parse().ok())
}

fn columns<'a>(statement: &'a Statement) -> impl Iterator<Item = Column> + 'a {
    statement.columns().map(|column| Column {
        name: column.name().into(),
        ty: column.decl_type().map_or(Type::Other, Type::of_sqlite),
    })
}

fn encode(value: &Value) -> Result<ToSqlOutput<'_>> {
    Ok(ToSqlOutput::Borrowed(match value {
        Value::Null => ValueRef::Null,
        Value::Bool(value) => ValueRef::Integer((*value).into()),
        Value::Integer(value) => ValueRef::Integer(*value),
        Value::Float(value) => ValueRef::Real(*value),
        // As text, it would compare as greater than every number.
        Value::Decimal(digits) => (digits.parse().map(ValueRef::Integer))
            .or_else(|_| digits.parse().map(ValueRef::Real))
            .map_err(|_| Error::new(ErrorKind::Data, "a decimal parameter is not a number"))?,
        Value::Text(text) | Value::Json(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
        Value::Array(_) => return Ok(value.to_json_parameter().into()),
    }))
}

fn decode(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(value) => Value::Integer(value),
        ValueRef::Real(value) => Value::Float(value),
        // SQLite stores malformed text as it is given. Mending it could make two keys equal.
        ValueRef::Text(bytes) => str::from_utf8(bytes).map_or_else(|_| bytes.into(), Value::from),
        ValueRef::Blob(bytes) => bytes.into(),
    }
}
