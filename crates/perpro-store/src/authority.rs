//! Delegations, budgets, approvals and agents.
//!
//! Every change runs inside the committer's transaction, under the lock on the ledger's head. So it commits together
//! with its entry, and processes take turns.

mod admission;
mod agents;
mod approvals;
mod delegations;
mod holding;
mod page;
mod schema;
mod sql;
mod tally;

use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use perpro_policy::delegation::Target;

pub use admission::{Admission, Admitted, Hindrance, Verdict};
pub use agents::Agent;
pub(crate) use approvals::void as void_approvals;
pub use approvals::{Approval, ApprovalState, Petition, Requested};
pub use delegations::{Listed, MAX_BUDGETED, MAX_DELEGATIONS, Usage};
pub use holding::{Holder, Holding};
pub use page::Page;
pub use schema::{GRANTS, MIGRATIONS};
pub use tally::Charges;
pub(crate) use tally::Tally;

use crate::{Batch, Pending, Result, Store, Work};

/// The part of a [`Store`] that says what agents may do. It checks no names: `perpro::authority` does.
#[derive(Clone, Copy)]
pub struct Register<'a>(pub &'a Store);

/// Who makes a change. The ledger records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By<'a> {
    /// A principal, to whom the delegations and approvals of others do not exist.
    Principal(&'a str),
    /// An operator of this name, who can act for anyone.
    Operator(&'a str),
}

/// A [`By`] that can be sent to the committer.
struct Actor {
    is_operator: bool,
    name: String,
}

struct Closure<F, T>(F, PhantomData<T>);

impl Register<'_> {
    fn work<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Batch) -> BoxFuture<'_, Result<T>> + Send + 'static,
    ) -> Pending<T> {
        self.0.submit(Closure(work, PhantomData))
    }
}

impl<T: Send + 'static, F: FnOnce(&mut Batch) -> BoxFuture<'_, Result<T>> + Send + 'static> Work for Closure<F, T> {
    type Output = T;

    async fn run(self, batch: &mut Batch) -> Result<T> {
        self.0(batch).await
    }
}

impl By<'_> {
    /// Whether they can act on what is this principal's.
    pub fn may_act_for(self, principal: &str) -> bool {
        matches!(self, Self::Operator(_)) || matches!(self, Self::Principal(own) if own == principal)
    }
}

impl From<By<'_>> for Actor {
    fn from(by: By<'_>) -> Self {
        let (By::Principal(name) | By::Operator(name)) = by;
        Self { is_operator: matches!(by, By::Operator(_)), name: name.into() }
    }
}

impl Actor {
    fn may_act_for(&self, principal: &str) -> bool {
        self.is_operator || self.name == principal
    }

    fn label(&self) -> String {
        if self.is_operator { format!("operator {}", self.name).trim_end().into() } else { "principal".into() }
    }
}

/// Revokes a principal's delegations, and forgets them and their approvals.
pub(crate) async fn erase(batch: &mut Batch, principal: &str) -> Result<()> {
    delegations::erase(batch, principal).await?;
    approvals::erase(batch, principal).await
}

/// Forgets the approvals that name a record. Delegations on it hold only its id, and stay: to forget a
/// `require_approval` would widen the others.
pub(crate) async fn erase_record(batch: &mut Batch, record_type: &str, id: &str) -> Result<()> {
    approvals::erase_record(batch, &Target::record(record_type, id)).await
}
