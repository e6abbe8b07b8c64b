//! A short path for plain `tools/call` requests, which saves the tasks and copies that rmcp spends on each request.
//!
//! It takes only requests that rmcp would accept, and gives the reply that rmcp would. It refuses nothing: whatever
//! is unusual takes the long path.

use http::{
    HeaderMap,
    header::{ACCEPT, CONTENT_TYPE},
};
use rmcp::model::{ClientCapabilities, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::handler;
use crate::{
    Answer,
    headers::{METHOD, NAME, VERSION, only},
    ops::Visit,
};

pub struct PlainCall {
    id: RequestId,
    tool: String,
    arguments: Json,
    /// In the revision that has no `initialize`.
    modern: bool,
}

impl PlainCall {
    /// Takes the call out of a message, if it is a plain one.
    pub fn of(headers: &HeaderMap, message: Map<String, Json>) -> Option<Self> {
        let modern = is_modern(headers)?;
        let [jsonrpc, id, method, params] = fields(message, ["jsonrpc", "id", "method", "params"])?;
        let (Json::Object(params), true) = (params?, jsonrpc? == "2.0" && method? == "tools/call") else { return None };
        let [tool, arguments, meta] = fields(params, ["name", "arguments", "_meta"])?;
        let Json::String(tool) = tool? else { return None };
        let arguments = arguments.unwrap_or_else(|| Map::new().into());
        let named = || only(headers, &METHOD) == Some("tools/call") && only(headers, &NAME) == Some(&tool);
        // A name that begins so is Base64 in its header.
        let plain = arguments.is_object() && (!modern || named()) && !tool.starts_with("=?");
        let id = RequestId::deserialize(id?).ok()?;
        (plain && meta_is_plain(meta.as_ref(), modern)).then_some(Self { id, tool, arguments, modern })
    }

    /// Makes the call, and gives the reply's JSON.
    pub async fn answer(self, visit: &Visit) -> serde_json::Result<Vec<u8>> {
        match visit.call(&self.tool, self.arguments).await {
            Answer::Data(json) => splice(&self.id, &json, self.modern),
            answer => serde_json::to_vec(&match handler::result(answer).map(ServerResult::CallToolResult) {
                Ok(mut result) => {
                    if self.modern {
                        result.fill_missing_result_type();
                    } else {
                        result.strip_result_type_for_legacy_peer();
                        result.strip_non_object_output_for_legacy_peer();
                    }
                    ServerJsonRpcMessage::response(result, self.id)
                }
                Err(error) => ServerJsonRpcMessage::error(error, Some(self.id)),
            }),
        }
    }
}

/// Which era the headers are of, if they are plain.
fn is_modern(headers: &HeaderMap) -> Option<bool> {
    let accept = only(headers, &ACCEPT)?;
    let accepts = |kind| accept.split(',').any(|accepted| accepted.trim_ascii() == kind);
    let plain = accepts("application/json")
        && accepts("text/event-stream")
        && !accept.contains('"')
        && only(headers, &CONTENT_TYPE)?.split(';').next() == Some("application/json")
        && !headers.keys().any(|name| matches!(name.as_str(), "mcp-session-id" | "last-event-id"));
    if !headers.contains_key(&VERSION) {
        return plain.then_some(false);
    }
    let version = only(headers, &VERSION).filter(|_| plain)?;
    let known = ProtocolVersion::known_up_to(&ProtocolVersion::V_2026_07_28);
    Some(!known.iter().find(|known| known.as_str() == version)?.has_initialize())
}

fn meta_is_plain(meta: Option<&Json>, modern: bool) -> bool {
    let Some(Json::Object(meta)) = meta else { return meta.is_none() && !modern };
    let mut required = 0;
    for (key, value) in meta {
        match key.strip_prefix("io.modelcontextprotocol/") {
            Some("protocolVersion") if modern && value == ProtocolVersion::V_2026_07_28.as_str() => required += 1,
            Some("clientCapabilities") if modern && ClientCapabilities::deserialize(value).is_ok() => required += 1,
            Some("clientInfo") => {}
            None if key != "progressToken" => {}
            _ => return false,
        }
    }
    !modern || required == 2
}

/// The values of `names`, unless the object has any other key.
fn fields<const N: usize>(object: Map<String, Json>, names: [&str; N]) -> Option<[Option<Json>; N]> {
    let mut values = [const { None }; N];
    for (key, value) in object {
        *values.iter_mut().zip(names).find(|(_, name)| *name == key)?.0 = Some(value);
    }
    Some(values)
}

/// A reply that holds `json` twice, as data and as text, without reading it.
fn splice(id: &RequestId, json: &str, modern: bool) -> serde_json::Result<Vec<u8>> {
    let mut reply = Vec::with_capacity(json.len() * 5 / 2 + 192);
    reply.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
    serde_json::to_writer(&mut reply, id)?;
    reply.extend_from_slice(if modern { br#","result":{"resultType":"complete","# } else { br#","result":{"# });
    reply.extend_from_slice(br#""content":[{"type":"text","text":"#);
    serde_json::to_writer(&mut reply, json)?;
    reply.extend_from_slice(br#"}],"structuredContent":"#);
    reply.extend_from_slice(json.as_bytes());
    reply.extend_from_slice(br#","isError":false}}"#);
    Ok(reply)
}
