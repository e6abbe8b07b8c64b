//! The policy's part of a decision, in order: principal, whether the tool is hidden, arguments, `call`, resources
//! and facts.

use std::sync::Arc;

use perpro_ledger::Records;
use perpro_policy::{Entity, Name, Value, id_text, rule};
use perpro_sql::{Lock, Scope, Session};
use serde_json::Value as Json;

use super::{Trace, facts};
use crate::{
    Effects, Refusal,
    actor::Actor,
    authority::{Ask, Facts, Target},
    call::Participant,
    guard::IdSource,
    template::plain,
    tool::Tool,
};

/// The policy lets a call through.
pub(crate) struct Decision {
    pub actor: Actor,
    pub tool: Arc<Tool>,
    /// The records that the arguments name.
    pub resources: Vec<Target>,
    /// Those of them that only the tool can load, and so must check itself.
    pub deferred: Vec<Target>,
    pub facts: Facts,
    /// For each of the tool's resources, the ids as the arguments give them.
    ids: Vec<Vec<Json>>,
}

/// A record that the arguments name, on which the action is permitted.
pub(crate) struct Permitted {
    pub id: String,
    pub rule: Option<Name>,
    pub is_deferred: bool,
}

impl Decision {
    pub async fn make(trace: &Trace, validity: Result<(), String>) -> Result<Self, Refusal> {
        let actor = Actor::identify(&trace.core, &trace.caller).await?;
        let tool = trace.tool.clone().ok_or_else(|| Refusal::hidden(rule::NO_GUARD_DECLARED))?;
        let mut rule = match tool.bypass {
            Some(rule) => Some(rule.into()),
            None => permit_call(&actor, trace, validity)?,
        };
        let (mut resources, mut deferred, mut given) = (Vec::new(), Vec::new(), Vec::new());
        for source in &tool.resources {
            let (record_type, ids) = (&source.record_type, source.ids(&trace.arguments).map_err(Refusal::invalid)?);
            let action = &tool.guard.action;
            let permitted = match trace.core.table_of(record_type) {
                Some(data) => permit_rows(&actor, &mut &data.database, record_type, action, &ids, Lock::None).await?,
                None => permit_by_id(&actor, record_type, action, &ids)?,
            };
            for record in permitted {
                rule = record.rule.filter(|_| resources.is_empty()).or(rule);
                let target = Target::Record { record_type: record_type.clone(), id: record.id };
                deferred.extend(record.is_deferred.then(|| target.clone()));
                resources.push(target);
            }
            given.push(ids);
        }
        if resources.is_empty() && !tool.resources.is_empty() {
            return Err(Refusal::invalid("they name no record"));
        }
        let mut decision = Self { actor, tool, resources, deferred, facts: Facts::new(), ids: given };
        {
            let mut notes = trace.notes.lock();
            (notes.rule, notes.records) = (rule, decision.named());
        }
        if let Some(facts) = facts::read(&decision, trace).await? {
            trace.facts.get_or_init(|| facts.to_json());
            decision.facts = facts;
        }
        Ok(decision)
    }

    /// Checks the resources and facts again in the call's transaction, and keeps them from changing until it ends.
    pub async fn confirm(
        &self,
        trace: &Trace,
        mut transaction: &mut dyn Participant,
        changing: Option<&str>,
    ) -> Result<(), Refusal> {
        for (IdSource { record_type, .. }, ids) in self.tool.resources.iter().zip(&self.ids) {
            if trace.core.table_of(record_type).is_some() {
                permit_rows(&self.actor, &mut transaction, record_type, &self.tool.guard.action, ids, Lock::Update)
                    .await?;
            }
        }
        facts::confirm(self, trace, transaction, changing).await
    }

    pub fn ask<'a>(&'a self, trace: &'a Trace) -> Ask<'a> {
        Ask {
            subject: &self.actor.subject,
            agent: &self.actor.agent,
            tool: &trace.name,
            action: self
                .tool
                .action()
                .filter(|_| !trace.trial.iter().any(|it| it.waives_delegation(&self.actor.subject))),
            targets: if self.resources.is_empty() { &self.tool.types } else { &self.resources },
            arguments: &trace.arguments,
            parameters: self.tool.parameters.as_ref().map(|parameters| &parameters.record_type),
            facts: &self.facts,
            redactor: &self.tool.redactor,
        }
    }

    pub fn has_effects(&self) -> bool {
        self.tool.guard.effects != Effects::None
    }

    /// The resources, as the ledger lists them.
    pub fn named(&self) -> Records {
        Target::ids(&self.resources)
    }
}

fn permit_call(actor: &Actor, trace: &Trace, validity: Result<(), String>) -> Result<Option<Name>, Refusal> {
    let callable = actor.callable(&trace.name)?;
    let filter = &callable.filter;
    let nothing = Entity::default();
    let deciding = |arguments| filter.deciding_rule(arguments).cloned();
    if filter.is_none() {
        return Err(Refusal::hidden(deciding(&nothing).unwrap_or(rule::TOOL_NOT_PERMITTED.into())));
    }
    validity.map_err(Refusal::invalid)?;
    let arguments = match (&callable.reads, &trace.arguments) {
        (Some(reads), Json::Object(given)) => &Entity::from_json(reads, given).map_err(Refusal::invalid)?,
        _ => &nothing,
    };
    match filter.matches(arguments) {
        true => Ok(deciding(arguments)),
        false => Err(Refusal::denied(deciding(arguments).unwrap_or(rule::TOOL_NOT_PERMITTED.into()))),
    }
}

/// Foreign and missing rows are one and the same denial.
pub(crate) async fn permit_rows(
    actor: &Actor,
    session: &mut impl Session,
    record_type: &str,
    action: &str,
    ids: &[Json],
    lock: Lock,
) -> Result<Vec<Permitted>, Refusal> {
    let out_of_scope = || Refusal::denied(rule::OUT_OF_SCOPE_RECORD);
    let data = actor.core.data.as_ref().ok_or_else(out_of_scope)?;
    let filters = [actor.filter(record_type, action, false)?];
    let found = data.rewriter.check(session, record_type, &filters, ids, lock).await?;
    let permitted = found.into_iter().map(|found| {
        let found = found?;
        let verdict = found.verdicts.into_iter().next().filter(|verdict| verdict.holds)?;
        Some(Permitted { id: found.id, rule: verdict.rule, is_deferred: false })
    });
    permitted.collect::<Option<_>>().ok_or_else(out_of_scope)
}

/// A record with no table can be decided here only if the policy reads nothing of it but its id.
fn permit_by_id(actor: &Actor, record_type: &str, action: &str, ids: &[Json]) -> Result<Vec<Permitted>, Refusal> {
    let filter = actor.filter(record_type, action, false)?;
    let read = filter.selection();
    let permit = |id: &Json| {
        let shape = actor.core.schema.types.get(record_type)?;
        let parts = shape.key.iter().zip(id.as_array().map_or(std::slice::from_ref(id), Vec::as_slice));
        let part = |(name, json): (&Name, &Json)| {
            Some((name.clone(), Value::parse(shape.attributes.get(name)?.kind, &plain(json)).ok()?.into_owned()))
        };
        let key: Vec<_> = parts.map(part).collect::<Option<_>>()?;
        let id = id_text(key.iter().map(|(_, value)| value));
        let record = Entity { fields: key.into_iter().collect(), ..Entity::default() };
        let is_deferred =
            !(read.links.is_empty() && read.sets.is_empty() && read.fields.iter().all(|name| shape.key.contains(name)));
        let rule = filter.deciding_rule(&record).filter(|_| !is_deferred).cloned();
        (is_deferred || filter.matches(&record)).then_some(Permitted { id, rule, is_deferred })
    };
    ids.iter().map(permit).collect::<Option<_>>().ok_or_else(|| Refusal::denied(rule::OUT_OF_SCOPE_RECORD))
}
