//! Bearer tokens: the site's own, or an OpenID provider's.

mod identity;
mod jwt;
mod key;
mod provider;

use std::time::Duration;

use jsonwebtoken::get_current_timestamp;
use perpro::Caller;
use quick_cache::{Weighter, sync::Cache};
use serde_json::{Map, Value as Json, json};
use tokio::time::Instant;

pub(crate) use self::key::secret;
pub use self::{
    identity::Identity,
    key::SigningKey,
    provider::{Metadata, Provider},
};
use crate::{Config, Mistake};

/// The audience of the local tokens that agents call tools with.
pub const AGENTS: &str = "perpro-agent";

const MAX_TOKEN_BYTES: usize = 16 << 10;
const CACHED_TOKEN_BYTES: u64 = 4 << 20;

/// What a token says.
pub type Claims = Map<String, Json>;

/// Why a token was not accepted. The text is for the operator's log, and never holds the token.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    /// The token is at fault.
    #[error("{0}")]
    Invalid(String),
    /// The token lacks a required scope.
    #[error("it lacks the scope {0:?}")]
    Scope(String),
    /// The provider's keys are not at hand, so no token can be judged.
    #[error("the provider's keys are unavailable: {0}")]
    Unavailable(String),
}

/// Turns agents' tokens into callers.
pub struct Tokens {
    identity: Identity,
    signer: Signer,
    verified: Cache<String, Verified, ByLength>,
}

enum Signer {
    Local(SigningKey),
    Provider { provider: Box<Provider>, audience: String },
}

#[derive(Clone)]
struct Verified {
    caller: Caller,
    expiry: u64,
    /// Which fetch of the provider's keys verified it. A later one may have withdrawn the key.
    keys: Option<Instant>,
}

#[derive(Clone)]
struct ByLength;

/// A local token with which the caller's agent acts for its subject, with its claims.
pub fn issue(config: &Config, caller: &Caller, lifetime: Duration) -> Result<String, Mistake> {
    let Signer::Local(key) = Signer::new(config)? else {
        let mistake = config.mistake(&["identity", "issuer"], "this site accepts only its OpenID provider's tokens");
        return Err(mistake.fix("get a token from the provider, or use `perpro call`"));
    };
    let mut claims = Claims::clone(&caller.claims);
    claims.insert("sub".into(), json!(caller.subject));
    claims.insert("act".into(), json!({ "sub": caller.agent }));
    match key.sign(AGENTS, claims, lifetime) {
        Ok(token) if token.len() <= MAX_TOKEN_BYTES => Ok(token),
        Ok(_) => Err(config.mistake(&[], format_args!("the token would be longer than {MAX_TOKEN_BYTES} bytes"))),
        Err(error) => Err(config.mistake(&[], error)),
    }
}

impl Tokens {
    /// Accepts the tokens that `[identity]` asks for.
    pub fn new(config: &Config) -> Result<Self, Mistake> {
        let verified = Cache::with_weighter(4096, CACHED_TOKEN_BYTES, ByLength);
        Ok(Self { identity: config.identity.clone(), signer: Signer::new(config)?, verified })
    }

    /// Who bears this token.
    pub async fn caller(&self, token: &str) -> Result<Caller, Rejection> {
        let keys = self.provider().and_then(Provider::fresh_since);
        let cacheable = keys.is_some() || self.provider().is_none();
        if let Some(known) = self.verified.get(token)
            && known.keys == keys
            && get_current_timestamp() < known.expiry
        {
            return Ok(known.caller);
        }
        // Boxed, to keep the future of every other call small.
        let claims = Box::pin(self.verify(token)).await?;
        let caller = self.identity.caller(&claims);
        if cacheable {
            self.verified.insert(token.into(), Verified { caller: caller.clone(), expiry: jwt::expiry(&claims), keys });
        }
        Ok(caller)
    }

    /// The OpenID provider, if the site has one.
    pub fn provider(&self) -> Option<&Provider> {
        match &self.signer {
            Signer::Local(_) => None,
            Signer::Provider { provider, .. } => Some(provider),
        }
    }

    async fn verify(&self, token: &str) -> Result<Claims, Rejection> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Rejection::Invalid(format!("it is longer than {MAX_TOKEN_BYTES} bytes")));
        }
        let claims = match &self.signer {
            Signer::Local(key) => key.verify(AGENTS, token)?,
            Signer::Provider { provider, audience } => provider.verify(audience, token).await?,
        };
        match self.identity.missing_scope(&claims) {
            Some(scope) => Err(Rejection::Scope(scope.clone())),
            None => Ok(claims),
        }
    }
}

impl Signer {
    fn new(config: &Config) -> Result<Self, Mistake> {
        let Identity { issuer, audience, subject_claim, agent_claim, scopes, .. } = &config.identity;
        let Some(issuer) = issuer else {
            let set = [audience.is_some(), subject_claim.is_some(), agent_claim.is_some(), !scopes.is_empty()];
            return match ["audience", "subject_claim", "agent_claim", "scopes"].iter().zip(set).find(|(_, set)| *set) {
                Some((key, _)) => Err(config
                    .mistake(&["identity", key], format_args!("`{key}` applies to an OpenID provider's tokens"))
                    .fix("set `issuer` too, or remove this key")),
                None => SigningKey::open(config).map(Self::Local),
            };
        };
        // RFC 6749, section 3.3. They are written into a header.
        let allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
        if let Some(scope) = scopes.iter().find(|scope| scope.is_empty() || !scope.bytes().all(allowed)) {
            let mistake = config.mistake(&["identity", "scopes"], format_args!("{scope:?} is not a scope"));
            return Err(mistake.fix("list each scope as a string of its own"));
        }
        let at_issuer = |message| config.mistake(&["identity", "issuer"], message);
        let audience = audience.clone().filter(|audience| !audience.is_empty()).ok_or_else(|| {
            at_issuer("without an audience, a token meant for any other service would be accepted".to_owned())
                .fix("add `audience = ...`, as the provider writes it in `aud`")
        })?;
        if config.console.client_id.as_ref() == Some(&audience) {
            let message = "this is also `[identity] audience`, so a sign-in's ID token would pass as an agent's token";
            return Err(config.mistake(&["console", "client_id"], message).fix("give the console a client of its own"));
        }
        Ok(Self::Provider { provider: Box::new(Provider::new(issuer).map_err(at_issuer)?), audience })
    }
}

impl Weighter<String, Verified> for ByLength {
    fn weight(&self, token: &String, _: &Verified) -> u64 {
        token.len() as u64
    }
}
