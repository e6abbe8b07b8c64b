//! Streamable HTTP, as a client.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::{Map, Value as Json};
use tokio::{runtime::Handle, time::timeout};
use url::Url;

use super::{
    Link,
    events::Events,
    message::{self, Incoming, Reply, Request},
};
use crate::{
    gateway::{
        fault::Fault,
        web::{self, Client, Response},
    },
    headers::{METHOD, NAME, SESSION, VERSION},
};

const USUAL_HEADERS: usize = 12;
/// How long to spend on a request whose answer nobody waits for.
const COURTESY: Duration = Duration::from_secs(2);

/// Where an upstream is.
#[derive(Clone)]
pub struct Address {
    pub client: Client,
    pub url: Url,
    pub headers: HeaderMap,
}

pub struct Remote {
    address: Address,
    link: Arc<Link>,
    session: OnceLock<HeaderValue>,
}

/// Where closing the stream does not cancel a request, says that it is cancelled.
struct Pending<'a>(Option<(&'a Remote, u64, &'a str)>);

impl Remote {
    pub fn new(address: Address, link: Arc<Link>) -> Self {
        Self { address, link, session: OnceLock::new() }
    }

    pub async fn request(&self, id: u64, message: Vec<u8>, request: &Request<'_>, version: &str) -> Reply {
        let (name, mut headers) = (request.params.name.or(request.params.uri), self.headers(version));
        headers.extend(request.headers.clone());
        headers.insert(METHOD, HeaderValue::from_static(request.method));
        headers.extend(name.and_then(|name| Some((NAME, header_text(name).try_into().ok()?))));
        let session = self.session.get();
        let mut pending = Pending(session.map(|_| (self, id, version)));
        let reply = match self.address.send(Method::POST, headers, message).await {
            // The specification asks for 404, and the TypeScript SDK's examples answer 400.
            Ok(response)
                if session.is_some()
                    && matches!(response.head.status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST) =>
            {
                Err(Fault::SessionEnded)
            }
            Ok(response) => self.read(id, response, request, version).await,
            Err(fault) => Err(fault),
        };
        pending.0 = None;
        reply
    }

    pub async fn notify(&self, message: &Json, version: &str) -> Result<(), Fault> {
        self.address.send(Method::POST, self.headers(version), message.to_string().into()).await.map(drop)
    }

    pub async fn close(&self, version: &str) {
        if self.session.get().is_some() {
            let _ = timeout(COURTESY, self.address.send(Method::DELETE, self.headers(version), Vec::new())).await;
        }
    }

    async fn read(&self, id: u64, response: Response, request: &Request<'_>, version: &str) -> Reply {
        let status = response.head.status;
        if let Some(session) = response.head.headers.get(SESSION).filter(|_| request.method == "initialize") {
            self.session.get_or_init(|| session.clone());
        }
        let kind = response.head.headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        if !(status.is_success() && kind.starts_with(b"text/event-stream")) {
            return match Incoming::read(web::body(response, self.link.reply_bytes).await?.as_bytes()) {
                Some(Incoming::Reply(answered, reply)) if answered == id && reply.is_err() | status.is_success() => {
                    reply
                }
                _ if status.is_success() => Err(Fault::Malformed("its answer is not the JSON-RPC reply")),
                _ => Err(Fault::Status(status)),
            };
        }
        let (mut events, mut relay) = (Events::new(response, self.link.reply_bytes), request.progress.clone());
        loop {
            match Incoming::read(&events.next().await?) {
                Some(Incoming::Reply(answered, reply)) if answered == id => {
                    tokio::spawn(timeout(COURTESY, events.finish()));
                    return reply;
                }
                Some(Incoming::Progress(token, progress)) if token == id => {
                    relay.iter_mut().for_each(|relay| relay.report(progress));
                }
                Some(Incoming::ListChanged) => self.link.mark_changed(),
                Some(Incoming::Request(answer)) => self.notify(&answer, version).await.map_err(|_| Fault::Lost)?,
                _ => {}
            }
        }
    }

    fn headers(&self, version: &str) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        headers.extend(self.address.headers.clone());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(version.try_into().ok().filter(|_| !version.is_empty()).map(|version| (VERSION, version)));
        headers.extend(self.session.get().map(|session| (SESSION, session.clone())));
        headers
    }
}

impl Address {
    async fn send(&self, method: Method, headers: HeaderMap, body: Vec<u8>) -> Result<Response, Fault> {
        self.client.send(method, &self.url, headers, body).await
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let (Some((remote, id, version)), Ok(runtime)) = (self.0, Handle::try_current()) {
            let (address, headers, body) = (remote.address.clone(), remote.headers(version), message::cancelled(id));
            runtime.spawn(async move {
                timeout(COURTESY, address.send(Method::POST, headers, body.to_string().into())).await.is_ok()
            });
        }
    }
}

/// Adds the `Mcp-Param-*` headers that a tool's schema asks for with `x-mcp-header`.
pub fn mirror_arguments(schema: &Map<String, Json>, arguments: &Json, headers: &mut HeaderMap) {
    for (name, property) in schema.get("properties").and_then(Json::as_object).into_iter().flatten() {
        let (Some(property), Some(value)) = (property.as_object(), arguments.get(name)) else { continue };
        let text = match (property.get("x-mcp-header").and_then(Json::as_str), value) {
            (Some(header), Json::String(text)) => Some((header, header_text(text))),
            (Some(header), Json::Number(_) | Json::Bool(_)) => Some((header, value.to_string())),
            _ => None,
        };
        headers.extend(text.and_then(|(header, text)| {
            HeaderName::try_from(format!("mcp-param-{header}")).ok().zip(HeaderValue::try_from(text).ok())
        }));
        mirror_arguments(property, value, headers);
    }
}

/// Text as MCP puts it in a header.
fn header_text(text: &str) -> String {
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !text.starts_with("=?");
    if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
