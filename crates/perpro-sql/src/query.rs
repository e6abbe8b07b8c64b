//! SQL that is ready to send.

use std::{collections::HashMap, fmt, sync::Arc};

use perpro_db::{ErrorKind, Value};

/// SQL with the parameters `$1`, `$2` and so on, and what to bind to each.
#[derive(Clone, Debug)]
pub struct Query {
    /// The text. It holds no constant of a filter, so callers with filters of one shape share it.
    pub sql: Arc<str>,
    /// One for each parameter, in order.
    pub binds: Vec<Bind>,
}

/// What a parameter of a [`Query`] stands for.
#[derive(Clone, Debug)]
pub enum Bind {
    /// The statement's own parameter at this index.
    Parameter(usize),
    /// A value that the rewriter added.
    Value(Value),
}

/// A gap in unfinished SQL. It is written between NULs, which no statement or name can hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Gap {
    /// The statement's parameter at this index.
    Parameter(usize),
    /// The same value under another number, so that it can take another type.
    Copy(usize),
    /// A parameter in the `WHERE` of a write, which must not decide its type in the rest of the statement.
    Choosing(usize),
    /// The constant at this index.
    Constant(usize),
    /// The table reference at this index.
    Source(usize),
    /// What an upsert would have inserted in the column at this index.
    Given(usize),
}

impl Query {
    /// The values to bind, given the statement's own.
    pub fn values(&self, arguments: &[Value]) -> perpro_db::Result<Vec<Value>> {
        let missing = || perpro_db::Error::new(ErrorKind::Statement, "a parameter of the statement has no value");
        let value = |bind: &Bind| match bind {
            Bind::Parameter(index) => arguments.get(*index).cloned().ok_or_else(missing),
            Bind::Value(value) => Ok(value.clone()),
        };
        self.binds.iter().map(value).collect()
    }

    /// The same query with these values for its parameters, so that it has none of the statement's.
    pub(crate) fn with(&self, values: &[Value]) -> perpro_db::Result<Self> {
        Ok(Self { sql: self.sql.clone(), binds: self.values(values)?.into_iter().map(Bind::Value).collect() })
    }

    /// Numbers the gaps in order of appearance, after the first `reserved` parameters of the statement.
    pub(crate) fn new(text: &str, constants: &[Value], reserved: usize) -> Self {
        let mut binds: Vec<_> = (0..reserved).map(Bind::Parameter).collect();
        let own = |index| [Gap::Parameter(index), Gap::Choosing(index)].map(|gap| (gap, index + 1));
        let mut numbers: HashMap<_, _> = (0..reserved).flat_map(own).collect();
        let mut sql = String::with_capacity(text.len());
        for (text, gap) in Gap::split(text) {
            sql.push_str(text);
            let Some(gap) = gap else { continue };
            let number = numbers.entry(gap).or_insert_with(|| {
                binds.push(match gap {
                    Gap::Parameter(index) | Gap::Copy(index) | Gap::Choosing(index) => Bind::Parameter(index),
                    Gap::Constant(index) => Bind::Value(constants.get(index).cloned().unwrap_or(Value::Null)),
                    Gap::Source(_) | Gap::Given(_) => Bind::Value(Value::Null),
                });
                binds.len()
            });
            sql.push('$');
            sql.push_str(&number.to_string());
        }
        Self { sql: sql.into(), binds }
    }
}

/// The SQL, and then a comment for each value that the rewriter added.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sql)?;
        (1..).zip(&self.binds).try_for_each(|(number, bind)| match bind {
            Bind::Parameter(_) => Ok(()),
            Bind::Value(value) => write!(f, "\n-- ${number} = {}", value.to_json()),
        })
    }
}

impl Gap {
    /// Each run of text, with the gap that follows it.
    pub(crate) fn split(text: &str) -> impl Iterator<Item = (&str, Option<Self>)> {
        let mut pieces = text.split('\0');
        std::iter::from_fn(move || Some((pieces.next()?, pieces.next().and_then(Self::parse))))
    }

    /// The text, with each gap filled for which `fill` has something.
    pub(crate) fn fill<E>(text: &str, mut fill: impl FnMut(Self) -> Result<Option<String>, E>) -> Result<String, E> {
        let mut filled = String::with_capacity(text.len());
        for (text, gap) in Self::split(text) {
            filled += text;
            if let Some(gap) = gap {
                filled += &fill(gap)?.unwrap_or_else(|| gap.to_string());
            }
        }
        Ok(filled)
    }

    fn parse(text: &str) -> Option<Self> {
        let (letter, index) = text.split_at_checked(1)?;
        let gap = match letter {
            "p" => Self::Parameter,
            "n" => Self::Copy,
            "w" => Self::Choosing,
            "c" => Self::Constant,
            "g" => Self::Given,
            _ => Self::Source,
        };
        index.parse().ok().map(gap)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parameter(index) => write!(f, "\0p{index}\0"),
            Self::Copy(index) => write!(f, "\0n{index}\0"),
            Self::Choosing(index) => write!(f, "\0w{index}\0"),
            Self::Constant(index) => write!(f, "\0c{index}\0"),
            Self::Given(index) => write!(f, "\0g{index}\0"),
            Self::Source(index) => write!(f, "\0s{index}\0"),
        }
    }
}
