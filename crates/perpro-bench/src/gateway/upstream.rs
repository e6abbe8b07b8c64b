//! An MCP server that costs almost nothing, so that what is measured is the gateway in front of it.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, BufWriter, Write},
    net::SocketAddr,
    process::{Command, Stdio},
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{Router, http::StatusCode, response::IntoResponse, routing::post, serve::ListenerExt};
use serde_json::{Value as Json, json};

use crate::bench::Bench;

/// The argument that makes this program the server, on stdio.
pub const ARGUMENT: &str = "--be-upstream";
pub const TOOL: &str = "invoices";
pub const COUNTS: [usize; 4] = [2, 100, 1000, 10_000];

/// By the number of records, and whether they are only in a text block. Only small results have both copies, so that
/// a large one's bytes are all records.
static RESULTS: LazyLock<HashMap<(u64, bool), String>> = LazyLock::new(|| {
    let results = |count| {
        let data = invoices(0..count);
        let text = json!([{"type": "text", "text": data.to_string()}]);
        let structured =
            json!({"content": if count < 100 { text.clone() } else { json!([]) }, "structuredContent": data});
        [(false, structured), (true, json!({"content": text}))]
            .map(|(is_text, it)| ((count as u64, is_text), it.to_string()))
    };
    COUNTS.into_iter().flat_map(results).collect()
});

/// Those with even ids are Alice's.
pub fn invoices(ids: impl Iterator<Item = usize>) -> Json {
    let invoice = |id: usize| {
        json!({
            "id": id,
            "owner": if id.is_multiple_of(2) { "alice" } else { "bob" },
            "cents": id * 7,
            "status": "paid",
            "issued": "2030-01-31T12:00:00Z",
            "address": "14 Harbour Street, Bergen",
            "note": "Paid by bank transfer after a second reminder.",
        })
    };
    json!({"invoices": ids.map(invoice).collect::<Json>()})
}

pub fn command() -> Result<[String; 2]> {
    Ok([std::env::current_exe()?.display().to_string(), ARGUMENT.into()])
}

pub fn serve_stdio() -> Result<()> {
    let (mut input, mut output) = (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        answer(&line).iter().try_for_each(|reply| writeln!(output, "{reply}"))?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

/// Serves until the benchmark ends.
pub fn serve_http(bench: &Bench) -> Result<SocketAddr> {
    let listener = bench.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?;
    let respond = async |body: String| match answer(&body) {
        Some(reply) => ([("content-type", "application/json")], reply).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    bench.runtime.spawn(axum::serve(listener, Router::new().route("/mcp", post(respond))).into_future());
    Ok(address)
}

/// The median time of a call over a pipe, with no gateway.
pub fn time_stdio(bench: &Bench, call: &Json) -> Result<Duration> {
    let [program, argument] = command()?;
    let mut child = Command::new(program).arg(argument).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the child has no pipes")?;
    let (call, mut output) = (format!("{call}\n"), BufReader::with_capacity(1 << 16, output));
    let time = bench.median(move || {
        input.write_all(call.as_bytes())?;
        Ok(output.skip_until(b'\n').map(drop)?)
    });
    child.wait()?;
    time
}

fn answer(message: &str) -> Option<String> {
    let message: Json = serde_json::from_str(message).ok()?;
    let id = message.get("id")?;
    let reply = |result: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    let result = match message.get("method")?.as_str()? {
        "tools/call" => {
            let arguments = message.pointer("/params/arguments")?;
            return Some(reply(RESULTS.get(&(arguments.get("count")?.as_u64()?, arguments.get("text").is_some()))?));
        }
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "upstream", "version": "1"},
        }),
        "tools/list" => {
            let schema =
                json!({"type": "object", "properties": {"count": {"type": "integer"}, "text": {"type": "boolean"}}});
            json!({"tools": [{"name": TOOL, "description": "Invoices.", "inputSchema": schema}]})
        }
        "ping" => json!({}),
        _ => {
            return Some(
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Unknown"}}).to_string(),
            );
        }
    };
    Some(reply(&result.to_string()))
}
