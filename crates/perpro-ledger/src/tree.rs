//! The Merkle tree of RFC 6962, kept as the roots of its perfect subtrees.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Malformed;

/// A SHA-256 hash. As text it is base64.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash(pub [u8; 32]);

/// A tree that leaves can be added to, in memory that grows with the logarithm of its size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "(u64, Vec<Hash>)", try_from = "(u64, Vec<Hash>)")]
pub struct Tree {
    size: u64,
    /// One for each bit set in the size, the largest subtree first.
    peaks: Vec<Hash>,
}

/// Makes inclusion proofs for chosen leaves, in one pass over all of them.
#[derive(Debug)]
pub struct Prover {
    tree: Tree,
    /// The index and the proof so far of each chosen leaf, in order.
    proofs: Vec<(u64, Vec<Hash>)>,
}

impl Hash {
    /// The hash of a leaf, whose bytes are these parts joined.
    #[inline]
    pub fn leaf(parts: &[&[u8]]) -> Self {
        Self::of(0, parts)
    }

    fn node(left: &Self, right: &Self) -> Self {
        Self::of(1, &[&left.0, &right.0])
    }

    #[inline]
    fn of(prefix: u8, parts: &[&[u8]]) -> Self {
        // Chaining the updates would copy the hasher for each.
        let mut hasher = Sha256::new();
        hasher.update([prefix]);
        parts.iter().for_each(|part| hasher.update(part));
        Self(hasher.finalize_reset().into())
    }

    /// The root that `proof` leads to from this leaf, at `index` from 0 in a tree of `size` (RFC 9162, 2.1.3.2).
    pub fn root_by(self, proof: &[Self], mut index: u64, size: u64) -> Option<Self> {
        let mut last = size.checked_sub(1).filter(|last| index <= *last)?;
        let mut root = self;
        for sibling in proof {
            if last == 0 {
                return None;
            }
            let on_left = index % 2 == 1 || index == last;
            root = if on_left { Self::node(sibling, &root) } else { Self::node(&root, sibling) };
            let skipped = if on_left { index.trailing_zeros() } else { 0 };
            (index, last) = (index >> skipped >> 1, last >> skipped >> 1);
        }
        (last == 0).then_some(root)
    }
}

impl Tree {
    /// How many leaves it has.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The roots of its perfect subtrees, the largest first.
    pub fn peaks(&self) -> &[Hash] {
        &self.peaks
    }

    /// Its root.
    pub fn root(&self) -> Hash {
        join(&self.peaks).unwrap_or_else(|| Hash(Sha256::digest([]).into()))
    }

    /// Adds a leaf.
    pub fn push(&mut self, leaf: Hash) {
        self.push_with(leaf, |_, _, _| {});
    }

    /// Adds a leaf, and reports the height and roots of each pair of subtrees that it joins.
    fn push_with(&mut self, mut hash: Hash, mut joined: impl FnMut(u32, Hash, Hash)) {
        for height in 0..self.size.trailing_ones() {
            let left = self.peaks.pop().unwrap_or_default();
            joined(height, left, hash);
            hash = Hash::node(&left, &hash);
        }
        self.peaks.push(hash);
        self.size += 1;
    }
}

impl Prover {
    /// Goes on from `tree`, whose own leaves cannot be chosen.
    pub fn new(tree: Tree) -> Self {
        Self { tree, proofs: Vec::new() }
    }

    /// The tree so far.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Adds a leaf.
    pub fn push(&mut self, leaf: Hash, chosen: bool) {
        let end = self.tree.size + 1;
        if chosen {
            self.proofs.push((end - 1, Vec::new()));
        }
        self.tree.push_with(leaf, |height, left, right| {
            let (start, middle) = (end - (2 << height), end - (1 << height));
            for (index, proof) in self.proofs.iter_mut().rev().take_while(|(index, _)| *index >= start) {
                proof.push(if *index < middle { right } else { left });
            }
        });
    }

    /// The proofs of the chosen leaves, in order.
    pub fn finish(self) -> impl Iterator<Item = Vec<Hash>> {
        let Self { tree, proofs } = self;
        proofs.into_iter().map(move |(index, mut proof)| {
            // A leaf is under the peak of the highest bit in which its index differs from the size.
            let peak = (tree.size >> (index ^ tree.size).ilog2() >> 1).count_ones() as usize;
            proof.extend(tree.peaks.get(peak + 1..).and_then(join));
            proof.extend(tree.peaks.iter().take(peak).rev());
            proof
        })
    }
}

fn join(peaks: &[Hash]) -> Option<Hash> {
    peaks.iter().copied().rev().reduce(|right, left| Hash::node(&left, &right))
}

impl TryFrom<(u64, Vec<Hash>)> for Tree {
    type Error = Malformed;

    fn try_from((size, peaks): (u64, Vec<Hash>)) -> Result<Self, Malformed> {
        let fits = i64::try_from(size).is_ok() && peaks.len() == size.count_ones() as usize;
        fits.then_some(Self { size, peaks }).ok_or(Malformed("a tree's hashes do not fit its size"))
    }
}

impl From<Tree> for (u64, Vec<Hash>) {
    fn from(tree: Tree) -> Self {
        (tree.size, tree.peaks)
    }
}

impl TryFrom<String> for Hash {
    type Error = Malformed;

    fn try_from(text: String) -> Result<Self, Malformed> {
        let bytes = BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or(Malformed("a hash is not 32 bytes in base64"))
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        BASE64_STANDARD.encode(hash.0)
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from(*self))
    }
}
