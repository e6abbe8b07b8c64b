//! A wrapper for any rmcp server.
//!
//! A tool is guarded under its own name, a prompt as `prompt:NAME`, and a resource as `resource:URI`, where the URI
//! may be a template such as `invoice://{id}`.

mod dispatch;
mod extract;
mod handler;
mod offer;
mod request;
mod resources;
mod run;

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{RoleServer, ServerHandler, service::RequestContext};

pub use request::Request;

use self::{offer::Offer, resources::Resources};
use crate::{BuildError, Builder, Caller, Failure, Inventory, Perpro, Refusal};

/// An rmcp server whose tools, prompts and resources go through Perpro. Serve it in place of the server itself.
///
/// Until it has a [`resolver`](Self::resolver) or a [`caller`](Self::caller), every call is denied.
#[derive(Clone)]
#[must_use]
pub struct Guarded<S> {
    server: S,
    perpro: Perpro,
    inventory: Arc<Inventory>,
    resources: Arc<Resources>,
    resolver: Option<Resolver>,
    observer: Option<Observer>,
}

type Resolver = Arc<dyn Fn(Request) -> BoxFuture<'static, Result<Caller, Failure>> + Send + Sync>;
type Observer = Arc<dyn Fn(&str, &Refusal) + Send + Sync>;

impl Builder {
    /// Builds, and wraps `server`. The server is asked what it offers, so that its tools' schemas are enforced and
    /// a policy can read their arguments.
    pub async fn wrap<S: ServerHandler>(mut self, server: S) -> Result<Guarded<S>, BuildError> {
        let offer = Offer::of(&server).await;
        for (name, guard) in self.guards.iter_mut().filter(|(_, guard)| guard.schema.is_none()) {
            let listed = offer.tools.iter().find(|tool| *tool.name == **name).cloned();
            guard.schema = listed.or_else(|| server.get_tool(name)).map(|tool| tool.input_schema);
        }
        let perpro = self.build().await?;
        let resources = Arc::new(Resources::new(&perpro));
        let inventory = Arc::new(perpro.inventory(offer.names(&resources)).lacking(offer.unread));
        Ok(Guarded { server, perpro, inventory, resources, resolver: None, observer: None })
    }
}

impl<S> Guarded<S> {
    /// Finds the caller of each request. If it fails or panics, the call is denied with `no_principal`.
    pub fn resolver<F>(self, resolve: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Caller, Failure>> + Send + 'static,
    {
        Self { resolver: Some(Arc::new(move |request| resolve(request).boxed())), ..self }
    }

    /// One caller for every request, as over stdio. Over HTTP, anyone who can connect would be this caller.
    pub fn caller(self, caller: Caller) -> Self {
        self.resolver(move |_| std::future::ready(Ok(caller.clone())))
    }

    /// Shows each refusal to the host, with the name that was called. Its `source` is a tool's own error, which may
    /// hold data, and which Perpro therefore neither sends nor logs.
    pub fn on_refusal(self, observe: impl Fn(&str, &Refusal) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observe)), ..self }
    }

    /// The same guards around another instance of the server, such as one for a new session.
    pub fn around(&self, server: S) -> Self {
        let Self { perpro, inventory, resources, resolver, observer, .. } = self;
        let (resolver, observer) = (resolver.clone(), observer.clone());
        Self {
            server,
            perpro: perpro.clone(),
            inventory: inventory.clone(),
            resources: resources.clone(),
            resolver,
            observer,
        }
    }

    /// How each name that the server listed is covered.
    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Its delegations, its ledger and [`invoke`](Perpro::invoke).
    pub fn perpro(&self) -> &Perpro {
        &self.perpro
    }

    async fn resolve(&self, context: &RequestContext<RoleServer>) -> Caller {
        if let Some(dispatch::Chosen(caller)) = context.extensions.get() {
            return caller.clone();
        }
        let Some(resolver) = &self.resolver else { return Caller::default() };
        let resolved = AssertUnwindSafe(async { resolver(Request(context.clone())).await }).catch_unwind().await;
        resolved.ok().and_then(Result::ok).unwrap_or_default()
    }
}

impl<S> fmt::Debug for Guarded<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guarded").field("inventory", &self.inventory).finish_non_exhaustive()
    }
}
