//! Starting a call: its approval, its budgets and its entry, all at once or not at all.

use std::{collections::BTreeMap, sync::Arc};

use perpro_ledger::{Entry, Receipt};
use perpro_policy::{
    Name,
    delegation::{Allotment, Amount, Grant},
};

use super::{
    ApprovalState, Charges, Holding, Petition, Register,
    approvals::{self, Approval},
};
use crate::{Batch, Pending, Result};

/// A call, and what its holder's delegations say to it.
pub struct Admission {
    /// What it was decided from.
    pub holding: Arc<Holding>,
    /// The delegations that match. `None` denies the call.
    pub grant: Option<Grant>,
    /// What the call would cost each budget of each of them. One whose cost is not known is left out.
    pub costs: BTreeMap<u64, Vec<Amount>>,
    /// The request for approval, if the grant requires one.
    pub petition: Option<Petition>,
}

/// What becomes of an [`Admission`].
pub type Verdict = Result<Admitted, Hindrance>;

/// Why a call may not start.
#[derive(Debug)]
pub enum Hindrance {
    /// Its agent is switched off.
    Stopped,
    /// No delegation matches.
    Unmatched,
    /// It waits for this approval.
    Waiting(u64),
    /// This approval was rejected, for this reason.
    Rejected(u64, Option<String>),
    /// It needs an approval, and too many wait already.
    Crowded,
    /// It needs an approval, and is too long to show.
    Oversized,
    /// No delegation that matches has room in its budgets.
    Exhausted,
}

/// What a call runs under.
#[derive(Debug, Default)]
pub struct Admitted {
    /// The delegations.
    pub delegations: Vec<u64>,
    /// The types that they cover only in part, with the ids that they do.
    pub narrowed: BTreeMap<Name, Vec<String>>,
    /// The approval that it spent.
    pub approval: Option<u64>,
    /// What it took from budgets.
    pub charges: Charges,
}

impl Register<'_> {
    /// Decides a call and records the entry made of the verdict. If the holding is no longer what the store holds,
    /// nothing happens, and the error is the one that is. So too if the petition's digest is under a retired key.
    pub fn admit(
        self,
        admission: Admission,
        entry: impl FnOnce(&Verdict) -> Entry + Send + 'static,
    ) -> Pending<Result<(Verdict, Receipt), Holding>> {
        let key = admission.petition.as_ref().map(|_| self.0.shared.key.read().fingerprint());
        self.work(move |batch| {
            Box::pin(async move {
                let (held, version) = (&admission.holding, batch.authority());
                let is_rotated = key.is_some_and(|key| key != batch.key.fingerprint());
                if held.version != version || is_rotated {
                    let current = Holding::read(batch.transaction(), held.holder.clone(), version).await?;
                    if !current.decides_like(held) || is_rotated {
                        return Ok(Err(current));
                    }
                }
                let verdict = decide(batch, admission).await?;
                let receipt = batch.append(entry(&verdict));
                if let Ok(admitted) = &verdict {
                    batch.tally.charge(&admitted.charges, receipt);
                }
                Ok(Ok((verdict, receipt)))
            })
        })
    }

    /// Records `entry`, and gives back to budgets what the call that was admitted at `admitted` took.
    pub fn refund(self, charges: Charges, admitted: Receipt, entry: Entry) -> Pending<Receipt> {
        self.work(move |batch| {
            Box::pin(async move {
                let now = batch.now();
                batch.tally.refund(&mut batch.transaction, &charges, admitted, now).await?;
                Ok(batch.append(entry))
            })
        })
    }
}

impl From<Allotment> for Admitted {
    fn from(Allotment { delegations, narrowed }: Allotment) -> Self {
        Self { delegations: delegations.into_keys().collect(), narrowed, ..Self::default() }
    }
}

async fn decide(batch: &mut Batch, Admission { holding, grant, mut costs, petition }: Admission) -> Result<Verdict> {
    let Some(grant) = grant else { return Ok(Err(holding.hindrance())) };
    let now = batch.now();
    let approval = match petition {
        None if grant.requires_approval() => return Ok(Err(Hindrance::Unmatched)),
        None => None,
        Some(petition) => match approvals::standing(batch.transaction(), petition.digest, now).await? {
            Some(Approval { id, state: ApprovalState::Approved, .. }) => Some(id),
            Some(Approval { id, state: ApprovalState::Rejected, reason, .. }) => {
                return Ok(Err(Hindrance::Rejected(id, reason)));
            }
            Some(Approval { id, .. }) => return Ok(Err(Hindrance::Waiting(id))),
            None => return Ok(Err(approvals::open(batch, petition).await?)),
        },
    };
    let (tally, transaction) = (&mut batch.tally, &mut batch.transaction);
    for delegation in grant.candidates().collect::<Vec<_>>() {
        tally.load(transaction, delegation, now).await?;
    }
    let Some(allotment) = grant.allot(|one| costs.get(&one.id).is_some_and(|costs| tally.has_room(one, costs))) else {
        return Ok(Err(Hindrance::Exhausted));
    };
    if let Some(id) = approval {
        approvals::spend(batch, id).await?;
    }
    let charged = allotment.delegations.values().filter(|one| !one.terms.budgets.is_empty());
    let charges = Charges(charged.filter_map(|one| costs.remove(&one.id).map(|costs| (one.clone(), costs))).collect());
    Ok(Ok(Admitted { approval, charges, ..allotment.into() }))
}
