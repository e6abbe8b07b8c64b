//! What each MCP method does.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use perpro::Caller;
use rmcp::{
    RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
        GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult, ListResourceTemplatesResult,
        ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
        ServerCapabilities, ServerConfig, SubscriptionFilter,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde_json::json;

use super::{
    changes,
    offers::{attend, only_page, refused, unlisted, visible},
};
use crate::{
    Answer,
    ops::{Server, Visit},
};

pub struct Handler {
    server: Server,
    /// The one caller over stdio. Over HTTP, each request brings its own.
    caller: Option<Caller>,
    is_announcing: AtomicBool,
}

impl Handler {
    pub fn new(server: Server, caller: Option<Caller>) -> Self {
        Self { server, caller, is_announcing: AtomicBool::new(false) }
    }

    async fn visit(&self, context: &RequestContext<RoleServer>) -> Result<Arc<Visit>, ErrorData> {
        let Some(caller) = &self.caller else {
            let visit = context.extensions.get::<http::request::Parts>().and_then(|parts| parts.extensions.get());
            return visit.cloned().ok_or_else(|| ErrorData::internal_error("The request has no caller.", None));
        };
        let visit = self.server.admit(self.server.served(), caller.clone()).await;
        visit.map(Arc::new).map_err(|unserved| self.server.turn_away(unserved))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        capabilities.tools.get_or_insert_default().list_changed = self.caller.as_ref().map(|_| true);
        let served = self.server.served();
        let gateway = served.site.gateway();
        capabilities.resources = (gateway.resources().count() + gateway.templates().count() > 0).then(Default::default);
        capabilities.prompts = gateway.prompts().next().map(|_| Default::default());
        ServerConfig::new(capabilities).with_server_info(Implementation::new("perpro", env!("CARGO_PKG_VERSION")))
    }

    /// The earlier revisions send notices unasked.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (server, Some(caller), peer) = (self.server.clone(), self.caller.clone(), context.peer) else { return };
        if self.is_announcing.swap(true, Ordering::Relaxed) {
            return;
        }
        tokio::spawn(async move {
            changes::announce(&server, &caller, || async { peer.notify_tool_list_changed().await.is_ok() }).await;
        });
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.caller.as_ref().map(|_| SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let Some(caller) = &self.caller else { return Ok(()) };
        let notify = || async { context.sink().notify_tool_list_changed().await.is_ok() };
        tokio::select! {
            () = context.cancelled() => Ok(()),
            () = changes::announce(&self.server, caller, notify) => Ok(()),
        }
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let visit = self.visit(&context).await?;
        only_page(page)?;
        let tools = visit.site().tools(&visit.caller).await.map_err(unlisted)?;
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let visit = self.visit(&context).await?;
        let answer = visit.call(&call.name, call.arguments.unwrap_or_default().into());
        result(attend(&context, answer).await?).map(Into::into)
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let visit = self.visit(&context).await?;
        let resources = visible(&visit, page, visit.site().gateway().resources().collect()).await?;
        Ok(ListResourcesResult::with_all_items(resources).with_cache_scope(CacheScope::Private))
    }

    async fn list_resource_templates(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let visit = self.visit(&context).await?;
        let templates = visible(&visit, page, visit.site().gateway().templates().collect()).await?;
        Ok(ListResourceTemplatesResult::with_all_items(templates).with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let visit = self.visit(&context).await?;
        let contents = visit.site().gateway().read(visit.site().perpro(), &visit.caller, &read.uri);
        let unknown = ErrorData::resource_not_found("Unknown resource.", Some(json!({"uri": read.uri})));
        attend(&context, visit.counted(contents)).await?.map(Into::into).map_err(|refusal| refused(refusal, unknown))
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let visit = self.visit(&context).await?;
        let prompts = visible(&visit, page, visit.site().gateway().prompts().collect()).await?;
        Ok(ListPromptsResult::with_all_items(prompts).with_cache_scope(CacheScope::Private))
    }

    async fn get_prompt(
        &self,
        get: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let (visit, arguments) = (self.visit(&context).await?, get.arguments.unwrap_or_default());
        let prompt = visit.site().gateway().prompt(visit.site().perpro(), &visit.caller, &get.name, arguments);
        let unknown = ErrorData::invalid_params("Unknown prompt.", None);
        attend(&context, visit.counted(prompt)).await?.map(Into::into).map_err(|refusal| refused(refusal, unknown))
    }
}

/// An answer in MCP's terms.
pub fn result(answer: Answer) -> Result<CallToolResult, ErrorData> {
    match answer {
        Answer::Data(json) => {
            // The text alone carries JSON that is too deep to read here, or has a number such as `1e999`.
            let data = serde_json::from_str(&json).ok();
            let mut result = CallToolResult::success(vec![ContentBlock::text(json)]);
            result.structured_content = data;
            Ok(result)
        }
        Answer::Result(result) => Ok(*result),
        Answer::Refused(refusal) if refusal.is_hidden() => Err(ErrorData::invalid_params("Unknown tool.", None)),
        Answer::Refused(refusal) => Ok(refusal.into()),
    }
}
