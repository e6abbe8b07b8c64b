//! `perpro agent`.

use std::process::ExitCode;

use anyhow::Result;
use perpro::authority::{Agent, Authority, Error, Page};

use super::{Item, Whose, joined, list, open, operator, report};
use crate::{context::Context, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the agents that were named, stopped or delegated to.
    List(Whose),
    /// Deny every call of an agent from now on, for every principal.
    Stop {
        /// The agent's identifier.
        id: String,
    },
    /// Let a stopped agent call again.
    Resume {
        /// The agent's identifier.
        id: String,
    },
    /// Give an agent a name for people to see.
    Name {
        /// The agent's identifier.
        id: String,
        /// Its name.
        name: String,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    let (agent, news) = match command {
        Command::List(whose) => {
            list::<Agent>(context, &whose, true, "No agents.").await?;
            return Ok(ExitCode::SUCCESS);
        }
        Command::Stop { id } => {
            let authority = open(context).await?;
            let known = authority.agents(Page { agent: Some(&id), ..Page::default() }).await?;
            if known.is_empty() {
                output::warn(format_args!("nothing was ever delegated to `{}`; check the spelling", output::safe(&id)));
            }
            (authority.stop_agent(&id, &operator()).await?, "is stopped".into())
        }
        Command::Resume { id } => (open(context).await?.resume_agent(&id, &operator()).await?, "may call".into()),
        Command::Name { id, name } => {
            (open(context).await?.name_agent(&id, &name, &operator()).await?, format!("is named {name:?}"))
        }
    };
    report(context, &agent, format!("Agent {} {news}.", agent.id))?;
    Ok(ExitCode::SUCCESS)
}

impl Item for Agent {
    const HEADINGS: &[&str] = &["AGENT", "NAME", "STATE"];

    async fn page(authority: &Authority, page: Page<'_>) -> Result<Vec<Self>, Error> {
        authority.agents(page).await
    }

    fn cursor(&self) -> u64 {
        self.place
    }

    fn cells(&self) -> Vec<String> {
        vec![self.id.clone(), joined(&self.name, ""), if self.stopped { "stopped" } else { "on" }.into()]
    }
}
