//! Everything that an upstream offers.

use std::collections::{BTreeMap, HashSet};

use rmcp::model::{Prompt, Resource, ResourceTemplate, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::{message::Request, session::Session};
use crate::gateway::fault::{Fault, METHOD_NOT_FOUND};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 100_000;

/// Each list is by name or URI.
#[derive(Default, PartialEq)]
pub struct Listing {
    pub tools: BTreeMap<String, Tool>,
    pub resources: BTreeMap<String, Resource>,
    pub templates: BTreeMap<String, ResourceTemplate>,
    pub prompts: BTreeMap<String, Prompt>,
}

impl Listing {
    pub async fn read(session: &Session) -> Result<Self, Fault> {
        Ok(Self {
            tools: list(session, "tools/list", "tools", "name").await?,
            resources: list(session, "resources/list", "resources", "uri").await?,
            templates: list(session, "resources/templates/list", "resourceTemplates", "uriTemplate").await?,
            prompts: list(session, "prompts/list", "prompts", "name").await?,
        })
    }
}

async fn list<T: DeserializeOwned>(
    session: &Session,
    method: &'static str,
    field: &str,
    key: &str,
) -> Result<BTreeMap<String, T>, Fault> {
    let (mut items, mut cursors, mut cursor) = (BTreeMap::new(), HashSet::new(), None);
    if !method.split('/').next().is_some_and(|capability| session.capabilities.contains_key(capability)) {
        return Ok(items);
    }
    while cursors.len() < MAX_PAGES && items.len() < MAX_ITEMS {
        let mut page: Map<String, Json> = match session.request(&Request::new(method, cursor)).await {
            Err(Fault::Rpc(METHOD_NOT_FOUND)) if cursors.is_empty() => return Ok(items),
            page => page?.parse()?,
        };
        let Some(Json::Array(listed)) = page.remove(field) else { return Err(Fault::Malformed("a list is missing")) };
        for item in listed {
            let name = item.get(key).and_then(Json::as_str).map(String::from);
            let (name, item) = name
                .zip(T::deserialize(item).ok())
                .ok_or(Fault::Malformed("a list has an item that MCP does not allow"))?;
            let is_repeat = items.insert(name, item).is_some();
            if is_repeat
                && field == "tools"
                && page.get("nextCursor").and_then(Json::as_str).is_none_or(|next| !cursors.contains(next))
            {
                return Err(Fault::Malformed("two of its tools have the same name"));
            }
        }
        cursor = match page.remove("nextCursor") {
            Some(Json::String(next)) if cursors.insert(next.clone()) => Some(("cursor", next.into())),
            Some(Json::String(_)) => return Err(Fault::Malformed("the cursor of a list never advances")),
            _ => return Ok(items),
        };
    }
    Err(Fault::Malformed("a list never ends"))
}
