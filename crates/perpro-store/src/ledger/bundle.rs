//! Writes and verifies bundles: entries with the proofs that they are in the ledger.

use std::{
    collections::BTreeSet,
    io::{BufRead, Read, Write},
};

use futures_util::TryStreamExt;
use perpro_ledger::{
    Notice, Signed,
    bundle::{Cover, Line, Reader},
    verify::{Report, Trust},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{Audit, Ledger, Query};
use crate::{Error, Result};

/// Proofs are made in memory, and this many take about 100 MB.
const MAX_ENTRIES: usize = 100_000;
const MAX_LINE: u64 = 64 << 20;

impl Ledger {
    /// Writes the entries that match, up to a checkpoint, each with its proof. Gives how many there are.
    ///
    /// Nothing else is in it but hashes, and the lists of positions that account for any erased entry.
    pub async fn bundle(&self, query: Query, checkpoint: Signed, mut out: impl Write) -> Result<u64> {
        let before = query.before.unwrap_or(u64::MAX).min(checkpoint.claim().size.saturating_add(1));
        let (mut chosen, mut entries) =
            (BTreeSet::new(), Box::pin(self.stream(Query { before: Some(before), ..query })));
        while let Some(entry) = entries.try_next().await? {
            chosen.insert(entry.seq);
            if chosen.len() > MAX_ENTRIES {
                return Err(Error::Invalid(format!("a bundle holds at most {MAX_ENTRIES} entries: narrow the query")));
            }
        }
        let (mut lines, mut blanks) = (Vec::new(), BTreeSet::new());
        let walk = self.walk(checkpoint.claim(), |row, _, _| {
            let mut is_chosen = chosen.contains(&row.seq);
            if is_chosen && row.personal.is_none() {
                blanks.insert(row.seq);
            } else if !blanks.is_empty()
                && let Some(Notice::Erased(seqs)) = row.notice()
            {
                is_chosen |= seqs.iter().filter(|seq| blanks.remove(seq)).count() > 0;
            }
            if is_chosen {
                lines.push(Line::new(row).map_err(Error::damaged)?);
            }
            Ok(is_chosen)
        });
        let proofs = walk.await?.finish();
        write_line(&mut out, &Cover { checkpoint, proved: lines.len() as u64, archive: None })?;
        for (mut line, proof) in lines.into_iter().zip(proofs) {
            line.proof = Some(proof);
            write_line(&mut out, &line)?;
        }
        out.flush()?;
        Ok(chosen.len() as u64)
    }
}

/// Verifies a bundle or an archive by the audit's public keys. It needs no store and no secret.
pub fn verify_bundle(mut file: impl BufRead, audit: &Audit) -> Result<Report> {
    let mut number = 0;
    let cover: Cover =
        read_line(&mut file, &mut number)?.ok_or_else(|| Error::Invalid("the bundle is empty".into()))?;
    if cover.archive.is_none() && audit.checkpoints.is_some() {
        let why = "a bundle cannot be compared with other checkpoints: leave them out, and verify the store by them";
        return Err(Error::Invalid(why.into()));
    }
    let (signers, checkpoints) = (audit.public_keys.clone(), audit.checkpoints.clone().unwrap_or_default());
    let trust = Trust { signers, checkpoints, restores: Some(audit.restores.clone()), ..Trust::default() };
    let mut reader = Reader::new(cover, trust, audit.listed);
    while let Some(line) = read_line(&mut file, &mut number)? {
        reader.push(&line);
    }
    Ok(reader.finish())
}

pub(crate) fn write_line(out: &mut impl Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *out, value).map_err(std::io::Error::from)?;
    Ok(out.write_all(b"\n")?)
}

/// The next line that is not blank.
fn read_line<T: DeserializeOwned>(file: &mut impl BufRead, number: &mut u64) -> Result<Option<T>> {
    let mut line = String::new();
    while line.trim().is_empty() {
        *number += 1;
        if file.take(MAX_LINE).read_line(&mut line)? == 0 {
            return Ok(None);
        }
    }
    let parsed = serde_json::from_str(line.trim_start_matches('\u{feff}'));
    parsed.map(Some).map_err(|error| Error::Invalid(format!("line {number} is not part of a bundle: {error}")))
}
