//! Moves the oldest entries to an archive.

use std::{
    io::{BufReader, BufWriter, Write},
    path::Path,
};

use jiff::Timestamp;
use perpro_ledger::{
    Checkpoint, Notice, Pruned, Signed,
    bundle::{Archive, Cover, Line},
    verify::{Report, Status},
};
use serde::Serialize;

use crate::{
    Audit, Error, Query, Result, Store, anchor, file, index,
    ledger::{first_kept, write_line},
    table::{self, Scan, int},
    verify_bundle,
};

/// One transaction removes at most this many entries, so that appends never wait long.
const STEP: u64 = 65_536;

/// What a pruning did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Pruning {
    /// How many entries it removes.
    pub entries: u64,
    /// The position of the last.
    pub through: u64,
}

/// What one pass over the ledger gathers.
#[derive(Default)]
struct Survey {
    /// The ledger at the end of each step.
    steps: Vec<Pruned>,
    /// The later erasures that explain blanks in the archive, with their proofs.
    erasures: Vec<Line>,
    /// What is removed but still needed, and so is recorded again: the policy in force, and restores.
    policy: Option<Notice>,
    restores: Vec<Notice>,
}

impl Store {
    /// What pruning the entries before the first one at or after this time would do. The last entry always stays.
    pub async fn plan_pruning(&self, before: Timestamp) -> Result<Pruning> {
        let state = self.ledger().state().await?;
        let kept = self.ledger().query(&Query { since: Some(before), limit: 1, ..Query::default() }).await?;
        let mut through = kept.first().map_or(state.size, |entry| entry.seq) - 1;
        // A query passes over the beginnings of calls that ended.
        while self.ledger().entry(through).await?.is_some_and(|entry| entry.time >= before) {
            through -= 1;
        }
        Ok(Pruning { entries: (through + 1).saturating_sub(state.first), through })
    }

    /// Writes the entries up to a position to a new file, checks that it verifies, and then removes them.
    ///
    /// The ledger must be intact. On a database server, the store must have been opened with a role that may change
    /// it. If it is interrupted the ledger still verifies.
    pub async fn prune(&self, through: u64, archive: &Path) -> Result<Pruning> {
        let head = self.ledger().head().await?;
        let start = self.ledger().pruned(&head).await?;
        let first = first_kept(start.as_ref());
        if !(first..head.tree.size()).contains(&through) {
            return Err(Error::Invalid(format!("there is nothing to prune up to entry {through}")));
        }
        if archive.exists() {
            return Err(Error::file(archive, "it exists, and an archive is never overwritten"));
        }
        // A role that may not prune fails here, before anything is written.
        self.database().script("DELETE FROM perpro_ledger WHERE seq = 0").await?;
        let checkpoint = self.checkpoint().await?;
        self.require_intact(Audit::default()).await?;
        let survey = self.survey(through, checkpoint.claim(), start.as_ref()).await?;
        self.archive(archive, checkpoint, start, &survey).await?;

        let (mut edited, mut kept) = (head.state.edited, [Vec::from_iter(survey.policy), survey.restores].concat());
        for step in survey.steps {
            let (mut batch, through) = (self.lock().await?, step.tree.size());
            if batch.head.state.edited != edited {
                return Err(Error::Invalid("the ledger was erased or pruned meanwhile: prune again".into()));
            }
            batch.transaction.execute("DELETE FROM perpro_ledger WHERE seq <= $1", &[int(through)]).await?;
            index::cut(&mut batch.transaction, through).await?;
            kept.drain(..).for_each(|notice| _ = batch.append(notice.entry()));
            edited = batch.append(Notice::Pruned(step).entry()).seq;
            (batch.head.state.edited, batch.head.state.pruned) = (edited, Some(edited));
            batch.commit().await?;
        }
        self.checkpoint().await?;
        Ok(Pruning { entries: through + 1 - first, through })
    }

    pub(crate) async fn require_intact(&self, audit: Audit) -> Result<Report> {
        match self.ledger().verify(audit).await? {
            report if report.status == Status::Intact => Ok(report),
            _ => Err(Error::damaged("it does not verify")),
        }
    }

    async fn survey(&self, through: u64, to: &Checkpoint, start: Option<&Pruned>) -> Result<Survey> {
        let (mut survey, mut keys) = (Survey::default(), start.map(|start| start.keys.clone()).unwrap_or_default());
        let walk = self.ledger().walk(to, |row, leaf, tree| {
            match row.notice() {
                Some(Notice::Erased(seqs)) if row.seq > through && seqs.iter().any(|seq| *seq <= through) => {
                    survey.erasures.push(Line::new(row).map_err(Error::damaged)?);
                    return Ok(true);
                }
                _ if row.seq > through => return Ok(false),
                Some(Notice::Keys(announced)) => keys.push((row.seq, announced)),
                Some(policy @ Notice::Policy(_)) => survey.policy = Some(policy),
                Some(Notice::Restored { reason, abandoned }) if abandoned.iter().any(|lost| lost.size >= through) => {
                    survey.restores.push(Notice::Restored { reason, abandoned });
                }
                _ => {}
            }
            if row.seq == through || row.seq % STEP == 0 {
                let mut tree = tree.clone();
                tree.push(leaf);
                survey.steps.push(Pruned { tree, keys: keys.clone() });
            }
            Ok(false)
        });
        let proofs = walk.await?.finish();
        survey.erasures.iter_mut().zip(proofs).for_each(|(line, proof)| line.proof = Some(proof));
        Ok(survey)
    }

    async fn archive(&self, file: &Path, checkpoint: Signed, start: Option<Pruned>, survey: &Survey) -> Result<()> {
        let signer = anchor::signer(self.settings(), &self.ledger().head().await?)?;
        let tree = survey.steps.last().map(|step| step.tree.clone()).unwrap_or_default();
        let end = Checkpoint { size: tree.size(), root: tree.root(), ..checkpoint.claim().clone() }.sign(&signer);
        let mut scan = Scan::new(first_kept(start.as_ref())..=tree.size());
        let cover = Cover { checkpoint, proved: survey.erasures.len() as u64, archive: Some(Archive { start, end }) };

        let failed = |error| Error::file(file, error);
        let mut out = BufWriter::new(file::draft(file).map_err(failed)?);
        write_line(&mut out, &cover)?;
        while let Some(page) = scan.page(&mut self.database()).await? {
            table::rows(&page).try_for_each(|row| write_line(&mut out, &Line::new(&row).map_err(Error::damaged)?))?;
        }
        survey.erasures.iter().try_for_each(|line| write_line(&mut out, line))?;
        out.flush().map_err(failed)?;
        let draft = out.into_inner().map_err(|error| failed(error.into_error()))?;
        let audit = Audit { public_keys: vec![signer.public()], ..Audit::default() };
        let written = BufReader::new(draft.reopen().map_err(failed)?);
        let report =
            tokio::task::spawn_blocking(move || verify_bundle(written, &audit)).await.map_err(|_| Error::Closed)??;
        if report.status != Status::Intact {
            return Err(Error::file(file, "the archive does not verify, so nothing was pruned"));
        }
        file::persist(draft, file).map_err(failed)
    }
}
