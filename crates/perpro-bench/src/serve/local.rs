//! One row over stdio and from the command line, beside Toolbox's same interfaces.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

use super::{
    ours::{Draft, ROWS},
    shop::{Case, Shop, Work, email},
    toolbox,
};
use crate::{
    bench::{Bench, millis},
    load::call_message,
    process::output,
    report::Target::AtMost,
};

const CASE: Case = Case { rep: 7, id: 1007 };

pub fn run(bench: &Bench) -> Result<()> {
    let shop = Shop::sqlite(bench)?;
    let (site, principal) = (Draft::new(&shop).site(bench)?, email(CASE.rep));
    let perpro = |words: &[&str]| site.command(&[words, &["--principal", &principal, "--agent", "bench"]].concat());
    let (ours, theirs) = (json!({ "id": CASE.id }), toolbox::arguments(CASE));

    let own = over_stdio(bench, &mut perpro(&["serve", "--stdio"]), &ours, |reply| reply.pointer(ROWS).cloned())?;
    let other = over_stdio(bench, toolbox::command(bench, &shop)?.arg("--stdio"), &theirs, toolbox::rows)?;
    bench.report.ratio("stdio, beside median + fsync", "ms", millis(own), millis(other + bench.fsync()?), AtMost(1.0));

    let own = as_command(bench, &mut perpro(&["call", "row", "--json", "--args", &ours.to_string()]), "/result/rows")?;
    let other = as_command(bench, toolbox::command(bench, &shop)?.args(["invoke", "row", &theirs.to_string()]), "")?;
    bench.report.ratio("a command, from start to end", "ms", millis(own), millis(other), AtMost(1.0));
    Ok(())
}

fn over_stdio(
    bench: &Bench,
    command: &mut Command,
    arguments: &Json,
    rows: fn(&Json) -> Option<Json>,
) -> Result<Duration> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, replies) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let mut replies = BufReader::new(replies).lines();
    let (request, expected) = (format!("{}\n", call_message("row", arguments.clone())), Some(Work::Row.rows(CASE)));
    let mut call = move || {
        input.write_all(request.as_bytes())?;
        let reply = replies.next().context("the server ended")??;
        ensure!(rows(&serde_json::from_str(&reply)?) == expected, "a wrong reply: {reply}");
        Ok(())
    };
    // The input closes with `call`, which ends the server.
    let median = call().and_then(move |()| bench.median(call));
    child.wait()?;
    median
}

fn as_command(bench: &Bench, command: &mut Command, rows: &str) -> Result<Duration> {
    bench.median(|| {
        let printed: Json = serde_json::from_str(&output(command)?)?;
        ensure!(printed.pointer(rows) == Some(&Work::Row.rows(CASE)), "a wrong reply: {printed}");
        Ok(())
    })
}
