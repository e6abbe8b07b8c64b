//! Perpro's benchmark: one module for each subject, each printing ratios from one run against its targets.

mod bench;
mod check;
mod console;
mod decision;
mod delegation;
mod gateway;
mod ledger;
mod library;
mod limits;
mod load;
mod policy;
mod process;
mod report;
mod scope;
mod serve;
mod soak;
mod tables;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use bench::{Bench, Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Subject = (&'static str, fn(&Bench) -> Result<()>);

const SUBJECTS: &[Subject] = &[
    // One subject a line.
    ("policy", policy::run),
    ("library", library::run),
    ("scope", scope::run),
    ("serve", serve::run),
    ("untuned", serve::untuned::run),
    ("local", serve::local::run),
    ("decision", decision::run),
    ("gateway", gateway::run),
    ("delegation", delegation::run),
    ("ledger", ledger::run),
    ("console", console::run),
    ("limits", limits::run),
    ("check", check::run),
    ("tables", tables::run),
    ("soak", soak::run),
];

/// Exits with 1 if a target was missed, and 2 if something could not be measured or a reply was wrong.
#[derive(Parser)]
struct Command {
    /// The subjects to run. All but `soak`, if none is named.
    subjects: Vec<String>,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    if std::env::args().any(|word| word == gateway::upstream::ARGUMENT) {
        return gateway::upstream::serve_stdio().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    match run(Command::parse()) {
        Ok(0) => ExitCode::SUCCESS,
        Ok(missed) => {
            println!("\nTargets missed: {missed}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(Command { subjects, options }: Command) -> Result<usize> {
    let known: Vec<_> = SUBJECTS.iter().map(|(name, _)| *name).collect();
    for name in &subjects {
        ensure!(known.contains(&name.as_str()), "no subject is named {name:?}; choose from: {}", known.join(", "));
    }
    let bench = Bench::new(options)?;
    println!("{} cores, fsync {:.0?}", std::thread::available_parallelism()?, bench.fsync()?);
    let is_chosen = |name: &str| if subjects.is_empty() { name != "soak" } else { subjects.iter().any(|s| s == name) };
    for (name, run) in SUBJECTS.iter().filter(|(name, _)| is_chosen(name)) {
        report::heading(name);
        run(&bench).context(*name)?;
    }
    Ok(bench.report.missed())
}
