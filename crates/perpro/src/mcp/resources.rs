//! Which declared name a resource's URI comes under.

use std::cmp::Reverse;

use perpro_policy::Name;
use serde_json::{Map, Value as Json};

use crate::{Perpro, name::RESOURCE, template::Template};

/// The guarded and exempt resources, the one with the most fixed text first.
pub struct Resources(Vec<(Name, Template)>);

impl Resources {
    pub fn new(perpro: &Perpro) -> Self {
        let parse = |name: &Name| Some((name.clone(), Template::new(name.strip_prefix(RESOURCE)?)));
        let mut declared: Vec<_> = perpro.0.tools.keys().filter_map(parse).collect();
        declared.sort_by_key(|(name, template)| (Reverse(template.fixed_length()), name.clone()));
        Self(declared)
    }

    /// The name that covers `uri`, with the values of its variables. The server gets the URI as it is written, so
    /// one that it could take for another template's is covered by none.
    pub fn covering(&self, uri: &str) -> Option<(&str, Map<String, Json>)> {
        let (name, variables) = self.0.iter().find_map(|(name, template)| Some((name, template.read(uri)?)))?;
        let is_clear = || self.0.iter().find(|(_, it)| it.resembles(uri)).is_some_and(|(likely, _)| likely == name);
        (variables.is_empty() || is_clear()).then_some((name, variables))
    }
}
