//! Verifies the store: every row, the head, and the index that queries go by.
//!
//! Rows up to the head change only by erasure and pruning, and those change the head too. So no snapshot is held
//! open: appends are ignored, and the verification starts again if the head shows an edit. Building the index again
//! leaves the head as it is, so the verification also starts again if a segment that it listed is gone.

use std::{
    fmt,
    ops::{ControlFlow, RangeInclusive},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use perpro_db::Database;
use perpro_ledger::{
    Key, PublicKey, Signed, StoredHead,
    index::{Builder, SEGMENT_ENTRIES},
    verify::{Examined, Fault, Report, Trust, Verifier},
};

use super::{Ledger, first_kept};
use crate::{
    Error, Result, Settings, index,
    keyring::Keyring,
    read_checkpoints,
    table::{self, Scan, Source, int},
};

/// How many segments are examined at once.
const PARALLEL: usize = 4;

/// What to verify against. The default is the keys that are held, and the checkpoints in the configured folder.
#[derive(Clone)]
pub struct Audit {
    /// Checkpoints to use in place of the configured folder's.
    pub checkpoints: Option<Vec<Signed>>,
    /// The only keys to trust for checkpoints, with their announced successors. With these, no secret is needed.
    pub public_keys: Vec<PublicKey>,
    /// The positions of restores from a backup that may have given up some of `checkpoints`.
    pub restores: Vec<u64>,
    /// The most breaks to list. All are counted.
    pub listed: usize,
    /// Called now and then with the position reached, and the last.
    pub progress: Arc<dyn Fn(u64, u64) + Send + Sync>,
}

/// The head, and what was around it at that moment.
struct Outline {
    head: Option<StoredHead>,
    /// The lowest and highest positions that have a row.
    rows: Option<RangeInclusive<u64>>,
    indexed: u64,
}

impl Ledger {
    /// Opens a ledger and verifies it. Where there is none, checkpoints can still show that there was.
    pub async fn audit(settings: Settings, audit: Audit) -> Result<Report> {
        match Self::open(settings.clone()).await {
            Ok(ledger) => ledger.verify(audit).await,
            Err(Error::NoLedger) => Ok(Verifier::new(audit.trust(&settings)?, None, audit.listed).finish(None, &[])),
            Err(error) => Err(error),
        }
    }

    /// Checks that nothing was changed, in time that grows with the ledger and memory that does not.
    pub async fn verify(&self, audit: Audit) -> Result<Report> {
        let edited = |head: &Option<StoredHead>| Some(head.as_ref()?.read().ok()?.state.edited);
        loop {
            // Checkpoints are read before the head, so that none is ahead of it. Keys are read after, so that none
            // is behind.
            let (settings, given) = (self.settings.clone(), audit.clone());
            let mut trust =
                tokio::task::spawn_blocking(move || given.trust(&settings)).await.map_err(|_| Error::Closed)??;
            let outline = self.outline().await?;
            trust.keys = Keyring::load(&self.settings)?.verifying();
            let Some(report) = self.pass(trust, &outline, &audit).await? else { continue };
            if edited(&self.stored_head().await?) == edited(&outline.head) {
                return Ok(report);
            }
        }
    }

    async fn outline(&self) -> Result<Outline> {
        let mut snapshot = self.database.snapshot().await?;
        let head = table::head(&snapshot.query(table::SELECT_HEAD, &[]).await?);
        let ends = "SELECT (SELECT min(seq) FROM perpro_ledger), (SELECT max(seq) FROM perpro_ledger)";
        let ends = snapshot.query(ends, &[]).await?;
        let end = |column| ends.first()?.get::<Option<u64>>(column).unwrap_or(Some(0));
        let indexed = index::indexed(&mut snapshot).await?;
        snapshot.commit().await?;
        let rows = end(0).zip(end(1)).map(|(lowest, highest)| lowest..=highest);
        Ok(Outline { head: head.filter(|head| *head != StoredHead::default()), rows, indexed })
    }

    /// Gives nothing if a segment was removed meanwhile.
    async fn pass(&self, trust: Trust, outline: &Outline, audit: &Audit) -> Result<Option<Report>> {
        let Outline { head, rows, indexed } = outline;
        let keys: Arc<[Key]> = trust.keys.clone().into();
        let claimed = head.as_ref().and_then(|head| head.read().ok());
        let pruned = match &claimed {
            Some(claimed) => match self.pruned(claimed).await {
                Err(Error::Damaged(_)) => None,
                other => claimed.state.pruned.zip(other?),
            },
            None => None,
        };
        let first = first_kept(pruned.as_ref().map(|(_, pruned)| pruned));
        let highest = rows.as_ref().map_or(0, |rows| *rows.end());
        let last = claimed.map_or(highest, |claimed| claimed.tree.size());
        let mut verifier = Verifier::new(trust, pruned, audit.listed);
        if let Some(rows) = rows.as_ref().filter(|rows| *rows.start() < first) {
            verifier.fault(Fault::Stray, *rows.start()..=first - 1);
        }

        let (segments, is_tiled) = tile(&listed(&mut &self.database).await?, first, *indexed);
        let mut next = first;
        let examine = |segment| tokio::spawn(examine(self.database.clone(), segment, keys.clone()));
        let mut parts = stream::iter(segments).map(examine).buffered(PARALLEL);
        while let Some(part) = parts.next().await {
            let Some((range, examined, agrees)) = part.map_err(|_| Error::Closed)?? else { return Ok(None) };
            examined.into_iter().filter(|row| row.seq() <= last).for_each(|row| verifier.push(row));
            if !agrees && !verifier.has_break_from(*range.start()) {
                verifier.fault(Fault::Index, range.clone());
            }
            next = range.end() + 1;
            (audit.progress)(next - 1, last);
        }
        if !is_tiled {
            verifier.fault(Fault::Index, next..=next.max(*indexed));
        }
        let mut scan = Scan::new(next..=last);
        while let Some(page) = scan.page(&mut &self.database).await? {
            table::rows(&page).for_each(|row| verifier.push(Examined::new(&row, row.view(), &keys)));
            (audit.progress)(table::rows(&page).next_back().map_or(last, |row| row.seq), last);
        }
        if highest > last {
            let lowest =
                (&self.database).number("SELECT min(seq) FROM perpro_ledger WHERE seq > $1", &[int(last)]).await?;
            verifier.fault(Fault::Stray, lowest.unwrap_or(highest)..=highest);
        }
        Ok(Some(verifier.finish(head.as_ref(), &keys)))
    }
}

/// The range of each stored segment in order, if it can be read.
async fn listed(source: &mut impl Source) -> Result<Vec<Option<RangeInclusive<u64>>>> {
    let found = source.rows("SELECT first_seq, last_seq FROM perpro_segment ORDER BY first_seq", &[]).await?;
    Ok(found.iter().map(|row| Some(row.get(0).ok()?..=row.get(1).ok()?)).collect())
}

/// The segments that follow each other from `first`, and whether they are all that there were up to `indexed`.
fn tile(listed: &[Option<RangeInclusive<u64>>], first: u64, indexed: u64) -> (Vec<RangeInclusive<u64>>, bool) {
    let (mut segments, mut next) = (Vec::new(), first);
    for range in listed {
        match range.clone().map(RangeInclusive::into_inner) {
            Some((start, end)) if start == next && (start..start + SEGMENT_ENTRIES).contains(&end) => {
                segments.extend((end <= indexed).then_some(start..=end));
                next = end + 1;
            }
            _ => return (segments, false),
        }
    }
    (segments, true)
}

/// Examines the rows of a segment, and says whether the stored segment is the one that they make. Gives nothing if
/// it is no longer stored.
async fn examine(
    database: Database,
    range: RangeInclusive<u64>,
    keys: Arc<[Key]>,
) -> Result<Option<(RangeInclusive<u64>, Vec<Examined>, bool)>> {
    let ends = [int(*range.start()), int(*range.end())];
    let start = || (Builder::new(*range.start()), Vec::with_capacity(SEGMENT_ENTRIES as usize), keys.clone());
    let examining = database.fold(table::SELECT_RANGE, &ends, start, |(builder, examined, keys), fields| {
        let row = table::row(fields);
        let view = row.view();
        builder.push(&row, view.as_ref());
        examined.push(Examined::new(&row, view, keys));
        ControlFlow::Continue(())
    });
    let (builder, examined, _) = examining.await?;
    let (segment, mut snapshot) = (builder.finish(), database.snapshot().await?);
    let agrees = index::is_stored(&mut snapshot, segment).await?;
    // Asked just as it was at the start, so that no change that stays can make the verification start again for ever.
    let is_listed = agrees || listed(&mut snapshot).await?.contains(&Some(range.clone()));
    snapshot.commit().await?;
    Ok(is_listed.then_some((range, examined, agrees)))
}

impl Audit {
    /// Everything but the secret keys.
    pub(crate) fn trust(&self, settings: &Settings) -> Result<Trust> {
        let (is_auditor, folder) = (!self.public_keys.is_empty(), settings.checkpoint_folder());
        let signers = match is_auditor {
            true => self.public_keys.clone(),
            false => Keyring::load(settings)?.public(),
        };
        let checkpoints = match &self.checkpoints {
            Some(checkpoints) => checkpoints.clone(),
            None if folder.exists() => read_checkpoints(&folder)?,
            None => Vec::new(),
        };
        let needs_anchor = is_auditor || self.checkpoints.as_ref().is_some_and(|given| !given.is_empty());
        let restores = (is_auditor || self.checkpoints.is_some()).then(|| self.restores.clone());
        Ok(Trust { keys: Vec::new(), signers, checkpoints, is_auditor, needs_anchor, restores })
    }
}

impl Default for Audit {
    fn default() -> Self {
        let progress = Arc::new(|_, _| {});
        Self { checkpoints: None, public_keys: Vec::new(), restores: Vec::new(), listed: 100, progress }
    }
}

impl fmt::Debug for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audit").field("public_keys", &self.public_keys).finish_non_exhaustive()
    }
}
