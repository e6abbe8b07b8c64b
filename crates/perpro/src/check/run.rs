//! The order of one run.

use perpro_ledger::Outcome;
use serde_json::Value as Json;

use super::{
    Check, Checks, Dispatch, Finding, Report, Status,
    arguments::Arguments,
    indexes,
    leaks::Searcher,
    tool::Control,
    whole::Totals,
    world::{Result, World},
};
use crate::{Caller, Coverage, Effects, Guard, actor::Actor, trial::Plan};

pub(super) struct Run<'a, D> {
    pub checks: &'a Checks,
    pub dispatch: D,
    pub report: Report,
    pub searcher: Searcher,
    pub totals: Totals,
    /// Writes to the others' rows of each type, for each principal.
    pub disturbances: std::collections::HashMap<(usize, String), Option<Vec<perpro_sql::Query>>>,
}

impl<'a, D: Dispatch> Run<'a, D> {
    pub fn new(checks: &'a Checks, dispatch: D) -> Self {
        let (report, searcher, totals, disturbances) = Default::default();
        Self { checks, dispatch, report, searcher, totals, disturbances }
    }

    pub async fn everything(mut self) -> Report {
        let tools = self.inventory();
        for (name, guard) in &tools {
            self.needs_a_principal(name).await;
            self.redacts(name, guard).await;
        }
        if let Some(actors) = self.principals().await
            && let Err(error) = self.scope(&tools, actors).await
        {
            self.lacks(format!("the records could not be read: {error}"));
        }
        self.store().await;
        self.report
    }

    pub async fn denial(mut self, caller: &Caller, tool: &str, arguments: Json) -> Report {
        let probe = self.probe(caller, tool, arguments, Plan::default()).await;
        let is_for_arguments = probe.entry.as_ref().and_then(|entry| entry.rule.as_deref())
            == Some(perpro_policy::rule::INVALID_ARGUMENTS);
        let fault = match probe.outcome() {
            _ if self.checks.inventory.coverage(tool).is_none() => Some("the server has no such tool".into()),
            Some(Outcome::Deny) if is_for_arguments => {
                Some("it was denied only because its arguments are invalid".into())
            }
            Some(Outcome::Deny) => None,
            _ => Some(format!("it was not denied ({})", probe.ending())),
        };
        self.report.add(probe.judged(Check::Denied, fault));
        self.report
    }

    pub fn lacks(&mut self, message: impl Into<String>) {
        self.report.add(Finding::new(Check::Setup, Status::Inconclusive, message));
    }

    /// The guarded tools that the run covers.
    fn inventory(&mut self) -> Vec<(&'a str, &'a Guard)> {
        let checks = self.checks;
        let named =
            checks.only.iter().flatten().chain(&checks.skipped).chain(&checks.sent).chain(checks.examples.keys());
        named
            .filter(|name| checks.inventory.coverage(name).is_none())
            .for_each(|name| self.lacks(format!("there is no tool `{name}`")));
        let mut tools = Vec::new();
        for (name, coverage) in checks.inventory.iter() {
            let (check, status, message) = match (coverage, checks.perpro.guard(name)) {
                _ if !checks.covers(name) => {
                    self.report.left_out.push(name.into());
                    continue;
                }
                (Coverage::Guarded, Some(guard)) => {
                    tools.push((name, guard));
                    continue;
                }
                (Coverage::Exempt(reason), _) => (Check::Guard, Status::NotChecked, format!("it is exempt: {reason}")),
                (Coverage::Bypassing, _) => {
                    (Check::Coverage, Status::Failed, "the server runs it without Perpro".into())
                }
                (Coverage::Unregistered, _) => {
                    (Check::Coverage, Status::Failed, "it has a guard, but the server has no such name".into())
                }
                _ => (Check::Guard, Status::Failed, "it has no guard: give it one, or exempt it with a reason".into()),
            };
            self.report.add(Finding::new(check, status, message).of(name));
        }
        match tools.is_empty() {
            true => self.report.add(Finding::new(
                Check::Coverage,
                Status::Inconclusive,
                "there is no guarded tool to check",
            )),
            false => tools.iter().for_each(|(name, _)| self.report.add(Finding::passed(Check::Guard).of(name))),
        }
        tools
    }

    async fn principals(&mut self) -> Option<Vec<Actor>> {
        let (checks, mut actors) = (self.checks, Vec::<Actor>::new());
        for name in checks.shared.iter().filter(|name| !checks.perpro.schema().types.contains_key(name.as_str())) {
            self.lacks(format!("`{name}` is listed as shared, but it is not a record type"));
        }
        for caller in &checks.principals {
            match Actor::identify(&checks.perpro.0, caller).await {
                Ok(actor) if actors.iter().all(|other| other.subject != actor.subject) => actors.push(actor),
                _ => self.lacks(format!(
                    "{:?} is not a principal, or is named twice",
                    caller.subject.as_deref().unwrap_or_default()
                )),
            }
        }
        if checks.principals.len() < 2 {
            self.lacks("name two or more principals whose records are disjoint");
        }
        (actors.len() >= 2 && actors.len() == checks.principals.len()).then_some(actors)
    }

    async fn scope(&mut self, tools: &[(&str, &Guard)], actors: Vec<Actor>) -> Result<()> {
        let mut world = World::read(self.checks, actors).await?;
        self.learn(&mut world, tools).await;
        let owns = |who: &usize| {
            let has_text = self.checks.private.iter().any(|(subject, _)| subject == world.subject(*who));
            has_text || world.private().any(|sample| !sample.rows_of(*who).is_empty())
        };
        if (0..world.actors.len()).filter(owns).count() < 2 {
            self.lacks("fewer than two of the principals have records of their own, so no leak could show");
            return Ok(());
        }
        self.disjoint(&world).await?;
        let mut controls: Vec<Control> = Vec::new();
        for (name, guard) in tools {
            controls.extend(self.tool(&world, name, guard).await?);
        }
        let is_hidden = |finding: &&Finding| (finding.check, finding.status) == (Check::Control, Status::NotChecked);
        if !tools.is_empty() && self.report.findings.iter().filter(is_hidden).count() == tools.len() {
            self.lacks("the policy hides every tool from these principals");
        }
        self.delegations(&controls).await;
        indexes::findings(&world)?.into_iter().for_each(|finding| self.report.add(finding));
        Ok(())
    }

    /// Records that have no table, and that the host did not give, are known only from what the tools return.
    async fn learn(&mut self, world: &mut World, tools: &[(&str, &Guard)]) {
        let unknown: Vec<_> = world
            .samples
            .values()
            .filter(|it| it.table.is_none() && it.all.is_empty())
            .map(|it| it.name.clone())
            .collect();
        let readers = tools
            .iter()
            .filter(|(_, guard)| guard.effects() == Effects::None && unknown.iter().any(|it| guard.concerns(it)));
        for ((name, guard), (who, caller)) in
            readers.flat_map(|tool| self.checks.principals.iter().enumerate().map(move |who| (tool, who)))
        {
            for arguments in self.examples(name).into_iter().chain(Arguments::of(world, guard, who)) {
                let probe = self.probe(caller, name, arguments.values.into(), Plan::default()).await;
                let allowed = probe.entry.filter(|entry| entry.outcome == Some(Outcome::Allow));
                for (record_type, ids) in allowed.into_iter().flat_map(|entry| entry.records) {
                    let Some(sample) = world.samples.get_mut(&*record_type).filter(|it| unknown.contains(&it.name))
                    else {
                        continue;
                    };
                    let rows: Vec<_> = probe.reply.objects.iter().filter(|row| ids.contains(&sample.id(row))).collect();
                    rows.into_iter().for_each(|row| sample.learn(who, row.clone()));
                }
            }
        }
    }

    async fn disjoint(&mut self, world: &World) -> Result<()> {
        self.report.add(Finding::passed(Check::Disjoint));
        for sample in world.private() {
            for (one, other) in (0..world.actors.len()).flat_map(|other| (0..other).map(move |one| (one, other))) {
                let both = world.overlap(sample, one, other).await?;
                if !both.is_empty() {
                    let (name, one, other) = (&sample.name, world.subject(one), world.subject(other));
                    let message = format!(
                        "the policy lets both {one:?} and {other:?} read some of {name}: narrow it, or list the type as shared"
                    );
                    let records = both.iter().take(5).map(|id| format!("{name}:{id}")).collect();
                    self.report.add(Finding { records, ..Finding::new(Check::Disjoint, Status::Failed, message) });
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn examples(&self, tool: &str) -> Vec<Arguments> {
        let given = self.checks.examples.get(tool).into_iter().flatten().filter_map(Json::as_object);
        given.map(|values| Arguments { values: values.clone(), ids: Vec::new() }).collect()
    }
}
