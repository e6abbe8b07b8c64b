//! Lets a call start, and lets its result leave.
//!
//! A call is decided from delegations kept in memory, and its entry goes in only if no process has changed any since.
//! Where one has, or a budget or an approval is at stake, the store's committer has the last word.

use std::sync::Arc;

use jiff::Timestamp;
use perpro_ledger::{Entry, Phase, Receipt};
use perpro_policy::{delegation::Grant, rule};
use perpro_store::{
    Error,
    authority::{Admission, Admitted, Holding, Verdict},
};

use super::{
    Ask, Authority, Barred, Ending, Mark, Pass, Stop,
    cancel::{Owed, Recorded},
    pass::Basis,
};

/// Makes a call's entry. It may run in the store's committer.
pub trait MakeEntry: Fn(Mark<'_>) -> Entry + Clone + Send + Sync + 'static {}

impl<F: Fn(Mark<'_>) -> Entry + Clone + Send + Sync + 'static> MakeEntry for F {}

/// What is recorded of a call that may start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// Nothing yet, unless it spends something.
    Read,
    /// Its beginning.
    Effect,
    /// Its only entry. The host enforces the decision, and cannot be relied on to narrow a type.
    Host,
}

impl Authority {
    /// Decides a call. A refusal is recorded. So is the beginning of a call that has effects or spends anything,
    /// together with its budgets and its approval.
    pub async fn admit(&self, ask: &Ask<'_>, has_effects: bool, entry: impl MakeEntry) -> Result<Pass, Stop> {
        self.start(ask, if has_effects { Start::Effect } else { Start::Read }, entry).await
    }

    /// Records the end of a call. A read can still be refused here, if its delegations have changed.
    pub async fn settle(
        &self,
        pass: Pass,
        ask: &Ask<'_>,
        ending: Ending,
        entry: impl MakeEntry,
    ) -> Result<Receipt, Stop> {
        let last = entry(pass.mark());
        let Basis::Presumed(version) = pass.basis else { return Ok(self.abandon(pass, ending, last).await?) };
        let mut owed = Owed::new(self, entry);
        let receipt = match owed.wait(self.0.store.append_under(last, version), |_| Recorded::Whole).await {
            Err(Error::Stale) => Box::pin(self.reconsider(&pass, ask, ending, &mut owed)).await,
            receipt => receipt.map_err(Stop::from),
        };
        owed.settled();
        receipt
    }

    /// Queues the last entry of a call that gives no result. It need not be awaited, so `Drop` can use it.
    pub fn abandon(&self, pass: Pass, ending: Ending, entry: Entry) -> perpro_store::Pending<Receipt> {
        match pass.begun().filter(|_| ending == Ending::Failed && !pass.admitted.charges.is_empty()) {
            Some(begun) => self.register().refund(pass.admitted.charges, begun, entry),
            None => self.0.store.append(entry),
        }
    }

    pub(super) async fn start(&self, ask: &Ask<'_>, start: Start, entry: impl MakeEntry) -> Result<Pass, Stop> {
        let mut owed = Owed::new(self, entry);
        let pass = self.enter(ask, start, &mut owed).await;
        owed.settled();
        pass
    }

    async fn enter(&self, ask: &Ask<'_>, start: Start, owed: &mut Owed<'_, impl MakeEntry>) -> Result<Pass, Stop> {
        let mut holding = self.holding(ask).await?;
        let (store, version) = (&self.0.store, holding.version);
        let phase = if start == Start::Host { Phase::Whole } else { Phase::Begin };
        match self.grant(&holding, ask, start).map(|grant| grant.free()) {
            Some(Some(allotment)) => {
                let pass = Pass { basis: Basis::Presumed(version), admitted: allotment.into() };
                if start == Start::Read {
                    return Ok(pass);
                }
                let begun = store.append_under((owed.entry)(Mark::admitting(&pass.admitted, phase)), version);
                let free = |receipt| Pass { basis: Basis::Recorded(receipt), admitted: Admitted::default() };
                match owed.wait(begun, move |receipt| Recorded::admitting(free(receipt), phase)).await {
                    Err(Error::Stale) => {}
                    receipt => return Ok(Pass { basis: Basis::Recorded(receipt?), ..pass }),
                }
            }
            Some(None) => {}
            None => {
                let barred = Barred::by(&holding.hindrance());
                let refused = store.append_under((owed.entry)(barred.mark()), version);
                match owed.wait(refused, |_| Recorded::Whole).await {
                    Err(Error::Stale) => {}
                    receipt => return Err(receipt.map(|_| Stop::Refused(barred))?),
                }
            }
        }
        holding = self.holding(ask).await?;
        loop {
            let grant = self.grant(&holding, ask, start);
            match Box::pin(self.commit(ask, holding, grant, phase, owed)).await? {
                Ok((admitted, receipt)) => return Ok(Pass { basis: Basis::Recorded(receipt), admitted }),
                Err(current) => holding = current,
            }
        }
    }

    pub(super) fn grant(&self, holding: &Holding, ask: &Ask<'_>, start: Start) -> Option<Grant> {
        if holding.is_stopped {
            return None;
        }
        if self.delegable(ask).is_none() {
            return Some(Grant::default());
        }
        let grant = holding.standing.decide(&ask.request(Timestamp::now())).ok()?;
        if start == Start::Host { grant.whole() } else { Some(grant) }
    }

    /// Decides again a read that has run, and keeps its result if it saw what it would see now.
    async fn reconsider(
        &self,
        ran: &Pass,
        ask: &Ask<'_>,
        ending: Ending,
        owed: &mut Owed<'_, impl MakeEntry>,
    ) -> Result<Receipt, Stop> {
        let mut holding = self.holding(ask).await?;
        loop {
            let grant = self.grant(&holding, ask, Start::Read);
            let is_alike = |grant: &Grant| match grant.free() {
                Some(allotment) => allotment.narrowed == ran.admitted.narrowed,
                None => ending == Ending::Done && !ran.is_narrowed() && !grant.can_narrow(),
            };
            if !grant.as_ref().is_none_or(is_alike) {
                let reason = "Your delegations changed during the call. Make it again.";
                let barred = Barred { is_outdated: true, ..Barred::denied(rule::NO_MATCHING_DELEGATION, Some(reason)) };
                owed.wait(self.0.store.append((owed.entry)(barred.mark())), |_| Recorded::Whole).await?;
                return Err(Stop::Refused(barred));
            }
            match self.commit(ask, holding, grant, Phase::Whole, owed).await? {
                Ok((_, receipt)) => return Ok(receipt),
                Err(current) => holding = current,
            }
        }
    }

    /// Has the committer decide. The inner error is what the store holds in place of `holding`.
    async fn commit(
        &self,
        ask: &Ask<'_>,
        holding: Arc<Holding>,
        grant: Option<Grant>,
        phase: Phase,
        owed: &mut Owed<'_, impl MakeEntry>,
    ) -> Result<Result<(Admitted, Receipt), Arc<Holding>>, Stop> {
        let request = ask.request(Timestamp::now());
        let costs = grant.iter().flat_map(Grant::candidates).filter_map(|one| Some((one.id, one.costs(&request)?)));
        let costs = costs.collect();
        let petition = grant.as_ref().filter(|grant| grant.requires_approval()).map(|_| self.petition(ask));
        let entry = owed.entry.clone();
        let record = move |verdict: &Verdict| match verdict {
            Ok(admitted) => entry(Mark::admitting(admitted, phase)),
            Err(hindrance) => entry(Barred::by(hindrance).mark()),
        };
        let recorded = move |answer| match answer {
            Ok((Ok(admitted), receipt)) => {
                Recorded::admitting(Pass { basis: Basis::Recorded(receipt), admitted }, phase)
            }
            Ok((Err(_), _)) => Recorded::Whole,
            Err(_) => Recorded::Nothing,
        };
        match owed.wait(self.register().admit(Admission { holding, grant, costs, petition }, record), recorded).await? {
            Ok((Ok(admitted), receipt)) => Ok(Ok((admitted, receipt))),
            Ok((Err(hindrance), _)) => Err(Stop::Refused(Barred::by(&hindrance))),
            Err(current) => Ok(Err(self.remember(current))),
        }
    }
}
