//! An OpenID provider: its metadata and its current keys.

use std::{sync::Arc, time::Duration};

use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::RwLock;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value as Json;
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::{Claims, Rejection, jwt};
use crate::outbound::{self, require_secure};

/// Keys older than this are fetched again, so that a withdrawn key stops working.
const FRESH: Duration = Duration::from_secs(5 * 60);
/// While the provider cannot be reached, keys serve until they are this old.
const USABLE: Duration = Duration::from_secs(60 * 60);
/// The least time between two fetches, however many unknown keys are presented.
const PAUSE: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// Verifies a provider's tokens. It is first contacted when it is first needed.
pub struct Provider {
    issuer: String,
    discovery: Url,
    client: reqwest::Client,
    published: RwLock<Option<Arc<Published>>>,
    /// When the last fetch ended, and its error if it had one. Locked during a fetch.
    attempt: Mutex<Option<(Instant, Option<String>)>>,
}

/// What OpenID discovery says of a provider.
#[derive(Clone, Debug, Deserialize)]
pub struct Metadata {
    issuer: String,
    jwks_uri: Url,
    /// Where a person signs in.
    pub authorization_endpoint: Option<Url>,
    /// Where a code is exchanged for tokens.
    pub token_endpoint: Option<Url>,
}

struct Published {
    metadata: Metadata,
    keys: Vec<Key>,
    fetched: Instant,
}

struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl Provider {
    pub(super) fn new(issuer: &str) -> Result<Self, String> {
        let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let discovery = Url::parse(&discovery).map_err(|error| format!("the issuer is not a URL: {error}"))?;
        require_secure(&discovery)?;
        let client = outbound::client(&discovery, TIMEOUT).map_err(|error| describe(&error))?;
        Ok(Self { issuer: issuer.into(), discovery, client, published: RwLock::default(), attempt: Mutex::default() })
    }

    /// The claims of a token that this provider signed for `audience`, and that is valid now.
    pub async fn verify(&self, audience: &str, token: &str) -> Result<Claims, Rejection> {
        let header = jwt::header(token)?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(Rejection::Invalid(format!("it is signed with {:?}, not with a published key", header.alg)));
        }
        let published = self.published(|published| published.keys.iter().any(|key| key.fits(&header))).await?;
        let mut verdict = None;
        for key in published.keys.iter().filter(|key| key.fits(&header)) {
            match jwt::verify(token, &key.key, header.alg, &self.issuer, audience) {
                Ok(claims) => return Ok(claims),
                Err(rejection) => verdict = Some(rejection),
            }
        }
        Err(verdict.unwrap_or_else(|| {
            let (algorithm, issuer) = (header.alg, jwt::quote(token, "iss"));
            Rejection::Invalid(format!(
                "the provider publishes no {algorithm:?} key with its `kid`; its `iss` is {issuer}"
            ))
        }))
    }

    /// The provider's endpoints.
    pub async fn metadata(&self) -> Result<Metadata, Rejection> {
        Ok(self.published(|_| true).await?.metadata.clone())
    }

    /// A client for the provider's endpoints. It follows no redirect.
    pub fn client(&self) -> &reqwest::Client {
        &self.client
    }

    /// When the keys in use were fetched, unless it is time to fetch them again.
    pub(super) fn fresh_since(&self) -> Option<Instant> {
        self.published.read().as_ref().map(|published| published.fetched).filter(|fetched| fetched.elapsed() < FRESH)
    }

    async fn published(&self, suffices: impl Fn(&Published) -> bool) -> Result<Arc<Published>, Rejection> {
        let usable = || self.published.read().clone().filter(|published| published.fetched.elapsed() < USABLE);
        let mut attempt = match usable().filter(|published| suffices(published)) {
            Some(published) if published.fetched.elapsed() < FRESH => return Ok(published),
            // One caller waits for a refresh, and the others carry on.
            Some(published) => match self.attempt.try_lock() {
                Ok(attempt) => attempt,
                Err(_) => return Ok(published),
            },
            None => self.attempt.lock().await,
        };
        if attempt.as_ref().is_none_or(|(ended, _)| ended.elapsed() >= PAUSE) {
            // Counts even if this caller hangs up during the fetch.
            *attempt = Some((Instant::now(), Some("the last fetch was cut short".into())));
            let error = self.fetch().await.map(|published| *self.published.write() = Some(Arc::new(published))).err();
            error.iter().for_each(|error| tracing::warn!(error, "the OpenID provider's keys could not be fetched"));
            *attempt = Some((Instant::now(), error));
        }
        let error = || attempt.as_ref().and_then(|(_, error)| error.clone()).unwrap_or_default();
        usable().ok_or_else(|| Rejection::Unavailable(error()))
    }

    async fn fetch(&self) -> Result<Published, String> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Json>,
        }
        let metadata: Metadata = self.get(&self.discovery).await?;
        if metadata.issuer != self.issuer {
            return Err(format!("the provider calls itself {:?}; set `issuer` to exactly that", metadata.issuer));
        }
        let endpoints = [&metadata.jwks_uri].into_iter().chain(&metadata.authorization_endpoint);
        endpoints.chain(&metadata.token_endpoint).try_for_each(require_secure)?;
        let KeySet { keys } = self.get(&metadata.jwks_uri).await?;
        Ok(Published {
            metadata,
            keys: keys.into_iter().filter_map(Key::for_signatures).collect(),
            fetched: Instant::now(),
        })
    }

    async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, String> {
        let mut response = self.client.get(url.clone()).send().await.map_err(|error| describe(&error))?;
        if !response.status().is_success() {
            return Err(format!("{url} answered {}", response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_DOCUMENT_BYTES {
                return Err(format!("{url} is larger than {MAX_DOCUMENT_BYTES} bytes"));
            }
        }
        serde_json::from_slice(&body).map_err(|error| format!("{url}: {error}"))
    }
}

impl Key {
    /// Keys for encryption, and of unknown kinds, are passed over (RFC 7517, section 5).
    fn for_signatures(jwk: Json) -> Option<Self> {
        let algorithm = jwk.get("alg").map(Algorithm::deserialize).transpose().ok()?;
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        signs.then_some(Self { id: jwk.common.key_id, algorithm, key })
    }

    fn fits(&self, header: &Header) -> bool {
        (header.kid.is_none() || header.kid == self.id)
            && self.key.family() == header.alg.family()
            && self.algorithm.is_none_or(|algorithm| algorithm == header.alg)
    }
}

fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
