//! Results, from PostgreSQL's binary format. Each layout is that of the type's `send` function in the server.

use std::error::Error as StdError;

use bytes::Buf;
use tokio_postgres::{
    Row,
    types::{FromSql, Kind, Type as Pg},
};

use super::text;
use crate::{Column, Error, ErrorKind, Field, Result, Type, Value};

pub(super) fn column(column: &tokio_postgres::Column) -> Column {
    Column { name: column.name().into(), ty: type_of(column.type_(), column.type_modifier()) }
}

pub(super) fn type_of(ty: &Pg, modifier: i32) -> Type {
    match ty.kind() {
        Kind::Domain(base) => type_of(base, modifier),
        Kind::Enum(_) => Type::Enum,
        Kind::Array(_) => Type::Array,
        _ => Type::of_postgres(ty.name(), modifier),
    }
}

pub(super) fn row(row: &Row) -> impl Iterator<Item = Result<Value>> {
    row.columns().iter().enumerate().map(|(index, column)| {
        let Some(Raw(bytes)) = row.try_get(index)? else { return Ok(Value::Null) };
        value(column.type_(), bytes).ok_or_else(|| {
            let (name, ty) = (column.name(), column.type_().name());
            Error::new(ErrorKind::Data, format!("cannot read column {name}, of type {ty}: cast it to text"))
        })
    })
}

pub(super) fn fields(row: &Row) -> Vec<Field<'_>> {
    let field = |(index, column): (usize, &tokio_postgres::Column)| match (row.try_get(index), column.type_()) {
        (Ok(None), _) => Field::Null,
        (Ok(Some(Raw(bytes))), &Pg::BYTEA | &Pg::TEXT | &Pg::VARCHAR | &Pg::BPCHAR) => Field::Bytes(bytes),
        (Ok(Some(Raw(mut bytes))), &Pg::INT2 | &Pg::INT4 | &Pg::INT8) => {
            bytes.try_get_int(bytes.len()).map_or(Field::Other, Field::Integer)
        }
        _ => Field::Other,
    };
    row.columns().iter().enumerate().map(field).collect()
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Pg, bytes: &'a [u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Pg) -> bool {
        true
    }
}

fn value(ty: &Pg, mut bytes: &[u8]) -> Option<Value> {
    let utf8 = |bytes| str::from_utf8(bytes).ok().map(String::from);
    match ty.kind() {
        Kind::Domain(base) => return value(base, bytes),
        Kind::Enum(_) => return utf8(bytes).map(Value::Text),
        Kind::Array(element) => return array(element, bytes),
        Kind::Range(bound) => return range(bound, bytes).map(Value::Text),
        _ => {}
    }
    Some(match *ty {
        Pg::VOID => Value::Null,
        Pg::BOOL => Value::Bool(bytes.try_get_u8().ok()? != 0),
        Pg::INT2 => Value::Integer(bytes.try_get_i16().ok()?.into()),
        Pg::INT4 => Value::Integer(bytes.try_get_i32().ok()?.into()),
        Pg::INT8 => Value::Integer(bytes.try_get_i64().ok()?),
        Pg::OID => Value::Integer(bytes.try_get_u32().ok()?.into()),
        Pg::FLOAT4 => Value::from_f32(bytes.try_get_f32().ok()?),
        Pg::FLOAT8 => Value::Float(bytes.try_get_f64().ok()?),
        Pg::NUMERIC => Value::Decimal(text::numeric(bytes)?),
        Pg::BYTEA => bytes.into(),
        Pg::JSON => Value::Json(utf8(bytes)?),
        Pg::JSONB => Value::Json(utf8(bytes.strip_prefix(&[1])?)?),
        Pg::TEXT | Pg::VARCHAR | Pg::BPCHAR | Pg::NAME | Pg::CHAR | Pg::XML | Pg::UNKNOWN => Value::Text(utf8(bytes)?),
        Pg::UUID => Value::Text(uuid::Uuid::from_slice(bytes).ok()?.to_string()),
        Pg::DATE => Value::Text(text::date(bytes)?),
        Pg::TIME | Pg::TIMETZ => Value::Text(text::time(bytes)?),
        Pg::TIMESTAMP => Value::Text(text::timestamp(bytes, "")?),
        Pg::TIMESTAMPTZ => Value::Text(text::timestamp(bytes, "Z")?),
        Pg::INTERVAL => Value::Text(text::interval(bytes)?),
        Pg::INET | Pg::CIDR => Value::Text(text::network(bytes)?),
        Pg::MACADDR | Pg::MACADDR8 => Value::Text(text::hardware_address(bytes)),
        Pg::BIT | Pg::VARBIT => Value::Text(text::bits(bytes)?),
        Pg::TS_VECTOR => Value::Text(text::lexemes(bytes)?),
        _ if ty.name() == "citext" => Value::Text(utf8(bytes)?),
        _ => return None,
    })
}

/// Takes a value that has its length in front.
fn take(ty: &Pg, bytes: &mut &[u8]) -> Option<Value> {
    match usize::try_from(bytes.try_get_i32().ok()?) {
        Ok(length) => value(ty, bytes.split_off(..length)?),
        Err(_) => Some(Value::Null),
    }
}

fn array(element: &Pg, mut bytes: &[u8]) -> Option<Value> {
    fn nest(element: &Pg, lengths: &[i32], bytes: &mut &[u8]) -> Option<Value> {
        let Some((length, inner)) = lengths.split_first() else { return take(element, bytes) };
        (0..*length).map(|_| nest(element, inner, bytes)).collect::<Option<_>>().map(Value::Array)
    }
    let dimensions = bytes.try_get_i32().ok()?;
    let _flags_and_element_type = bytes.try_get_u64().ok()?;
    let mut length = || Some((bytes.try_get_i32().ok()?, bytes.try_get_i32().ok()?).0);
    let lengths: Vec<i32> = (0..dimensions).map(|_| length()).collect::<Option<_>>()?;
    if lengths.is_empty() { Some(Value::Array(Vec::new())) } else { nest(element, &lengths, &mut bytes) }
}

fn range(bound: &Pg, mut bytes: &[u8]) -> Option<String> {
    let flags = bytes.try_get_u8().ok()?;
    let [empty, has_lower, has_upper, no_lower, no_upper] = [1, 2, 4, 8, 16].map(|flag| flags & flag != 0);
    if empty {
        return Some("empty".into());
    }
    let mut end = |open: bool| if open { Some(String::new()) } else { Some(take(bound, &mut bytes)?.to_string()) };
    let (lower, upper) = (end(no_lower)?, end(no_upper)?);
    Some(format!("{}{lower},{upper}{}", if has_lower { '[' } else { '(' }, if has_upper { ']' } else { ')' }))
}
