//! Proof that a server keeps the promises, for its own tests and CI.
//!
//! [`Checks`] calls each tool through the host's own dispatcher, as each of two or more principals, with arguments
//! made from the records of the others. Writes are rolled back, and no call with outside effects is sent unless the
//! host says so. While the checks run they take over the calls to the tool in hand, so give them a [`Perpro`] that
//! serves nobody else.

mod arguments;
mod delegation;
mod disturb;
mod indexes;
mod leaks;
mod probe;
mod reply;
mod report;
mod run;
mod site;
mod tool;
mod totals;
mod whole;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use perpro_policy::Typed;
pub use reply::IntoReply;
pub use report::{Check, Finding, Report, Repro, Status, Verdict};
use serde_json::Value as Json;

use self::{run::Run, world::Given};
use crate::{Caller, Inventory, Perpro};

/// The checks of one server.
#[must_use]
pub struct Checks {
    perpro: Perpro,
    inventory: Inventory,
    principals: Vec<Caller>,
    shared: BTreeSet<String>,
    only: Option<BTreeSet<String>>,
    skipped: BTreeSet<String>,
    sent: BTreeSet<String>,
    examples: BTreeMap<String, Vec<Json>>,
    private: Vec<(String, String)>,
    wording: BTreeMap<String, String>,
    records: Vec<Given>,
}

/// Makes one call as the server would, and gives its reply.
/// It is any `async |caller: Caller, tool: String, arguments: Json|` whose output is [`IntoReply`].
pub trait Dispatch {
    /// The reply, as the agent would get it.
    fn dispatch(&self, caller: Caller, tool: String, arguments: Json) -> impl Future<Output = String>;
}

impl<R: IntoReply, F: AsyncFn(Caller, String, Json) -> R> Dispatch for F {
    async fn dispatch(&self, caller: Caller, tool: String, arguments: Json) -> String {
        self(caller, tool, arguments).await.into_reply()
    }
}

impl Checks {
    /// Checks of the server that has these names. `inventory` must come from the server's own list, so that a tool
    /// which Perpro never sees is noticed.
    pub fn new(perpro: &Perpro, inventory: Inventory) -> Self {
        let (principals, shared, only, skipped, sent, examples, private, wording, records) = Default::default();
        Self {
            perpro: perpro.clone(),
            inventory,
            principals,
            shared,
            only,
            skipped,
            sent,
            examples,
            private,
            wording,
            records,
        }
    }

    /// Adds a principal. There must be two or more, whose records are disjoint apart from the shared types.
    pub fn principal(mut self, caller: Caller) -> Self {
        self.principals.push(caller);
        self
    }

    /// The record types that principals have in common. Any other overlap between them is a leak.
    pub fn shared(mut self, types: impl IntoIterator<Item: Into<String>>) -> Self {
        self.shared.extend(types.into_iter().map(Into::into));
        self
    }

    /// Checks only these tools. The report then says that it is a subset.
    pub fn only(mut self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        self.only.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// Leaves these tools out. The report then says that it is a subset.
    pub fn skip(mut self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        self.skipped.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Really runs these tools, although their effects reach outside the database and cannot be undone.
    pub fn send(mut self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        self.sent.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Arguments to try as every principal, as well as the generated ones.
    pub fn example(mut self, tool: impl Into<String>, arguments: Json) -> Self {
        self.examples.entry(tool.into()).or_default().push(arguments);
        self
    }

    /// Text that only this principal may see, for data that is in no record.
    pub fn private(mut self, subject: impl Into<String>, text: impl Into<String>) -> Self {
        self.private.push((subject.into(), text.into()));
        self
    }

    /// Text of a tool's own, such as its SQL. A value that is in it is no sign of a leak.
    pub fn wording(mut self, tool: impl Into<String>, text: impl Into<String>) -> Self {
        self.wording.insert(tool.into(), text.into());
        self
    }

    /// Everyone's records of a Rust type. Those in tables are found without help.
    pub fn records<T: Typed + Send + Sync + 'static>(mut self, records: impl IntoIterator<Item = T>) -> Self {
        self.records.extend(records.into_iter().map(Given::new));
        self
    }

    /// Runs every check.
    pub async fn run(&self, dispatch: impl Dispatch) -> Report {
        Run::new(self, dispatch).everything().await
    }

    /// Checks that one call is denied, by the policy, and recorded.
    pub async fn denies(&self, dispatch: impl Dispatch, caller: &Caller, tool: &str, arguments: Json) -> Report {
        Run::new(self, dispatch).denial(caller, tool, arguments).await
    }

    /// Panics unless every check passes.
    pub async fn assert_compliant(&self, dispatch: impl Dispatch) {
        self.run(dispatch).await.assert_passed();
    }

    /// Panics unless each call to each tool is recorded under a rule, with its secrets left out, in a ledger that
    /// verifies.
    pub async fn assert_audits_every_call(&self, dispatch: impl Dispatch) {
        let about = [Check::Coverage, Check::Recorded, Check::Rule, Check::Redaction, Check::Store, Check::Ledger];
        self.run(dispatch).await.about(&about).assert_passed();
    }

    /// Panics unless the call is denied, by the policy, and recorded.
    pub async fn assert_denies(&self, dispatch: impl Dispatch, caller: &Caller, tool: &str, arguments: Json) {
        self.denies(dispatch, caller, tool, arguments).await.assert_passed();
    }

    fn covers(&self, tool: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(tool)) && !self.skipped.contains(tool)
    }
}

impl std::fmt::Debug for Checks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Checks").field("principals", &self.principals).finish_non_exhaustive()
    }
}
