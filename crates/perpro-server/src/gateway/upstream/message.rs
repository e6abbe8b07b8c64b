//! JSON-RPC as an upstream is spoken to.

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json, value::RawValue};

use super::outcome::{Outcome, Parts};
use crate::gateway::{
    fault::{Fault, METHOD_NOT_FOUND},
    progress::{Progress, Relay},
};

pub type Reply = Result<Outcome, Fault>;

/// What to ask an upstream.
#[derive(Default)]
pub struct Request<'a> {
    pub method: &'static str,
    pub params: Params<'a>,
    /// For an upstream over HTTP.
    pub headers: HeaderMap,
    pub progress: Option<Relay>,
}

#[derive(Default, Serialize)]
pub struct Params<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<&'a Json>,
    #[serde(flatten)]
    pub other: Map<String, Json>,
}

/// What an upstream sent.
pub enum Incoming {
    Reply(u64, Reply),
    Progress(u64, Progress),
    ListChanged,
    /// A request of its own, and the answer to send back.
    Request(Json),
    Other,
}

#[derive(Serialize)]
struct Outgoing<'a> {
    jsonrpc: &'static str,
    id: u64,
    method: &'static str,
    params: WithMeta<'a>,
}

#[derive(Serialize)]
struct WithMeta<'a> {
    #[serde(flatten)]
    params: &'a Params<'a>,
    #[serde(rename = "_meta", skip_serializing_if = "Map::is_empty")]
    meta: Map<String, Json>,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<Json>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<Parts<'a>>,
    error: Option<Code>,
}

#[derive(Deserialize)]
struct Code {
    code: i64,
}

#[derive(Deserialize)]
struct Report {
    #[serde(rename = "progressToken")]
    token: u64,
    #[serde(flatten)]
    progress: Progress,
}

impl Request<'_> {
    pub fn new(method: &'static str, params: impl IntoIterator<Item = (&'static str, Json)>) -> Self {
        let other = params.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { method, params: Params { other, ..Params::default() }, ..Self::default() }
    }

    pub fn encode(&self, id: u64, mut meta: Map<String, Json>) -> Result<Vec<u8>, Fault> {
        meta.extend(self.progress.as_ref().map(|_| ("progressToken".into(), id.into())));
        let params = WithMeta { params: &self.params, meta };
        serde_json::to_vec(&Outgoing { jsonrpc: "2.0", id, method: self.method, params })
            .map_err(|error| Fault::Unreachable(error.to_string()))
    }
}

impl Incoming {
    /// `None` for anything that is not a JSON-RPC message.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let Message { id, method, params, result, error } = serde_json::from_str(text).ok()?;
        Some(match (id, method.as_deref()) {
            (Some(id), None) => Self::Reply(
                id.as_u64()?,
                match error {
                    Some(Code { code }) => Err(Fault::Rpc(code)),
                    None => Ok(Outcome::new(text, &result?)),
                },
            ),
            (Some(id), Some("ping")) => Self::Request(json!({"jsonrpc": "2.0", "id": id, "result": {}})),
            // Sampling and elicitation would carry unfiltered data, and roots would widen what a server may touch.
            (Some(id), Some(_)) => Self::Request(
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
            ),
            (None, Some("notifications/progress")) => params
                .and_then(|params| serde_json::from_str(params.get()).ok())
                .map_or(Self::Other, |Report { token, progress }| Self::Progress(token, progress)),
            (None, Some(method)) if method.ends_with("/list_changed") => Self::ListChanged,
            (None, _) => Self::Other,
        })
    }
}

pub fn cancelled(id: u64) -> Json {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}
