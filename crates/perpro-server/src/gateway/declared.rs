//! One table of `[tools]`, `[resources]` or `[prompts]` whose body lives elsewhere.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use perpro::{Guard, policy::action};
use perpro_sql::Model;
use rmcp::model::Tool;

use super::{
    endpoint::Endpoint,
    offer::{self, Offer, PROMPT, RESOURCE, Schema},
    seconds,
    sieve::Sieve,
    source::Source,
    template::Template,
    web::Client,
};
use crate::{Config, Mistake, config::ToolConfig};

pub struct Declared<'a> {
    pub config: &'a Config,
    pub tool: &'a ToolConfig,
    section: &'static str,
    prefix: &'static str,
    key: &'a str,
}

impl<'a> Declared<'a> {
    pub fn all(config: &'a Config) -> impl Iterator<Item = Self> {
        let of = move |section, prefix, tables: &'a BTreeMap<String, ToolConfig>| {
            tables.iter().map(move |(key, tool)| Self { config, tool, section, prefix, key })
        };
        (of("tools", "", &config.tools).filter(|it| it.tool.upstream.is_some() || it.tool.http.is_some()))
            .chain(of("resources", RESOURCE, &config.resources))
            .chain(of("prompts", PROMPT, &config.prompts))
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.prefix, self.key)
    }

    pub fn mistake(&self, key: &str, message: impl Display) -> Mistake {
        self.config.mistake(&[self.section, self.key, key], format_args!("`{}`: {message}", self.key))
    }

    /// Refuses keys that contradict each other, or that would be ignored.
    pub fn check(&self) -> Result<(), Mistake> {
        let ToolConfig { sql, upstream, http, action, returns, keep, unscoped, .. } = self.tool;
        let (is_tool, filters) = (self.prefix.is_empty(), !returns.is_empty() || !keep.is_empty());
        let (key, message, fix) = if sql.is_some() || (upstream.is_some() && http.is_some()) {
            ("", "it has more than one body", "keep one of `sql`, `upstream` and `http`")
        } else if !is_tool && upstream.is_none() {
            ("", "it names no upstream", r#"add upstream = "NAME""#)
        } else if is_tool && offer::is_reserved(self.key) {
            ("", "this name is for a resource or a prompt", "move the table to [resources] or [prompts]")
        } else if is_tool && action.is_none() {
            ("", "Perpro cannot see what it does", r#"add action = "read", or the name of what it changes"#)
        } else if filters && unscoped.is_some() {
            ("unscoped", "its result is either filtered or `unscoped`", "remove `unscoped`, or `returns` and `keep`")
        } else if self.prefix == PROMPT && unscoped.is_none() {
            ("", "a prompt is prose, which cannot be filtered", r#"say why that is safe, with unscoped = "...""#)
        } else if self.prefix == RESOURCE && self.key.matches('{').count() != Template::new(self.key).names().count() {
            ("", "a template may have only plain variables", "write each as {name} or {+name}")
        } else {
            return Ok(());
        };
        Err(self.mistake(key, message).fix(fix))
    }

    pub fn endpoint(&self, client: Client) -> Result<Option<(Source, Offer)>, Mistake> {
        let Some(http) = &self.tool.http else { return Ok(None) };
        let keys = [self.section, self.key, "http", "timeout_seconds"];
        let timeout = seconds(self.config, &keys, http.timeout_seconds.unwrap_or(30.0))?;
        let params = self.tool.params.clone().unwrap_or_default();
        let endpoint = Endpoint::new(http, &params, client, timeout).map_err(|error| self.mistake("http", error))?;
        if endpoint.surely_writes() && self.action() == action::READ {
            return Err(self.mistake("action", "this method writes").fix("name the action, such as update or delete"));
        }
        let tool = Tool::new_with_raw(self.key.to_owned(), None, params.schema());
        Ok(Some((Source::Endpoint(Box::new(endpoint)), Offer::Tool(tool))))
    }

    /// `None` if the result is `unscoped`.
    pub fn sieve(&self, model: &Model) -> Result<Option<Sieve>, Mistake> {
        let sieve = Sieve::new(&self.tool.returns, &self.tool.keep, model);
        let sieve = sieve.map_err(|(key, message)| self.mistake(key, message))?;
        Ok(self.tool.unscoped.is_none().then_some(sieve))
    }

    /// `schema` is what the body takes, where that is known. The config's `params` come first.
    pub fn guard(&self, schema: Option<Schema>, source: Option<&Source>) -> Guard {
        let types = self.tool.returns.values().flat_map(|types| &types.0);
        let guard = types.fold(self.tool.guard(self.action()), |guard, it| guard.touches(it.0.record_type.as_str()));
        let schema = self.tool.params.as_ref().map(|params| Arc::new(params.schema())).or(schema);
        schema.into_iter().fold(guard, |guard, mut schema| {
            source.into_iter().for_each(|source| source.constrain(Arc::make_mut(&mut schema)));
            guard.arguments(schema)
        })
    }

    fn action(&self) -> &str {
        self.tool.action.as_deref().unwrap_or(action::READ)
    }
}
