//! The common types, as fields.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet, VecDeque},
    rc::Rc,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
};
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{Field, Shape};
use crate::{Kind, Record, Value};

macro_rules! scalars {
    ($($($ty:ty),+ => $kind:ident, |$it:ident| $value:expr;)+) => {$($(
        impl Field for $ty {
            const SHAPE: Shape = Shape::of(Kind::$kind);

            fn value(&self) -> Option<Value<'_>> {
                let $it = self;
                Some($value)
            }
        }
    )+)+};
}

scalars! {
    bool => Bool, |it| Value::Bool(*it);
    i64 => Long, |it| Value::Long(*it);
    i8, i16, i32, u8, u16, u32 => Long, |it| Value::Long(i64::from(*it));
    u64, usize, isize => Long, |it| i64::try_from(*it).map_or_else(|_| it.to_string().into(), Value::Long);
    str, String => String, |it| Value::String(Cow::Borrowed(it));
    Uuid => String, |it| it.to_string().into();
    Decimal => Decimal, |it| Value::decimal(*it).unwrap_or_else(|| it.normalize().to_string().into());
    Timestamp => Datetime, |it| time(it.as_nanosecond());
    DateTime => Datetime, |it| time(it.duration_since(jiff::civil::date(1970, 1, 1).into()).as_nanos());
    Date => Datetime, |it| DateTime::from(*it).value()?.into_owned();
    SystemTime => Datetime, |it| time(match it.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    });
}

macro_rules! pointers {
    ($($ty:ty $(where $bound:path)?),+) => {$(
        impl<T: Field + ?Sized $(+ $bound)?> Field for $ty {
            const SHAPE: Shape = T::SHAPE;

            fn value(&self) -> Option<Value<'_>> {
                T::value(self)
            }

            fn record(&self) -> Option<&dyn Record> {
                T::record(self)
            }

            fn elements(&self) -> Vec<Value<'_>> {
                T::elements(self)
            }
        }
    )+};
}

pointers!(&T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T> where ToOwned);

macro_rules! sets {
    ($($ty:ty $(where $hasher:ident)?),+) => {$(
        impl<T: Field $(, $hasher)?> Field for $ty {
            const SHAPE: Shape = T::SHAPE.set();

            fn value(&self) -> Option<Value<'_>> {
                None
            }

            fn elements(&self) -> Vec<Value<'_>> {
                self.iter().filter_map(T::value).collect()
            }
        }
    )+};
}

sets!([T], Vec<T>, VecDeque<T>, BTreeSet<T>, HashSet<T, S> where S);

impl<T: Field> Field for Option<T> {
    const SHAPE: Shape = T::SHAPE.optional();

    fn value(&self) -> Option<Value<'_>> {
        self.as_ref()?.value()
    }

    fn record(&self) -> Option<&dyn Record> {
        self.as_ref()?.record()
    }

    fn elements(&self) -> Vec<Value<'_>> {
        self.as_ref().map(T::elements).unwrap_or_default()
    }
}

fn time(nanos: i128) -> Value<'static> {
    i64::try_from(nanos.div_euclid(1_000_000)).map_or_else(|_| nanos.to_string().into(), Value::Datetime)
}
