//! A transaction that holds the head of the ledger.

use std::{
    fmt,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, atomic::Ordering},
};

use jiff::Timestamp;
use perpro_db::{Dialect, Transaction};
use perpro_ledger::{Checkpoint, Entry, Head, Key, Keys, Notice, Receipt, Row, SigningKey, StoredHead};

use crate::{
    Error, Result, Role, Settings, authority,
    shared::Shared,
    table::{self, Source},
};

/// A transaction that holds the head of the ledger, so no other process appends until it ends.
///
/// Dropping it undoes everything in it.
pub struct Batch {
    pub(crate) head: Head,
    pub(crate) tally: authority::Tally,
    pub(crate) transaction: Transaction,
    shared: Arc<Shared>,
    pub(crate) key: Key,
    now: Timestamp,
    rows: Vec<Row>,
    /// The size and the authority that were found.
    found: (u64, u64),
}

impl Batch {
    /// The transaction, for statements that must commit together with the entries.
    pub fn transaction(&mut self) -> &mut Transaction {
        &mut self.transaction
    }

    /// The time that its entries get.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The position that the next entry gets.
    pub fn next_seq(&self) -> u64 {
        self.head.tree.size() + 1
    }

    /// Adds an entry. The receipt is good only once the batch has committed.
    pub fn append(&mut self, entry: Entry) -> Receipt {
        self.rows.push(self.head.append(entry, self.now, &self.key));
        Receipt { seq: self.head.tree.size(), time: self.now }
    }

    /// How many times delegations have changed, in any process.
    pub fn authority(&self) -> u64 {
        self.head.state.authority
    }

    /// Notes a change to delegations, which makes every earlier decision stale. Gives the new version.
    pub fn change_authority(&mut self) -> u64 {
        self.head.state.authority += 1;
        self.authority()
    }

    /// Makes everything in it durable.
    pub async fn commit(mut self) -> Result<()> {
        let bytes = self.rows.iter().map(|row| row.header.len() + row.personal.as_ref().map_or(0, Vec::len)).sum();
        let (size, authority) = (self.head.tree.size(), self.authority());
        let recorders = self.shared.recorders.read().clone();
        let copies = if recorders.is_empty() { Vec::new() } else { self.rows.iter().flat_map(Row::read).collect() };
        let mut writes = self.tally.take_writes();
        if (size, authority) != self.found {
            writes.extend(table::write_rows(self.transaction.dialect(), self.rows));
            writes.push(table::write_head(self.head.seal(&self.key)));
        }
        self.transaction.commit_after(writes).await?;
        self.shared.saw(&self.head, &self.key);
        if size > self.found.0 {
            self.shared.unindexed_bytes.fetch_add(bytes, Ordering::Relaxed);
            self.shared.appended.send_replace(size);
        }
        for (entry, recorder) in copies.iter().flat_map(|entry| recorders.iter().map(move |r| (entry, r))) {
            // The entry is durable, whatever the host's code does.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| recorder(entry)));
        }
        Ok(())
    }

    /// Waits for the head, and checks it: appending to a forged one would make it good.
    pub(crate) async fn lock(shared: &Arc<Shared>) -> Result<Self> {
        let known = shared.size.load(Ordering::Acquire);
        let mut transaction = shared.database.begin().await?;
        let found = match transaction.dialect() {
            Dialect::Sqlite => transaction.query(table::SELECT_HEAD, &[]).await?,
            _ => transaction.query(&format!("{} FOR UPDATE", table::SELECT_HEAD), &[]).await?,
        };
        let stored = table::head(&found).ok_or_else(|| Error::damaged("the head is missing"))?;
        if stored.size < known {
            let fix = "if it was restored from a backup, run `perpro ledger resume` and restart";
            return Err(Error::damaged(format!("it went back from {known} entries to {} ({fix})", stored.size)));
        }
        let is_new = stored == StoredHead::default();
        let (head, key) = match is_new {
            true => start(&mut transaction, &shared.settings).await?,
            false => shared.authenticate(&stored)?,
        };
        let now = Timestamp::from_microsecond((shared.clock.read())().as_microsecond()).unwrap_or_default();
        let (found, shared) = ((head.tree.size(), head.state.authority), shared.clone());
        let mut batch = Self { head, tally: Default::default(), transaction, shared, key, now, rows: vec![], found };
        match is_new {
            true => drop(batch.append(Notice::Keys(batch.head.state.keys.clone()).entry())),
            false => batch.shared.saw(&batch.head, &batch.key),
        }
        Ok(batch)
    }

    /// Announces new keys under the old key, and goes on under the new.
    pub(crate) fn change_keys(&mut self, keys: Keys, key: Key) {
        self.append(Notice::Keys(keys.clone()).entry());
        (self.head.state.keys, self.key) = (keys, key);
    }
}

/// The head and key of a new ledger. This is the only place, but for a rotation, where keys are made.
async fn start(transaction: &mut Transaction, settings: &Settings) -> Result<(Head, Key)> {
    if transaction.number("SELECT max(seq) FROM perpro_ledger", &[]).await?.is_some() {
        return Err(Error::damaged("it has entries, but its head is blank"));
    }
    let (key, signer) = (Role::Ledger.first(settings)?, SigningKey::new(&Role::Signing.first(settings)?).public());
    let random = || format!("perpro/{}", Key::generate().split_at(16).0);
    let origin = settings.ledger.origin.clone().unwrap_or_else(random);
    if !Checkpoint::is_origin(&origin) {
        return Err(Error::Invalid("`[ledger] origin` cannot be empty, or hold a space or a `+`".into()));
    }
    Ok((Head::new(Keys { origin, key: key.fingerprint(), signer }), key))
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("size", &self.head.tree.size()).finish_non_exhaustive()
    }
}
