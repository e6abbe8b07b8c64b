//! Calls a wrapped server in the same process, for the checks.

use rmcp::{
    ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse, ReadResourceRequestParams,
        ReadResourceResponse,
    },
};
use serde_json::{Value as Json, json};

use super::{Guarded, offer};
use crate::{
    Caller,
    check::{Checks, Dispatch},
    name::{PROMPT, RESOURCE},
    template::{Template, plain},
};

/// Stands in for the resolver. No request from outside can carry one.
#[derive(Clone)]
pub(super) struct Chosen(pub Caller);

impl<S: ServerHandler> Guarded<S> {
    /// The checks of this server. Run them with [`dispatcher`](Self::dispatcher).
    pub fn checks(&self) -> Checks {
        Checks::new(&self.perpro, self.inventory().clone())
    }

    /// Calls the server as MCP would, but as whichever caller the checks choose, so the resolver is not asked.
    pub fn dispatcher(&self) -> impl Dispatch {
        async |caller, name: String, arguments: Json| {
            let (_peer, mut context) = offer::detached();
            context.extensions.insert(Chosen(caller));
            let arguments = arguments.as_object().cloned().unwrap_or_default();
            let reply = if let Some(template) = name.strip_prefix(RESOURCE) {
                let uri = Template::new(template).fill(&arguments.into(), plain);
                let request = ReadResourceRequestParams::new(uri.unwrap_or_else(|| template.into()));
                self.read_resource(request, context).await.map(|response| match response {
                    ReadResourceResponse::Complete(result) => json!(result),
                    other => format!("{other:?}").into(),
                })
            } else if let Some(prompt) = name.strip_prefix(PROMPT) {
                let request = GetPromptRequestParams::new(prompt).with_arguments(arguments);
                self.get_prompt(request, context).await.map(|response| match response {
                    GetPromptResponse::Complete(result) => json!(result),
                    other => format!("{other:?}").into(),
                })
            } else {
                let request = CallToolRequestParams::new(name).with_arguments(arguments);
                self.call_tool(request, context).await.map(|response| match response {
                    CallToolResponse::Complete(result) => json!(result),
                    other => format!("{other:?}").into(),
                })
            };
            reply.unwrap_or_else(|error| json!(error))
        }
    }
}
