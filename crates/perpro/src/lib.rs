//! Scoped, delegated and audited tools for AI agents.
//!
//! Declare the records, the policy and each tool's [`Guard`] on a [`Builder`]. Then every call goes through
//! [`Perpro::invoke`], whose body gets a [`Call`]: the only way to the caller's records.

#![cfg_attr(
    not(all(feature = "sqlite", feature = "postgres", feature = "mysql", feature = "sea-orm")),
    allow(unused, reason = "some shared code serves only the drivers that are left out")
)]

mod actor;
mod answers;
pub mod authority;
mod builder;
mod call;
mod caller;
pub mod check;
mod envelope;
mod explain;
mod failure;
mod guard;
mod handle;
#[cfg(feature = "sqlx")]
mod host;
mod inventory;
#[cfg(feature = "rmcp")]
pub mod mcp;
pub mod name;
mod parameters;
mod principal;
mod refusal;
#[cfg(feature = "sea-orm")]
pub mod sea_orm;
#[cfg(feature = "sqlx")]
pub mod sqlx;
pub mod template;
mod tool;
mod trial;

pub use builder::{BuildError, Builder, Flaw};
pub use call::{Call, Protected};
pub use caller::Caller;
pub use explain::Explanation;
pub use failure::{Denied, Failure};
pub use guard::{Effects, Guard, Resource, Unguarded};
pub use handle::{Data, Perpro};
#[cfg(feature = "sqlx")]
pub use host::Lent;
pub use inventory::{Coverage, Incomplete, Inventory};
pub use perpro_db as db;
pub use perpro_ledger::{self as ledger, Outcome};
pub use perpro_policy::{self as policy, Record};
pub use perpro_sql::{self as sql, Declaration};
pub use perpro_store::{self as store, Store};
pub use refusal::Refusal;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/check.md")]
struct Checks;
