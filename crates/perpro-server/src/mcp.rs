//! The Model Context Protocol, over Streamable HTTP and stdio.

mod again;
mod bearer;
mod changes;
mod endpoint;
mod handler;
mod http;
mod listener;
mod message;
mod offers;
mod origin;
mod settings;
mod short;
mod stdio;

pub use self::settings::{Origin, ServerSettings};
pub(crate) use self::{endpoint::read as read_body, message::parse as parse_object};
