//! The results of tools, resources and prompts: where each has its data, and how it is handed on.

use std::borrow::Cow;

use rmcp::model::{
    CacheScope, CallToolResult, ContentBlock, GetPromptResult, MetaObject, ReadResourceResult, ResourceContents,
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    fault::{Fault, MISSHAPEN},
    sieve,
    upstream::Outcome,
};
use crate::Answer;

/// What came back, before it is checked.
pub enum Raw {
    /// The result of an MCP request.
    Result(Outcome),
    /// The body of an endpoint's reply.
    Body(String),
}

/// What the caller gets.
pub trait Output: Sized + Send {
    /// Everything that came back.
    fn whole(raw: &Raw) -> Result<Self, Fault>;

    /// Nothing but this JSON. `uri` is that of the resource, if it is one.
    fn filtered(json: String, uri: Option<String>) -> Option<Self>;
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    text: Option<Cow<'a, str>>,
}

impl Raw {
    /// The valid JSON that may be the result's data, likeliest first. It fails if the result is an error.
    pub fn data(&self, is_list: bool) -> Result<impl Iterator<Item = Cow<'_, str>>, Fault> {
        let (first, blocks) = match self {
            Self::Body(body) => (Some(body.as_str()).filter(|body| is_json(body)), None),
            Self::Result(result) => (result.complete()?.structured_content(), result.content()),
        };
        let mut text = blocks.into_iter().filter_map(only_text).filter(|text| is_json(text)).peekable();
        // Servers wrap a list in an object for `structuredContent`, and often leave it bare in the text.
        let is_wrapped = is_list && first.is_some_and(|first| first.starts_with('{'));
        let bare = is_wrapped.then(|| text.next_if(|text| text.trim_start().starts_with('['))).flatten();
        Ok(bare.into_iter().chain(first.map(Cow::Borrowed)).chain(text))
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        let Self::Result(result) = self else { return Err(MISSHAPEN) };
        result.complete()?.parse()
    }
}

impl Output for Answer {
    fn whole(raw: &Raw) -> Result<Self, Fault> {
        let mut result = match raw {
            Raw::Body(body) if body.trim().is_empty() => return Ok(Self::Data("{}".into())),
            Raw::Body(body) => match serde_json::from_str(body) {
                Ok(json) => return Ok(Self::Data(sieve::whole(json))),
                Err(_) => CallToolResult::success(vec![ContentBlock::text(body.as_str())]),
            },
            Raw::Result(_) => raw.parse()?,
        };
        disown(&mut result.meta);
        Ok(Self::Result(Box::new(result)))
    }

    fn filtered(json: String, _: Option<String>) -> Option<Self> {
        Some(Self::Data(json))
    }
}

impl Output for ReadResourceResult {
    fn whole(raw: &Raw) -> Result<Self, Fault> {
        let mut read: Self = raw.parse()?;
        disown(&mut read.meta);
        Ok(uncached(read))
    }

    fn filtered(json: String, uri: Option<String>) -> Option<Self> {
        Some(uncached(Self::new(vec![ResourceContents::text(json, uri?).with_mime_type("application/json")])))
    }
}

impl Output for GetPromptResult {
    fn whole(raw: &Raw) -> Result<Self, Fault> {
        let mut prompt: Self = raw.parse()?;
        disown(&mut prompt.meta);
        Ok(prompt)
    }

    fn filtered(_: String, _: Option<String>) -> Option<Self> {
        None
    }
}

/// Of several texts, none is the whole result.
fn only_text(blocks: &str) -> Option<Cow<'_, str>> {
    let mut texts = serde_json::from_str::<Vec<Block<'_>>>(blocks).ok()?.into_iter().filter_map(|block| block.text);
    texts.next().filter(|_| texts.next().is_none())
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Drops what would have an upstream speak as Perpro.
fn disown(meta: &mut Option<MetaObject>) {
    if let Some(fields) = meta {
        fields.retain(|key, _| !key.starts_with("perpro/") && !key.starts_with("io.modelcontextprotocol/"));
    }
    meta.take_if(|fields| fields.is_empty());
}

/// A read from a cache would be neither decided nor recorded.
fn uncached(read: ReadResourceResult) -> ReadResourceResult {
    read.with_cache_scope(CacheScope::Private).with_ttl_ms(0)
}
