//! Sets of entries within a segment.

use std::ops::{BitAndAssign, BitOrAssign};

use super::{SEGMENT_ENTRIES, Term};

const BITMAP_BYTES: usize = SEGMENT_ENTRIES as usize / 8;

/// A set of entries, each given by its distance from the first of its segment.
#[derive(Clone, Debug)]
pub struct Offsets([u8; BITMAP_BYTES]);

impl Offsets {
    /// Every offset.
    pub const ALL: Self = Self([u8::MAX; BITMAP_BYTES]);

    /// The entries that may have a term, read from its bucket.
    pub fn find(term: &Term<'_>, mut bucket: &[u8]) -> Self {
        let (wanted, mut found) = (term.hash(), Self::default());
        while let Some((&[a, b, c, d, high, low], rest)) = bucket.split_first_chunk() {
            let length = (usize::from(u16::from_be_bytes([high, low])) * 2).min(BITMAP_BYTES);
            let Some((offsets, rest)) = rest.split_at_checked(length) else { break };
            if u32::from_be_bytes([a, b, c, d]) == wanted {
                match offsets.try_into() {
                    Ok(bitmap) => found = Self(bitmap),
                    Err(_) => offsets.as_chunks().0.iter().for_each(|offset| found.insert(u16::from_be_bytes(*offset))),
                }
                break;
            }
            bucket = rest;
        }
        found
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0 == Self::default().0
    }

    /// The offsets, in order.
    pub fn iter(&self) -> impl Iterator<Item = u16> {
        let occupied = (0u16..).step_by(8).zip(&self.0).filter(|(_, byte)| **byte != 0);
        occupied.flat_map(|(start, _)| start..start + 8).filter(|offset| self.contains(*offset))
    }

    pub(super) fn contains(&self, offset: u16) -> bool {
        self.0.get(usize::from(offset / 8)).is_some_and(|byte| byte & (1 << (offset % 8)) != 0)
    }

    pub(super) fn insert(&mut self, offset: u16) {
        if let Some(byte) = self.0.get_mut(usize::from(offset / 8)) {
            *byte |= 1 << (offset % 8);
        }
    }
}

/// Adds a term to a bucket: its hash, its count, and its offsets as a list or, if that is no longer, a bitmap.
pub(super) fn write(hash: u32, offsets: impl ExactSizeIterator<Item = u16>, bucket: &mut Vec<u8>) {
    bucket.extend(hash.to_be_bytes());
    bucket.extend((offsets.len() as u16).to_be_bytes());
    if offsets.len() * 2 < BITMAP_BYTES {
        bucket.extend(offsets.flat_map(u16::to_be_bytes));
    } else {
        let mut bitmap = Offsets::default();
        offsets.for_each(|offset| bitmap.insert(offset));
        bucket.extend(bitmap.0);
    }
}

impl Default for Offsets {
    fn default() -> Self {
        Self([0; BITMAP_BYTES])
    }
}

impl BitAndAssign for Offsets {
    fn bitand_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= theirs);
    }
}

impl BitOrAssign for Offsets {
    fn bitor_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}
