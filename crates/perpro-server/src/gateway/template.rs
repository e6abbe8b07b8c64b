//! What an argument may not be, where a template puts it in a request.

pub use perpro::template::{Template, encoded, given, plain};
use serde_json::{Map, Value as Json, json};

/// Text that would leave its segment of a path. An encoded slash is not enough, since many servers decode it first.
pub const NOT_A_SEGMENT: &str = r"^\.{0,2}$|[/\\\x00-\x1f\x7f]";
pub const NOT_A_HEADER: &str = r"[^\x20-\x7e]";

/// Makes a schema refuse text that matches `pattern`, in each argument that `template` names.
pub fn forbid(template: &Template, pattern: &str, schema: &mut Map<String, Json>) {
    for name in template.names() {
        let property = schema.get_mut("properties").and_then(|properties| properties.get_mut(name)?.as_object_mut());
        let rules = property.and_then(|property| property.entry("allOf").or_insert(json!([])).as_array_mut());
        rules.into_iter().for_each(|rules| rules.push(json!({"not": {"type": "string", "pattern": pattern}})));
    }
}
