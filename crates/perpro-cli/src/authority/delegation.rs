//! `perpro delegation`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use perpro::{
    Caller,
    authority::{self, Authority, Budget, By, Constraint, Effect, Error, Listed, Page, State, Target, Terms},
    policy::{Kind, Name, Value},
};
use perpro_server::Site;

use super::{Item, Whose, joined, list, moment, open, operator, report};
use crate::{
    context::{Context, close},
    output,
};

/// Stands in for any later time, such as 9999-12-31 for "never".
const LATEST: Timestamp = Timestamp::constant(253_402_207_200, 0);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let an agent do an action for a principal.
    Add(Box<Add>),
    /// List the delegations that have not ended, with what is used of their budgets.
    List {
        #[command(flatten)]
        whose: Whose,
        /// Also those that have expired or were revoked.
        #[arg(long)]
        all: bool,
    },
    /// End a delegation at once.
    Revoke {
        /// The delegation's id.
        id: u64,
    },
}

#[derive(clap::Args)]
pub struct Add {
    /// Whom the agent acts for: the subject of their token.
    #[arg(long)]
    principal: String,
    /// The agent's identifier.
    #[arg(long)]
    agent: String,
    /// What it may do.
    #[arg(long)]
    action: String,
    /// Only on a type, or on one record.
    #[arg(long, value_name = "TYPE[:ID]")]
    on: Option<Target>,
    /// allow, or require_approval.
    #[arg(long, default_value_t)]
    effect: Effect,
    /// A test of a fact or of args.NAME, such as 'cents <= 500'. Each must hold.
    #[arg(long, value_name = "CONSTRAINT")]
    when: Vec<Constraint>,
    /// A limit on what calls add up to, such as 'cents<=5000/day' or 'calls<=20'. Each must have room.
    #[arg(long = "budget", value_name = "BUDGET")]
    budgets: Vec<Budget>,
    /// When it starts: from now, as in 12h, or a date or time (UTC unless it gives an offset).
    #[arg(long, value_name = "WHEN", value_parser = when)]
    starts: Option<When>,
    /// When it ends: from now, as in 30d, or a date or time.
    #[arg(long, value_name = "WHEN", value_parser = when)]
    expires: Option<When>,
}

#[derive(Clone, Copy)]
enum When {
    In(jiff::SignedDuration),
    At(Timestamp),
}

pub async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Add(terms) => add(*terms, context).await?,
        Command::List { whose, all } => list::<Listed>(context, &whose, all, "No delegations.").await?,
        Command::Revoke { id } => {
            let ended = open(context).await?.revoke(id, By::Operator(&operator())).await?;
            let verb = if ended.revoked.is_some() { "is revoked" } else { "had already expired" };
            report(context, &ended, format!("Delegation {id} {verb}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(add: Add, context: &Context) -> Result<()> {
    let site = Site::load(context.config()?).await?;
    let Add { principal, agent, action, on, effect, when, budgets, starts, expires } = add;
    let [starts, expires] = [starts, expires].map(|when| when.map(When::time));
    let terms = Terms { principal, agent, action, effect, on, when, budgets, starts, expires };
    let made = site.perpro().authority().delegate(terms, By::Operator(&operator())).await;
    if let Ok(made) = &made {
        doubts(&site, &made.terms).await.map(output::safe).for_each(output::warn);
    }
    close(&site).await;
    let made = made?;
    let Terms { principal, agent, action, effect, .. } = &made.terms;
    let approval = if *effect == Effect::RequireApproval { ", with approval" } else { "" };
    Ok(report(context, &made, format!("Delegation {}: {agent} may {action} for {principal}{approval}.", made.id))?)
}

/// What is likely a mistake, but can be meant: the principal may be added later, and a host may `authorize` any type.
async fn doubts(site: &Site, Terms { principal, agent, action, on, .. }: &Terms) -> impl Iterator<Item = String> {
    let is_stranger = site.config().identity.principal.is_some()
        && site.all_tools().next().is_some()
        && site.tools(&Caller::new(&**principal, &**agent)).await.is_ok_and(|tools| tools.is_empty());
    let stranger = is_stranger.then(|| format!("`{principal}` can call no tool now; check the spelling"));
    let guards = || site.perpro().guards().map(|(_, guard)| guard).filter(|guard| guard.action() == action);
    let is_touched = |name: &Name| {
        guards().any(|guard| match guard.resources() {
            [] => guard.types().contains(name),
            resources => resources.iter().any(|resource| resource.record_type == *name),
        })
    };
    let untouched = on.as_ref().map(Target::record_type).filter(|name| guards().next().is_some() && !is_touched(name));
    stranger.into_iter().chain(untouched.map(|name| format!("no tool does `{action}` on {name}, so this matches none")))
}

fn when(text: &str) -> Result<When, &'static str> {
    match Value::parse(Kind::Datetime, text) {
        Ok(Value::Datetime(millis)) => Some(When::At(Timestamp::from_millisecond(millis).unwrap_or(if millis < 0 {
            Timestamp::MIN
        } else {
            LATEST
        }))),
        _ => authority::period(text).map(When::In).ok(),
    }
    .ok_or("write a length of time such as 90s, 12h or 30d, or a date such as 2030-01-31 or 2030-01-31T12:00:00Z")
}

impl When {
    fn time(self) -> Timestamp {
        match self {
            Self::In(length) => Timestamp::now().checked_add(length).unwrap_or(LATEST),
            Self::At(time) => time,
        }
    }
}

impl Item for Listed {
    const HEADINGS: &[&str] = &["ID", "PRINCIPAL", "AGENT", "ACTION", "ON", "EFFECT", "WHEN", "BUDGETS", "STATE"];

    async fn page(authority: &Authority, page: Page<'_>) -> Result<Vec<Self>, Error> {
        authority.delegations(page).await
    }

    fn cursor(&self) -> u64 {
        self.delegation.id
    }

    fn cells(&self) -> Vec<String> {
        let terms = &self.delegation.terms;
        let state = match (self.state, terms.starts, terms.expires) {
            (State::Scheduled, Some(starts), _) => format!("starts {}", moment(starts)),
            (State::Active, _, Some(expires)) => format!("until {}", moment(expires)),
            (state, ..) => state.as_str().into(),
        };
        vec![
            self.delegation.id.to_string(),
            terms.principal.clone(),
            terms.agent.clone(),
            terms.action.clone(),
            joined(&terms.on, ""),
            terms.effect.to_string(),
            joined(&terms.when, " and "),
            joined(self.usage.iter().map(|usage| format!("{} ({} used)", usage.budget, usage.used)), ", "),
            state,
        ]
    }
}
