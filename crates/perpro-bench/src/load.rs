//! A closed-loop HTTP load generator that checks every reply.
//!
//! It shares the machine with the server, so it does little: requests are encoded once, and a reply that equals one
//! already found right is not read again.

mod connection;

use std::{
    cell::{Cell, RefCell},
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value as Json, json};

pub use self::connection::Connection;
use crate::bench::{Bench, quantile};

const REVISION: &str = "2026-07-28";
const ROUNDS: usize = 5;

/// Requests for one server, sent in turn over and over.
pub struct Load {
    address: SocketAddr,
    exchanges: Vec<Exchange>,
    answered: Cell<usize>,
}

/// A request, and how to tell that its reply is right.
pub struct Exchange {
    request: Vec<u8>,
    is_right: Box<dyn Fn(&Json) -> bool>,
    known_right: RefCell<Option<Vec<u8>>>,
}

#[derive(Clone, Copy)]
pub struct Figures {
    /// Calls a second.
    pub rate: f64,
    pub median: Duration,
    pub p99: Duration,
}

/// Warms each load up, then runs them in turns, so that they meet the same noise. Gives each one's middle round.
pub fn compare<const N: usize>(bench: &Bench, connections: usize, loads: [&Load; N]) -> Result<[Figures; N]> {
    loads.iter().try_for_each(|load| load.run(connections, bench.span() / 2).map(drop))?;
    let mut rounds = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (load, rounds) in loads.iter().zip(&mut rounds) {
            rounds.push(load.run(connections, bench.span())?);
        }
    }
    Ok(rounds.map(|mut rounds| *rounds.select_nth_unstable_by(ROUNDS / 2, |a, b| a.rate.total_cmp(&b.rate)).1))
}

/// A `tools/call` message in the revision that needs no handshake.
pub fn call_message(tool: &str, arguments: Json) -> Json {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1" },
    });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
}

/// The bytes of a POST of JSON.
pub fn post(path: &str, token: Option<&str>, headers: &[(&str, &str)], body: &str) -> Vec<u8> {
    let bearer = token.map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let fixed = "host: localhost\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream";
    format!("POST {path} HTTP/1.1\r\n{fixed}\r\n{bearer}{headers}content-length: {}\r\n\r\n{body}", body.len()).into()
}

/// The bytes of a `tools/call` request.
pub fn call(token: Option<&str>, tool: &str, arguments: Json) -> Vec<u8> {
    let headers = [("mcp-protocol-version", REVISION), ("mcp-method", "tools/call"), ("mcp-name", tool)];
    post("/mcp", token, &headers, &call_message(tool, arguments).to_string())
}

impl Load {
    pub fn new(address: SocketAddr, exchanges: impl IntoIterator<Item = Exchange>) -> Self {
        Self { address, exchanges: exchanges.into_iter().collect(), answered: Cell::new(0) }
    }

    /// Keeps one request in flight on each connection. The first wrong reply is an error.
    pub fn run(&self, connections: usize, span: Duration) -> Result<Figures> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let open = try_join_all((0..connections).map(|_| Connection::open(self.address))).await?;
            let (start, turn) = (Instant::now(), Cell::new(self.answered.get()));
            let driven = try_join_all(open.into_iter().map(|open| self.drive(open, &turn, start + span)));
            let patience = span + Duration::from_secs(60);
            let mut times = tokio::time::timeout(patience, driven).await.context("a call got no reply")??.concat();
            let rate = times.len() as f64 / start.elapsed().as_secs_f64();
            self.answered.set(turn.get());
            Ok(Figures { rate, median: quantile(&mut times, 0.5), p99: quantile(&mut times, 0.99) })
        })
    }

    /// How many right replies all runs have had.
    pub fn answered(&self) -> usize {
        self.answered.get()
    }

    async fn drive(&self, mut connection: Connection, turn: &Cell<usize>, end: Instant) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        loop {
            let next = turn.replace(turn.get() + 1).checked_rem(self.exchanges.len());
            let exchange = next.and_then(|next| self.exchanges.get(next)).context("there is nothing to send")?;
            let start = Instant::now();
            let (status, body) = connection.exchange(&exchange.request).await?;
            let time = start.elapsed();
            times.push(time);
            exchange.check(status, body)?;
            if start + time >= end {
                return Ok(times);
            }
        }
    }
}

impl Exchange {
    pub fn new(request: Vec<u8>, is_right: impl Fn(&Json) -> bool + 'static) -> Self {
        Self { request, is_right: Box::new(is_right), known_right: RefCell::default() }
    }

    /// The reply must have exactly `expected` at that JSON pointer.
    pub fn expecting(request: Vec<u8>, pointer: &'static str, expected: Json) -> Self {
        Self::new(request, move |reply| reply.pointer(pointer) == Some(&expected))
    }

    fn check(&self, status: u16, body: &[u8]) -> Result<()> {
        if status == 200 && self.known_right.borrow().as_deref() == Some(body) {
            return Ok(());
        }
        let text = String::from_utf8_lossy(body);
        // In an event stream, the reply is the last event.
        let json = text.lines().filter_map(|line| line.strip_prefix("data:")).next_back().unwrap_or(&text);
        let is_right = status == 200 && serde_json::from_str(json).is_ok_and(|reply| (self.is_right)(&reply));
        ensure!(is_right, "a wrong reply, with status {status}: {text:.600}");
        self.known_right.replace(Some(body.into()));
        Ok(())
    }
}
