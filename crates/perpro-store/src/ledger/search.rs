//! Finds entries. The index only says where to look: every entry given has been read and matched.

use std::{
    collections::BTreeMap,
    iter,
    ops::{ControlFlow, RangeInclusive},
    sync::LazyLock,
};

use futures_util::{Stream, TryStreamExt, stream};
use jiff::Timestamp;
use perpro_db::{Rows, Value};
use perpro_ledger::{
    Logged, Row, clip,
    index::{BUCKETS, Offsets, SEGMENT_ENTRIES, Seams, Term},
};

use super::{Ledger, Query, read};
use crate::{
    Error, Result, index,
    table::{self, Scan, int},
};

/// How many rows are fetched by position in one statement.
const FETCH: usize = 64;
/// How many entries past the index are searched before looking whether the page is full.
const WINDOW: u64 = 1024;
/// How many beginnings of calls that ended are read in vain before reading the seams is the cheaper way.
const PATIENCE: usize = 128;

/// A query under way.
struct Search<'a> {
    ledger: &'a Ledger,
    query: &'a Query,
    /// An entry needs a term from each list.
    wanted: Vec<Vec<Term<'a>>>,
    times: RangeInclusive<i64>,
    /// The ledger's size when it began.
    size: u64,
    found: Vec<Logged>,
    /// How many beginnings it has read of calls that ended.
    passed_over: usize,
    seams: Option<Seams>,
}

/// A segment that is being searched.
struct Candidate {
    entries: RangeInclusive<u64>,
    times: RangeInclusive<i64>,
    /// The entries that may still match.
    offsets: Offsets,
}

impl Ledger {
    /// One page of the entries that match. It is shorter than the limit only if it is the last.
    pub async fn query(&self, query: &Query) -> Result<Vec<Logged>> {
        let names = [&query.principal, &query.agent, &query.tool, &query.rule].map(|name| name.as_deref().map(clip));
        let times = query.since.map_or(i64::MIN, micros)..=query.until.map_or(i64::MAX, |until| micros(until) - 1);
        let indexed = index::indexed(&mut &self.database).await?;
        let size = self.stored_head().await?.map_or(0, |head| head.size);
        let (wanted, found) = (query.terms(&names), Vec::new());
        let mut search = Search { ledger: self, query, wanted, times, size, found, passed_over: 0, seams: None };
        let first = query.after.unwrap_or(0).saturating_add(1);
        let last = query.before.map_or(size, |before| size.min(before.saturating_sub(1)));
        let (old, new) = (first..=last.min(indexed), first.max(indexed + 1)..=last);
        if query.newest_first {
            search.unindexed(new).await?;
            search.indexed(old).await?;
        } else {
            search.indexed(old).await?;
            search.unindexed(new).await?;
        }
        Ok(search.found)
    }

    /// Every entry that matches, read a page at a time. The query's limit is ignored.
    pub fn stream(&self, query: Query) -> impl Stream<Item = Result<Logged>> + Send + use<> {
        let start = Some((self.clone(), Query { limit: 1024, ..query }));
        let pages = stream::try_unfold(start, |state| async {
            let Some((ledger, mut query)) = state else { return Ok(None) };
            let page = ledger.query(&query).await?;
            *(if query.newest_first { &mut query.before } else { &mut query.after }) = page.last().map(|last| last.seq);
            let next = (page.len() == query.limit).then_some((ledger, query));
            Ok::<_, Error>(Some((stream::iter(page.into_iter().map(Ok)), next)))
        });
        pages.try_flatten()
    }
}

impl Search<'_> {
    async fn indexed(&mut self, range: RangeInclusive<u64>) -> Result<()> {
        let mut rest = Some(range);
        while let Some(range) = rest.filter(|range| !range.is_empty() && !self.is_full()) {
            let mut segments = self.segments(&range).await?;
            let Some(reached) = segments.last().map(|last| &last.entries) else { return self.unindexed(range).await };
            rest = match self.query.newest_first {
                true => (segments.len() == FETCH).then(|| *range.start()..=reached.start().saturating_sub(1)),
                false => Some(reached.end() + 1..=*range.end()),
            };
            segments.retain(|it| it.times.end() >= self.times.start() && it.times.start() <= self.times.end());
            self.narrow_by_terms(&mut segments).await?;
            self.narrow_by_time(&mut segments).await?;
            for Candidate { entries, times, offsets } in segments {
                let (first, last) = entries.into_inner();
                let mut within = first.max(*range.start())..=last.min(*range.end());
                if self.is_full() {
                    break;
                }
                if !self.times.contains(times.start()) || !self.times.contains(times.end()) {
                    within = self.in_time(within).await?;
                }
                let seqs = offsets.iter().map(|offset| first + u64::from(offset)).filter(|seq| within.contains(seq));
                self.take(seqs.collect()).await?;
            }
        }
        Ok(())
    }

    /// The next segments of a range that are in the query's time, or none if the index no longer has that part.
    ///
    /// The one at the range's end is listed whatever its time. Only its absence shows that the index was cleared.
    async fn segments(&self, range: &RangeInclusive<u64>) -> Result<Vec<Candidate>> {
        let sql = format!(
            "SELECT first_seq, last_seq, earliest, latest FROM perpro_segment \
            WHERE first_seq BETWEEN $1 AND $2 AND last_seq BETWEEN $3 AND $4 \
            AND (last_seq >= $2 OR latest >= $5 AND earliest <= $6) ORDER BY first_seq {} LIMIT {FETCH}",
            if self.query.newest_first { "DESC" } else { "ASC" },
        );
        let (from, to) = (*range.start(), *range.end());
        let mut values = Vec::from([from.saturating_sub(SEGMENT_ENTRIES), to, from, self.size].map(int));
        values.extend([*self.times.start(), *self.times.end()].map(Value::from));
        let mut segments = Vec::new();
        for row in self.ledger.database.query(&sql, &values).await?.iter() {
            let (entries, times) = (row.get(0)?..=row.get(1)?, row.get(2)?..=row.get(3)?);
            segments.push(Candidate { entries, times, offsets: Offsets::ALL });
        }
        let is_short = self.query.newest_first && segments.first().is_some_and(|newest| *newest.entries.end() < to);
        Ok(if is_short { Vec::new() } else { segments })
    }

    /// Leaves the entries that may have the terms. The list that ruled out the last segments goes first from then on, so
    /// of many terms only those that exclude each other are read.
    async fn narrow_by_terms(&mut self, segments: &mut Vec<Candidate>) -> Result<()> {
        let mut deciding = 0;
        for (place, terms) in self.wanted.iter().enumerate() {
            let mut any = vec![Offsets::default(); segments.len()];
            for term in terms {
                let id = |first: u64| int(first.saturating_mul(BUCKETS as u64).saturating_add(term.bucket() as u64));
                // A bucket is gone if the index is being built again, and then rules nothing out.
                let find = |bucket: Option<&[u8]>| bucket.map_or(Offsets::ALL, |bucket| Offsets::find(term, bucket));
                any.iter_mut()
                    .zip(self.look_up(segments, "postings", id, find).await?)
                    .for_each(|(any, has)| *any |= has);
            }
            let before = segments.len();
            segments.iter_mut().zip(any).for_each(|(segment, any)| segment.offsets &= any);
            segments.retain(|segment| !segment.offsets.is_empty());
            deciding = if segments.len() < before { place } else { deciding };
        }
        self.wanted.get_mut(..=deciding).unwrap_or_default().rotate_right(deciding.min(1));
        Ok(())
    }

    /// Leaves out the segments that reach back into the query's time only by the ends of long calls.
    async fn narrow_by_time(&self, segments: &mut Vec<Candidate>) -> Result<()> {
        if segments.iter().any(|segment| segment.times.end() > self.times.end()) {
            let column = format!("substr(postings, 1, {})", Seams::TIME_BYTES);
            let is_later = |seam: Option<&[u8]>| seam.and_then(Seams::earliest) > Some(*self.times.end());
            let mut are_later = self.look_up(segments, &column, index::seam_id, is_later).await?.into_iter();
            segments.retain(|_| are_later.next() != Some(true));
        }
        Ok(())
    }

    /// Reads one row of the index for each segment.
    async fn look_up<T>(
        &self,
        segments: &[Candidate],
        column: &str,
        id: impl Fn(u64) -> Value,
        read: impl Fn(Option<&[u8]>) -> T,
    ) -> Result<Vec<T>> {
        let ids: Vec<_> = segments.iter().map(|segment| id(*segment.entries.start())).collect();
        let page = self.fetch(&format!("SELECT id, {column} FROM perpro_index"), "id", &ids).await?;
        let found: BTreeMap<i64, &[u8]> =
            page.iter().filter_map(|row| Some((row.get(0).ok()?, row.get(1).ok()?))).collect();
        Ok(ids.iter().map(|id| read(id.as_i64().and_then(|id| found.get(&id).copied()))).collect())
    }

    /// The seams of the segments that were whole when the search began. Verification sees no others.
    async fn read_seams(&self) -> Result<Seams> {
        let sql = "SELECT postings FROM perpro_index JOIN perpro_segment ON first_seq = -id \
            WHERE id BETWEEN $1 AND -1 AND last_seq <= $2";
        let values = [index::seam_id(self.size), int(self.size)];
        let reading = self.ledger.database.fold(sql, &values, Seams::default, |seams, row| {
            row.iter().filter_map(|seam| seam.as_bytes()).for_each(|seam| seams.add(seam));
            ControlFlow::Continue(())
        });
        Ok(reading.await?)
    }

    async fn unindexed(&mut self, range: RangeInclusive<u64>) -> Result<()> {
        let (mut from, mut to) = self.in_time(range).await?.into_inner();
        while from <= to && !self.is_full() {
            let window = match self.query.newest_first {
                true => from.max(to.saturating_sub(WINDOW))..=to,
                false => from..=to.min(from + WINDOW),
            };
            (from, to) = if self.query.newest_first { (from, window.start() - 1) } else { (window.end() + 1, to) };
            let (mut scan, mut seqs) = (Scan::new(window), Vec::new());
            while let Some(page) = scan.page(&mut &self.ledger.database).await? {
                seqs.extend(table::rows(&page).filter(|row| self.matches(row)).map(|row| row.seq));
            }
            self.take(seqs).await?;
        }
        Ok(())
    }

    /// The part of a range from its first entry in the query's time to its last.
    async fn in_time(&self, range: RangeInclusive<u64>) -> Result<RangeInclusive<u64>> {
        let sql = "SELECT min(seq), max(seq) FROM perpro_ledger WHERE seq BETWEEN $1 AND $2";
        let mut values = vec![int(*range.start()), int(*range.end())];
        let sql = match self.query.since.or(self.query.until) {
            // Apart, each is one step in the primary key.
            None => "SELECT (SELECT min(seq) FROM perpro_ledger WHERE seq >= $1), \
                (SELECT max(seq) FROM perpro_ledger WHERE seq <= $2)"
                .into(),
            Some(_) => {
                values.extend([*self.times.start(), *self.times.end()].map(Value::from));
                format!("{sql} AND time + 0 BETWEEN $3 AND $4")
            }
        };
        let found = self.ledger.database.query(&sql, &values).await?;
        let end = |column| found.first().and_then(|row| row.get(column).ok());
        Ok(end(0).unwrap_or(u64::MAX)..=end(1).unwrap_or(0))
    }

    /// Adds those of the entries at these positions that match, until the page is full.
    async fn take(&mut self, mut seqs: Vec<u64>) -> Result<()> {
        if self.query.newest_first {
            seqs.reverse();
        }
        let mut seqs = seqs.into_iter();
        while !self.is_full() {
            if self.passed_over >= PATIENCE && self.seams.is_none() {
                self.seams = Some(self.read_seams().await?);
            }
            let may_show = |seq: &u64| !self.seams.as_ref().is_some_and(|seams| seams.has_ended(*seq));
            let chunk: Vec<_> = seqs.by_ref().filter(may_show).take(FETCH).map(int).collect();
            if chunk.is_empty() {
                break;
            }
            let page = self.fetch(table::SELECT, "seq", &chunk).await?;
            let mut rows: Vec<_> = table::rows(&page).filter(|row| self.matches(row)).collect();
            let ended = self.ended(&rows).await?;
            self.passed_over += ended.len();
            rows.retain(|row| !ended.contains(&row.seq));
            rows.sort_by_key(|row| row.seq);
            if self.query.newest_first {
                rows.reverse();
            }
            for row in rows.iter().take(self.query.limit - self.found.len()) {
                self.found.push(read(row)?);
            }
        }
        Ok(())
    }

    /// The positions of those rows that begin a call whose end is recorded.
    async fn ended(&self, rows: &[Row<&[u8]>]) -> Result<Vec<u64>> {
        let open: BTreeMap<_, _> = rows.iter().filter_map(|row| Some((row.seq, row.view()?.beginning()?))).collect();
        // Until PostgreSQL has analyzed the table, it takes the list alone to match most rows, and scans them all.
        let column = format!("begun BETWEEN $1 AND ${FETCH} AND begun");
        let ends = self.fetch(table::SELECT, &column, &Vec::from_iter(open.keys().copied().map(int))).await?;
        let ended = |row: Row<&[u8]>| row.view()?.ends(open.get(&row.begun?)?).then_some(row.begun?);
        // An end that came after the search began is not given, so it must not hide its beginning.
        Ok(table::rows(&ends).filter(|row| row.seq <= self.size).filter_map(ended).collect())
    }

    /// The rows that have one of up to [`FETCH`] values in a column. The last fills the list, so one statement serves.
    async fn fetch(&self, select: &str, column: &str, values: &[Value]) -> Result<Rows> {
        static LIST: LazyLock<String> = LazyLock::new(|| table::parameters(1..=FETCH));
        let Some(last) = values.last() else { return Ok(Rows::default()) };
        let values: Vec<_> = values.iter().chain(iter::repeat(last)).take(FETCH).cloned().collect();
        Ok(self.ledger.database.query(&format!("{select} WHERE {column} IN ({})", *LIST), &values).await?)
    }

    /// A row that cannot be read matches, so that it is reported rather than passed over.
    fn matches(&self, row: &Row<&[u8]>) -> bool {
        let has_terms = || {
            let Some(view) = row.view() else { return true };
            self.wanted.iter().all(|terms| view.has_any(terms))
        };
        self.times.contains(&row.time) && (self.wanted.is_empty() || has_terms())
    }

    fn is_full(&self) -> bool {
        self.found.len() >= self.query.limit
    }
}

/// The first whole microsecond at or after a time.
fn micros(time: Timestamp) -> i64 {
    time.as_microsecond() + i64::from(time.subsec_nanosecond() % 1000 > 0)
}
