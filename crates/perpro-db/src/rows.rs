//! The result of a statement.

use std::{
    any::type_name,
    ops::{Deref, Range},
    sync::Arc,
};

use crate::{Column, Error, ErrorKind, FromValue, Result, Value};

/// The result of a statement.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// Whether rows were left out, to keep within the [`Limit`].
    pub truncated: bool,
    /// How many rows a write matched. It means nothing for a read.
    pub changed: u64,
    /// On MySQL, the first `AUTO_INCREMENT` value that an insert generated.
    pub last_insert_id: Option<u64>,
    pub(crate) columns: Arc<[Column]>,
    /// Row after row.
    pub(crate) values: Vec<Value>,
    count: usize,
    bytes: usize,
}

/// One row of a result.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a>(&'a [Value]);

/// How much of a result to keep. Reading stops there, so a larger result costs no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The most rows.
    pub rows: usize,
    /// The most bytes in all their values, with a number counted as eight.
    pub bytes: usize,
}

impl Limit {
    /// Keep everything.
    pub const NONE: Self = Self::rows(usize::MAX);

    /// Keep this many rows, whatever their size.
    pub const fn rows(rows: usize) -> Self {
        Self { rows, bytes: usize::MAX }
    }
}

impl Rows {
    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator + Clone {
        let width = self.columns.len();
        (0..self.count).map(move |row| Row(self.values.get(row * width..(row + 1) * width).unwrap_or_default()))
    }

    /// The first row.
    pub fn first(&self) -> Option<Row<'_>> {
        self.iter().next()
    }

    /// Keeps at most this many rows, and notes if any were left out.
    pub fn truncate(&mut self, rows: usize) {
        if rows < self.count {
            self.values.truncate(rows * self.columns.len());
            self.count = rows;
            self.truncated = true;
        }
    }

    /// The first `width` values of every row, and the other columns as a result that keeps to the limit.
    pub fn split(self, width: usize, limit: Limit) -> Result<(Vec<Vec<Value>>, Self)> {
        let mut rest = Self { columns: self.columns.iter().skip(width).cloned().collect(), ..Self::default() };
        let (mut firsts, mut values) = (Vec::new(), self.values.into_iter());
        for _ in 0..self.count {
            let mut row: Vec<_> = values.by_ref().take(self.columns.len()).collect();
            rest.push(row.drain(width.min(row.len())..).map(Ok), limit)?;
            firsts.push(row);
        }
        Ok((firsts, rest))
    }

    /// Appends the rows as a JSON array of objects, each with the first `width` columns.
    pub fn write_json(&self, width: usize, out: &mut Vec<u8>) {
        // The names are written for the first row, and copied from there.
        let mut names = Vec::<Range<usize>>::with_capacity(self.columns.len());
        out.push(b'[');
        for (number, row) in self.iter().enumerate() {
            out.extend_from_slice(if number == 0 { b"{" } else { b",{" });
            for (position, (column, value)) in self.columns.iter().zip(row.0).take(width).enumerate() {
                if let Some(name) = names.get(position) {
                    out.extend_from_within(name.clone());
                } else {
                    let start = out.len();
                    out.extend((position > 0).then_some(b','));
                    // Writing a string to memory cannot fail.
                    let _ = serde_json::to_writer(&mut *out, &column.name);
                    out.push(b':');
                    names.push(start..out.len());
                }
                value.write_json(out);
            }
            out.push(b'}');
        }
        out.push(b']');
    }

    /// Adds a row, or marks the result as truncated if the row would pass the limit.
    pub(crate) fn push(&mut self, row: impl Iterator<Item = Result<Value>>, limit: Limit) -> Result<()> {
        if self.truncated || self.count == limit.rows {
            self.truncated = true;
            return Ok(());
        }
        let start = self.values.len();
        self.values.reserve(row.size_hint().0);
        for value in row {
            let value = value?;
            self.bytes += value.size();
            if self.bytes > limit.bytes {
                self.values.truncate(start);
                self.truncated = true;
                return Ok(());
            }
            self.values.push(value);
        }
        self.count += 1;
        Ok(())
    }
}

impl<'a> Row<'a> {
    /// The field at this position, counted from 0.
    pub fn get<T: FromValue<'a>>(&self, index: usize) -> Result<T> {
        self.0.get(index).and_then(T::from_value).ok_or_else(|| {
            Error::new(ErrorKind::Data, format!("column {index} of the result is not a {}", type_name::<T>()))
        })
    }

    /// All the fields.
    pub fn values(&self) -> &'a [Value] {
        self.0
    }
}

impl Deref for Row<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0
    }
}
