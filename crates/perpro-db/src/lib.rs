//! One connection type over SQLite, PostgreSQL and MySQL, for the application's database and for Perpro's store.
//!
//! A [`Database`] only reads, and a [`Transaction`] from [`Database::begin`] writes. Each driver is a cargo feature.

#![cfg_attr(
    not(all(feature = "sqlite", feature = "postgres", feature = "mysql")),
    allow(unused, reason = "some shared code serves only the drivers that are left out")
)]

mod convoy;
mod database;
mod dialect;
mod driver;
mod error;
mod field;
mod gather;
#[cfg(feature = "mysql")]
mod mysql;
mod options;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod rows;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod server;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "testing")]
pub mod testing;
mod transaction;
mod types;
mod value;

pub use database::Database;
pub use dialect::Dialect;
pub use error::{Error, ErrorKind, Result};
pub use field::Field;
pub use gather::gather;
#[cfg(feature = "mysql")]
pub use mysql::translate::translate as mysql_text;
pub use options::Options;
pub use rows::{Limit, Row, Rows};
pub use transaction::{Isolation, Transaction, Write};
pub use types::{Column, Description, Type};
pub use value::{FromValue, Value};
