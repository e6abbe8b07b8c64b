//! The upstreams' lists, and adopting their tools one at a time.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::{Value as Json, json};

use super::TOOLS;
use crate::{
    running::eventually,
    site::{AGENT, ALICE, Site},
};

fn coverage(site: &Site, word: &str) -> Vec<String> {
    let report: Json = serde_json::from_slice(&site.attempt(&["inventory", "--json"]).stdout).unwrap();
    let lines = report["tools"].as_array().unwrap().iter().filter(|line| line["coverage"] == word);
    lines.map(|line| line["name"].as_str().unwrap().to_owned()).filter(|name| !name.contains(':')).collect()
}

#[tokio::test]
async fn every_page_is_read_and_a_stuck_cursor_is_named() {
    let site = Site::with_child("").await;
    assert_eq!(coverage(&site, "unguarded"), ["other", "spare"]);
    assert_eq!(site.received("tools/list").len(), 3);
    site.write("stuck", "");
    assert!(site.error(&["inventory"]).contains("never advances"));
}

#[tokio::test]
async fn a_shared_name_is_refused_at_start() {
    let site = Site::with_child("").await;
    site.write("tools", &format!("{TOOLS},echo"));
    assert!(site.error(&["inventory"]).contains("same name"));
    site.write("tools", &format!("{TOOLS},sales"));
    assert!(site.error(&["inventory"]).contains("both this config and upstream `crm` have `sales`"));
    site.write("tools", &format!("{TOOLS},Sales,echo "));
    assert_eq!(coverage(&site, "unguarded"), ["Sales", "echo ", "other", "spare"]);

    site.append("perpro.toml", &format!("[upstreams.second]\n{}", site.child("modern")));
    assert!(site.error(&["inventory"]).contains("both upstream `crm` and upstream `second` have `echo`"));
    site.append(
        "perpro.toml",
        "prefix = 'b_'\n[tools.b_echo]\nupstream = 'second'\naction = 'read'\nunscoped = 'no records'",
    );
    let front = site.front();
    assert_ne!(front.alice("b_echo", json!({})).data()["pid"], front.alice("echo", json!({})).data()["pid"]);
}

#[tokio::test]
async fn a_changed_list_is_followed() {
    let site = Site::with_child("").await;
    site.append("perpro.toml", "[tools.later]\nupstream = 'crm'\naction = 'read'\nunscoped = 'no records'");
    site.append(
        "policy.cedar",
        "forbid (principal, action, resource is Call::send) when { resource has id && resource.id == 0 };",
    );
    assert_eq!(coverage(&site, "unregistered"), ["later"]);
    let front = site.front();
    assert!(!front.has_tool("later") && front.has_tool("send"));
    site.write("tools", "echo,later,sales,uninvited");
    let pid = front.alice("echo", json!({"announce": true})).data()["pid"].take();
    eventually("the new tool is listed", || front.has_tool("later"));
    assert!(!front.has_tool("send") && !front.has_tool("uninvited"));
    assert_eq!(front.alice("later", json!({})).data()["pid"], pid);
    assert_eq!(front.alice("sales", json!({})).data()["rows"][0]["invoices"], 3);
}

#[tokio::test]
async fn a_client_on_stdio_is_told_when_its_own_list_changes() {
    let client = json!({"name": "a", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let listen = json!({"notifications": {"toolsListChanged": true}});
    let legacy =
        [json!({"id": 0, "method": "initialize", "params": hello}), json!({"method": "notifications/initialized"})];
    let modern = [json!({"id": 0, "method": "subscriptions/listen", "params": listen})];
    for (opening, meta) in [(&legacy[..], json!({})), (&modern[..], meta)] {
        let site = Site::with_child("refresh_seconds = 0.05").await;
        let mut command = site.command(&["serve", "--stdio", "--principal", ALICE, "--agent", AGENT, "--log", "info"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let mut output = output.lines().map(|line| line.unwrap().parse::<Json>().unwrap());
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut send = |mut message: Json| {
            (message["jsonrpc"], message["params"]["_meta"]) = ("2.0".into(), meta.clone());
            writeln!(input, "{message}").unwrap();
        };
        opening.iter().cloned().for_each(&mut send);
        assert!(output.next().unwrap().to_string().contains("istChanged\":true"));

        site.write("tools", &format!("{TOOLS},hidden"));
        assert!(log.any(|line| line.unwrap().contains("reloaded")));
        send(json!({"id": 1, "method": "tools/list"}));
        assert_eq!(output.next().unwrap()["id"], 1);

        site.write("tools", "invoices,send");
        assert_eq!(output.next().unwrap()["method"], "notifications/tools/list_changed");
        drop(input);
        assert!(output.all(|message| message["method"].is_null()) && child.wait().unwrap().success());
    }
}

#[tokio::test]
async fn tools_are_adopted_with_the_ledger_as_the_worklist() {
    let site = Site::with_child("").await;
    site.write("perpro.toml", &format!("unguarded_tools = 'allow_with_warning'\n{}", site.read("perpro.toml")));
    site.append("perpro.toml", "[exemptions]\nother = 'it tells the time'");
    for tool in ["spare", "spare", "other"] {
        assert_eq!(site.call(ALICE, tool, json!({}))["outcome"], "allow");
    }
    assert_eq!(site.calls()[0]["rule"], "unguarded_tool");
    let done = site.attempt(&["inventory"]);
    let report = String::from_utf8(done.stdout).unwrap();
    assert_eq!(done.status.code(), Some(1));
    assert!(report.contains("it tells the time"), "{report}");
    assert!(report.lines().any(|line| line.split_whitespace().eq(["2", "spare"])), "{report}");

    let closed =
        ["shop://all", "shop://help", "shop://dump", "shop://invoices/{id}"].map(|uri| format!("resource:{uri}"));
    for name in closed.iter().map(String::as_str).chain(["spare", "prompt:greet", "prompt:gossip"]) {
        site.append("perpro.toml", &format!("'{name}' = 'it is public'"));
    }
    assert!(site.run(&["inventory"]).contains("is complete"));
}
