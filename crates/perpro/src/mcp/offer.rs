//! Everything that a server lists.

use std::collections::HashSet;

use futures_util::{sink, stream};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, ErrorCode, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, Prompt, RequestId, Resource, ResourceTemplate, Tool,
    },
    service::{RequestContext, serve_directly},
};

use super::Resources;
use crate::name;

const MAX_PAGES: usize = 1000;

#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    pub templates: Vec<ResourceTemplate>,
    /// The lists that the server failed to give.
    pub unread: Vec<&'static str>,
}

/// One page of a list.
pub trait Page {
    type Item;

    /// Its items, and the cursor of the next page.
    fn split(self) -> (Vec<Self::Item>, Option<String>);

    /// The only page of a list that depends on the caller.
    fn private(items: Vec<Self::Item>) -> Self;
}

impl Offer {
    /// Asks the server itself, so that no list has to be kept by hand.
    pub async fn of(server: &impl ServerHandler) -> Self {
        let ((_peer, context), mut offer) = (detached(), Self::default());
        let context = || context.clone();
        offer.tools = offer.read("tools", all(|page| server.list_tools(page, context())).await);
        offer.prompts = offer.read("prompts", all(|page| server.list_prompts(page, context())).await);
        offer.resources = offer.read("resources", all(|page| server.list_resources(page, context())).await);
        let templates = all(|page| server.list_resource_templates(page, context())).await;
        offer.templates = offer.read("resource templates", templates);
        offer
    }

    fn read<T>(&mut self, list: &'static str, answer: Result<Vec<T>, ErrorData>) -> Vec<T> {
        answer.unwrap_or_else(|error| {
            if error.code != ErrorCode::METHOD_NOT_FOUND {
                tracing::warn!(list, %error, "the server did not give a list, so its inventory is incomplete");
                self.unread.push(list);
            }
            Vec::new()
        })
    }

    /// The names that these are guarded under, or would be.
    pub fn names(&self, declared: &Resources) -> Vec<String> {
        let covering = |uri: &str| declared.covering(uri).map_or(name::resource(uri), |(name, _)| name.into());
        let tools = self.tools.iter().map(|tool| tool.name.to_string());
        let prompts = self.prompts.iter().map(|prompt| name::prompt(&prompt.name));
        let templates = self.templates.iter().map(|template| name::resource(&template.uri_template));
        let resources = self.resources.iter().map(|resource| covering(&resource.uri));
        tools.chain(prompts).chain(templates).chain(resources).collect()
    }
}

/// The context of a request that no client made, with the running service that its peer needs.
pub fn detached() -> (impl Sized, RequestContext<RoleServer>) {
    struct Nobody;
    impl ServerHandler for Nobody {}
    let running = serve_directly(Nobody, (sink::drain(), stream::empty()), None);
    let context = RequestContext::new(RequestId::Number(0), running.peer().clone());
    (running, context)
}

/// The items of every page. The server's cursors stay here, as they may tell of what the caller cannot see.
pub async fn all<P: Page, F: Future<Output = Result<P, ErrorData>>>(
    list: impl Fn(Option<PaginatedRequestParams>) -> F,
) -> Result<Vec<P::Item>, ErrorData> {
    let (mut items, mut seen, mut page) = (Vec::new(), HashSet::new(), None);
    loop {
        let (more, cursor) = list(page).await?.split();
        items.extend(more);
        let Some(cursor) = cursor else { return Ok(items) };
        if !seen.insert(cursor.clone()) || seen.len() > MAX_PAGES {
            return Err(ErrorData::internal_error("The server's list does not end.", None));
        }
        page = Some(PaginatedRequestParams::default().with_cursor(Some(cursor)));
    }
}

macro_rules! pages {
    ($($page:ty => $items:ident: $item:ty),*) => {$(
        impl Page for $page {
            type Item = $item;

            fn split(self) -> (Vec<$item>, Option<String>) {
                (self.$items, self.next_cursor)
            }

            fn private(items: Vec<$item>) -> Self {
                Self::with_all_items(items).with_cache_scope(CacheScope::Private)
            }
        }
    )*};
}

pages!(ListToolsResult => tools: Tool, ListResourcesResult => resources: Resource);
pages!(ListPromptsResult => prompts: Prompt, ListResourceTemplatesResult => resource_templates: ResourceTemplate);
