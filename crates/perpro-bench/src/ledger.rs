//! The ledger: durable appends with the index keeping pace, verification, and queries.

use std::{
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use perpro_ledger::{Call, CallId, Entry, Kind, Outcome, Phase, Redactor};
use perpro_store::{Query, Settings, Store};
use serde_json::json;

use crate::{
    bench::{Bench, millis},
    process::Site,
    report::Target::{AtLeast, AtMost},
};

/// How many calls wait for their entry at once.
const IN_FLIGHT: usize = 1024;

pub fn run(bench: &Bench) -> Result<()> {
    measure(bench, "SQLite", "sqlite:store.db", bench.size(10_000_000), 100_000.0)?;
    let postgres = bench.postgres("ledger")?;
    measure(bench, "PostgreSQL", postgres.url.as_str(), bench.size(2_000_000), 40_000.0)
}

fn measure(bench: &Bench, name: &str, url: &str, entries: usize, rate: f64) -> Result<()> {
    let site = Site::new(bench, &format!("[store]\nurl = {url:?}\n"), "")?;
    let settings = Settings { base: site.folder.clone(), ..Settings::in_folder(site.folder.join(".perpro")) };
    let (store, began) = (bench.runtime.block_on(Store::open(settings.with_url(url)))?, Timestamp::now());
    let (report, start) = (&bench.report, Instant::now());
    bench.runtime.block_on(bench.runtime.spawn(fill(store.clone(), entries)))??;
    let size = bench.runtime.block_on(store.ledger().state())?.size;
    let speed = size as f64 / start.elapsed().as_secs_f64();
    report.figure(&format!("{name}: append and index {size} entries"), "/s", speed, AtLeast(rate));

    let middle = began + Timestamp::now().duration_since(began) / 2;
    for (what, query, expected) in queries(entries, middle)? {
        let time = bench.median(|| {
            let page = bench.runtime.block_on(store.ledger().query(&query))?;
            ensure!(page.is_empty() != expected, "the query by {what} gave {} entries", page.len());
            Ok(())
        })?;
        report.figure(&format!("{name}: first page by {what}"), "ms", millis(time), AtMost(100.0));
    }
    let (hour, now) = (SignedDuration::from_hours(1), Timestamp::now());
    let time = bench.median(|| {
        let counts = bench.runtime.block_on(store.ledger().counts(now - hour * 720..now, hour))?;
        ensure!(counts.iter().flat_map(|count| count.calls.values()).sum::<u64>() == calls(entries) as u64);
        Ok(())
    })?;
    report.figure(&format!("{name}: counts by outcome and hour"), "ms", millis(time), AtMost(100.0));

    bench.runtime.block_on(store.close())?;
    let (time, megabytes) = verify(&site)?;
    report.figure(&format!("{name}: verify"), "/s", size as f64 / time.as_secs_f64(), AtLeast(500_000.0));
    report.figure(&format!("{name}: verify, peak memory"), "MB", megabytes, AtMost(100.0));
    Ok(fs::remove_dir_all(&site.folder)?)
}

/// One call in ten has effects, and so two entries.
fn calls(entries: usize) -> usize {
    (entries * 10).div_ceil(11)
}

async fn fill(store: Store, entries: usize) -> Result<()> {
    let store = &store;
    let call = |number: usize| async move {
        let (id, mut phase) = (CallId::new(), Phase::Whole);
        if number.is_multiple_of(10) {
            phase = Phase::End(store.append(entry(number, id, Phase::Begin, store.redactor())).await?);
        }
        store.append(entry(number, id, phase, store.redactor())).await.map(drop)
    };
    stream::iter(0..calls(entries)).map(call).buffer_unordered(IN_FLIGHT).try_collect::<()>().await?;
    Ok(store.index().await?)
}

/// Every call names a record of its own, for one of 10,000 principals. Even ones and odd ones share no agent or tool.
fn entry(number: usize, id: CallId, phase: Phase, redactor: &Redactor) -> Entry {
    let (principal, agent) = (format!("user{}@example.com", number % 10_000), format!("agent-{}", number % 4));
    let (arguments, records) = (json!({ "id": number }), [("Invoice".into(), vec![number.to_string()])].into());
    let call = Call {
        id,
        phase,
        tool: if number.is_multiple_of(2) { "refund_invoice" } else { "get_invoice" },
        action: Some("read"),
        outcome: if number % 50 == 1 { Outcome::Deny } else { Outcome::Allow },
        rule: "own_invoices",
        principal: Some(&principal),
        agent: Some(&agent),
        arguments: &arguments,
        records: &records,
        policy: Some("9f86d081884c7d65"),
        delegations: &[7],
        ..Call::default()
    };
    call.entry(redactor)
}

/// Each with whether it finds anything. Those that do not must search the whole index.
fn queries(entries: usize, middle: Timestamp) -> Result<Vec<(&'static str, Query, bool)>> {
    let (any, text) = (Query::default, |text: &str| Some(text.to_owned()));
    let record = Some(format!("Invoice:{}", entries / 2).parse()?);
    let every_term = Query {
        agent: text("agent-0"),
        tool: text("refund_invoice"),
        rule: text("own_invoices"),
        kind: Some(Kind::Call),
        record: Some("Invoice".parse()?),
        outcome: Some(Outcome::Deny),
        ..any()
    };
    Ok(vec![
        ("newest", Query { newest_first: true, ..any() }, true),
        ("principal", Query { principal: text("user77@example.com"), ..any() }, true),
        ("record", Query { record, ..any() }, true),
        ("time and outcome", Query { since: Some(middle), outcome: Some(Outcome::Deny), ..any() }, true),
        ("agent and tool, none", Query { agent: text("agent-0"), tool: text("get_invoice"), ..any() }, false),
        ("every term, none", every_term, false),
        ("unknown outcome, none", Query { outcome: Some(Outcome::Unknown), ..any() }, false),
    ])
}

/// The time and the peak memory of `perpro ledger verify`.
fn verify(site: &Site) -> Result<(Duration, f64)> {
    let (start, mut kilobytes) = (Instant::now(), None);
    let mut child = site.command(&["ledger", "verify"]).stdout(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        kilobytes = peak.or(kilobytes);
        std::thread::sleep(Duration::from_millis(5));
    }
    ensure!(child.wait()?.success(), "the ledger does not verify");
    Ok((start.elapsed(), kilobytes.map(|peak: f64| peak * 1024.0 / 1e6).context("no memory figure was read")?))
}
