//! Fields that are lent by the driver, for reading many rows without copying them.

use crate::Value;

/// A field of a row in [`Database::fold`](crate::Database::fold).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    /// NULL.
    Null,
    /// A whole number.
    Integer(i64),
    /// Bytes, or text.
    Bytes(&'a [u8]),
    /// A value of any other type.
    Other,
}

impl<'a> Field<'a> {
    /// The whole number.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(number) } else { None }
    }

    /// The bytes.
    #[inline]
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

impl<'a> From<&'a Value> for Field<'a> {
    #[inline]
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::Integer(number) => Self::Integer(*number),
            // SQLite gives these by a column's declared type alone, which a fold does not look at.
            Value::Bool(is_one) => Self::Integer((*is_one).into()),
            Value::Text(text) | Value::Json(text) => Self::Bytes(text.as_bytes()),
            _ => Self::Other,
        }
    }
}
