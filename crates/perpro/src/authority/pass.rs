//! Proof that the delegations let a call start.

use perpro_ledger::{Phase, Receipt};
use perpro_policy::{Filter, Name, RecordType, Value, field};
use perpro_store::authority::Admitted;

use super::Mark;

/// The delegations let a call start. It must be settled before any result leaves.
#[derive(Debug)]
#[must_use]
pub struct Pass {
    pub(super) basis: Basis,
    pub(super) admitted: Admitted,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Basis {
    /// Nothing is recorded yet. The call's one entry goes in only while the delegations are at this version.
    Presumed(u64),
    Recorded(Receipt),
}

impl Pass {
    /// The entry that began the call, if it has one.
    pub fn begun(&self) -> Option<Receipt> {
        match self.basis {
            Basis::Presumed(_) => None,
            Basis::Recorded(receipt) => Some(receipt),
        }
    }

    /// What the call's last entry says of its delegations.
    pub fn mark(&self) -> Mark<'_> {
        Mark::admitting(&self.admitted, self.begun().map_or(Phase::Whole, Phase::End))
    }

    /// Whether some type is delegated only in part.
    pub fn is_narrowed(&self) -> bool {
        !self.admitted.narrowed.is_empty()
    }

    /// The delegated records of a type that is delegated only in part.
    pub fn narrow(&self, name: &str, record_type: &RecordType) -> Option<Filter> {
        let keys = self.admitted.narrowed.get(name)?.iter().filter_map(|id| key(record_type, id));
        Some(match record_type.key.as_slice() {
            [only] => field(only.clone()).one_of(keys.flatten()),
            columns => {
                Filter::any(keys.map(|key| {
                    Filter::all(columns.iter().zip(key).map(|(column, part)| field(column.clone()).eq(part)))
                }))
            }
        })
    }
}

/// The values of the key that `id` is the text of.
pub(super) fn key(record_type: &RecordType, id: &str) -> Option<Vec<Value<'static>>> {
    let parts = match record_type.key.len() {
        0 => return None,
        1 => vec![id.to_owned()],
        length => {
            let parts: Vec<serde_json::Value> = serde_json::from_str(id).ok()?;
            (parts.len() == length).then(|| parts.iter().map(crate::template::plain).collect())?
        }
    };
    let value = |(column, part): (&Name, &String)| {
        Value::parse(record_type.attributes.get(column)?.kind, part).ok().map(Value::into_owned)
    };
    record_type.key.iter().zip(&parts).map(value).collect()
}
