//! What the ledger is told of one call, gathered as the call goes.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use perpro_ledger::{self as ledger, CallId, Entry, Outcome, Partial, Phase, Records, Redactor};
use perpro_policy::{Name, rule};
use serde_json::Value as Json;

use crate::{
    Call, Caller, Effects, Perpro, Refusal,
    authority::{CANCELLED, Mark},
    handle::Core,
    tool::Tool,
    trial::Trial,
};

/// The most ids of records that a read lists. It gives the count of any more.
const MAX_LISTED: usize = 1000;

pub(super) const WAS_CANCELLED: &str = "It was cancelled.";

pub(crate) struct Trace {
    pub core: Arc<Core>,
    pub id: CallId,
    /// The call whose body made this one.
    pub parent: Option<Call>,
    /// The transaction that the host had lent when it began.
    #[cfg(feature = "sqlx")]
    pub lent: Option<crate::host::Source>,
    pub caller: Caller,
    pub name: Name,
    pub tool: Option<Arc<Tool>>,
    pub arguments: Json,
    pub facts: OnceLock<Json>,
    pub notes: Mutex<Notes>,
    /// Set if the checks made this call, or the call that made it.
    pub trial: Option<Arc<Trial>>,
}

#[derive(Default)]
pub(crate) struct Notes {
    /// The rule that permits the call.
    pub rule: Option<Name>,
    pub records: Records,
    pub partial: Partial,
    pub refusal: Option<Refusal>,
}

impl Trace {
    /// Also says whether the arguments are valid. They are normalized first, so that the ledger has what the policy
    /// and the tool saw.
    pub fn new(perpro: &Perpro, caller: &Caller, name: &str, mut arguments: Json) -> (Arc<Self>, Result<(), String>) {
        let core = perpro.0.clone();
        let (name, tool) = match core.tools.get_key_value(name) {
            Some((name, tool)) => (name.clone(), Some(tool.clone())),
            None => (ledger::clip(name).into(), core.unguarded.clone()),
        };
        let parameters = tool.as_ref().and_then(|tool| tool.parameters.as_ref());
        let validity = parameters.map_or(Ok(()), |parameters| parameters.admit(&mut arguments));
        let (id, parent, mut caller) = (CallId::new(), super::current(), caller.clone());
        let trial =
            parent.as_ref().and_then(|parent| parent.trace().trial.clone()).or_else(|| core.trials.of(&name, id));
        if trial.is_some() {
            caller = caller.with_metadata("perpro/check", "a trial, whose writes are rolled back");
        }
        let (facts, notes) = Default::default();
        let trace = Self {
            #[cfg(feature = "sqlx")]
            lent: crate::host::Source::lent(),
            core,
            id,
            parent,
            trial,
            caller,
            name,
            tool,
            arguments,
            facts,
            notes,
        };
        (Arc::new(trace), validity)
    }

    pub fn redactor(&self) -> &Redactor {
        self.tool.as_ref().map_or(&self.core.redactor, |tool| &tool.redactor)
    }

    fn is_rolled_back(&self) -> bool {
        self.trial.is_some() && self.tool.as_ref().is_some_and(|tool| tool.guard.effects == Effects::Database)
    }

    /// The entry for the call as it now stands.
    pub fn entry(&self, mark: Mark<'_>) -> Entry {
        let mut notes = self.notes.lock();
        notes.tidy(mark.phase == Phase::Whole);
        let (outcome, rule) = match (mark.refusal, &notes.refusal) {
            (Some(refusal), _) => refusal,
            (None, Some(refusal)) => (refusal.outcome, &*refusal.rule),
            (None, None) if self.is_rolled_back() => (Outcome::Allow, rule::ROLLED_BACK_TRIAL),
            (None, None) => (Outcome::Allow, notes.rule.as_deref().unwrap_or(rule::POLICY)),
        };
        let call = ledger::Call {
            id: self.id,
            parent: self.parent.as_ref().map(Call::id),
            phase: mark.phase,
            tool: &self.name,
            action: self.tool.as_ref().and_then(|tool| tool.action()),
            outcome,
            rule,
            principal: self.caller.subject.as_deref(),
            agent: self.caller.agent.as_deref(),
            arguments: &self.arguments,
            facts: self.facts.get(),
            metadata: self.caller.metadata.as_deref(),
            records: &notes.records,
            partial: &notes.partial,
            policy: self.core.policy_id.as_deref(),
            delegations: mark.delegations,
            approval: mark.approval,
            cause: match mark.refusal {
                Some(CANCELLED) => Some(WAS_CANCELLED),
                _ => notes.refusal.as_ref().and_then(Refusal::summary),
            },
        };
        call.entry(self.redactor())
    }
}

impl Notes {
    pub fn add(&mut self, record_type: &str, ids: impl IntoIterator<Item = String>) {
        let mut ids = ids.into_iter().peekable();
        match self.records.get_mut(record_type) {
            Some(listed) => listed.extend(ids),
            None if ids.peek().is_some() => drop(self.records.insert(record_type.into(), ids.collect())),
            None => {}
        }
    }

    /// Lists each record once. A read of very many gives their number instead.
    fn tidy(&mut self, is_read: bool) {
        let Self { records, partial, .. } = self;
        records.retain(|record_type, ids| {
            match ids.as_slice() {
                [] | [_] => {}
                [one, other] if one == other => ids.truncate(1),
                _ => {
                    let mut seen = foldhash::HashSet::with_capacity_and_hasher(ids.len(), Default::default());
                    let mut is_first = ids.iter().map(|id| seen.insert(id)).collect::<Vec<_>>().into_iter();
                    ids.retain(|_| is_first.next().unwrap_or(true));
                }
            }
            let is_listed = !is_read || ids.len() <= MAX_LISTED;
            if !is_listed {
                *partial.entry(record_type.clone()).or_default() += ids.len() as u64;
            }
            is_listed
        });
    }
}
