//! What entries are found by.

use super::BUCKETS;
use crate::{Kind, Outcome};

/// One thing that an entry can be found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term<'a> {
    /// What it is about.
    Kind(Kind),
    /// The id of a delegation, approval or policy.
    Id(&'a str),
    /// The tool.
    Tool(&'a str),
    /// The outcome.
    Outcome(Outcome),
    /// The rule.
    Rule(&'a str),
    /// The principal.
    Principal(&'a str),
    /// The agent.
    Agent(&'a str),
    /// A type of which it lists records.
    Type(&'a str),
    /// A type of which it does not list every record.
    Partial(&'a str),
    /// The type and id of a record.
    Record(&'a str, &'a str),
}

impl Term<'_> {
    /// The bucket that holds it.
    pub fn bucket(&self) -> usize {
        bucket(self.hash())
    }

    /// FNV-1a, folded to 32 bits. A collision only makes a query read an entry that it then leaves out.
    #[inline(always)]
    pub(super) fn hash(&self) -> u32 {
        let (tag, name, id) = match *self {
            Self::Kind(kind) => (b'k', kind.as_str(), ""),
            Self::Id(id) => (b'i', id, ""),
            Self::Tool(tool) => (b't', tool, ""),
            Self::Outcome(outcome) => (b'o', outcome.as_str(), ""),
            Self::Rule(rule) => (b'u', rule, ""),
            Self::Principal(principal) => (b'p', principal, ""),
            Self::Agent(agent) => (b'a', agent, ""),
            Self::Type(name) => (b'y', name, ""),
            Self::Partial(name) => (b'x', name, ""),
            Self::Record(name, id) => (b'r', name, id),
        };
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = name.bytes().fold(step(0xcbf2_9ce4_8422_2325, tag), step);
        let hash = id.bytes().fold(step(hash, 0xff), step);
        (hash ^ (hash >> 32)) as u32
    }
}

pub(super) fn bucket(hash: u32) -> usize {
    hash as usize % BUCKETS
}
