//! `perpro call` and `perpro explain`.

use std::{error::Error, io::Read, process::ExitCode};

use anyhow::{Context as _, Result, ensure};
use perpro::{Caller, Outcome, Refusal};
use perpro_server::{Answer, Site, console};
use serde_json::{Value as Json, json};

use crate::{
    context::{Context, Who, close},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name.
    tool: String,
    #[command(flatten)]
    who: Who,
    /// The arguments, as a JSON object. `-` reads them from standard input.
    #[arg(long, default_value = "{}", value_name = "JSON")]
    args: String,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (site, caller, arguments) = args.prepare(context).await?;
    let answer = site.call_any(&caller, &args.tool, arguments).await;
    let shown = show(&site, answer, context.json);
    close(&site).await;
    shown
}

pub async fn explain(args: Args, context: &Context) -> Result<ExitCode> {
    let (site, caller, arguments) = args.prepare(context).await?;
    let explanation = site.perpro().explain(&caller, &args.tool, arguments, site.statement(&args.tool)).await;
    site.gateway().close().await;
    let explanation = explanation?;
    if context.json { output::json(&explanation) } else { output::text(&explanation) }?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn prepare(&self, context: &Context) -> Result<(Site, Caller, Json)> {
        let mut text = self.args.clone();
        if text == "-" {
            text.clear();
            std::io::stdin().read_to_string(&mut text)?;
        }
        let arguments: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .context(r#"--args is not JSON; write it as in --args '{"id": 1}'"#)?;
        ensure!(arguments.is_object(), r#"--args must be a JSON object, as in --args '{{"id": 1}}'"#);
        let site = context.site().await?;
        self.hint(&site);
        let caller = self.who.caller(site.config());
        Ok((site, caller, arguments))
    }

    fn hint(&self, site: &Site) {
        if site.inventory().coverage(&self.tool).is_none() {
            let meant = perpro::sql::did_you_mean(&self.tool, site.all_tools().map(|tool| &tool.name));
            let meant = meant.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            output::warn(format_args!("this site has no tool `{}`{meant}", self.tool));
        }
    }
}

fn show(site: &Site, answer: Answer, as_json: bool) -> Result<ExitCode> {
    let result = match answer {
        Answer::Data(text) => serde_json::from_str(&text)?,
        Answer::Result(result) => json!(result),
        Answer::Refused(refusal) => {
            return refused(site, &console::with_page(refusal, || site.config().server.address(None)), as_json);
        }
    };
    match as_json {
        true => output::json(&json!({"outcome": Outcome::Allow, "result": result}))?,
        false => output::text(output::safe_json(&serde_json::to_string_pretty(&result)?))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn refused(site: &Site, refusal: &Refusal, as_json: bool) -> Result<ExitCode> {
    let mut decision = refusal.decision();
    if let Some(fields) = decision.as_object_mut().filter(|_| as_json) {
        fields.insert("message".into(), refusal.text().into());
        output::json(fields)?;
    } else {
        output::text(format_args!("{} ({}): {refusal}", refusal.outcome, refusal.rule))?;
    }
    if let Some(cause) = refusal.source() {
        output::warn(format_args!("the cause, which no agent is told: {}", site.config().conceal(&cause.to_string())));
    }
    let cannot_tell = refusal.outcome == Outcome::Unknown || &*refusal.rule == perpro::policy::rule::STORE_UNAVAILABLE;
    Ok(if cannot_tell { ExitCode::from(2) } else { ExitCode::FAILURE })
}
