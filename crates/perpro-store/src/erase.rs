//! Erases the personal parts of entries. The tree holds only their salted digests, so it still verifies.

use std::{collections::BTreeSet, time::Duration};

use perpro_db::{Dialect, Options};
use perpro_ledger::{Notice, clip, index::Term};
use serde::Serialize;

use crate::{
    Error, Result, Store, authority, index,
    table::{self, Scan, int},
};

/// One transaction erases within this many positions, so that appends never wait long.
const SPAN: u64 = 32_768;

/// Whose entries to erase.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// The principal with this subject.
    Principal(&'a str),
    /// The record with this type and id.
    Record(&'a str, &'a str),
}

/// What an erasure did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Erasure {
    /// How many entries it erases.
    pub entries: u64,
    /// The positions of the entries that record it. A dry run has none.
    pub recorded: Vec<u64>,
}

impl Store {
    /// What [`erase`](Self::erase) would do. Nothing is changed.
    pub async fn plan_erasure(&self, subject: Subject<'_>) -> Result<Erasure> {
        Ok(Erasure { entries: self.naming(subject).await?.len() as u64, recorded: Vec::new() })
    }

    /// Erases a principal or a record from the entries, the index and the approvals. A principal's delegations are
    /// revoked first.
    ///
    /// On a database server, the store must have been opened with a role that may change the ledger. If it is
    /// interrupted the ledger still verifies, and running it again finishes the work.
    pub async fn erase(&self, subject: Subject<'_>) -> Result<Erasure> {
        let mut batch = self.lock().await?;
        // A role that may not erase fails here, before anything has changed.
        batch.transaction.script("UPDATE perpro_ledger SET personal = NULL WHERE seq = 0").await?;
        match subject {
            Subject::Principal(principal) => authority::erase(&mut batch, principal).await?,
            Subject::Record(record_type, id) => authority::erase_record(&mut batch, record_type, id).await?,
        }
        batch.commit().await?;
        let (seqs, mut erasure) = (Vec::from_iter(self.naming(subject).await?), Erasure::default());
        for seqs in seqs.chunk_by(|a, b| a / SPAN == b / SPAN) {
            self.blank(seqs, &mut erasure).await?;
        }
        if self.database().dialect() == Dialect::Sqlite {
            self.scrub().await?;
        }
        self.checkpoint().await?;
        Ok(erasure)
    }

    /// The entries that name the subject, and the other entries of their calls. The index is not taken on trust.
    async fn naming(&self, subject: Subject<'_>) -> Result<BTreeSet<u64>> {
        let principal;
        let term = match subject {
            Subject::Principal(name) => Term::Principal({
                principal = clip(name);
                &principal
            }),
            Subject::Record(record_type, id) => Term::Record(record_type, id),
        };
        let (mut found, mut scan) = (BTreeSet::new(), Scan::new(1..=self.ledger().head().await?.tree.size()));
        while let Some(page) = scan.page(&mut self.database()).await? {
            for row in table::rows(&page).filter(|row| row.personal.is_some()) {
                let is_named = row.begun.is_some_and(|begun| found.contains(&begun))
                    || row.view().is_none_or(|view| view.has_any(&[term]));
                // Blanking an entry that was tampered with would destroy the evidence.
                if is_named && !(row.is_whole() && row.view().is_some()) {
                    return Err(Error::damaged(format!("entry {} was changed", row.seq)));
                }
                if is_named {
                    found.extend(row.begun.into_iter().chain([row.seq]));
                }
            }
        }
        Ok(found)
    }

    async fn blank(&self, seqs: &[u64], erasure: &mut Erasure) -> Result<()> {
        let (mut batch, range) =
            (self.lock().await?, [seqs.first(), seqs.last()].map(|seq| seq.copied().map(int).into()));
        // Some may have been erased or pruned since they were found.
        let sql = "SELECT seq FROM perpro_ledger WHERE seq BETWEEN $1 AND $2 AND personal IS NOT NULL ORDER BY seq";
        let present = batch.transaction.query(sql, &range).await?;
        let present = present.iter().filter_map(|row| row.get(0).ok());
        let seqs: Vec<u64> = present.filter(|seq| seqs.binary_search(seq).is_ok()).collect();
        if !seqs.is_empty() {
            let sql = format!("UPDATE perpro_ledger SET personal = NULL WHERE seq IN ({})", table::parameters(1..=64));
            let lists = seqs.chunks(64).map(|chunk| chunk.iter().copied().cycle().take(64).map(int).collect());
            batch.transaction.execute_many(&sql, lists.collect()).await?;
            index::refresh(&mut batch.transaction, &seqs).await?;
            erasure.entries += seqs.len() as u64;
            batch.head.state.edited = batch.append(Notice::Erased(seqs).entry()).seq;
            erasure.recorded.push(batch.head.state.edited);
        }
        batch.commit().await
    }

    /// Rewrites the SQLite file and empties its log. `secure_delete` would miss the copies that moving rows leaves.
    async fn scrub(&self) -> Result<()> {
        let options = Options { owned: true, statement_timeout: Duration::from_secs(3600), ..Options::default() };
        let mut session = self.settings().connect_with(options).await?.begin().await?;
        session.script("COMMIT; VACUUM").await?;
        // A checkpoint that meets another process's gives up at once.
        for _ in 0..100 {
            let emptied = session.query("PRAGMA wal_checkpoint(TRUNCATE)", &[]).await?;
            if emptied.first().is_some_and(|row| row.get(0).is_ok_and(|is_busy: bool| !is_busy)) {
                session.rollback().await;
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Err(Error::Invalid("the entries are erased, but SQLite's log still holds them: erase again".into()))
    }
}
