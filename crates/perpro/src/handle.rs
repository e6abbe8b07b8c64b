//! The handle that a host holds, and all that was settled when it was built.

use std::{collections::BTreeMap, fmt, sync::Arc};

use foldhash::HashMap;
use perpro_db::Database;
use perpro_ledger::Redactor;
use perpro_policy::{Name, Policy, Schema};
use perpro_sql::Rewriter;
use perpro_store::Store;

use crate::{
    Builder, Caller, Flaw, Guard, Refusal, Unguarded, actor::Actor, answers::Answers, authority::Authority,
    principal::Principals, tool::Tool,
};

/// Decides, scopes and records calls. Clones share everything.
#[derive(Clone)]
pub struct Perpro(pub(crate) Arc<Core>);

/// The application's database, and the rewriter that knows its record types.
#[derive(Clone, Debug)]
pub struct Data {
    /// Its connections.
    pub database: Database,
    /// Its rewriter.
    pub rewriter: Rewriter,
}

pub(crate) struct Core {
    pub policy: Arc<dyn Policy>,
    /// The id under which the policy's text is in the ledger.
    pub policy_id: Option<String>,
    pub schema: Schema,
    pub principals: Principals,
    pub answers: Answers,
    pub data: Option<Data>,
    #[cfg(feature = "sqlx")]
    pub host: Option<crate::host::Source>,
    #[cfg(feature = "sqlx")]
    pub statements: crate::host::Statements,
    pub tools: HashMap<Name, Arc<Tool>>,
    pub exemptions: BTreeMap<Name, String>,
    /// What stands in for a tool that is neither guarded nor exempt, if such tools may run.
    pub unguarded: Option<Arc<Tool>>,
    pub store: Store,
    pub authority: Authority,
    pub redactor: Redactor,
    pub reads_survive_the_ledger: bool,
    pub warnings: Vec<Flaw>,
    pub trials: crate::trial::Trials,
}

impl Perpro {
    /// Starts to set one up.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Those of `tools` that the caller may see in a list. Nobody who is not a principal sees any.
    pub async fn visible<T>(
        &self,
        caller: &Caller,
        tools: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> &str,
    ) -> Result<Vec<T>, Refusal> {
        let actor = match Actor::identify(&self.0, caller).await {
            Ok(actor) => actor,
            Err(refusal) if refusal.outcome == crate::Outcome::Deny => return Ok(Vec::new()),
            Err(refusal) => return Err(refusal),
        };
        let is_visible = |name: &str| match self.0.tool(name) {
            Some(tool) if tool.bypass.is_some() => true,
            Some(_) => actor.callable(name).is_ok_and(|callable| !callable.filter.is_none()),
            None => false,
        };
        Ok(tools.into_iter().filter(|tool| is_visible(name(tool))).collect())
    }

    /// Whether a subject stands for a principal just now. Where principals are made from claims, any does.
    pub async fn is_principal(&self, subject: &str) -> Result<bool, Refusal> {
        match self.0.principals.find(&self.0, subject, &Caller::default()).await {
            Err(refusal) if refusal.outcome == crate::Outcome::Deny => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// The guarded names, in no order.
    pub fn guards(&self) -> impl Iterator<Item = (&str, &Guard)> {
        self.0.tools.iter().filter(|(_, tool)| tool.bypass.is_none()).map(|(name, tool)| (&**name, &tool.guard))
    }

    /// The guard of one name.
    pub fn guard(&self, name: &str) -> Option<&Guard> {
        self.0.tools.get(name).filter(|tool| tool.bypass.is_none()).map(|tool| &tool.guard)
    }

    /// The exempt names, each with its reason.
    pub fn exemptions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.exemptions.iter().map(|(name, reason)| (&**name, reason.as_str()))
    }

    /// What becomes of a tool that is neither guarded nor exempt.
    pub fn unguarded_tools(&self) -> Unguarded {
        if self.0.unguarded.is_some() { Unguarded::AllowWithWarning } else { Unguarded::Deny }
    }

    /// The store, and through it the ledger.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// The delegations, budgets, approvals and agents.
    pub fn authority(&self) -> &Authority {
        &self.0.authority
    }

    /// All that a policy may name.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// What is valid in the set-up, but likely a mistake.
    pub fn warnings(&self) -> &[Flaw] {
        &self.0.warnings
    }
}

impl Core {
    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.get(name).or(self.unguarded.as_ref())
    }

    /// The database, if this type has a table in it.
    pub fn table_of(&self, record_type: &str) -> Option<&Data> {
        let has_table = |data: &&Data| data.rewriter.model().record(record_type).is_some_and(|it| it.table.is_some());
        self.data.as_ref().filter(has_table)
    }
}

impl fmt::Debug for Perpro {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Perpro").field("tools", &self.0.tools.keys()).finish_non_exhaustive()
    }
}
