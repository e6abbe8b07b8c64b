//! Perpro in front of MCP servers and HTTP endpoints.

mod connections;
mod endpoints;
mod examples;
mod filtering;
mod guards;
mod lists;
mod offers;
mod processes;
mod transports;

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::{Value as Json, json};

use crate::{
    running::{Reply, Request, Running, eventually},
    site::{ALICE, BOB, Site},
};

const TOOLS: &str = "invoices,echo,send,spare,other";
const GUARDS: &str = r#"
[tools.invoices]
upstream = "crm"
action = "read"
returns = { "$.invoices[*]" = "Invoice" }

[tools.echo]
upstream = "crm"
action = "read"
unscoped = "it holds no records"

[tools.send]
upstream = "crm"
action = "update"
resource = { type = "Invoice", id = "id" }
unscoped = "it holds no records"
"#;

/// `upstream.py`, serving HTTP until this is dropped.
struct Listening {
    origin: String,
    child: Child,
}

/// A running server, with tokens for two of its users.
struct Front {
    server: Running,
    alice: String,
    bob: String,
}

impl Site {
    fn with_script(self) -> Self {
        self.write("upstream.py", include_str!("gateway/upstream.py"));
        self.write("tools", TOOLS);
        self
    }

    /// The shop, with `upstream.py` as its child `crm`. `more` continues the upstream's table.
    async fn with_child(more: &str) -> Self {
        let site = Self::on_sqlite().await.with_script();
        site.add_upstream(&format!("{}\n{more}", site.child("legacy")));
        site
    }

    fn child(&self, era: &str) -> String {
        format!("command = {}", json!(["python3", self.path("upstream.py"), era]))
    }

    fn add_upstream(&self, table: &str) {
        self.append("perpro.toml", &format!("[upstreams.crm]\n{table}\n{GUARDS}"));
    }

    fn listen(&self, era: &str, replies: &str) -> Listening {
        let mut command = Command::new("python3");
        let mut child =
            command.arg(self.path("upstream.py")).args([era, replies]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Listening { origin: format!("http://127.0.0.1:{port}"), child }
    }

    fn front(&self) -> Front {
        Front { server: self.serve(), alice: self.token(ALICE), bob: self.token(BOB) }
    }

    /// All that the upstream was sent.
    fn log(&self) -> Vec<Json> {
        let log = fs::read_to_string(self.path("upstream.log")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn received(&self, method: &str) -> Vec<Json> {
        self.log().into_iter().filter(|message| message["method"] == method).collect()
    }

    fn await_received(&self, method: &str, count: usize) -> Vec<Json> {
        eventually(method, || self.received(method).len() >= count);
        self.received(method)
    }

    fn last_call(&self) -> Json {
        self.calls().pop().unwrap()
    }
}

impl Front {
    fn alice(&self, tool: &str, arguments: Json) -> Reply {
        self.server.call(&self.alice, tool, arguments).send()
    }

    fn bob(&self, tool: &str, arguments: Json) -> Reply {
        self.server.call(&self.bob, tool, arguments).send()
    }

    /// A request of an earlier revision.
    fn ask(&self, token: &str, method: &str, params: Json) -> Request {
        self.server.mcp(token, "2025-11-25", method, params)
    }

    /// What Alice finds in a list, by one field.
    fn listed(&self, method: &str, list: &str, field: &str) -> Vec<String> {
        let reply = self.ask(&self.alice, method, json!({})).send().json();
        reply["result"][list].as_array().into_iter().flatten().map(|it| it[field].as_str().unwrap().into()).collect()
    }

    fn has_tool(&self, name: &str) -> bool {
        self.listed("tools/list", "tools", "name").iter().any(|tool| tool == name)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// The arguments that have the upstream answer with this data, in both of its copies.
fn answering(data: Json) -> Json {
    json!({"result": {"content": [{"type": "text", "text": data.to_string()}], "structuredContent": data}})
}

fn denied(rule: &str) -> Json {
    json!({"outcome": "deny", "rule": rule})
}
