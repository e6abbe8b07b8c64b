//! A call that the ledger has yet to hear the end of. However it ends, even by being dropped, the ledger does.

use std::sync::Arc;

use perpro_ledger::{Entry, Outcome};

use super::{Decision, Trace, trace::WAS_CANCELLED};
use crate::{
    Call, Refusal,
    authority::{CANCELLED, Ending, Mark, Pass, Stop},
    call::Narrowed,
};

pub(super) struct Pending {
    trace: Arc<Trace>,
    pass: Option<Pass>,
    call: Option<Call>,
    /// Unless its body is running, the store or the delegations see to the call's entry from here on.
    is_handed_over: bool,
}

impl Pending {
    pub fn new(trace: Arc<Trace>) -> Self {
        Self { trace, pass: None, call: None, is_handed_over: false }
    }

    /// Records a refusal by the policy, and gives it back.
    pub async fn refuse(mut self, refusal: Refusal) -> Refusal {
        self.is_handed_over = true;
        self.trace.notes.lock().refusal = Some(refusal.clone());
        match self.trace.core.store.append(self.trace.entry(Mark::ALONE)).await {
            Ok(_) => refusal,
            Err(error) => Refusal::unrecorded(error, false),
        }
    }

    /// Asks the delegations. A call with effects is on record once they let it start.
    pub async fn admit(&mut self, decision: &Decision) -> Result<Narrowed, Refusal> {
        self.is_handed_over = true;
        let (trace, ask) = (&self.trace, decision.ask(&self.trace));
        match trace.core.authority.admit(&ask, decision.has_effects(), self.entry()).await {
            Ok(pass) => Ok(Narrowed::new(self.pass.insert(pass), decision)),
            Err(stop) => self.stopped(stop, decision, false).map(|()| Narrowed::default()),
        }
    }

    pub fn watch(&mut self, call: Call) {
        self.call = Some(call);
    }

    /// Records how the call ended. Only after this may its result leave.
    pub async fn settle(mut self, call: &Call, refusal: Option<&Refusal>) -> Result<(), Refusal> {
        self.call = None;
        let ending = self.end(call, refusal.cloned());
        let (authority, decision) = (&self.trace.core.authority, call.decision());
        let recorded = match self.pass.take() {
            Some(pass) => authority.settle(pass, &decision.ask(&self.trace), ending, self.entry()).await,
            None => self.trace.core.store.append(self.trace.entry(Mark::ALONE)).await.map_err(Stop::Store),
        };
        recorded
            .map(drop)
            .or_else(|stop| self.stopped(stop, decision, decision.has_effects() && ending == Ending::Done))
    }

    fn entry(&self) -> impl Fn(Mark<'_>) -> Entry + Clone + Send + Sync + 'static + use<> {
        let trace = self.trace.clone();
        move |mark: Mark<'_>| trace.entry(mark)
    }

    fn end(&self, call: &Call, refusal: Option<Refusal>) -> Ending {
        let outcome = refusal.as_ref().map_or(Outcome::Allow, |refusal| refusal.outcome);
        let may_have_run = matches!(outcome, Outcome::Allow | Outcome::Unknown) || call.keeps_budget();
        let ending = if may_have_run { Ending::Done } else { Ending::Failed };
        let mut notes = self.trace.notes.lock();
        if ending == Ending::Failed {
            (notes.records, notes.partial) = (call.decision().named(), Default::default());
        }
        notes.refusal = refusal;
        ending
    }

    fn stopped(&self, stop: Stop, decision: &Decision, may_have_happened: bool) -> Result<(), Refusal> {
        let core = &self.trace.core;
        let is_plain_read = !decision.has_effects() && core.authority.is_exempt(&decision.tool.guard.action);
        match stop {
            Stop::Refused(barred) => Err(barred.into()),
            Stop::Store(error) if core.reads_survive_the_ledger && is_plain_read => {
                tracing::warn!(tool = ?self.trace.name, %error, "the ledger failed, and a read goes unrecorded");
                Ok(())
            }
            Stop::Store(error) => Err(Refusal::unrecorded(error, may_have_happened)),
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let core = &self.trace.core;
        let Some(call) = self.call.take() else {
            if !self.is_handed_over {
                drop(core.store.append(self.trace.entry(Mark { refusal: Some(CANCELLED), ..Mark::ALONE })));
            }
            return;
        };
        let ending = self.end(&call, Some(call.abandon(WAS_CANCELLED)));
        match self.pass.take() {
            Some(pass) => {
                let entry = self.trace.entry(pass.mark());
                core.authority.abandon(pass, ending, entry);
            }
            None => drop(core.store.append(self.trace.entry(Mark::ALONE))),
        }
    }
}
