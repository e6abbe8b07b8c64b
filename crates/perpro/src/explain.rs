//! How a call would be decided, for the operator.

use std::{collections::BTreeMap, fmt};

use perpro_ledger::Outcome;
use perpro_policy::{Name, action, rule};
use perpro_sql::{Scope, Statement};
use serde::Serialize;
use serde_json::Value as Json;

use crate::{
    Caller, Perpro, Refusal,
    actor::Actor,
    authority,
    envelope::{decide::Decision, trace::Trace},
};

/// How a call would be decided before it runs. A write can still be refused for the rows that it turns out to touch.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The outcome, if the tool does not fail.
    pub outcome: Outcome,
    /// The rule that decides.
    pub rule: Name,
    /// Why it is refused, with what an agent is never told.
    pub reason: Option<String>,
    /// The policy's answers: `call`, and then each action on each type, as in `read Invoice`.
    pub policy: Vec<(String, String)>,
    /// The records that the arguments name.
    pub resources: BTreeMap<String, Vec<String>>,
    /// The facts.
    pub facts: Option<Json>,
    /// What the delegations say, if the policy lets the call through.
    pub delegation: Option<authority::Explanation>,
    /// The statement as the policy rewrites it. A write has several steps.
    pub sql: Vec<String>,
}

impl Perpro {
    /// Decides a call without running it, spending anything or recording it. `statement` is the tool's SQL, if any.
    pub async fn explain(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Json,
        statement: Option<&Statement>,
    ) -> Result<Explanation, authority::Error> {
        let (trace, validity) = Trace::new(self, caller, tool, arguments);
        let decision = Decision::make(&trace, validity).await;
        let delegation = match &decision {
            Ok(decision) => Some(self.authority().explain(&decision.ask(&trace)).await?),
            Err(_) => None,
        };
        let notes = std::mem::take(&mut *trace.notes.lock());
        let (outcome, rule) = match (&decision, &delegation) {
            (Err(refusal), _) => (refusal.outcome, refusal.rule.clone()),
            (_, Some(stopped)) if stopped.outcome != Outcome::Allow => (stopped.outcome, stopped.rule.into()),
            _ => (Outcome::Allow, notes.rule.unwrap_or(rule::POLICY.into())),
        };
        let actor = Actor::identify(&self.0, caller).await.ok();
        let sql = statement.zip(actor.as_ref()).map(|(statement, actor)| match statement.explain(actor) {
            Ok(queries) => queries.iter().map(ToString::to_string).collect(),
            Err(error) => vec![format!("-- {error}")],
        });
        Ok(Explanation {
            outcome,
            rule,
            reason: decision.as_ref().err().map(reason),
            policy: actor.map(|actor| self.answers(&actor, tool, statement)).unwrap_or_default(),
            resources: notes.records,
            facts: trace.facts.get().cloned(),
            delegation,
            sql: sql.unwrap_or_default(),
        })
    }

    fn answers(&self, actor: &Actor, tool: &str, statement: Option<&Statement>) -> Vec<(String, String)> {
        let Some(guard) = self.guard(tool) else { return Vec::new() };
        let mut asked: Vec<(&str, &str)> =
            guard.resources.iter().map(|it| (guard.action(), &*it.record_type)).collect();
        asked.extend(statement.and_then(|statement| Some((statement.kind().action(), &**statement.target()?))));
        for record_type in &guard.types {
            let record = self.0.data.as_ref().and_then(|data| data.rewriter.model().record(record_type));
            let masks = record.into_iter().flat_map(|record| record.masks.keys().map(|action| &**action));
            let actions = [action::READ].into_iter().chain(guard.action_on_rows()).chain(masks);
            asked.extend(actions.map(|action| (action, &**record_type)));
        }
        let mut seen = std::collections::BTreeSet::new();
        asked.retain(|question| seen.insert(*question));
        let text = |answer: Result<_, perpro_policy::PolicyError>| {
            answer.map_or_else(|error| error.0, |filter| format!("{filter}"))
        };
        let records = asked
            .into_iter()
            .map(|(action, name)| (format!("{action} {name}"), text(actor.filter(name, action, false))));
        [(action::CALL.to_owned(), text(actor.callable(tool).map(|callable| callable.filter.clone().into())))]
            .into_iter()
            .chain(records)
            .collect()
    }
}

fn reason(refusal: &Refusal) -> String {
    match std::error::Error::source(refusal) {
        Some(cause) => format!("{refusal} ({cause})"),
        None if refusal.is_hidden() => "The tool is hidden from this caller.".into(),
        None => refusal.to_string(),
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by rule {}", self.outcome, self.rule)?;
        self.reason.iter().try_for_each(|reason| write!(f, "\n{reason}"))?;
        if !self.policy.is_empty() {
            f.write_str("\n\nPolicy")?;
        }
        self.policy.iter().try_for_each(|(question, answer)| write!(f, "\n  {question}: {answer}"))?;
        self.resources.iter().try_for_each(|(name, ids)| write!(f, "\n\nResource\n  {name} {}", ids.join(", ")))?;
        self.facts.iter().try_for_each(|facts| write!(f, "\n\nFacts\n  {facts}"))?;
        self.delegation.iter().try_for_each(|delegation| write!(f, "\n\nDelegation\n  {delegation}"))?;
        if !self.sql.is_empty() {
            f.write_str("\n\nSQL")?;
        }
        self.sql.iter().try_for_each(|query| write!(f, "\n  {}", query.replace('\n', "\n  ")))
    }
}
