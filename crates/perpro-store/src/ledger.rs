//! The ledger, open for reading.

mod bundle;
mod counts;
mod export;
mod query;
mod search;
mod time;
mod verify;

use std::sync::Arc;

use jiff::Timestamp;
use perpro_db::Database;
use perpro_ledger::{
    Checkpoint, Head, Keys, Kind, Logged, Notice, Pruned, PublicKey, Row, Signed, StoredHead,
    tree::{Hash, Prover, Tree},
};
use serde::Serialize;

pub(crate) use self::bundle::write_line;
pub use self::{
    bundle::verify_bundle,
    counts::Count,
    export::Format,
    query::{Query, RecordName},
    time::Period,
    verify::Audit,
};
use crate::{
    Error, Result, Settings, index,
    keyring::Keyring,
    schema,
    table::{self, Scan},
};

/// The ledger, open for reading. It needs no keys, and changes nothing.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub(crate) database: Database,
    settings: Arc<Settings>,
}

/// What the store says of the ledger. Only [`Ledger::verify`] checks it.
#[derive(Clone, Debug, Serialize)]
pub struct State {
    /// Its name and current keys.
    pub keys: Keys,
    /// The position of the first entry that was not pruned.
    pub first: u64,
    /// The position of the last entry.
    pub size: u64,
    /// The position of the last entry that is indexed.
    pub indexed: u64,
    /// The last checkpoint that any process wrote.
    pub anchored: Option<Anchored>,
    /// Where checkpoints are written: a folder, and perhaps the host of a URL.
    pub destinations: Vec<String>,
}

/// A checkpoint that was written.
#[derive(Clone, Debug, Serialize)]
pub struct Anchored {
    /// How many entries it covers.
    pub size: u64,
    /// When it was written.
    pub time: Timestamp,
}

impl Ledger {
    /// Opens the ledger, and fails with [`Error::NoLedger`] rather than make one.
    pub async fn open(settings: Settings) -> Result<Self> {
        if settings.store.url.is_none() && !settings.folder.join("store.db").try_exists()? {
            return Err(Error::NoLedger);
        }
        let database = settings.connect(false).await?;
        if schema::versions(&database).await?.is_empty() {
            return Err(Error::NoLedger);
        }
        Ok(Self::new(database, Arc::new(settings)))
    }

    /// The entry at a position, whatever its kind.
    pub async fn entry(&self, seq: u64) -> Result<Option<Logged>> {
        let page = Scan::new(seq..=seq).page(&mut &self.database).await?.unwrap_or_default();
        table::rows(&page).next().map(|row| read(&row)).transpose()
    }

    /// The text of the policy that calls name by this id, unless it was pruned.
    pub async fn policy(&self, id: &str) -> Result<Option<String>> {
        let query = Query { kind: Some(Kind::Policy), id: Some(id.into()), limit: 1, ..Query::default() };
        Ok(match self.query(&query).await?.pop().and_then(|entry| entry.notice) {
            Some(Notice::Policy(text)) => Some(text),
            _ => None,
        })
    }

    /// The entries that made, and perhaps revoked, a delegation.
    pub async fn delegation(&self, id: u64) -> Result<Vec<Logged>> {
        let mut found = Vec::new();
        for kind in [Kind::Delegation, Kind::Revocation] {
            found.extend(self.query(&Query { kind: Some(kind), id: Some(id.to_string()), ..Query::default() }).await?);
        }
        Ok(found)
    }

    /// Every change of keys with its position, the oldest first.
    pub async fn keys(&self) -> Result<Vec<(u64, Keys)>> {
        let mut keys = self.pruned(&self.head().await?).await?.map(|pruned| pruned.keys).unwrap_or_default();
        for entry in self.query(&Query { kind: Some(Kind::Keys), limit: usize::MAX, ..Query::default() }).await? {
            if let Some(Notice::Keys(announced)) = entry.notice {
                keys.push((entry.seq, announced));
            }
        }
        Ok(keys)
    }

    /// Its size, keys and last checkpoint. This takes the same time at any size.
    pub async fn state(&self) -> Result<State> {
        let head = self.head().await?;
        let last =
            self.database.query("SELECT time, note FROM perpro_checkpoint ORDER BY size DESC LIMIT 1", &[]).await?;
        let anchored = last.first().and_then(|row| {
            let signed: Signed = str::from_utf8(row.get(1).ok()?).ok()?.parse().ok()?;
            let time = Timestamp::from_microsecond(row.get(0).ok()?).ok()?;
            let size = signed.claim().size;
            let is_ours = signed.check(&head.state.keys.signer)?;
            is_ours.then_some(Anchored { size, time })
        });
        let url = self.settings.ledger.checkpoint_url.as_deref();
        let host = url.and_then(|url| url.split(['/', '?', '#']).nth(2)?.rsplit('@').next()).map(Into::into);
        Ok(State {
            first: first_kept(self.pruned(&head).await?.as_ref()),
            size: head.tree.size(),
            indexed: index::indexed(&mut &self.database).await?,
            anchored,
            destinations: [self.settings.checkpoint_folder().display().to_string()].into_iter().chain(host).collect(),
            keys: head.state.keys,
        })
    }

    /// The public halves of the signing keys that are held here.
    pub fn signers(&self) -> Result<Vec<PublicKey>> {
        Ok(Keyring::load(&self.settings)?.public())
    }

    /// On a database server, the role that it was opened as.
    pub async fn role(&self) -> Result<Option<String>> {
        if self.database.file().is_some() {
            return Ok(None);
        }
        Ok(self
            .database
            .query("SELECT concat(current_user, '')", &[])
            .await?
            .first()
            .map(|row| row.get(0))
            .transpose()?)
    }

    pub(crate) fn new(database: Database, settings: Arc<Settings>) -> Self {
        Self { database, settings }
    }

    /// The head's row, unless it is missing or blank.
    pub(crate) async fn stored_head(&self) -> Result<Option<StoredHead>> {
        let head = table::head(&self.database.query(table::SELECT_HEAD, &[]).await?);
        Ok(head.filter(|head| *head != StoredHead::default()))
    }

    pub(crate) async fn head(&self) -> Result<Head> {
        self.stored_head().await?.ok_or(Error::NoLedger)?.read().map_err(Error::damaged)
    }

    /// Adds the rows up to a checkpoint to a prover, choosing those that `visit` says, and checks the root.
    ///
    /// `visit` gets each row with its leaf, and the tree before it.
    pub(crate) async fn walk(
        &self,
        to: &Checkpoint,
        mut visit: impl FnMut(&Row<&[u8]>, Hash, &Tree) -> Result<bool>,
    ) -> Result<Prover> {
        let start = self.pruned(&self.head().await?).await?.map(|pruned| pruned.tree).unwrap_or_default();
        let (mut scan, mut prover) = (Scan::new(start.size() + 1..=to.size), Prover::new(start));
        while let Some(page) = scan.page(&mut &self.database).await? {
            for row in table::rows(&page) {
                let leaf = row.leaf();
                prover.push(leaf, visit(&row, leaf, prover.tree())?);
            }
        }
        if prover.tree().root() == to.root { Ok(prover) } else { Err(Error::damaged("its entries are not its head's")) }
    }

    /// What the last pruning removed.
    pub(crate) async fn pruned(&self, head: &Head) -> Result<Option<Pruned>> {
        let Some(seq) = head.state.pruned else { return Ok(None) };
        match self.entry(seq).await?.and_then(|entry| entry.notice) {
            Some(Notice::Pruned(pruned)) => Ok(Some(pruned)),
            _ => Err(Error::damaged("the record of its pruning is missing")),
        }
    }
}

/// The position of the first entry that was not pruned.
pub(crate) fn first_kept(pruned: Option<&Pruned>) -> u64 {
    pruned.map_or(0, |pruned| pruned.tree.size()) + 1
}

fn read(row: &Row<&[u8]>) -> Result<Logged> {
    row.read().map_err(|_| Error::damaged(format!("entry {} cannot be read", row.seq)))
}
