//! Changes a ledger's keys.

use perpro_ledger::{Key, Keys, SigningKey};

use crate::{Error, Result, Role, Store, anchor, authority};

impl Store {
    /// Goes over to new keys, and gives them. The change is an entry under the old key, and its checkpoint is signed
    /// by both the old signing key and the new.
    ///
    /// A key that is configured changes to the first of its list. One that Perpro made is made anew.
    pub async fn rotate(&self, roles: &[Role]) -> Result<Keys> {
        let (settings, used) = (self.settings(), self.ledger().keys().await?);
        let mut batch = self.lock().await?;
        let (mut keys, mut key) = (batch.head.state.keys.clone(), batch.key.clone());
        let old_signer = anchor::signer(settings, &batch.head);
        for &role in roles {
            // An earlier rotation may have been interrupted after it committed.
            role.settle(settings, |key| role.is_in(&keys, key))?;
            let next = role.next(settings)?;
            if used.iter().any(|(_, used)| role.is_in(used, &next)) {
                let list = if role == Role::Ledger { "keys" } else { "signing_keys" };
                return Err(Error::Invalid(format!(
                    "to rotate, put a key never used before first in `[ledger] {list}`"
                )));
            }
            match role {
                Role::Ledger => (keys.key, key) = (next.fingerprint(), next),
                Role::Signing => keys.signer = SigningKey::new(&next).public(),
            }
        }
        if roles.contains(&Role::Ledger) {
            // They are bound to calls by digests under the old key, so no call will match them again.
            authority::void_approvals(&mut batch).await?;
        }
        batch.change_keys(keys.clone(), key);
        let (checkpoint, signer) = (batch.head.checkpoint(), anchor::signer(settings, &batch.head)?);
        batch.commit().await?;
        let signed = match old_signer {
            Ok(old) if old.public() != keys.signer => checkpoint.sign(&old).cosign(&signer),
            _ => checkpoint.sign(&signer),
        };
        self.anchor.publish(&self.shared, &signed).await?;
        roles.iter().try_for_each(|role| role.settle(settings, |key| role.is_in(&keys, key)))?;
        Ok(keys)
    }
}

impl Role {
    fn is_in(self, keys: &Keys, key: &Key) -> bool {
        match self {
            Self::Ledger => keys.key == key.fingerprint(),
            Self::Signing => keys.signer == SigningKey::new(key).public(),
        }
    }
}
