//! From the config and the upstreams' lists to guards and routes.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::join_all;
use perpro_sql::{Model, did_you_mean};

use super::{
    Gateway,
    declared::Declared,
    offer::{Offer, RESOURCE},
    route::Route,
    source::Source,
    statement::Signer,
    template::Template,
    upstream::Upstream,
    web,
};
use crate::{Config, Mistake, Mistakes};

/// Each name, with the upstreams that offer it.
type Offers = BTreeMap<String, Vec<(Arc<Upstream>, Offer)>>;

pub async fn gateway(config: &Config, model: &Model, previous: Option<&Gateway>) -> Result<Gateway, Mistakes> {
    let mut gateway = Gateway::default();
    let connected = join_all(config.upstreams.iter().map(|(name, wanted)| async move {
        match previous.and_then(|previous| previous.upstreams.get(name)) {
            Some((upstream, _)) if upstream.suits(config, wanted) => Ok(upstream.clone()),
            _ => Upstream::connect(config, name, wanted).await,
        }
    }));
    let mut offers = Offers::new();
    for upstream in all(connected.await)? {
        let listing = upstream.listing();
        for offer in Offer::all(&listing, &upstream.config.prefix) {
            offers.entry(offer.name()).or_default().push((upstream.clone(), offer));
        }
        gateway.upstreams.insert(upstream.name().into(), (upstream, listing));
    }
    if config.tools.values().any(|tool| tool.http.is_some()) {
        gateway.client = Some(web::Client::new().map_err(|error| config.mistake(&["tools"], error))?);
    }
    if gateway.client.is_some() || config.upstreams.values().any(|upstream| upstream.url.is_some()) {
        gateway.signer = Some(Arc::new(Signer::open(config)?));
    }
    let clashes = offers.iter().filter_map(|(name, offered)| clash(config, name, offered));
    // An upstream that adds a name later must not stop the site. The name goes to its guard, or to nobody.
    match previous {
        None => drop(all(clashes.map(Err::<(), _>))?),
        Some(_) => clashes.for_each(|clash| tracing::warn!("{}", clash.message)),
    }
    all(Declared::all(config).map(|declared| gateway.declare(&declared, model, &mut offers, previous)))?;
    offers
        .into_iter()
        .filter(|(name, _)| !config.tools.contains_key(name))
        .for_each(|(name, offered)| gateway.pass(config, name, offered));
    // A listed resource is open if a template that is open serves it.
    let is_served = |name: &str| name.strip_prefix(RESOURCE).is_some_and(|uri| gateway.resource(uri).is_some());
    gateway.closed = gateway.closed.iter().filter(|name| !is_served(name)).cloned().collect();
    all(gateway.resources().map(|(_, resource)| unshadowed(config, &gateway, &resource.uri)))?;
    Ok(gateway)
}

/// A template could reach a resource under another spelling of its URI, and so skip its guard.
fn unshadowed(config: &Config, gateway: &Gateway, uri: &str) -> Result<(), Mistake> {
    let mut templates = gateway.templates().map(|(_, template)| &template.uri_template);
    templates.find(|template| Template::new(template).read(uri).is_some()).map_or(Ok(()), |template| {
        let message = format!("`{uri}` is also opened by the template `{template}`");
        Err(config.mistake(&["resources", uri], message).fix("open only the template, and put a rule on its arguments"))
    })
}

impl Gateway {
    fn declare(
        &mut self,
        declared: &Declared<'_>,
        model: &Model,
        offers: &mut Offers,
        previous: Option<&Self>,
    ) -> Result<(), Mistake> {
        declared.check()?;
        let name = declared.name();
        let bound = match (&declared.tool.upstream, &self.client) {
            (Some(wanted), _) => self.bind(declared, wanted, offers.remove(&name).unwrap_or_default())?,
            (None, Some(client)) => declared.endpoint(client.clone())?,
            (None, None) => None,
        };
        let sieve = declared.sieve(model)?;
        // A policy that names the arguments of a tool which has gone must still load.
        let last = || previous?.guards.get(&name)?.schema().cloned();
        let schema = bound.as_ref().map(|(_, offer)| offer.schema()).or_else(last);
        let guard = declared.guard(schema, bound.as_ref().map(|(source, _)| source));
        match bound {
            Some((source, offer)) => {
                let route = Route::new(declared.config, source, offer, self.signer.clone());
                self.routes.insert(name.clone(), route.under(declared.tool, sieve, model));
            }
            None => tracing::warn!(guard = name, "its upstream has nothing of this name"),
        }
        self.guards.insert(name, guard);
        Ok(())
    }

    fn bind(
        &self,
        declared: &Declared<'_>,
        wanted: &str,
        offered: Vec<(Arc<Upstream>, Offer)>,
    ) -> Result<Option<(Source, Offer)>, Mistake> {
        let Some((upstream, _)) = self.upstreams.get(wanted) else {
            let meant = did_you_mean(wanted, self.upstreams.keys());
            let fix = meant.map_or(format!("add [upstreams.{wanted}]"), |meant| format!("write `{meant}`"));
            return Err(declared.mistake("upstream", format_args!("there is no upstream `{wanted}`")).fix(fix));
        };
        let listed = offered.into_iter().find(|(from, _)| from.name() == wanted).map(|(_, offer)| offer);
        let offer = listed.or_else(|| declared.name().strip_prefix(RESOURCE).map(Offer::unlisted));
        Ok(offer.map(|offer| (Source::upstream(upstream.clone(), &offer), offer)))
    }

    /// Routes what has no guard. The envelope decides about a tool; a resource or a prompt needs an exemption.
    fn pass(&mut self, config: &Config, name: String, offered: Vec<(Arc<Upstream>, Offer)>) {
        let template = offered.iter().find_map(|(_, offer)| offer.template()).map(|it| Template::new(&it.uri_template));
        match <[_; 1]>::try_from(offered) {
            Ok([(upstream, offer)]) if offer.tool().is_some() || config.exemptions.contains_key(&name) => {
                let route = Route::new(config, Source::upstream(upstream, &offer), offer, self.signer.clone());
                self.routes.insert(name, route);
            }
            _ => {
                self.closed.push(name);
                self.closed_templates.extend(template);
            }
        }
    }
}

/// Resources have no prefix to part them, so theirs is settled by the guard.
fn clash(config: &Config, name: &str, offered: &[(Arc<Upstream>, Offer)]) -> Option<Mistake> {
    let (upstream, _) = offered.last().filter(|_| !name.starts_with(RESOURCE))?;
    let other = match offered {
        [(other, _), _, ..] => format!("upstream `{}`", other.name()),
        _ => config.tools.get(name).filter(|tool| tool.upstream.is_none()).map(|_| "this config".to_owned())?,
    };
    let message = format!("both {other} and upstream `{}` have `{}`", upstream.name(), name.escape_debug());
    Some(
        config.mistake(&["upstreams", upstream.name()], message).fix(format!(r#"add prefix = "{}_""#, upstream.name())),
    )
}

fn all<T>(results: impl IntoIterator<Item = Result<T, Mistake>>) -> Result<Vec<T>, Mistakes> {
    let mut mistakes = Vec::new();
    let values =
        results.into_iter().filter_map(|result| result.map_err(|mistake| mistakes.push(mistake)).ok()).collect();
    if mistakes.is_empty() { Ok(values) } else { Err(Mistakes(mistakes)) }
}
