//! What is on offer, as callers are told of it.

use std::sync::Arc;

use perpro::name;
pub use perpro::name::{PROMPT, RESOURCE, is_reserved};
use rmcp::model::{Prompt, Resource, ResourceTemplate, Tool};
use serde_json::{Map, Value as Json, json};

use super::{template::Template, upstream::Listing};
use crate::config::ToolConfig;

pub type Schema = Arc<Map<String, Json>>;

#[derive(Clone)]
pub enum Offer {
    Tool(Tool),
    Resource(Resource),
    Template(ResourceTemplate),
    Prompt(Prompt),
}

impl Offer {
    /// Everything in an upstream's lists, with the prefix before the names of tools and prompts.
    pub fn all<'a>(listing: &'a Listing, prefix: &'a str) -> impl Iterator<Item = Self> + 'a {
        let tools = listing.tools.values().cloned().map(move |mut tool| {
            tool.name = format!("{prefix}{}", tool.name).into();
            tool
        });
        let prompts = listing.prompts.values().cloned().map(move |mut prompt| {
            prompt.name.insert_str(0, prefix);
            prompt
        });
        (tools.filter(|tool| !is_reserved(&tool.name)).map(Self::Tool))
            .chain(listing.resources.values().cloned().map(Self::Resource))
            .chain(listing.templates.values().cloned().map(Self::Template))
            .chain(prompts.map(Self::Prompt))
    }

    /// A resource that no list has. MCP lets a server answer for those too.
    pub fn unlisted(uri: &str) -> Self {
        match Template::new(uri).names().next() {
            Some(_) => Self::Template(ResourceTemplate::new(uri, uri)),
            None => Self::Resource(Resource::new(uri, uri)),
        }
    }

    /// Its name in the policy and the ledger.
    pub fn name(&self) -> String {
        match self {
            Self::Tool(tool) => tool.name.to_string(),
            Self::Resource(resource) => name::resource(&resource.uri),
            Self::Template(template) => name::resource(&template.uri_template),
            Self::Prompt(prompt) => name::prompt(&prompt.name),
        }
    }

    /// The JSON Schema of its arguments.
    pub fn schema(&self) -> Schema {
        let arguments: Vec<(String, bool)> = match self {
            Self::Tool(tool) => return tool.input_schema.clone(),
            Self::Resource(_) => Vec::new(),
            Self::Template(template) => {
                Template::new(&template.uri_template).names().map(|name| (name.into(), true)).collect()
            }
            Self::Prompt(prompt) => {
                prompt.arguments.iter().flatten().map(|it| (it.name.clone(), it.required == Some(true))).collect()
            }
        };
        let properties = arguments.iter().map(|(name, _)| (name, json!({"type": "string"}))).collect();
        let required = arguments.iter().filter(|(_, required)| *required).map(|(name, _)| name.as_str()).collect();
        let parts = [("type", "object".into()), ("properties", properties), ("required", required)];
        Arc::new(parts.into_iter().map(|(keyword, value)| (keyword.into(), value)).collect())
    }

    /// The offer as its guard changes it. Of a filtered result, the schema no longer holds and the size would tell.
    pub fn under(mut self, guard: &ToolConfig) -> Self {
        let (is_filtered, description) = (guard.unscoped.is_none(), guard.description.clone());
        match &mut self {
            Self::Tool(tool) => {
                tool.description = description.map(Into::into).or(tool.description.take());
                tool.input_schema =
                    guard.params.as_ref().map_or(tool.input_schema.clone(), |params| params.schema().into());
                tool.output_schema.take_if(|_| is_filtered);
            }
            Self::Resource(resource) => {
                resource.description = description.or(resource.description.take());
                if is_filtered {
                    (resource.size, resource.annotations, resource.meta) = (None, None, None);
                }
            }
            Self::Template(template) => template.description = description.or(template.description.take()),
            Self::Prompt(prompt) => prompt.description = description.or(prompt.description.take()),
        }
        self
    }

    pub fn tool(&self) -> Option<&Tool> {
        if let Self::Tool(tool) = self { Some(tool) } else { None }
    }

    pub fn resource(&self) -> Option<&Resource> {
        if let Self::Resource(resource) = self { Some(resource) } else { None }
    }

    pub fn template(&self) -> Option<&ResourceTemplate> {
        if let Self::Template(template) = self { Some(template) } else { None }
    }

    pub fn prompt(&self) -> Option<&Prompt> {
        if let Self::Prompt(prompt) = self { Some(prompt) } else { None }
    }
}
