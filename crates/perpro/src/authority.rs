//! What principals have delegated to agents, and the budgets and approvals that go with it.
//!
//! A tool's call meets its delegations by itself. Elsewhere, as in a REST handler or a job, call
//! [`Authority::authorize`].

mod action;
mod admit;
mod approvals;
mod ask;
mod authorize;
mod cancel;
mod decide;
mod error;
mod explain;
mod facts;
mod holdings;
mod manage;
mod pass;
mod validate;

use std::{collections::BTreeMap, fmt, sync::Arc};

pub use action::{Action, Fields};
pub use admit::MakeEntry;
pub use ask::{Ask, Barred, Ending, Mark, Stop};
pub use authorize::{Decision, Intent, Permit};
pub(crate) use cancel::CANCELLED;
pub use decide::Question;
pub use error::Error;
pub use explain::{Explanation, Reason};
pub use facts::Facts;
pub use pass::Pass;
pub use perpro_policy::delegation::{
    Amount, Budget, Constraint, Delegation, Effect, Malformed, State, Target, Terms, period,
};
use perpro_policy::{Name, RecordType};
pub use perpro_store::authority::{Agent, Approval, ApprovalState, By, Listed, Page, Requested, Usage};
use perpro_store::{
    Store,
    authority::{Holder, Holding, Register},
};
use quick_cache::sync::Cache;
use serde::Deserialize;

/// For about how many triples of principal, agent and action the delegations are kept in memory.
const REMEMBERED: usize = 16_384;

/// The delegations, budgets, approvals and agents in a store. Clones share everything.
#[derive(Clone)]
pub struct Authority(Arc<Shared>);

/// The `[delegation]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Delegation")]
pub struct Settings {
    /// The actions that need no delegation. `["*"]` turns delegation off.
    pub exempt: Vec<String>,
    /// How many of one agent's requests may wait for one principal's approval.
    pub pending_approvals: u32,
}

struct Shared {
    store: Store,
    settings: Settings,
    actions: BTreeMap<Name, Action>,
    types: BTreeMap<Name, RecordType>,
    /// The types of each action's arguments, for calls that come with no schema.
    parameters: BTreeMap<Name, RecordType>,
    holdings: Cache<Holder, Arc<Holding>>,
}

impl Authority {
    /// An authority over these actions and record types, which are all that a delegation may name. Actions of one
    /// name are merged.
    pub fn new(
        store: Store,
        settings: Settings,
        actions: impl IntoIterator<Item = Action>,
        types: impl IntoIterator<Item = (Name, RecordType)>,
    ) -> Self {
        let actions = Action::merge(actions);
        let named = actions.values().flat_map(|action| &action.types).map(|name| (name.clone(), RecordType::default()));
        let types = named.chain(types).collect();
        let parameters = actions.values().map(|action| (action.name.clone(), action.parameters())).collect();
        Self(Arc::new(Shared { store, settings, actions, types, parameters, holdings: Cache::new(REMEMBERED) }))
    }

    /// The actions, by name.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.0.actions.values()
    }

    /// The types that a delegation can be on, by name.
    pub fn types(&self) -> impl Iterator<Item = &Name> {
        self.0.types.keys()
    }

    /// Whether this action needs no delegation.
    pub fn is_exempt(&self, action: &str) -> bool {
        self.0.settings.exempt.iter().any(|exempt| exempt == "*" || exempt == action)
    }

    fn register(&self) -> Register<'_> {
        Register(&self.0.store)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { exempt: Vec::new(), pending_approvals: 20 }
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/delegation.md")]
struct Manual;
