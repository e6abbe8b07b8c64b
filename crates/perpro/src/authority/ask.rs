//! What the envelope asks of the delegations, and what it hears back.

use jiff::Timestamp;
use perpro_ledger::{Outcome, Phase, Redactor};
use perpro_policy::{RecordType, delegation::Request, rule};
use perpro_store::authority::{Admitted, Hindrance};
use serde_json::Value as Json;

use super::{Facts, Target};

/// A call that the policy has let through.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    /// Whom the agent acts for.
    pub subject: &'a str,
    /// The agent's identifier.
    pub agent: &'a str,
    /// The tool's name.
    pub tool: &'a str,
    /// The tool's action. A tool that runs without a guard has none, and only the agent's switch can stop it.
    pub action: Option<&'a str>,
    /// The records that the call names, or else the types that it touches.
    pub targets: &'a [Target],
    /// What the agent sent, as the tool will see it.
    pub arguments: &'a Json,
    /// The types of the arguments, where a schema gives them.
    pub parameters: Option<&'a RecordType>,
    /// What the host established.
    pub facts: &'a Facts,
    /// What an approval must not show.
    pub redactor: &'a Redactor,
}

/// What the delegations add to a call's entry.
#[derive(Clone, Copy, Debug)]
pub struct Mark<'a> {
    /// Which of the call's entries it is.
    pub phase: Phase,
    /// The outcome and the rule, if the delegations stop the call.
    pub refusal: Option<(Outcome, &'static str)>,
    /// The delegations that the call runs under.
    pub delegations: &'a [u64],
    /// The approval that it waits for, was refused by, or spends.
    pub approval: Option<u64>,
}

impl Mark<'_> {
    /// For the only entry of a call that no delegation decided.
    pub(crate) const ALONE: Self = Self { phase: Phase::Whole, refusal: None, delegations: &[], approval: None };
}

/// How a call that was admitted ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It ran, or may have. What it took from budgets stays spent.
    Done,
    /// It surely changed nothing and gave out nothing. Its budgets get back what it took.
    Failed,
}

/// A call may not start, or its result may not leave.
#[derive(Debug)]
pub enum Stop {
    /// The delegations refuse it, and the ledger says so.
    Refused(Barred),
    /// It could not be decided or recorded.
    Store(perpro_store::Error),
}

/// Why the delegations refuse a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Barred {
    /// `deny` or `require_approval`.
    pub outcome: Outcome,
    /// The rule that decided.
    pub rule: &'static str,
    /// The approval that it waits for, or that was rejected.
    pub approval: Option<u64>,
    /// More for the agent to know, such as why a person rejected the call.
    pub reason: Option<String>,
    /// The call was a read, and its delegations had changed. It may succeed if it is made again.
    pub is_outdated: bool,
}

impl<'a> Ask<'a> {
    pub(super) fn request(&self, now: Timestamp) -> Request<'a> {
        let Self { targets, arguments, parameters, facts, .. } = *self;
        Request { targets, facts: facts.exact(), arguments, parameters, now }
    }
}

impl<'a> Mark<'a> {
    pub(super) fn admitting(admitted: &'a Admitted, phase: Phase) -> Self {
        Self { phase, refusal: None, delegations: &admitted.delegations, approval: admitted.approval }
    }
}

impl Barred {
    pub(super) fn by(hindrance: &Hindrance) -> Self {
        match hindrance {
            Hindrance::Stopped => {
                Self::denied(rule::NO_MATCHING_DELEGATION, Some("An operator has stopped this agent."))
            }
            Hindrance::Unmatched => Self::denied(rule::NO_MATCHING_DELEGATION, None),
            Hindrance::Exhausted => Self::denied(rule::BUDGET_EXHAUSTED, None),
            Hindrance::Crowded => Self::denied(
                rule::DELEGATION_REQUIRES_APPROVAL,
                Some("Too many of your requests wait for approval. Ask the user to answer them first."),
            ),
            Hindrance::Oversized => Self::denied(
                rule::DELEGATION_REQUIRES_APPROVAL,
                Some("The call needs approval, and its arguments are too long to show. Send less."),
            ),
            Hindrance::Rejected(id, reason) => {
                Self { approval: Some(*id), ..Self::denied(rule::APPROVAL_REJECTED, reason.as_deref()) }
            }
            Hindrance::Waiting(id) => Self {
                outcome: Outcome::RequireApproval,
                approval: Some(*id),
                ..Self::denied(rule::DELEGATION_REQUIRES_APPROVAL, None)
            },
        }
    }

    pub(super) fn denied(rule: &'static str, reason: Option<&str>) -> Self {
        Self { outcome: Outcome::Deny, rule, approval: None, reason: reason.map(Into::into), is_outdated: false }
    }

    pub(super) fn mark(&self) -> Mark<'static> {
        Mark {
            phase: Phase::Whole,
            refusal: Some((self.outcome, self.rule)),
            delegations: &[],
            approval: self.approval,
        }
    }
}

impl From<perpro_store::Error> for Stop {
    fn from(error: perpro_store::Error) -> Self {
        Self::Store(error)
    }
}
