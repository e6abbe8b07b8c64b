//! What joins a segment to the others: the calls that begin in one and end in another.
//!
//! A segment cannot know which of its beginnings will end. So each adds a digest to the sum of its block of positions,
//! and the end takes it off again in its own segment. Where a block's sum is zero, all its calls have ended.

use std::collections::BTreeMap;

use crate::Beginning;

/// How many positions are in a block.
const BLOCK: u64 = u64::BITS as u64;

/// The calls that cross the bounds of some segments.
#[derive(Debug, Default)]
pub struct Seams(BTreeMap<u64, Block>);

#[derive(Debug, Default)]
struct Block {
    /// A bit for each position at which such a call begins.
    beginnings: u64,
    sum: u64,
}

impl Seams {
    /// How many bytes at the start of a seam are the time of its segment's earliest entry.
    pub const TIME_BYTES: usize = size_of::<i64>();

    /// The time of the earliest entry in this seam's segment.
    pub fn earliest(seam: &[u8]) -> Option<i64> {
        seam.first_chunk().copied().map(i64::from_be_bytes)
    }

    /// Adds a segment's seam.
    pub fn add(&mut self, seam: &[u8]) {
        for record in seam.get(Self::TIME_BYTES..).unwrap_or_default().as_chunks().0.as_chunks().0 {
            let [block, beginnings, sum] = record.map(u64::from_be_bytes);
            self.change(block, beginnings, sum);
        }
    }

    /// Whether a call begins at this position that surely ends in these segments. If not, it still may.
    pub fn has_ended(&self, seq: u64) -> bool {
        self.0.get(&(seq / BLOCK)).is_some_and(|block| block.sum == 0 && block.beginnings & (1 << (seq % BLOCK)) != 0)
    }

    pub(super) fn begin(&mut self, seq: u64, call: &Beginning) {
        self.change(seq / BLOCK, 1 << (seq % BLOCK), call.digest(seq));
    }

    pub(super) fn end(&mut self, begun: u64, call: &Beginning) {
        self.change(begun / BLOCK, 0, call.digest(begun).wrapping_neg());
    }

    pub(super) fn write(&self, earliest: i64) -> Vec<u8> {
        let records = self.0.iter().flat_map(|(number, block)| [*number, block.beginnings, block.sum]);
        earliest.to_be_bytes().into_iter().chain(records.flat_map(u64::to_be_bytes)).collect()
    }

    fn change(&mut self, block: u64, beginnings: u64, sum: u64) {
        let block = self.0.entry(block).or_default();
        (block.beginnings, block.sum) = (block.beginnings | beginnings, block.sum.wrapping_add(sum));
    }
}
