//! The signed statement that tells an endpoint or an HTTP upstream who is calling.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::HeaderValue;
use perpro::{Call, Failure};
use serde::Serialize;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::{Config, Mistake, auth};

pub const HEADER: &str = "perpro-statement";
const LIFETIME_SECONDS: u64 = 60;
const USUAL_BYTES: usize = 512;

/// What surrounds a P-256 scalar in an `ECPrivateKey` (RFC 5915).
const BEFORE_SCALAR: &[u8] = &[0x30, 0x31, 0x02, 0x01, 0x01, 0x04, 0x20];
const AFTER_SCALAR: &[u8] = &[0xa0, 0x0a, 0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];

/// Signs with ES256, which the usual JWT library of every language verifies.
pub struct Signer {
    key: EcdsaKeyPair,
    header: String,
    /// The public key, as a JWK set.
    pub public: Json,
}

#[derive(Serialize)]
struct Claims<'a> {
    iss: &'a str,
    aud: &'a str,
    sub: &'a str,
    act: Actor<'a>,
    tool: &'a str,
    jti: String,
    iat: u64,
    exp: u64,
}

#[derive(Serialize)]
struct Actor<'a> {
    sub: &'a str,
}

impl Signer {
    /// Reads `statement.key` in the site's state folder, making it on first use.
    pub fn open(config: &Config) -> Result<Self, Mistake> {
        let file = config.state_folder().join("statement.key");
        let mistake = |message: String| Mistake { file: file.clone(), line: None, message, fix: None };
        let scalar = auth::secret(&file).map_err(|error| mistake(error.to_string()))?;
        let der = [BEFORE_SCALAR, &scalar, AFTER_SCALAR].concat();
        let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, &der)
            .map_err(|_| mistake("this is not a P-256 key".into()).fix("delete it, and a new one is made"))?;
        let point = key.public_key().as_ref();
        let [x, y] = [1..33, 33..65].map(|part| BASE64.encode(point.get(part).unwrap_or_default()));
        let id = BASE64.encode(Sha256::digest(point));
        Ok(Self {
            header: BASE64.encode(json!({"alg": "ES256", "typ": "JWT", "kid": id}).to_string()),
            public: json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "kid": id, "x": x, "y": y}]}),
            key,
        })
    }

    pub fn sign(&self, call: &Call, audience: &str) -> Result<HeaderValue, Failure> {
        let now = jsonwebtoken::get_current_timestamp();
        let claims = Claims {
            iss: "perpro",
            aud: audience,
            sub: call.subject(),
            act: Actor { sub: call.agent() },
            tool: call.tool(),
            jti: call.id().to_string(),
            iat: now,
            exp: now + LIFETIME_SECONDS,
        };
        let mut token = String::with_capacity(USUAL_BYTES);
        token.extend([&self.header, "."]);
        BASE64.encode_string(serde_json::to_vec(&claims)?, &mut token);
        let signature = self.key.sign(&SystemRandom::new(), token.as_bytes())?;
        token.push('.');
        BASE64.encode_string(signature, &mut token);
        let mut token = HeaderValue::try_from(token)?;
        token.set_sensitive(true);
        Ok(token)
    }
}
