//! The `[webhook]` section.

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Sha256;
use url::Url;

use crate::{Config, Mistake, outbound::require_secure};

const MIN_SECRET_BYTES: usize = 24;

/// Where pending approvals are announced.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    /// The address to post to: https, or http on loopback.
    url: String,
    /// What signs each announcement: `whsec_` and at least 24 random bytes in base64.
    secret: String,
}

/// Settings that were checked.
pub struct Webhook {
    pub url: Url,
    key: Hmac<Sha256>,
}

impl Webhook {
    /// The site's webhook, if it has one. No mistake repeats a value: an address is often a secret too.
    pub fn of(config: &Config) -> Result<Option<Self>, Mistake> {
        let Some(WebhookSettings { url, secret }) = &config.webhook else { return Ok(None) };
        let url = Url::parse(url).ok().filter(|url| require_secure(url).is_ok()).ok_or_else(|| {
            config.mistake(&["webhook", "url"], "a webhook must use https; plain http is accepted on loopback only")
        })?;
        let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).unwrap_or_default();
        let key = Hmac::new_from_slice(&bytes).ok().filter(|_| bytes.len() >= MIN_SECRET_BYTES).ok_or_else(|| {
            let mistake = config.mistake(&["webhook", "secret"], "the secret must be at least 24 bytes, in base64");
            mistake.fix("make one with `openssl rand -base64 32`")
        })?;
        Ok(Some(Self { url, key }))
    }

    /// The `webhook-signature` header of Standard Webhooks.
    pub fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        let signed = self.key.clone().chain_update(format!("{id}.{timestamp}.{body}"));
        format!("v1,{}", BASE64_STANDARD.encode(signed.finalize().into_bytes()))
    }
}

impl std::fmt::Debug for WebhookSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WebhookSettings").finish_non_exhaustive()
    }
}
