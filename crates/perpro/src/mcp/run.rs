//! One request to the wrapped server, as a call.

use std::borrow::Cow;

use parking_lot::Mutex;
use perpro_policy::rule;
use rmcp::{
    ErrorData, RoleServer,
    model::{CallToolResponse, GetPromptResponse, InputResponses, JsonObject, ReadResourceResponse},
    service::RequestContext,
};

use super::Guarded;
use crate::{Failure, Outcome, Refusal};

type Context = RequestContext<RoleServer>;

/// What a server answers.
pub trait Response {
    /// The failure that it reports, if it is no result.
    fn failure(&self) -> Option<Failure>;
}

impl<S> Guarded<S> {
    /// The outer error is Perpro's refusal. The inner one is the server's own, from a name that has no guard.
    pub(super) async fn run<R: Response, F: Future<Output = Result<R, ErrorData>>>(
        &self,
        name: &str,
        arguments: Option<JsonObject>,
        answers: Option<&InputResponses>,
        context: Context,
        serve: impl Fn(Option<JsonObject>, Context) -> F,
    ) -> Result<Result<R, ErrorData>, Refusal> {
        let (mut caller, failed) = (self.resolve(&context).await, Mutex::new(None));
        if let Some(answers) = answers {
            caller = caller.with_metadata("input_responses", serde_json::json!(answers));
        }
        let attempt = || {
            self.perpro.invoke(&caller, name, arguments.clone().unwrap_or_default().into(), |call| async {
                let (mut context, given) = (context.clone(), call.arguments().as_object().cloned());
                context.extensions.insert(call);
                let answer = serve(given.filter(|given| arguments.is_some() || !given.is_empty()), context).await;
                let Some(failure) = answer.as_ref().map_or_else(|error| Some(failure(error)), R::failure) else {
                    return Ok(answer);
                };
                *failed.lock() = Some(answer);
                Err(failure)
            })
        };
        let attempts = async {
            match attempt().await {
                Err(refusal) if refusal.is_outdated() => attempt().await,
                answer => answer,
            }
        };
        let mut attempts = std::pin::pin!(attempts);
        // The call is polled first, so that even one which was cancelled before it began is recorded.
        let refusal = tokio::select! {
            biased;
            answer = &mut attempts => match answer {
                Ok(answer) => return Ok(answer),
                Err(refusal) => self.observed(name, refusal),
            },
            () = context.ct.cancelled() => return Ok(Err(ErrorData::internal_error("The call was cancelled.", None))),
        };
        let is_its_own = refusal.outcome == Outcome::Error && *refusal.rule == *rule::TOOL_ERROR;
        failed.lock().take().filter(|_| is_its_own && self.perpro.guard(name).is_none()).ok_or(refusal)
    }

    /// Takes a client's answers and state out of a request for a guarded name. They are not arguments, so no policy,
    /// delegation or approval would cover them.
    pub(super) fn drop_input(&self, name: &str, answers: &mut Option<InputResponses>, state: &mut Option<String>) {
        if self.perpro.guard(name).is_some() {
            (*answers, *state) = (None, None);
        }
    }

    /// Records a request for something that is closed, or that the server does not have.
    pub(super) async fn refuse(&self, name: &str, arguments: Option<JsonObject>, context: &Context) -> Refusal {
        let caller = self.resolve(context).await;
        self.observed(name, self.perpro.refuse(&caller, name, arguments.unwrap_or_default().into()).await)
    }

    fn observed(&self, name: &str, refusal: Refusal) -> Refusal {
        self.observer.iter().for_each(|observe| observe(name, &refusal));
        refusal
    }
}

/// A message that is a literal in the program holds no data, so the agent may have it.
fn failure(error: &ErrorData) -> Failure {
    match error.message {
        Cow::Borrowed(literal) => Failure::from(error.clone()).summary(literal),
        Cow::Owned(_) => Failure::from(error.clone()),
    }
}

/// The client would send the request again, so nothing of this round may be committed.
fn unfinished() -> Failure {
    Failure::told("It asked the client for more input.")
}

impl Response for CallToolResponse {
    fn failure(&self) -> Option<Failure> {
        match self {
            Self::Complete(result) if result.is_error == Some(true) => {
                let texts = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()));
                Some(texts.collect::<Vec<_>>().join("\n").into())
            }
            Self::Complete(_) => None,
            Self::InputRequired(_) => Some(unfinished()),
            _ => Some(Failure::from("a task would outlive its call").may_have_happened()),
        }
    }
}

impl Response for GetPromptResponse {
    fn failure(&self) -> Option<Failure> {
        (!matches!(self, Self::Complete(_))).then(unfinished)
    }
}

impl Response for ReadResourceResponse {
    fn failure(&self) -> Option<Failure> {
        (!matches!(self, Self::Complete(_))).then(unfinished)
    }
}
