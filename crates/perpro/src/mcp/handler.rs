//! What the wrapper passes on. Any method that is not here is closed: completions, tasks, skills, subscriptions to
//! resources and custom requests.

use std::borrow::Cow;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
        DiscoverResult, ErrorCode, GetPromptRequestParams, GetPromptResponse, InitializeRequestParams,
        InitializeResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, ReadResourceRequestParams,
        ReadResourceResponse, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};

use super::{
    Guarded,
    offer::{self, Page},
};
use crate::{Refusal, name};

type Context = RequestContext<RoleServer>;
type Cursor = Option<PaginatedRequestParams>;
type Reply<T> = Result<T, ErrorData>;

/// Outside the range that JSON-RPC reserves.
const REFUSED: ErrorCode = ErrorCode(403);

impl<S: ServerHandler> ServerHandler for Guarded<S> {
    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Reply<CallToolResponse> {
        let (mut request, name) = (request.clone(), request.name);
        let arguments = request.arguments.take();
        self.drop_input(&name, &mut request.input_responses, &mut request.request_state);
        let serve = |arguments, context| {
            let mut request = request.clone();
            request.arguments = arguments;
            self.server.call_tool(request, context)
        };
        let answer = match name::is_reserved(&name) {
            true => Err(self.refuse(&name, arguments, &context).await),
            false => self.run(&name, arguments, request.input_responses.as_ref(), context, serve).await,
        };
        answer.unwrap_or_else(|refusal| match refusal.is_hidden() {
            true => Err(ErrorData::invalid_params("Unknown tool.", None)),
            false => Ok(CallToolResult::from(refusal).into()),
        })
    }

    async fn get_prompt(&self, mut request: GetPromptRequestParams, context: Context) -> Reply<GetPromptResponse> {
        let (name, arguments) = (name::prompt(&request.name), request.arguments.take());
        self.drop_input(&name, &mut request.input_responses, &mut request.request_state);
        let serve = |arguments, context| {
            let mut request = request.clone();
            request.arguments = arguments;
            self.server.get_prompt(request, context)
        };
        let answer = match self.is_declared(&name) {
            true => self.run(&name, arguments, request.input_responses.as_ref(), context, serve).await,
            false => Err(self.refuse(&name, arguments, &context).await),
        };
        answer.unwrap_or_else(|refusal| Err(error(&refusal, ErrorData::invalid_params("Unknown prompt.", None))))
    }

    async fn read_resource(
        &self,
        mut request: ReadResourceRequestParams,
        context: Context,
    ) -> Reply<ReadResourceResponse> {
        let answer = match self.resources.covering(&request.uri) {
            Some((name, variables)) => {
                self.drop_input(name, &mut request.input_responses, &mut request.request_state);
                let serve = |_, context| self.server.read_resource(request.clone(), context);
                self.run(name, Some(variables), request.input_responses.as_ref(), context, serve).await
            }
            // A URI may name a person, so it goes where the ledger can erase it.
            None => {
                let uri = [("uri".to_owned(), request.uri.clone().into())].into_iter().collect();
                Err(self.refuse(&name::resource(""), Some(uri), &context).await)
            }
        };
        let unknown = ErrorData::resource_not_found("Unknown resource.", None);
        let mut response = answer.unwrap_or_else(|refusal| Err(error(&refusal, unknown)))?;
        // A copy in a cache would be served with no decision and no entry.
        if let ReadResourceResponse::Complete(result) = &mut response {
            (result.cache_scope, result.ttl_ms) = (Some(CacheScope::Private), Some(0));
        }
        Ok(response)
    }

    async fn list_tools(&self, cursor: Cursor, context: Context) -> Reply<ListToolsResult> {
        let name = |tool: &Tool| (!name::is_reserved(&tool.name)).then(|| tool.name.to_string());
        self.list(cursor, &context, |page| self.server.list_tools(page, context.clone()), name).await
    }

    async fn list_prompts(&self, cursor: Cursor, context: Context) -> Reply<ListPromptsResult> {
        let pages = |page| self.server.list_prompts(page, context.clone());
        self.list(cursor, &context, pages, |prompt| self.declared(name::prompt(&prompt.name))).await
    }

    /// One that only a guard's template covers may be somebody else's record, so it is left out.
    async fn list_resources(&self, cursor: Cursor, context: Context) -> Reply<ListResourcesResult> {
        let pages = |page| self.server.list_resources(page, context.clone());
        self.list(cursor, &context, pages, |resource| {
            let (name, variables) = self.resources.covering(&resource.uri)?;
            (variables.is_empty() || self.perpro.guard(name).is_none()).then(|| name.into())
        })
        .await
    }

    async fn list_resource_templates(&self, cursor: Cursor, context: Context) -> Reply<ListResourceTemplatesResult> {
        let pages = |page| self.server.list_resource_templates(page, context.clone());
        self.list(cursor, &context, pages, |template| self.declared(name::resource(&template.uri_template))).await
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.server.get_tool(name)
    }

    fn get_info(&self) -> ServerConfig {
        let mut info = self.server.get_info();
        narrow(&mut info.capabilities);
        info
    }

    async fn initialize(&self, request: InitializeRequestParams, context: Context) -> Reply<InitializeResult> {
        let mut result = self.server.initialize(request, context).await?;
        narrow(&mut result.capabilities);
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Reply<DiscoverResult> {
        let mut result = self.server.discover(context).await?;
        narrow(&mut result.capabilities);
        Ok(result)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        self.server.supported_protocol_versions()
    }

    async fn ping(&self, context: Context) -> Reply<()> {
        self.server.ping(context).await
    }

    #[expect(deprecated, reason = "servers of the earlier protocol still log")]
    async fn set_level(&self, request: rmcp::model::SetLevelRequestParams, context: Context) -> Reply<()> {
        self.server.set_level(request, context).await
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = self.server.accepted_subscription_filter(requested)?;
        accepted.resource_subscriptions = None;
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Reply<()> {
        self.server.listen(context).await
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.server.on_initialized(context).await;
    }

    async fn on_cancelled(&self, notification: CancelledNotificationParam, context: NotificationContext<RoleServer>) {
        self.server.on_cancelled(notification, context).await;
    }

    async fn on_progress(&self, notification: ProgressNotificationParam, context: NotificationContext<RoleServer>) {
        self.server.on_progress(notification, context).await;
    }

    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        self.server.on_roots_list_changed(context).await;
    }
}

impl<S> Guarded<S> {
    /// The items whose names the caller may call, as one page.
    async fn list<P: Page, F: Future<Output = Reply<P>>>(
        &self,
        cursor: Cursor,
        context: &Context,
        pages: impl Fn(Cursor) -> F,
        name: impl Fn(&P::Item) -> Option<String>,
    ) -> Reply<P> {
        if cursor.is_some_and(|cursor| cursor.cursor.is_some()) {
            return Err(ErrorData::invalid_params(
                "This server gives no cursors: the first page is the only one.",
                None,
            ));
        }
        let items =
            offer::all(pages).await.map_err(|error| ErrorData::new(error.code, "There is no such list.", None))?;
        let named: Vec<_> = items.into_iter().filter_map(|item| Some((name(&item)?, item))).collect();
        let visible = self.perpro.visible(&self.resolve(context).await, named, |(name, _)| name).await;
        let visible = visible.map_err(|refusal| ErrorData::internal_error(refusal.to_string(), None))?;
        Ok(P::private(visible.into_iter().map(|(_, item)| item).collect()))
    }

    fn is_declared(&self, name: &str) -> bool {
        self.perpro.0.tools.contains_key(name)
    }

    fn declared(&self, name: String) -> Option<String> {
        self.is_declared(&name).then_some(name)
    }
}

fn narrow(capabilities: &mut ServerCapabilities) {
    let offered = std::mem::take(capabilities);
    (capabilities.tools, capabilities.prompts) = (offered.tools, offered.prompts);
    (capabilities.resources, capabilities.logging) = (offered.resources, offered.logging);
    capabilities.resources.iter_mut().for_each(|resources| resources.subscribe = None);
}

/// Prompts and resources have no result that says "error".
fn error(refusal: &Refusal, unknown: ErrorData) -> ErrorData {
    let decision = serde_json::json!({"perpro/decision": refusal.decision()});
    if refusal.is_hidden() { unknown } else { ErrorData::new(REFUSED, refusal.to_string(), Some(decision)) }
}
