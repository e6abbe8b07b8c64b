//! The index, which is built for thousands of entries at a time.
//!
//! A [`Segment`] is a pure function of its rows. So verification builds each one again and compares the bytes.

mod offsets;
mod seam;
mod term;

use std::collections::BTreeMap;

pub use offsets::Offsets;
pub use seam::Seams;
pub use term::Term;

use crate::{Beginning, Outcome, Row, View};

/// The most entries in a segment.
pub const SEGMENT_ENTRIES: u64 = 8192;
/// A segment also ends once its entries hold this many bytes.
pub const SEGMENT_BYTES: usize = 8 << 20;
/// How many parts a segment's terms are split into, so that a query reads only one.
pub const BUCKETS: usize = 64;
/// The microseconds in the step of time by which calls are counted.
pub const MINUTE: i64 = 60_000_000;

/// The index of a run of entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The position of the first.
    pub first: u64,
    /// The position of the last.
    pub last: u64,
    /// The earliest time that it has an entry or a count for.
    pub earliest: i64,
    /// The latest such time.
    pub latest: i64,
    /// The calls in each minute, which [`counts`] reads.
    pub counts: Vec<u8>,
    /// For each bucket, the entries that have each of its terms, which [`Offsets::find`] reads.
    pub buckets: Vec<Vec<u8>>,
    /// The calls that begin or end elsewhere, which [`Seams::add`] reads.
    pub seam: Vec<u8>,
}

/// Builds a segment from its rows, in order.
#[derive(Debug)]
pub struct Builder {
    first: u64,
    last: u64,
    bytes: usize,
    earliest: i64,
    latest: i64,
    /// Unlike `earliest`, this leaves out the beginnings that its ends count against.
    earliest_entry: i64,
    /// The offset of each entry that has a term, by the term's hash.
    postings: Vec<(u32, u16)>,
    /// Beginnings whose end is in this segment too. No query shows them, so they are left out.
    ended: Offsets,
    open: BTreeMap<u16, Beginning>,
    seams: Seams,
    counts: BTreeMap<i64, [i16; Outcome::ALL.len()]>,
}

/// What a row adds to the counts of calls: a time, an outcome, and 1 or -1.
///
/// The end of a call takes back the `unknown` that its beginning added.
pub fn changes(row: &Row<&[u8]>, view: &View<'_>) -> impl Iterator<Item = (i64, Outcome, i16)> + use<> {
    let added = view.header.outcome.map(|outcome| (row.time, outcome, 1));
    added.into_iter().chain(view.header.begun_at.map(|time| (time, Outcome::Unknown, -1)))
}

/// The start of each minute in a segment's `counts`, with an outcome and what the segment adds to its count.
pub fn counts(bytes: &[u8]) -> impl Iterator<Item = (i64, Outcome, i16)> {
    bytes.as_chunks().0.iter().filter_map(|&[a, b, c, d, outcome, high, low]| {
        let time = i64::from(i32::from_be_bytes([a, b, c, d])) * MINUTE;
        Some((time, *Outcome::ALL.get(usize::from(outcome))?, i16::from_be_bytes([high, low])))
    })
}

impl Builder {
    /// Starts a segment at this position.
    pub fn new(first: u64) -> Self {
        let (postings, ended, open, seams, counts) = Default::default();
        let (last, earliest, latest, earliest_entry) = (first, i64::MAX, i64::MIN, i64::MAX);
        Self { first, last, bytes: 0, earliest, latest, earliest_entry, postings, ended, open, seams, counts }
    }

    /// Whether the segment should end here.
    pub fn is_full(&self) -> bool {
        self.last - self.first + 1 >= SEGMENT_ENTRIES || self.bytes >= SEGMENT_BYTES
    }

    /// Adds a row, with its view if it can be read. One outside the segment is ignored.
    pub fn push(&mut self, row: &Row<&[u8]>, view: Option<&View<'_>>) {
        let Some(offset) = self.offset(row.seq) else { return };
        self.last = row.seq;
        self.bytes += row.header.len() + row.personal.map_or(0, <[u8]>::len);
        (self.earliest, self.latest) = (self.earliest.min(row.time), self.latest.max(row.time));
        self.earliest_entry = self.earliest_entry.min(row.time);
        let Some(view) = view else { return };
        view.each_term(|term| self.postings.push((term.hash(), offset)));
        if let Some(begun) = row.begun.and_then(|begun| self.offset(begun))
            && self.open.remove(&begun).is_some_and(|beginning| view.ends(&beginning))
        {
            self.ended.insert(begun);
        }
        if let Some(begun) = row.begun.filter(|begun| *begun < self.first)
            && let Some(call) = view.end()
        {
            self.seams.end(begun, &call);
        }
        self.open.extend(view.beginning().map(|beginning| (offset, beginning)));
        for (time, outcome, change) in changes(row, view) {
            (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
            if let Some(count) = self.counts.entry(time.div_euclid(MINUTE)).or_default().get_mut(outcome as usize) {
                *count = count.saturating_add(change);
            }
        }
    }

    /// The segment, which ends at the last row added.
    pub fn finish(self) -> Segment {
        let Self { first, last, earliest, latest, mut postings, ended, mut seams, .. } = self;
        self.open.iter().for_each(|(offset, call)| seams.begin(first + u64::from(*offset), call));
        postings.retain(|(_, offset)| !ended.contains(*offset));
        // The sort is stable, so each term's offsets stay in order.
        postings.sort_by_key(|(hash, _)| *hash);
        postings.dedup();
        let mut buckets = vec![Vec::new(); BUCKETS];
        for run in postings.chunk_by(|a, b| a.0 == b.0) {
            if let Some(&(hash, _)) = run.first()
                && let Some(bucket) = buckets.get_mut(term::bucket(hash))
            {
                offsets::write(hash, run.iter().map(|(_, offset)| *offset), bucket);
            }
        }
        let mut counts = Vec::new();
        for (minute, by_outcome) in self.counts {
            for (outcome, count) in (0..).zip(by_outcome).filter(|(_, count)| *count != 0) {
                counts.extend((minute as i32).to_be_bytes().into_iter().chain([outcome]).chain(count.to_be_bytes()));
            }
        }
        Segment { first, last, earliest, latest, counts, buckets, seam: seams.write(self.earliest_entry) }
    }

    fn offset(&self, seq: u64) -> Option<u16> {
        seq.checked_sub(self.first).filter(|offset| *offset < SEGMENT_ENTRIES)?.try_into().ok()
    }
}
