//! The secret that authenticates entries and the head.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::Malformed;

/// A secret key. It shows only as its fingerprint.
#[derive(Clone)]
pub struct Key {
    hmac: Hmac<Sha256>,
    fingerprint: Fingerprint,
}

/// The public name of a key: 16 hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(#[serde(with = "crate::as_hex")] pub [u8; 8]);

/// What a MAC is for. Its byte comes first, so that no MAC can stand in for one of another kind.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Fingerprint = 0,
    Entry = 1,
    Head = 2,
    Digest = 3,
    Signing = 4,
}

impl Key {
    /// The key with this secret, which is at least 32 bytes. Space around it, and a BOM, are not part of it.
    pub fn new(secret: impl AsRef<[u8]>) -> Result<Self, Malformed> {
        let secret = secret.as_ref();
        let secret = secret.strip_prefix("\u{feff}".as_bytes()).unwrap_or(secret).trim_ascii();
        let hmac = Hmac::new_from_slice(secret).ok().filter(|_| secret.len() >= 32);
        let hmac = hmac.ok_or(Malformed("a key must be at least 32 bytes: make one with `openssl rand -hex 32`"))?;
        Ok(Self::with(hmac))
    }

    /// A key whose secret is kept nowhere.
    pub fn random() -> Self {
        Self::with(KeyInit::new(&rand::random::<[u8; 64]>().into()))
    }

    /// A new secret.
    pub fn generate() -> String {
        hex::encode(rand::random::<[u8; 32]>())
    }

    /// Its public name.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// A digest of `bytes` that nobody without the key can make or test a guess against.
    pub fn digest(&self, bytes: &[u8]) -> [u8; 32] {
        self.mac(Purpose::Digest, &[bytes])
    }

    pub(crate) fn mac(&self, purpose: Purpose, parts: &[&[u8]]) -> [u8; 32] {
        self.over(purpose, parts).finalize().into_bytes().into()
    }

    pub(crate) fn made(&self, mac: &[u8], purpose: Purpose, parts: &[&[u8]]) -> bool {
        self.over(purpose, parts).verify_slice(mac).is_ok()
    }

    fn with(hmac: Hmac<Sha256>) -> Self {
        let key = Self { hmac, fingerprint: Fingerprint::default() };
        Self { fingerprint: Fingerprint::of(&key.mac(Purpose::Fingerprint, &[])), ..key }
    }

    #[inline]
    fn over(&self, purpose: Purpose, parts: &[&[u8]]) -> Hmac<Sha256> {
        let mut hmac = self.hmac.clone();
        hmac.update(&[purpose as u8]);
        parts.iter().for_each(|part| hmac.update(part));
        hmac
    }
}

impl Fingerprint {
    pub(crate) fn of(hash: &[u8; 32]) -> Self {
        Self(hash.first_chunk().copied().unwrap_or_default())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({})", self.fingerprint)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
