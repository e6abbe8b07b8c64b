//! Builds the index behind the append, a segment at a time.

use std::{
    ops::{ControlFlow, RangeInclusive},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use perpro_db::{Database, Transaction, Value};
use perpro_ledger::index::{BUCKETS, Builder, SEGMENT_BYTES, SEGMENT_ENTRIES, Segment};

use crate::{
    Batch, Result, Store,
    ledger::first_kept,
    shared::Shared,
    table::{self, Scan, Source, int},
};

const INDEXED: &str = "SELECT last_seq FROM perpro_segment ORDER BY first_seq DESC LIMIT 1";
const PAUSE: Duration = Duration::from_millis(100);

impl Store {
    /// Waits until the index has caught up. It does so by itself, and queries are right either way.
    pub async fn index(&self) -> Result<()> {
        catch_up(&self.shared).await.map(drop)
    }

    /// Builds the whole index again from the entries. Appends go on meanwhile.
    pub async fn reindex(&self) -> Result<()> {
        let mut batch = self.lock().await?;
        remove(&mut batch.transaction, 0..=u64::MAX).await?;
        batch.commit().await?;
        self.index().await
    }
}

pub(crate) async fn keep(shared: Arc<Shared>) {
    let (mut appended, mut indexed) = (shared.appended.subscribe(), 0);
    appended.mark_changed();
    while appended.changed().await.is_ok() {
        let entries = shared.size.load(Ordering::Relaxed).saturating_sub(indexed);
        if entries >= SEGMENT_ENTRIES || shared.unindexed_bytes.load(Ordering::Relaxed) >= SEGMENT_BYTES {
            shared.unindexed_bytes.store(0, Ordering::Relaxed);
            match catch_up(&shared).await {
                Ok(last) => indexed = last,
                Err(error) => {
                    tracing::warn!(%error, "cannot index the ledger, so queries will be slower");
                    tokio::time::sleep(PAUSE * 50).await;
                }
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// The position of the last entry that is indexed, or 0.
pub(crate) async fn indexed(source: &mut impl Source) -> Result<u64> {
    Ok(source.number(INDEXED, &[]).await?.unwrap_or(0))
}

/// Builds again the segments that hold any of these positions, which are in order.
pub(crate) async fn refresh(transaction: &mut Transaction, seqs: &[u64]) -> Result<()> {
    let mut done = 0;
    for &seq in seqs {
        if seq > done {
            let Some(range) = holding(transaction, seq).await? else { break };
            done = *range.end();
            remove(transaction, range.clone()).await?;
            rebuild(transaction, range).await?;
        }
    }
    Ok(())
}

/// Drops what is indexed of the entries up to a position.
pub(crate) async fn cut(transaction: &mut Transaction, through: u64) -> Result<()> {
    let straddling = holding(transaction, through).await?.filter(|range| *range.end() > through);
    remove(transaction, 0..=through).await?;
    if let Some(range) = straddling {
        rebuild(transaction, through + 1..=*range.end()).await?;
    }
    Ok(())
}

/// Whether this is the segment that is stored. Its seam may be missing, since queries are right without it.
pub(crate) async fn is_stored(snapshot: &mut Transaction, segment: Segment) -> Result<bool> {
    let Segment { first, last, earliest, latest, counts, buckets, seam } = segment;
    let sql = "SELECT last_seq, earliest, latest, counts FROM perpro_segment WHERE first_seq = $1";
    let (found, expected) =
        (snapshot.query(sql, &[int(first)]).await?, [int(last), earliest.into(), latest.into(), counts.into()]);
    let sql = "SELECT postings FROM perpro_index WHERE id BETWEEN $1 AND $2 ORDER BY id";
    let found_buckets = snapshot.query(sql, &bucket_ids(first..=first)).await?;
    let found_seam = snapshot.query(sql, &[seam_id(first), seam_id(first)]).await?;
    Ok(found.first().is_some_and(|row| *row == expected)
        && found_buckets.iter().map(|row| row.get(0).ok()).eq(buckets.iter().map(|bucket| Some(bucket.as_slice())))
        && found_seam.iter().all(|row| row.get(0).is_ok_and(|found: &[u8]| found == seam)))
}

/// The range of the segment that holds a position.
async fn holding(transaction: &mut Transaction, seq: u64) -> Result<Option<RangeInclusive<u64>>> {
    let sql = "SELECT first_seq, last_seq FROM perpro_segment WHERE first_seq <= $1 ORDER BY first_seq DESC LIMIT 1";
    let found = transaction.query(sql, &[int(seq)]).await?;
    let Some(row) = found.first() else { return Ok(None) };
    Ok(Some(row.get(0)?..=row.get(1)?).filter(|range| range.contains(&seq)))
}

/// The segment that starts at `first`, if the rows up to `size` fill it.
async fn next(mut database: &Database, first: u64, size: u64) -> Result<Option<Segment>> {
    let last = first + SEGMENT_ENTRIES - 1;
    let range = [int(first), int(last.min(size))];
    // Measuring the rows costs a fraction of building a segment that turns out short.
    let bytes = "SELECT sum(length(header) + coalesce(length(personal), 0)) FROM perpro_ledger \
        WHERE seq BETWEEN $1 AND $2";
    if size < last && database.number(bytes, &range).await?.unwrap_or(0) < SEGMENT_BYTES as u64 {
        return Ok(None);
    }
    let building = database.fold(
        table::SELECT_RANGE,
        &range,
        || Builder::new(first),
        |builder, fields| {
            let row = table::row(fields);
            builder.push(&row, row.view().as_ref());
            if builder.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        },
    );
    Ok(Some(building.await?).filter(Builder::is_full).map(Builder::finish))
}

/// Stores the segment of the rows in a range.
async fn rebuild(transaction: &mut Transaction, range: RangeInclusive<u64>) -> Result<()> {
    let (mut builder, mut scan) = (Builder::new(*range.start()), Scan::new(range));
    while let Some(page) = scan.page(transaction).await? {
        table::rows(&page).for_each(|row| builder.push(&row, row.view().as_ref()));
    }
    insert(transaction, builder.finish()).await
}

async fn insert(transaction: &mut Transaction, segment: Segment) -> Result<()> {
    let Segment { first, last, earliest, latest, counts, buckets, seam } = segment;
    let values = [int(first), int(last), earliest.into(), latest.into(), counts.into()];
    transaction.execute("INSERT INTO perpro_segment VALUES ($1, $2, $3, $4, $5)", &values).await?;
    let buckets = (first * BUCKETS as u64..).zip(buckets).map(|(id, postings)| vec![int(id), postings.into()]);
    let rows = buckets.chain([vec![seam_id(first), seam.into()]]);
    transaction.execute_many("INSERT INTO perpro_index VALUES ($1, $2)", rows.collect()).await?;
    Ok(())
}

/// Removes the segments that start in a range.
async fn remove(transaction: &mut Transaction, firsts: RangeInclusive<u64>) -> Result<()> {
    let values = [int(*firsts.start()), int(*firsts.end())];
    transaction.execute("DELETE FROM perpro_segment WHERE first_seq BETWEEN $1 AND $2", &values).await?;
    let ids = vec![vec![seam_id(*firsts.end()), seam_id(*firsts.start())], bucket_ids(firsts).into()];
    transaction.execute_many("DELETE FROM perpro_index WHERE id BETWEEN $1 AND $2", ids).await?;
    Ok(())
}

/// The first and last id of the buckets of the segments that start in a range.
fn bucket_ids(firsts: RangeInclusive<u64>) -> [Value; 2] {
    let id = |first: u64| first.saturating_mul(BUCKETS as u64);
    [int(id(*firsts.start())), int(id(firsts.end().saturating_add(1)) - 1)]
}

/// A seam is kept beside the buckets, where a version that knows of none does not look.
pub(crate) fn seam_id(first: u64) -> Value {
    Value::Integer(0i64.saturating_sub_unsigned(first))
}

/// Indexes every full segment, and gives the last position indexed.
async fn catch_up(shared: &Arc<Shared>) -> Result<u64> {
    let mut database = &shared.database;
    loop {
        let (head, last) = (shared.ledger.head().await?, indexed(&mut database).await?);
        let first = first_kept(shared.ledger.pruned(&head).await?.as_ref()).max(last + 1);
        // The rows are read with no lock, so the segment is dropped if they were erased, or indexed, meanwhile.
        let Some(segment) = next(database, first, head.tree.size()).await? else { return Ok(first - 1) };
        let mut batch = Batch::lock(shared).await?;
        if batch.head.state.edited == head.state.edited && indexed(&mut batch.transaction).await? == last {
            insert(&mut batch.transaction, segment).await?;
        }
        batch.commit().await?;
    }
}
