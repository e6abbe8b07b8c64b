//! One conversation with an upstream, in whichever era of the protocol it speaks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use tokio::time::timeout;

use super::{
    Link,
    child::Launch,
    http::{Address, Remote},
    message::{Reply, Request},
    stdio::Pipe,
};
use crate::gateway::fault::Fault;

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";
/// The least time that an upstream gets to start, as `npx` may have to install it first.
const STARTING: Duration = Duration::from_secs(30);
/// After this many timeouts with no answer between them, a session is given up.
const PATIENCE: u32 = 3;

/// How to reach an upstream.
#[derive(Clone)]
pub enum Target {
    Child(Launch),
    Url(Box<Address>),
}

pub struct Session {
    transport: Transport,
    link: Arc<Link>,
    version: String,
    pub capabilities: Map<String, Json>,
    next_id: AtomicU64,
    strikes: AtomicU32,
}

enum Transport {
    Stdio(Pipe),
    Http(Box<Remote>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Greeting {
    #[serde(default)]
    supported_versions: Vec<String>,
    protocol_version: Option<String>,
    capabilities: Map<String, Json>,
}

impl Session {
    pub async fn open(target: &Target, link: &Arc<Link>) -> Result<Self, Fault> {
        let transport = match target {
            Target::Child(launch) => Transport::Stdio(
                Pipe::start(launch, link.clone()).map_err(|error| Fault::Unreachable(error.to_string()))?,
            ),
            Target::Url(address) => Transport::Http(Box::new(Remote::new(Address::clone(address), link.clone()))),
        };
        let mut session = Self {
            transport,
            link: link.clone(),
            version: String::new(),
            capabilities: Map::new(),
            // Unlike the ids of records, so that the id of an unreadable reply can be told from them.
            next_id: u64::from(getrandom::u32().unwrap_or_default() >> 4 | 1 << 28).into(),
            strikes: 0.into(),
        };
        let greeted = timeout(link.timeout.max(STARTING), session.greet()).await.unwrap_or(Err(Fault::Timeout));
        if greeted.is_err() {
            session.close().await;
        }
        let complaints = match &session.transport {
            Transport::Stdio(pipe) => pipe.take_complaints(),
            Transport::Http(_) => String::new(),
        };
        match greeted {
            Ok(()) => Ok(session),
            Err(fault) if !complaints.is_empty() => Err(Fault::Unreachable(format!("{fault}\nIt wrote: {complaints}"))),
            Err(fault @ Fault::Unreachable(_)) => Err(fault),
            Err(fault) => Err(Fault::Unreachable(fault.to_string())),
        }
    }

    /// Sends a request once. Dropping the future cancels it.
    pub async fn request(&self, request: &Request<'_>) -> Reply {
        let reply = timeout(self.link.timeout, self.exchange(request)).await.unwrap_or(Err(Fault::Timeout));
        match reply {
            Err(Fault::Timeout) => drop(self.strikes.fetch_add(1, Relaxed)),
            // What comes back may be another version of the server.
            Err(Fault::SessionEnded | Fault::Unreachable(_)) => self.strikes.store(PATIENCE, Relaxed),
            _ => drop(
                self.strikes.fetch_update(Relaxed, Relaxed, |strikes| (1..PATIENCE).contains(&strikes).then_some(0)),
            ),
        }
        reply
    }

    pub fn is_usable(&self) -> bool {
        self.strikes.load(Relaxed) < PATIENCE && !matches!(&self.transport, Transport::Stdio(pipe) if !pipe.is_open())
    }

    pub async fn close(&self) {
        match &self.transport {
            Transport::Stdio(pipe) => pipe.close().await,
            Transport::Http(remote) => remote.close(&self.version).await,
        }
    }

    /// Over HTTP the new era comes first, as it needs no session. On stdio the old one does: some old servers exit or
    /// fall silent on a method that they do not know.
    async fn greet(&mut self) -> Result<(), Fault> {
        let is_http = matches!(self.transport, Transport::Http(_));
        match if is_http { self.discover().await } else { self.initialize().await } {
            Err(fault) if fault.is_answer() && is_http => self.initialize().await,
            Err(fault) if fault.is_answer() => self.discover().await,
            greeted => greeted,
        }
    }

    async fn discover(&mut self) -> Result<(), Fault> {
        self.version = MODERN.into();
        let greeting: Greeting = self.exchange(&Request::new("server/discover", [])).await?.parse()?;
        self.capabilities = greeting.capabilities;
        let is_supported = greeting.supported_versions.contains(&self.version);
        is_supported.then_some(()).ok_or(Fault::Malformed("it speaks no revision of MCP that Perpro does"))
    }

    async fn initialize(&mut self) -> Result<(), Fault> {
        self.version.clear();
        let params = [("protocolVersion", LEGACY.into()), ("capabilities", json!({})), ("clientInfo", client_info())];
        let greeting: Greeting = self.exchange(&Request::new("initialize", params)).await?.parse()?;
        self.version = greeting.protocol_version.ok_or(Fault::Malformed("it named no revision of MCP"))?;
        self.capabilities = greeting.capabilities;
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        match &self.transport {
            Transport::Stdio(pipe) => pipe.notify(&initialized),
            Transport::Http(remote) => remote.notify(&initialized, &self.version).await?,
        }
        Ok(())
    }

    async fn exchange(&self, request: &Request<'_>) -> Reply {
        let mut meta = Map::new();
        if self.version == MODERN {
            meta.insert("io.modelcontextprotocol/protocolVersion".into(), MODERN.into());
            meta.insert("io.modelcontextprotocol/clientCapabilities".into(), json!({}));
            meta.insert("io.modelcontextprotocol/clientInfo".into(), client_info());
        }
        let id = self.next_id.fetch_add(1, Relaxed);
        let message = request.encode(id, meta)?;
        match &self.transport {
            Transport::Stdio(pipe) => pipe.request(id, message, request.progress.clone()).await,
            Transport::Http(remote) => Box::pin(remote.request(id, message, request, &self.version)).await,
        }
    }
}

fn client_info() -> Json {
    json!({"name": "perpro", "version": env!("CARGO_PKG_VERSION")})
}
