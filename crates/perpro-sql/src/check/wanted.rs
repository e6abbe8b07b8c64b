//! The ids that a check looks for, each once.

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::{HashMap, HashMapExt};
use perpro_db::{Dialect, Type, Value};
use perpro_policy::{Kind, id_text};
use serde_json::Value as Json;

use super::among::goes_by_text;
use crate::{
    catalog::Column,
    condition::term::{can_hold, encode},
    key::Id,
    writer::Cell,
};

pub(super) struct Wanted {
    /// The number of each distinct id.
    pub numbers: HashMap<Id, usize>,
    /// The number of each id that was given, if it could name a record.
    pub given: Vec<Option<usize>>,
    /// The parts of one distinct key after those of another.
    pub parts: Vec<Value>,
}

impl Wanted {
    pub fn of(dialect: Dialect, key: &[Cell<'_>], ids: &[Json]) -> Self {
        let (mut numbers, mut parts) = (HashMap::with_capacity(ids.len()), Vec::with_capacity(ids.len()));
        let number = |json| {
            let (start, next) = (parts.len(), numbers.len());
            let number = read(dialect, key, json, &mut parts).map(|id| *numbers.entry(id).or_insert(next));
            if number != Some(next) {
                parts.truncate(start);
            }
            number
        };
        Self { given: ids.iter().map(number).collect(), numbers, parts }
    }
}

/// Adds the values to look for to `values`.
fn read(dialect: Dialect, key: &[Cell<'_>], id: &Json, values: &mut Vec<Value>) -> Option<Id> {
    if let ([only], Some(number)) = (key, id.as_i64())
        && only.column.kind() == Some(Kind::Long)
    {
        values.push(number.into());
        return Some(Id::Integer(number));
    }
    let parts = id.as_array().map_or(std::slice::from_ref(id), Vec::as_slice);
    let parts = (parts.len() == key.len()).then(|| key.iter().zip(parts))?;
    let texts = parts.map(|(cell, json)| {
        let (text, value) = part(dialect, cell.column, json)?;
        values.push(value);
        Some(text)
    });
    texts.collect::<Option<Vec<_>>>().map(|texts| id_text(texts).into())
}

/// One part of an id: its text in the ledger, and the value to look for.
fn part(dialect: Dialect, column: &Column, json: &Json) -> Option<(String, Value)> {
    let text = match json {
        Json::String(text) => text.clone(),
        Json::Number(_) | Json::Bool(_) => json.to_string(),
        _ => return None,
    };
    let Some(kind) = column.kind() else {
        let value = match column.ty {
            Type::Bytes => BASE64_STANDARD.decode(&text).ok()?.into(),
            // PostgreSQL would fail the whole query on either.
            _ if dialect == Dialect::Postgres && text.contains('\0') => return None,
            Type::Decimal { .. } if dialect == Dialect::Postgres && !is_numeric(&text) => return None,
            _ if goes_by_text(dialect, column) => text.as_str().into(),
            _ => text.parse().map_or_else(|_| text.as_str().into(), Value::Integer),
        };
        return Some((text, value));
    };
    let value = perpro_policy::Value::parse(kind, &text).ok().filter(|value| can_hold(dialect, column, value))?;
    // Whoever acts on "007" may not take it for 7.
    Some((value.to_string(), encode(&value))).filter(|(written, _)| kind != Kind::Long || *written == text)
}

/// Whether PostgreSQL could write a `numeric` so. The limits are those of its manual.
fn is_numeric(text: &str) -> bool {
    let digits = |text: &str, most| (1..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, places) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    text == "NaN" || unsigned == "Infinity" || digits(whole, 131_072) && digits(places, 16_383)
}
