//! Values to and from columns.

use std::fmt::Display;

use jiff::Timestamp;
use perpro_db::{Error, ErrorKind, Result, Row, Transaction, Value};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

pub async fn count(store: &mut Transaction, sql: &str, parameters: &[Value]) -> Result<u64> {
    store.query(sql, parameters).await?.first().map_or(Ok(0), |row| row.get(0))
}

pub fn hash(name: &str) -> Value {
    Sha256::digest(name).to_vec().into()
}

pub fn time(time: Timestamp) -> Value {
    time.as_microsecond().into()
}

/// JSON escapes NUL, which PostgreSQL's text cannot hold.
pub fn json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_string(value).map(Value::Text).map_err(damaged)
}

pub fn read_json<T: DeserializeOwned>(row: Row<'_>, column: usize) -> Result<T> {
    serde_json::from_slice(row.get(column)?).map_err(damaged)
}

pub fn read_time(row: Row<'_>, column: usize) -> Result<Timestamp> {
    Timestamp::from_microsecond(row.get(column)?).map_err(damaged)
}

pub fn read_optional_time(row: Row<'_>, column: usize) -> Result<Option<Timestamp>> {
    row.get::<Option<i64>>(column)?.map(|_| read_time(row, column)).transpose()
}

pub fn damaged(problem: impl Display) -> Error {
    Error::new(ErrorKind::Data, format!("the store holds a damaged delegation, budget or approval: {problem}"))
}
