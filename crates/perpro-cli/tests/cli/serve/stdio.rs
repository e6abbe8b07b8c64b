//! MCP over standard input and output.

use std::{fs::File, process::Stdio};

use serde_json::{Value as Json, json};

use crate::site::{AGENT, ALICE, Site};

const HELLO: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}"#;

fn call(id: u32, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"get_invoice","arguments":{arguments}}}}}"#
    )
}

/// Everything on standard output, which must all be protocol.
fn converse(site: &Site, input: &str) -> Vec<Json> {
    site.write("input", input);
    let mut command = site.command(&["serve", "--stdio", "--principal", ALICE, "--agent", AGENT, "--log", "debug"]);
    // With one thread, the end of the input is seen before the last call has begun.
    command.env("TOKIO_WORKER_THREADS", "1");
    let done = command.stdin(Stdio::from(File::open(site.path("input")).unwrap())).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn bad_lines_are_refused_and_the_good_ones_answered_before_the_end() {
    let site = Site::on_sqlite().await;
    site.append("perpro.toml", "[limits]\nrequest_bytes = 2000");
    let lines = [
        format!("\u{feff}{HELLO}"),
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.into(),
        String::new(),
        call(1, r#"{"id":201,"id":101}"#),
        call(2, r#"{"id":"\ud800"}"#),
        call(3, &format!(r#"{{"id":"{}"}}"#, "x".repeat(100_000))),
        format!("[{}]", call(4, r#"{"id":101}"#)),
        call(5, r#"{"id":101}"#).replace(r#""id":5,"#, ""),
        call(6, r#"{"id":201}"#),
        call(7, r#"{"id":101}"#),
    ];
    let replies = converse(&site, &lines.join("\r\n"));
    let reply =
        |id: Json| replies.iter().find(|reply| reply["id"] == id).unwrap_or_else(|| panic!("{id}: {replies:?}"));
    let codes = [json!(1), json!(2), json!(3), Json::Null].map(|id| reply(id)["error"]["code"].clone());
    assert_eq!(codes, [-32600, -32700, 413, -32600]);
    assert_eq!(reply(json!(6))["result"]["_meta"]["perpro/decision"]["outcome"], "deny");
    assert_eq!(reply(json!(7))["result"]["structuredContent"]["rows"][0]["cents"], 8900);
    assert_eq!((replies.len(), site.calls().len()), (7, 2));
}

#[tokio::test]
async fn the_end_of_the_input_waits_for_a_slow_call_but_not_for_a_cancelled_one() {
    let site = Site::on_sqlite().await;
    let endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) as n from n";
    site.append("perpro.toml", &format!("[tools.spin]\nsql = '{endless}'\n[limits]\nstatement_seconds = 6"));
    site.append("perpro.toml", "drain_seconds = 86400");
    let spin = |id| call(id, "{}").replace("get_invoice", "spin");
    let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}"#;
    let replies = converse(&site, &[HELLO, &spin(1)].join("\n"));
    assert_eq!(replies[1]["result"]["_meta"]["perpro/decision"]["rule"], "tool_error");
    assert_eq!(converse(&site, &[HELLO, &spin(2), cancel].join("\n")).len(), 1);
}

#[tokio::test]
async fn no_input_is_no_error_but_no_caller_is() {
    let site = Site::on_sqlite().await;
    assert!(converse(&site, "").is_empty());
    assert!(site.error(&["serve", "--stdio", "--principal", ALICE]).contains("--agent"));
    assert!(site.error(&["serve", "--listen", "127.0.0.1:0", "--principal", ALICE]).contains("--stdio"));
}
