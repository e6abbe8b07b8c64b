//! Tools, resources and prompts that live elsewhere: in MCP servers, and behind HTTP endpoints.
//!
//! The gateway decides nothing. It turns the config into guards, and is the body that the envelope runs.

mod declared;
mod endpoint;
mod fault;
mod load;
mod offer;
mod output;
mod progress;
mod route;
mod sieve;
mod source;
mod statement;
mod template;
mod upstream;
mod web;

use std::{collections::BTreeMap, ptr, sync::Arc, time::Duration};

use futures_util::future::join_all;
use perpro::{Caller, Guard, Perpro, Refusal};
use rmcp::model::{GetPromptResult, Prompt, ReadResourceResult, Resource, ResourceTemplate, Tool};
use serde_json::{Map, Value as Json};

pub use self::progress::{Progress, with_progress};
use self::{
    offer::{Offer, PROMPT},
    route::Route,
    statement::Signer,
    template::Template,
    upstream::{Listing, Upstream},
};
use crate::{Answer, Config, Mistake, Mistakes};

/// A site's upstreams and endpoints, with their lists as they were when it loaded.
///
/// To the policy and the ledger, a resource is named `resource:URI` and a prompt `prompt:NAME`.
#[derive(Default)]
pub struct Gateway {
    upstreams: BTreeMap<String, (Arc<Upstream>, Arc<Listing>)>,
    routes: BTreeMap<String, Route>,
    guards: BTreeMap<String, Guard>,
    /// The resources and prompts that have neither a guard nor an exemption.
    closed: Vec<String>,
    /// The templates among those.
    closed_templates: Vec<Template>,
    signer: Option<Arc<Signer>>,
    /// The connections to endpoints.
    client: Option<web::Client>,
}

impl Gateway {
    /// Starts or reaches each upstream, and reads its lists. Those of `previous` whose config is unchanged are kept.
    pub async fn load(config: &Config, model: &perpro_sql::Model, previous: Option<&Self>) -> Result<Self, Mistakes> {
        load::gateway(config, model, previous).await
    }

    /// The guards that the config declares, with the arguments that each takes.
    pub fn guards(&self) -> impl Iterator<Item = (&str, &Guard)> {
        self.guards.iter().map(|(name, guard)| (name.as_str(), guard))
    }

    /// The name of everything that is on offer, guarded or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.routes.keys().chain(&self.closed).map(String::as_str)
    }

    /// The tools, guarded or not.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.routes.values().filter_map(|route| route.offer.tool())
    }

    /// The resources that are open, each with its name in the policy.
    pub fn resources(&self) -> impl Iterator<Item = (&str, &Resource)> {
        self.offers(Offer::resource)
    }

    /// The resource templates that are open, each with its name in the policy.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &ResourceTemplate)> {
        self.offers(Offer::template)
    }

    /// The prompts that are open, each with its name in the policy.
    pub fn prompts(&self) -> impl Iterator<Item = (&str, &Prompt)> {
        self.offers(Offer::prompt)
    }

    /// Whether there is a tool of this name.
    pub fn serves(&self, tool: &str) -> bool {
        self.tool(tool).is_some()
    }

    /// Calls a tool.
    pub async fn call(&self, perpro: &Perpro, caller: &Caller, tool: &str, arguments: Json) -> Answer {
        run(self.tool(tool), perpro, caller, tool, arguments).await.unwrap_or_else(Answer::Refused)
    }

    /// Reads a resource.
    pub async fn read(&self, perpro: &Perpro, caller: &Caller, uri: &str) -> Result<ReadResourceResult, Refusal> {
        let name = perpro::name::resource(uri);
        let (route, arguments) = self.resource(uri).unzip();
        run(route, perpro, caller, &name, arguments.unwrap_or_default().into()).await
    }

    /// Gets a prompt.
    pub async fn prompt(
        &self,
        perpro: &Perpro,
        caller: &Caller,
        name: &str,
        arguments: Map<String, Json>,
    ) -> Result<GetPromptResult, Refusal> {
        let name = perpro::name::prompt(name);
        run(self.routes.get(&name), perpro, caller, &name, arguments.into()).await
    }

    /// Reads a resource or gets a prompt, by its name in the policy.
    pub async fn get(&self, perpro: &Perpro, caller: &Caller, name: &str, arguments: Json) -> Answer {
        let is_its_own = |route, uri: String| self.resource(&uri).is_some_and(|(owner, _)| ptr::eq(owner, route));
        let route = self.routes.get(name).filter(|it| it.address(&arguments).is_none_or(|uri| is_its_own(*it, uri)));
        let json = match name.starts_with(PROMPT) {
            true => {
                run::<GetPromptResult>(route, perpro, caller, name, arguments).await.map(|it| serde_json::json!(it))
            }
            false => {
                run::<ReadResourceResult>(route, perpro, caller, name, arguments).await.map(|it| serde_json::json!(it))
            }
        };
        json.map_or_else(Answer::Refused, |json| Answer::Data(json.to_string()))
    }

    /// Whether an upstream's lists differ from those that were loaded. Asking also has them read again when that is
    /// due, in the background.
    pub fn changed(&self) -> bool {
        self.upstreams.values().for_each(|(upstream, _)| upstream.refresh());
        self.upstreams.values().any(|(upstream, loaded)| !Arc::ptr_eq(&upstream.listing(), loaded))
    }

    /// The JWK set that verifies `Perpro-Statement` headers, if any are sent.
    pub fn public_keys(&self) -> Option<&Json> {
        self.signer.as_ref().map(|signer| &signer.public)
    }

    /// Stops the children, and ends the sessions.
    pub async fn close(&self) {
        join_all(self.upstreams.values().map(|(upstream, _)| upstream.close())).await;
    }

    fn tool(&self, name: &str) -> Option<&Route> {
        self.routes.get(name).filter(|route| route.offer.tool().is_some())
    }

    /// A URI that two templates match, however its upstream may spell it, belongs to neither. A closed one counts
    /// too, unless it is the more general.
    fn resource(&self, uri: &str) -> Option<(&Route, Map<String, Json>)> {
        let (route, arguments) = self.routes.values().find_map(|route| Some((route, route.matches(uri)?)))?;
        let sent = route.address(&arguments.clone().into())?;
        let is_clear = match arguments.is_empty() {
            true => self.routes.values().filter(|other| other.matches(uri).is_some()).count() == 1,
            false => {
                let mut rivals = self.closed_templates.iter().filter(|it| it.fixed_length() >= route.fixed_length());
                self.routes.values().all(|other| other.resembles(&sent) == ptr::eq(other, route))
                    && !rivals.any(|closed| closed.resembles(&sent))
            }
        };
        is_clear.then_some((route, arguments))
    }

    fn offers<'a, T: 'a>(&'a self, pick: fn(&Offer) -> Option<&T>) -> impl Iterator<Item = (&'a str, &'a T)> {
        self.routes.iter().filter_map(move |(name, route)| Some((name.as_str(), pick(&route.offer)?)))
    }
}

async fn run<T: output::Output>(
    route: Option<&Route>,
    perpro: &Perpro,
    caller: &Caller,
    name: &str,
    arguments: Json,
) -> Result<T, Refusal> {
    match route {
        Some(route) => route.run(perpro, caller, arguments).await,
        None => Err(perpro.refuse(caller, name, arguments).await),
    }
}

/// The most that an upstream may answer. It holds its data twice, and has not been filtered yet.
fn reply_bytes(config: &Config) -> usize {
    config.limits.result_bytes.saturating_mul(4).max(1 << 20)
}

fn seconds(config: &Config, keys: &[&str], seconds: f64) -> Result<Duration, Mistake> {
    let time = (0.01..=86_400.0).contains(&seconds).then(|| Duration::from_secs_f64(seconds));
    time.ok_or_else(|| {
        config.mistake(keys, format_args!("{seconds} seconds is out of range")).fix("choose from 0.01 to 86400")
    })
}
