//! `perpro check`.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result};
use maud::{PreEscaped, html};
use perpro::check::{Report, Status, Verdict};
use serde::Serialize;

use crate::{
    context::{Context, close},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    /// A principal to call as. Name two or more whose records are disjoint, here or in the config.
    #[arg(long = "principal", value_name = "SUBJECT")]
    principals: Vec<String>,
    /// The agent that calls.
    #[arg(long)]
    agent: Option<String>,
    /// Check only this tool. The report then says that it is a subset.
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// Leave this tool out.
    #[arg(long, value_name = "NAME")]
    skip: Vec<String>,
    /// Really send this tool's calls, although their effects cannot be undone.
    #[arg(long, value_name = "NAME")]
    send: Vec<String>,
    /// Also write the report to this file, as JUnit XML.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(Serialize)]
struct Judged<'a> {
    verdict: Verdict,
    #[serde(flatten)]
    report: &'a Report,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let site = context.site().await?;
    let checks = site.checks(&args.principals, args.agent.as_deref()).skip(args.skip).send(args.send);
    let checks = if args.tools.is_empty() { checks } else { checks.only(args.tools) };
    let report = checks.run(async |caller, name, arguments| site.reply(caller, name, arguments).await).await;
    close(&site).await;
    let verdict = report.verdict();
    if context.json { output::json(&Judged { verdict, report: &report }) } else { output::text(&report) }?;
    if let Some(file) = args.junit {
        fs::write(&file, junit(&report)).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(match verdict {
        Verdict::Passed => ExitCode::SUCCESS,
        Verdict::Failed => ExitCode::FAILURE,
        Verdict::Inconclusive => ExitCode::from(2),
    })
}

/// What is inconclusive is an error, since CI would take a skipped test for a pass.
fn junit(report: &Report) -> String {
    let count = |status| report.findings.iter().filter(|finding| finding.status == status).count();
    let (tests, skipped) =
        (report.findings.len() + report.left_out.len(), count(Status::NotChecked) + report.left_out.len());
    let xml = html! {
        (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
        testsuite name="perpro check" tests=(tests) failures=(count(Status::Failed)) errors=(count(Status::Inconclusive)) skipped=(skipped) {
            @for finding in &report.findings {
                @let (message, text) = (output::safe(&finding.message), output::safe_lines(finding));
                testcase classname=(finding.check) name=(output::safe(finding.tool.as_deref().unwrap_or("server"))) {
                    @match finding.status {
                        Status::Passed => {}
                        Status::NotChecked => skipped message=(message) {},
                        Status::Warning => system-out { (text) },
                        Status::Inconclusive => error message=(message) { (text) },
                        Status::Failed => failure message=(message) { (text) },
                    }
                }
            }
            @for name in &report.left_out {
                testcase classname="coverage" name=(output::safe(name)) { skipped message="left out: this run is a subset" {} }
            }
        }
    };
    xml.into_string() + "\n"
}
