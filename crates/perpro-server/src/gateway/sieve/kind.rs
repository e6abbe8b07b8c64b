//! A record type as a result shows it: its id, the attributes that decide on it, and its masks.

use perpro::policy::{Kind as ValueKind, Name, Record, RecordType, Value, id_text};
use serde_json::{Value as Json, value::RawValue};

use super::raw::text;

pub struct Kind {
    pub name: Name,
    pub shape: RecordType,
    /// Whether its records are checked in the database, and not by their own attributes.
    pub has_table: bool,
    pub masks: Vec<Mask>,
}

pub struct Mask {
    pub action: Name,
    pub fields: Vec<String>,
}

/// A record that an upstream returned: its key, and then its other attributes and the elements of its sets if it has no table.
pub struct Found<'a> {
    values: Vec<(&'a str, Value<'a>)>,
    key: usize,
}

impl Kind {
    pub fn new(record: &perpro_sql::model::Record) -> Self {
        let masks = record.masks.iter().map(|(action, fields)| Mask { action: action.clone(), fields: fields.clone() });
        Self {
            name: record.name.clone(),
            shape: record.shape.clone(),
            has_table: record.table.is_some(),
            masks: masks.collect(),
        }
    }

    /// `field` gives the JSON of one of the record's fields. The error names a declared field, and nothing of the result.
    pub fn read<'a>(
        &'a self,
        id: &[String],
        field: impl Fn(&str) -> Result<Option<&'a str>, String>,
    ) -> Result<Found<'a>, String> {
        let unfit = |name: &str| format!("`{name}` of a {} is missing or of the wrong type", self.name);
        let mut values = Vec::with_capacity(if self.has_table { id.len() } else { self.shape.attributes.len() });
        for (key, written) in self.shape.key.iter().zip(id) {
            let kind = self.shape.attributes.get(key).map_or(ValueKind::String, |attribute| attribute.kind);
            values.push((&**key, field(written)?.and_then(|json| id_value(kind, json)).ok_or_else(|| unfit(written))?));
        }
        let others = self.shape.attributes.iter().filter(|(name, _)| !self.has_table && !self.shape.key.contains(name));
        for (name, attribute) in others {
            match field(name)?.filter(|json| *json != "null") {
                None if attribute.optional => {}
                json => {
                    values.push((name, json.and_then(|json| value(attribute.kind, json)).ok_or_else(|| unfit(name))?))
                }
            }
        }
        for (name, set) in self.shape.sets.iter().filter(|_| !self.has_table) {
            let Some(json) = field(name)? else { continue };
            let items: Option<Vec<&RawValue>> = serde_json::from_str(json).map_err(|_| unfit(name))?;
            for item in items.into_iter().flatten() {
                values.push((name, value(set.kind, item.get()).ok_or_else(|| unfit(name))?));
            }
        }
        Ok(Found { values, key: id.len() })
    }
}

impl Mask {
    /// An API may well write `billing_email` as `billingEmail`.
    pub fn covers(&self, name: &str) -> bool {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
        }
        self.fields.iter().any(|field| letters(field).eq(letters(name)))
    }
}

impl Found<'_> {
    /// A composite id is an array in the key's order.
    pub fn id(&self) -> Json {
        match self.key() {
            [(_, only)] => only.to_json(),
            parts => parts.iter().map(|(_, part)| part.to_json()).collect(),
        }
    }

    /// The id as the ledger writes it.
    pub fn id_text(&self) -> String {
        id_text(self.key().iter().map(|(_, part)| part))
    }

    fn key(&self) -> &[(&str, Value<'_>)] {
        self.values.get(..self.key).unwrap_or_default()
    }
}

impl Record for Found<'_> {
    fn field(&self, name: &str) -> Option<Value<'_>> {
        self.values.iter().find(|(field, _)| *field == name).map(|(_, value)| value.borrowed())
    }

    fn set(&self, name: &str) -> Vec<Value<'_>> {
        self.values.iter().filter(|(set, _)| *set == name).map(|(_, value)| value.borrowed()).collect()
    }
}

/// Many APIs write an integer id as a string, and a few do the reverse.
fn id_value(kind: ValueKind, json: &str) -> Option<Value<'_>> {
    value(kind, json).or_else(|| match kind {
        ValueKind::Long => {
            text(json).and_then(|text| text.parse().ok().filter(|id: &i64| id.to_string() == text)).map(Value::Long)
        }
        ValueKind::String => json.parse::<i64>().ok().map(|_| json.into()),
        _ => None,
    })
}

fn value(kind: ValueKind, json: &str) -> Option<Value<'_>> {
    match (kind, json.starts_with('"')) {
        (ValueKind::String, _) => text(json).map(Value::String),
        (ValueKind::Bool | ValueKind::Long | ValueKind::Decimal, false) => Value::parse(kind, json).ok(),
        _ => Value::from_json(kind, &serde_json::from_str(json).ok()?).ok().map(Value::into_owned),
    }
}
