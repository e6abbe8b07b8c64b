//! A read must answer the same once the others' rows have changed, and must not give a total over all rows.

use perpro_sql::{Query, catalog::TableKind};
use serde_json::Value as Json;

use super::{
    Check, Dispatch, Finding, Status, disturb,
    probe::Probe,
    run::Run,
    tool::Turn,
    world::{Result, Sample},
};
use crate::trial::Plan;

/// How often a difference must show in a row, so that an answer with the time or chance in it raises no alarm.
const ROUNDS: usize = 8;

impl<D: Dispatch> Run<'_, D> {
    pub async fn totals(&mut self, turns: &[Turn<'_>]) -> Result<()> {
        let mut alike = Vec::new();
        for turn in turns {
            let Some(arguments) = turn.worked.first().map(|worked| Json::from(worked.values.clone())) else { continue };
            let calm = self.probe(turn.caller, turn.name, arguments, Plan::default()).await;
            let disturb = self.disturbances(turn).await?;
            if let Some(differs) = self.differs(turn, &calm, disturb).await {
                let fault = differs.then_some("its answer changes when other principals' rows do");
                self.report.add(calm.judged(Check::Totals, fault));
            }
            alike.push((turn.who, calm));
        }
        if let Some((turn, (_, probe))) = turns.first().zip(alike.first())
            && let Some(fault) = self.totals.given_away(turn.world, turn.guard, &alike).await?
        {
            self.report.add(probe.failed(Check::Totals, fault));
        }
        Ok(())
    }

    /// `None` if the tool uses no transaction of the call's, or if its answer varies anyway.
    async fn differs(&mut self, turn: &Turn<'_>, calm: &Probe, disturb: Vec<Query>) -> Option<bool> {
        let (plan, arguments) = (Plan { disturb, ..Plan::default() }, &calm.call.arguments);
        for _ in 0..ROUNDS {
            let disturbed = self.probe(turn.caller, turn.name, arguments.clone(), plan.clone()).await;
            if !disturbed.seen.was_disturbed || disturbed.reply.gist(&[]) == calm.reply.gist(&[]) {
                return disturbed.seen.was_disturbed.then_some(false);
            }
            let again = self.probe(turn.caller, turn.name, arguments.clone(), Plan::default()).await;
            (again.reply.gist(&[]) == calm.reply.gist(&[])).then_some(())?;
        }
        Some(true)
    }

    /// Also reports the types whose rows cannot be changed. A view can read any of them, and the rewriter cannot
    /// see into it, so a tool over one is then not proved.
    async fn disturbances(&mut self, turn: &Turn<'_>) -> Result<Vec<Query>> {
        let (world, mut writes, mut fixed) = (turn.world, Vec::new(), Vec::new());
        let is_view = |sample: &Sample| sample.table.as_ref().is_some_and(|it| it.table.kind != TableKind::Table);
        for sample in world.near(turn.guard).filter(|sample| sample.table.is_some() && !is_view(sample)) {
            let key = (turn.who, sample.name.to_string());
            if !self.disturbances.contains_key(&key) {
                self.disturbances.insert(key.clone(), disturb::writes(world, turn.who, sample).await?);
            }
            match self.disturbances.get(&key) {
                Some(Some(none)) if none.is_empty() => fixed.push(&*sample.name),
                accepted => writes.extend(accepted.into_iter().flatten().flatten().cloned()),
            }
        }
        if !fixed.is_empty() {
            let reads_a_view = world.samples.values().any(|it| turn.guard.concerns(&it.name) && is_view(it));
            let message = format!(
                "not tried against changes to {}, since the database refuses them or they would fire a trigger",
                fixed.join(", ")
            );
            self.report.add(match reads_a_view {
                true => Finding::new(Check::Totals, Status::Inconclusive, message).of(turn.name),
                false => Finding::new(Check::Totals, Status::Warning, message),
            });
        }
        Ok(writes)
    }
}
