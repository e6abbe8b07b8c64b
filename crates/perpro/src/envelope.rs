//! The one path of every call: identify, decide, run, check the result, record, reply.

pub(crate) mod decide;
pub(crate) mod facts;
mod pending;
pub(crate) mod trace;

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use perpro_policy::rule;
use serde_json::Value as Json;

use self::{decide::Decision, pending::Pending, trace::Trace};
use crate::{Call, Caller, Failure, Perpro, Refusal};

tokio::task_local! {
    /// The call whose body is running.
    static CURRENT: Call;
}

impl Perpro {
    /// Runs `body` as a call to `tool`, if the policy and a delegation permit it, and gives its result once the
    /// call is durably recorded.
    ///
    /// A panic or a dropped future is recorded too, and rolls back the call's transaction. A call made from within
    /// `body`, on the same task, is linked to this one.
    pub async fn invoke<T, F>(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Json,
        body: impl FnOnce(Call) -> F,
    ) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let (pending, call) = self.begin(Trace::new(self, caller, tool, arguments)).await?;
        let running = AssertUnwindSafe(async {
            call.trace().trial.iter().try_for_each(|trial| trial.admit(call.guard().effects))?;
            body(call.clone()).await
        });
        let running = running.catch_unwind();
        let result =
            CURRENT.scope(call.clone(), running).await.unwrap_or_else(|_| Err(call.cut_short("It broke down.")));
        let result = match result {
            Ok(value) => call.finish().await.map(|()| value),
            Err(failure) => Err(call.abort(failure).await),
        };
        pending.settle(&call, result.as_ref().err()).await?;
        result
    }

    /// Records a call to a name that the server does not have, and gives the refusal.
    pub async fn refuse(&self, caller: &Caller, tool: &str, arguments: Json) -> Refusal {
        let (trace, _) = Trace::new(self, caller, tool, arguments);
        let pending = Pending::new(trace.clone());
        let known = crate::actor::Actor::identify(&self.0, caller).await;
        pending.refuse(known.err().unwrap_or_else(|| Refusal::hidden(rule::UNBOUND_TOOL))).await
    }

    async fn begin(&self, (trace, validity): (Arc<Trace>, Result<(), String>)) -> Result<(Pending, Call), Refusal> {
        let mut pending = Pending::new(trace.clone());
        let decision = match Decision::make(&trace, validity).await {
            Ok(decision) => decision,
            Err(refusal) => return Err(pending.refuse(refusal).await),
        };
        let narrowed = pending.admit(&decision).await?;
        if decision.tool.bypass == Some(rule::UNGUARDED_TOOL) {
            tracing::warn!(tool = ?trace.name, "a tool with no guard is running unscoped");
        }
        let call = Call::new(trace, decision, narrowed);
        pending.watch(call.clone());
        Ok((pending, call))
    }
}

/// The call whose body is running on this task.
pub(crate) fn current() -> Option<Call> {
    CURRENT.try_with(Call::clone).ok()
}
