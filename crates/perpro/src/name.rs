//! The names under which resources and prompts are guarded and recorded. A tool goes by its own.

/// What comes before a resource's URI, or a [template](crate::template::Template) of one.
pub const RESOURCE: &str = "resource:";
/// What comes before a prompt's name.
pub const PROMPT: &str = "prompt:";

/// The name of a resource.
pub fn resource(uri: &str) -> String {
    format!("{RESOURCE}{uri}")
}

/// The name of a prompt.
pub fn prompt(name: &str) -> String {
    format!("{PROMPT}{name}")
}

/// Whether a tool of this name could pass for a resource or a prompt, and so borrow its guard.
pub fn is_reserved(name: &str) -> bool {
    name.starts_with(RESOURCE) || name.starts_with(PROMPT)
}
