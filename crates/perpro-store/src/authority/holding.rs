//! All that the store says about one agent doing one action for one principal.

use jiff::Timestamp;
use perpro_db::Value;
use perpro_policy::delegation::{Standing, Terms};
use sha2::{Digest, Sha256};

use super::{Hindrance, Register, agents, delegations, sql};
use crate::{Result, table::Source};

/// A principal, an agent and an action.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    /// Whom the agent acts for.
    pub principal: String,
    /// The agent's identifier.
    pub agent: String,
    /// What it does.
    pub action: String,
}

/// What a [`Holder`] holds.
#[derive(Debug)]
pub struct Holding {
    /// Whose it is.
    pub holder: Holder,
    /// A version of the store's authority that it is at least as new as.
    pub version: u64,
    /// Whether the agent is switched off.
    pub is_stopped: bool,
    /// The delegations that can still decide a call.
    pub standing: Standing,
}

impl Register<'_> {
    /// Reads what a holder holds now.
    pub async fn holding(self, holder: Holder) -> Result<Holding> {
        Holding::read(&mut self.0.database(), holder, self.0.authority()).await
    }
}

impl Holding {
    /// Why a call that it grants nothing is denied.
    pub fn hindrance(&self) -> Hindrance {
        if self.is_stopped { Hindrance::Stopped } else { Hindrance::Unmatched }
    }

    pub(super) async fn read(source: &mut impl Source, holder: Holder, version: u64) -> Result<Self> {
        let query = format!("{} WHERE holder = $1 AND (gate = 1 OR ends > $2) ORDER BY id", delegations::SELECT);
        let rows = source.rows(&query, &[holder.key(), sql::time(Timestamp::now())]).await?;
        let standing = rows.iter().map(delegations::read).collect::<Result<_>>()?;
        Ok(Self { is_stopped: agents::is_stopped(source, &holder.agent).await?, holder, version, standing })
    }

    pub(super) fn decides_like(&self, other: &Self) -> bool {
        self.is_stopped == other.is_stopped && self.standing == other.standing
    }
}

impl Holder {
    pub(super) fn of(terms: &Terms) -> Self {
        Self { principal: terms.principal.clone(), agent: terms.agent.clone(), action: terms.action.clone() }
    }

    pub(super) fn key(&self) -> Value {
        let parts = [&self.principal, &self.agent, &self.action].map(Sha256::digest);
        Sha256::digest(parts.concat()).to_vec().into()
    }
}
