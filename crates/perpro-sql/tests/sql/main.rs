//! Tests of `perpro-sql`.

#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod catalog;
mod columns;
mod filters;
mod fuzz;
#[path = "../../../perpro-policy/tests/policy/generated/mod.rs"]
mod generated;
mod ids;
mod model;
mod reads;
mod refusals;
mod shop;
mod statements;
mod tenants;
mod writes;
