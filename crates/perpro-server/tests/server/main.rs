//! Tests of `perpro-server`.
#![cfg(test)]

mod fuzz;
mod provider;
mod tokens;
