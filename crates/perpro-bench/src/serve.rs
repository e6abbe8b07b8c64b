//! `perpro serve` with every guarantee on, beside Google's MCP Toolbox with none.

pub mod local;
pub mod ours;
pub mod shop;
mod toolbox;
pub mod untuned;

use anyhow::{Result, ensure};

use self::{
    ours::Draft,
    shop::{Shop, Work},
};
use crate::{
    bench::{Bench, millis},
    load::compare,
    report::Target::{AtLeast, AtMost},
};

pub const CONNECTIONS: usize = 64;

pub fn run(bench: &Bench) -> Result<()> {
    beside_toolbox(bench, &Shop::sqlite(bench)?, 3.0)?;
    beside_toolbox(bench, &Shop::postgres(bench)?, 2.0)
}

fn beside_toolbox(bench: &Bench, shop: &Shop<'_>, reads: f64) -> Result<()> {
    let (draft, database, report) = (Draft::new(shop), shop.name(), &bench.report);
    let (ours, theirs) = (draft.start(bench)?, toolbox::serve(bench, shop)?);
    let mut entries = 0;
    let mut measure = |work, connections| {
        let loads = [&ours.load(work), &toolbox::load(&theirs, work, draft.reps)];
        let figures = compare(bench, connections, loads)?;
        let [own, other] = loads.map(|load| load.answered());
        entries += if work == Work::Update { 2 * own } else { own };
        ensure!(work != Work::Update || shop.updates()? == own + other, "the updates made are not those answered");
        Ok(figures)
    };
    for (work, name, target) in [
        (Work::Row, "one row", reads),
        (Work::Page, "a page of 50", reads),
        (Work::Sum, "a sum", reads),
        (Work::Wide, "20 rows of 61 columns", reads),
        (Work::Update, "a one-row update", 1.0),
    ] {
        let [own, other] = measure(work, CONNECTIONS)?;
        report.ratio(&format!("{database}: {name}"), "calls/s", own.rate, other.rate, AtLeast(target));
        if work == Work::Row {
            report.ratio(&format!("{database}: {name}, p99"), "ms", millis(own.p99), millis(other.p99), AtMost(0.5));
        }
    }
    let [own, other] = measure(Work::Row, 1)?;
    let work = format!("{database}: one connection, beside median + fsync");
    report.ratio(&work, "ms", millis(own.median), millis(other.median + bench.fsync()?), AtMost(1.0));
    let work = format!("{database}: peak resident memory");
    report.ratio(&work, "MB", ours.server.peak_memory()?, theirs.peak_memory()?, AtMost(0.5));
    println!("    of which code: {:.0} MB, beside {:.0}", ours.server.code_memory()?, theirs.code_memory()?);
    ours.site.require_entries(entries)
}
