//! A caller who was identified, and the policy's answers for them.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use jiff::Timestamp;
use perpro_policy::{Entity, Filter, PolicyError, Question, action, rule};
use perpro_sql::Scope;

use crate::{
    Caller, Refusal,
    answers::{Callable, Kept, Known},
    handle::Core,
};

/// The most bytes in a subject or an agent's identifier.
const MAX_NAME: usize = 512;

/// An agent and its principal, as they were when one call began.
pub(crate) struct Actor {
    pub core: Arc<Core>,
    pub subject: Arc<str>,
    pub agent: Arc<str>,
    now: i64,
    known: Arc<Known>,
    /// The answers that hold for this call only.
    passing: Kept,
}

impl Actor {
    pub async fn identify(core: &Arc<Core>, caller: &Caller) -> Result<Self, Refusal> {
        let is_name = |name: &Arc<str>| (1..=MAX_NAME).contains(&name.len()) && !name.contains('\0');
        let named = caller.subject.clone().filter(is_name).zip(caller.agent.clone().filter(is_name));
        let (subject, agent) = named.ok_or_else(|| Refusal::denied(rule::NO_PRINCIPAL))?;
        let known = core.answers.of(core.principals.find(core, &subject, caller).await?, &agent);
        let now = Timestamp::now().as_millisecond();
        Ok(Self { core: core.clone(), subject, agent, now, known, passing: Kept::default() })
    }

    pub fn principal(&self) -> &Entity {
        &self.known.principal
    }

    /// The policy's answer for a tool.
    pub fn callable(&self, tool: &str) -> Result<Arc<Callable>, PolicyError> {
        self.kept(action::CALL, tool).tools.remember((tool, action::CALL, false), || {
            let filter = self.ask(action::CALL, false, |question| self.core.policy.arguments(question, tool))?;
            Ok(Callable::new(filter, self.core.schema.tools.get(tool)))
        })
    }

    fn kept(&self, action: &str, name: &str) -> &Kept {
        if self.core.policy.is_cacheable(action, name) { &self.known.kept } else { &self.passing }
    }

    fn ask(
        &self,
        action: &str,
        after: bool,
        answer: impl FnOnce(&Question<'_>) -> Result<Filter, PolicyError>,
    ) -> Result<Filter, PolicyError> {
        let question = Question { principal: self.principal(), agent: &self.agent, action, now: self.now, after };
        catch_unwind(AssertUnwindSafe(|| answer(&question)))
            .unwrap_or_else(|_| Err(PolicyError("the policy panicked".into())))
    }
}

impl Scope for Actor {
    fn filter(&self, record_type: &str, action: &str, after: bool) -> Result<Arc<Filter>, PolicyError> {
        match action {
            action::CALL => Err(PolicyError("`call` is an action on tools, and not on records".into())),
            _ => self.kept(action, record_type).records.remember((record_type, action, after), || {
                self.ask(action, after, |question| self.core.policy.records(question, record_type))
            }),
        }
    }
}
