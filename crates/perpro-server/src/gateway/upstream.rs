//! The MCP servers that Perpro stands in front of.

mod child;
mod children;
mod events;
mod http;
mod input;
mod lines;
mod listing;
mod message;
mod outcome;
mod session;
mod slot;
mod stdio;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::RwLock;
use tokio::{sync::Mutex, time::Instant};

use self::{
    child::Launch,
    children::Children,
    http::Address,
    session::{Session, Target},
    slot::Slot,
};
pub use self::{
    http::mirror_arguments,
    listing::Listing,
    message::{Params, Reply, Request},
    outcome::Outcome,
};
use super::{fault::Fault, reply_bytes, seconds, web};
use crate::{Config, Mistake, config::UpstreamConfig};

pub struct Upstream {
    pub config: UpstreamConfig,
    /// The origin of its URL, if it has one.
    pub audience: Option<String>,
    link: Arc<Link>,
    sessions: Sessions,
    listing: RwLock<Arc<Listing>>,
    /// When the lists were last read. Held while they are.
    listed: Arc<Mutex<Instant>>,
    refresh: Duration,
}

/// What all of an upstream's sessions have in common.
pub struct Link {
    name: String,
    timeout: Duration,
    reply_bytes: usize,
    may_have_changed: AtomicBool,
}

enum Sessions {
    Shared(Arc<Slot>),
    Personal(Arc<Children>),
}

impl Upstream {
    /// Starts or reaches the upstream, and reads its lists.
    pub async fn connect(site: &Config, name: &str, config: &UpstreamConfig) -> Result<Arc<Self>, Mistake> {
        let time = |key, value| seconds(site, &["upstreams", name, key], value);
        let link = Arc::new(Link {
            name: name.into(),
            timeout: time("timeout_seconds", config.timeout_seconds)?,
            reply_bytes: reply_bytes(site),
            may_have_changed: false.into(),
        });
        let (refresh, idle) =
            (time("refresh_seconds", config.refresh_seconds)?, time("idle_seconds", config.idle_seconds)?);
        let (audience, sessions) = match target(site, name, config)? {
            Target::Child(launch) if launch.is_personal() => {
                (None, Sessions::Personal(Children::new(launch, link.clone(), config.max_children.get(), idle)))
            }
            target => {
                let audience = if let Target::Url(address) = &target {
                    Some(address.url.origin().ascii_serialization())
                } else {
                    None
                };
                (audience, Sessions::Shared(Arc::new(Slot::new(target, link.clone()))))
            }
        };
        let listed = Arc::new(Instant::now().into());
        let upstream =
            Self { config: config.clone(), audience, link, sessions, listing: RwLock::default(), listed, refresh };
        match upstream.read_lists().await {
            Ok(()) => Ok(Arc::new(upstream)),
            Err(fault) => Err(site.mistake(&["upstreams", name], format_args!("upstream `{name}`: {fault}"))),
        }
    }

    pub fn name(&self) -> &str {
        &self.link.name
    }

    /// Whether a reloaded site can go on using this.
    pub fn suits(&self, site: &Config, config: &UpstreamConfig) -> bool {
        self.config == *config && self.link.reply_bytes == reply_bytes(site)
    }

    /// The lists as last read. It is the same `Arc` for as long as they are the same.
    pub fn listing(&self) -> Arc<Listing> {
        self.listing.read().clone()
    }

    /// Reads the lists again in the background, if it is time to.
    pub fn refresh(self: &Arc<Self>) {
        let Ok(mut listed) = self.listed.clone().try_lock_owned() else { return };
        let is_old = matches!(self.sessions, Sessions::Shared(_)) && listed.elapsed() >= self.refresh;
        if self.link.may_have_changed.load(Relaxed) || is_old {
            let upstream = self.clone();
            tokio::spawn(async move {
                if let Err(fault) = upstream.read_lists().await {
                    tracing::warn!(upstream = upstream.name(), error = fault.for_log(), "its last lists stay in force");
                }
                *listed = Instant::now();
            });
        }
    }

    /// Asks on the subject's behalf. Only a request without effects is ever sent a second time.
    pub async fn request(&self, subject: &str, request: &Request<'_>, has_effects: bool) -> Reply {
        let slot = match &self.sessions {
            Sessions::Shared(slot) => slot.clone(),
            Sessions::Personal(children) => children.of(subject).await?,
        };
        match slot.session().await?.request(request).await {
            Err(Fault::Lost | Fault::SessionEnded) if !has_effects => slot.session().await?.request(request).await,
            reply => reply,
        }
    }

    pub async fn close(&self) {
        match &self.sessions {
            Sessions::Shared(slot) => slot.close().await,
            Sessions::Personal(children) => children.close().await,
        }
    }

    async fn read_lists(&self) -> Result<(), Fault> {
        let session = match &self.sessions {
            Sessions::Shared(slot) => slot.session().await,
            Sessions::Personal(children) => {
                Session::open(&Target::Child(children.launch.of_nobody()), &self.link).await.map(Arc::new)
            }
        };
        self.link.may_have_changed.store(false, Relaxed);
        let listing = Listing::read(&*session?).await?;
        if listing != *self.listing() {
            *self.listing.write() = Arc::new(listing);
        }
        Ok(())
    }
}

impl Link {
    fn mark_changed(&self) {
        self.may_have_changed.store(true, Relaxed);
    }
}

fn target(site: &Config, name: &str, config: &UpstreamConfig) -> Result<Target, Mistake> {
    let mistake = |key, message: String| site.mistake(&["upstreams", name, key], message);
    match (&config.url, config.command.is_empty()) {
        (None, false) if config.headers.is_empty() => {
            let base = std::path::absolute(site.path(".")).map_err(|error| mistake("command", error.to_string()))?;
            Ok(Target::Child(Launch::new(config, base)))
        }
        (Some(url), true) if config.env.is_empty() && config.folder.is_none() => {
            if config.headers.values().chain([url]).any(|text| text.contains(child::PRINCIPAL)) {
                let mistake = mistake("url", "`{principal}` works only with a `command`".into());
                return Err(mistake.fix("have the server read the principal from the Perpro-Statement header"));
            }
            let headers = config.headers.iter().map(|(name, value)| web::header(name, value));
            Ok(Target::Url(Box::new(Address {
                url: web::url(url).map_err(|error| mistake("url", error))?,
                headers: headers.collect::<Result<_, _>>().map_err(|error| mistake("headers", error))?,
                client: web::Client::new().map_err(|error| mistake("url", error.to_string()))?,
            })))
        }
        _ => Err(mistake("", format!("upstream `{name}` is either a program or a URL"))
            .fix("give it `command` (with `env` and `folder`), or `url` (with `headers`)")),
    }
}
