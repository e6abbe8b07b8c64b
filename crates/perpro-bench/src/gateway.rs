//! Perpro in front of an MCP server, filtering and recording, beside gateways that only forward.

mod peers;
mod relay;
pub mod upstream;

use std::{net::SocketAddr, time::Duration};

use anyhow::Result;
use serde_json::{Value as Json, json};

use self::upstream::{TOOL, invoices};
use crate::{
    bench::{Bench, millis},
    load::{self, Exchange, Load, compare},
    process::{Server, Site},
    report::Target::{AtLeast, AtMost},
    serve::CONNECTIONS,
};

const DATA: &str = "/result/structuredContent";
const POLICY: &str = r#"
permit (principal, action == Action::"call", resource);
permit (principal, action == Action::"read", resource is Invoice) when { resource.owner == principal.id };
"#;
const BY_ATTRIBUTES: &str = "records.Invoice.attributes = { id = 'Long', owner = 'String' }";
const BY_TABLE: &str = "records.Invoice.table = 'invoice'\ndatabase.url = 'sqlite:app.db'";
const TABLE: &str = "
create table invoice (id integer primary key, owner text not null);
with recursive ids (id) as (select 0 union all select id + 1 from ids where id < 9999)
insert into invoice select id, iif(id % 2, 'bob', 'alice') from ids;";

/// The arguments that ask for a number of records.
type Ask = fn(usize) -> Json;

struct Front {
    site: Site,
    server: Server,
}

pub fn run(bench: &Bench) -> Result<()> {
    let address = upstream::serve_http(bench)?;
    let child = format!("command = {}", json!(upstream::command()?));
    let stdio = Front::start(bench, &child, BY_ATTRIBUTES)?;
    let http = Front::start(bench, &format!("url = 'http://{address}/mcp'"), BY_ATTRIBUTES)?;

    let report_added = |upstream: &str, added| {
        let work = format!("{upstream} upstream: added, beside 0.15 ms + fsync");
        bench.report.ratio(&work, "ms", millis(added), 0.15 + millis(bench.fsync()?), AtMost(1.0));
        anyhow::Ok(())
    };
    let added = stdio.added_over_stdio(bench, 2, arguments)?;
    report_added("stdio", added)?;
    let [direct, relayed] =
        [address, relay::serve(bench, address)?].map(|to| unfiltered(to, load::call(None, TOOL, arguments(2))));
    let [ours, direct, relayed] = compare(bench, 1, [&http.load(2, arguments)?, &direct, &relayed])?;
    report_added("HTTP", ours.median.saturating_sub(direct.median))?;
    println!("    a bare relay with one fsync adds {:.3} ms", millis(relayed.median.saturating_sub(direct.median)));

    filtering(bench, "by attributes", &stdio, arguments)?;
    filtering(bench, "by attributes, from a text block", &stdio, as_text)?;
    filtering(bench, "in SQLite", &Front::start(bench, &child, BY_TABLE)?, arguments)?;

    let beside = |work: &str, front: &Front, connections, (_server, other): (Server, Load)| {
        let load = front.load(2, arguments)?;
        let [ours, theirs] = compare(bench, connections, [&load, &other])?;
        bench.report.ratio(work, "calls/s", ours.rate, theirs.rate, AtLeast(2.0));
        front.site.require_entries(load.answered())
    };
    beside("HTTP upstream, beside ContextForge, 8 connections", &http, 8, peers::context_forge(bench, address)?)?;
    beside("stdio upstream, beside mcp-proxy", &stdio, CONNECTIONS, peers::mcp_proxy(bench, None)?)?;
    beside("HTTP upstream, beside mcp-proxy", &http, CONNECTIONS, peers::mcp_proxy(bench, Some(address))?)
}

fn filtering(bench: &Bench, checked: &str, front: &Front, ask: Ask) -> Result<()> {
    let (few, many) = if bench.options.quick { (100, 1000) } else { (1000, 10_000) };
    let [short, long] = [front.added_over_stdio(bench, few, ask)?, front.added_over_stdio(bench, many, ask)?];
    let megabytes = invoices(0..many).to_string().len() as f64 / 1e6;
    bench.report.figure(
        &format!("{many} records, checked {checked}"),
        "MB/s",
        megabytes / long.as_secs_f64(),
        AtLeast(100.0),
    );
    bench.report.ratio("  beside a tenth as many", "ms", millis(long), millis(short), AtMost(13.0));
    Ok(())
}

/// A load on a server that filters nothing.
fn unfiltered(address: SocketAddr, request: Vec<u8>) -> Load {
    Load::new(address, [Exchange::expecting(request, DATA, invoices(0..2))])
}

fn arguments(count: usize) -> Json {
    json!({"count": count})
}

fn as_text(count: usize) -> Json {
    json!({"count": count, "text": true})
}

impl Front {
    fn start(bench: &Bench, upstream: &str, records: &str) -> Result<Self> {
        let tool = "{ upstream = 'it', action = 'read', returns = { '$.invoices[*]' = 'Invoice' } }";
        let config = format!("delegation.exempt = ['read']\nupstreams.it.{upstream}\n{records}\ntools.{TOOL} = {tool}");
        let site = Site::new(bench, &config, POLICY)?;
        rusqlite::Connection::open(site.folder.join("app.db"))?.execute_batch(TABLE)?;
        Ok(Self { server: site.serve()?, site })
    }

    fn load(&self, count: usize, ask: Ask) -> Result<Load> {
        let request = load::call(Some(&self.site.token("alice")?), TOOL, ask(count));
        Ok(Load::new(self.server.address, [Exchange::expecting(request, DATA, invoices((0..count).step_by(2)))]))
    }

    /// How much longer a call takes than it does over a bare pipe.
    fn added_over_stdio(&self, bench: &Bench, count: usize, ask: Ask) -> Result<Duration> {
        let [ours] = compare(bench, 1, [&self.load(count, ask)?])?;
        Ok(ours.median.saturating_sub(upstream::time_stdio(bench, &load::call_message(TOOL, ask(count)))?))
    }
}
