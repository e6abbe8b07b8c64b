//! Perpro as a server: configuration, tokens, tools and transports.

pub mod api;
pub mod auth;
pub mod config;
pub mod console;
pub mod gateway;
mod headers;
pub mod mcp;
pub mod ops;
mod outbound;
mod site;
pub mod webhook;

pub use config::{Config, Mistake, Mistakes};
pub use site::{Answer, Site};
