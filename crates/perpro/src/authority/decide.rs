//! The policy and the delegations together, for a host that carries the action out itself.

use perpro_policy::{Entity, Filter, Kind, Name, RecordType, Value, action, rule};
use perpro_sql::{Lock, Scope};
use serde_json::{Map, Value as Json};

use super::{Barred, Decision, Error, Facts, Intent, authorize::Ruling, pass};
use crate::{Caller, Outcome, Perpro, Refusal, actor::Actor, envelope::decide::permit_rows, guard::BUILT_IN};

/// An action on one record, as JSON gives it.
#[derive(Clone, Debug, Default)]
pub struct Question<'a> {
    /// The action.
    pub action: &'a str,
    /// The record's type.
    pub record_type: &'a str,
    /// Its id. A key of several columns is a JSON array.
    pub id: &'a str,
    /// Its attributes, if its type has no table. A row is read from the database instead.
    pub attributes: Map<String, Json>,
    /// What the agent sent.
    pub arguments: Map<String, Json>,
    /// What the host established.
    pub facts: Map<String, Json>,
}

impl Perpro {
    /// Like [`authorize`](super::Authority::authorize), but the policy must permit the action on the record too.
    pub async fn decide(&self, caller: &Caller, question: Question<'_>) -> Result<Decision, Error> {
        let ruling = Ruling { verdict: self.ask_policy(caller, &question).await, policy: self.0.policy_id.clone() };
        let Question { action, record_type, id, arguments, facts, .. } = question;
        let declared = self.authority().0.actions.get(action).and_then(|action| action.facts.as_ref());
        let facts = facts.into_iter().fold(Facts::new(), |facts, (name, json)| {
            let kind = declared.and_then(|kinds| *kinds.get(&*name)?).unwrap_or_else(|| Kind::of_plain(&json));
            match Value::from_json(kind, &json) {
                Ok(value) => facts.with(name, value),
                Err(_) => facts.with_inexact(name, json),
            }
        });
        let intent = Intent::new(action).on(record_type, id).facts(facts).arguments(arguments.into());
        self.authority().authorize_after(caller, intent, Some(ruling)).await
    }

    /// The rule that permits it.
    async fn ask_policy(&self, caller: &Caller, question: &Question<'_>) -> Result<Name, Barred> {
        let Question { action, record_type, id, attributes, .. } = question;
        let (actor, schema) = (Actor::identify(&self.0, caller).await.map_err(barred)?, self.schema());
        let is_built_in = BUILT_IN.contains(action) && *action != action::CALL;
        if !is_built_in && !schema.actions.contains(*action) {
            return Err(invalid("there is no such action"));
        }
        let shape = schema.types.get(*record_type).ok_or_else(|| invalid("there is no such record type"))?;
        let key = pass::key(shape, id).ok_or_else(|| invalid("the id does not fit the type's key"))?;
        let rule = if let Some(data) = self.0.table_of(record_type) {
            let id = match key.as_slice() {
                [only] => only.to_json(),
                several => several.iter().map(Value::to_json).collect(),
            };
            let (mut database, ids) = (&data.database, [id]);
            let found = Box::pin(permit_rows(&actor, &mut database, record_type, action, &ids, Lock::None)).await;
            found.map_err(barred)?.pop().and_then(|row| row.rule)
        } else {
            let filter = actor.filter(record_type, action, false).map_err(|error| barred(error.into()))?;
            let mut record = Entity::from_json(shape, attributes).map_err(invalid)?;
            record.fields.extend(shape.key.iter().cloned().zip(key));
            if let Some(name) = lacking(&filter, shape, &record) {
                return Err(invalid(format_args!("the policy reads the record's `{name}`, which was not given")));
            }
            if !filter.matches(&record) {
                return Err(Barred::denied(rule::OUT_OF_SCOPE_RECORD, None));
            }
            filter.deciding_rule(&record).cloned()
        };
        Ok(rule.unwrap_or_else(|| rule::POLICY.into()))
    }
}

/// Leaving out what a `forbid` reads must not get past it.
fn lacking<'a>(filter: &Filter, shape: &'a RecordType, record: &Entity) -> Option<&'a Name> {
    let required = shape.attributes.iter().filter(|(_, attribute)| !attribute.optional).map(|(name, _)| name);
    let fields = required.filter(|name| !record.fields.contains_key(*name));
    let sets = shape.sets.keys().filter(|name| !record.sets.contains_key(*name));
    let mut absent = fields.chain(sets).chain(shape.links.keys()).peekable();
    let read = absent.peek().map(|_| filter.selection())?;
    absent.find(|name| read.fields.contains(*name) || read.sets.contains(*name) || read.links.contains_key(*name))
}

fn invalid(problem: impl ToString) -> Barred {
    Barred::denied(rule::INVALID_ARGUMENTS, Some(&problem.to_string()))
}

/// What could not be evaluated, as when the database is down, is denied.
fn barred(refusal: Refusal) -> Barred {
    let known = rule::ALL.iter().find(|rule| refusal.outcome == Outcome::Deny && **rule == &*refusal.rule);
    Barred::denied(known.unwrap_or(&rule::POLICY_ERROR), None)
}
