//! What a JSON Schema says of one value.

use perpro_db::Type;
use perpro_policy::Kind;
use serde_json::Value as Json;

use super::form::Form;

const MAX_REFERENCES: usize = 8;

/// Follows local references and "this or null", and says whether null was allowed on the way.
pub(crate) fn resolve<'a>(root: &'a Json, mut schema: &'a Json) -> (&'a Json, bool) {
    let is_null = |schema: &Json| schema.get("type").is_some_and(|name| name == "null");
    let mut nullable = false;
    for _ in 0..MAX_REFERENCES {
        let pointer = schema.get("$ref").and_then(Json::as_str).and_then(|target| target.strip_prefix('#'));
        let (nulls, others): (Vec<_>, Vec<_>) = array(schema, "anyOf").partition(|choice| is_null(choice));
        schema = match (pointer.and_then(|pointer| root.pointer(pointer)), others.as_slice()) {
            (Some(target), _) => target,
            (None, [only]) => only,
            _ => break,
        };
        nullable |= !nulls.is_empty();
    }
    (schema, nullable || array(schema, "type").any(|name| name == "null"))
}

pub(crate) fn sql_type(schema: &Json) -> Option<Type> {
    if types(schema).eq(["array"]) {
        return Some(Type::Array);
    }
    match kind(schema)? {
        Kind::Long => Some(Type::Integer),
        Kind::Decimal => Some(Type::Decimal { scale: None }),
        Kind::Bool => Some(Type::Bool),
        Kind::Datetime => (Form::of(schema) == Form::Instant).then_some(Type::TimestampTz),
        Kind::String => None,
    }
}

pub(super) fn kind(schema: &Json) -> Option<Kind> {
    match (types(schema).collect::<Vec<_>>().as_slice(), schema.get("format").and_then(Json::as_str)) {
        (["number"], _) | (_, Some("decimal")) => Some(Kind::Decimal),
        (["boolean"], _) => Some(Kind::Bool),
        (["integer"], _) => Some(Kind::Long),
        (["string"], Some("date" | "date-time")) => Some(Kind::Datetime),
        (["string"], _) => Some(Kind::String),
        _ => None,
    }
}

/// The types that a schema allows, apart from null.
pub(crate) fn types(schema: &Json) -> impl Iterator<Item = &str> {
    let names = schema.get("type").into_iter().chain(array(schema, "type"));
    names.filter_map(Json::as_str).filter(|name| *name != "null")
}

pub(crate) fn array<'a>(schema: &'a Json, keyword: &str) -> impl Iterator<Item = &'a Json> + use<'a> {
    schema.get(keyword).and_then(Json::as_array).into_iter().flatten()
}
