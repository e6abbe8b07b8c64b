//! The ledger, on each database.

mod anchor;
mod append;
mod erase;
mod export;
mod faults;
mod keys;
mod prune;
mod query;
mod roles;
mod seams;
mod tamper;
mod time;

use std::ops::Deref;

use futures_util::{TryStreamExt, future::try_join_all};
use perpro_db::testing::TestDatabase;
use perpro_ledger::{
    Call, Entry, Kind, Logged, Outcome, Redactor,
    verify::{Fault, Report, Status},
};
use perpro_store::{Audit, Ledger, Query, Settings, Store};

const ALICE: &str = "alice@example.com";
const BOB: &str = "bob@example.com";
const TABLES: [&str; 5] = ["perpro_ledger", "perpro_head", "perpro_segment", "perpro_index", "perpro_checkpoint"];

/// A store, and its database to go behind its back with.
struct Site {
    store: Store,
    db: TestDatabase,
}

fn settings(db: &TestDatabase) -> Settings {
    Settings::in_folder(db.folder().join("state")).with_url(db.url())
}

/// An allowed read of one invoice.
fn read(principal: &str, invoice: usize) -> Entry {
    let records = [("Invoice".into(), vec![invoice.to_string()])].into();
    Call { records: &records, ..call(principal) }.entry(&Redactor::default())
}

fn call(principal: &str) -> Call<'_> {
    let (principal, agent) = (Some(principal), Some("assistant"));
    Call {
        tool: "get_invoice",
        action: Some("read"),
        outcome: Outcome::Allow,
        rule: "own",
        principal,
        agent,
        ..Call::default()
    }
}

fn breaks(report: &Report) -> Vec<(Fault, u64, u64)> {
    assert_eq!(report.status == Status::Broken, !report.breaks.is_empty());
    report.breaks.iter().map(|found| (found.kind, found.first, found.last)).collect()
}

impl Site {
    async fn new(db: TestDatabase) -> Self {
        Self { store: Store::open(settings(&db)).await.unwrap(), db }
    }

    /// Its entry 1 announces the keys. Alice has the even entries after it, and Bob the odd, each of its own invoice.
    async fn with_entries(db: TestDatabase, size: usize) -> Self {
        let site = Self::new(db).await;
        site.fill(2..=size).await;
        site
    }

    async fn fill(&self, invoices: impl Iterator<Item = usize>) {
        try_join_all(invoices.map(|invoice| self.append(read([ALICE, BOB][invoice % 2], invoice)))).await.unwrap();
    }

    /// Appends entries so large that they end a segment of the index, which is quicker than filling one.
    async fn end_segment(&self) {
        let filler = Some("x".repeat(1 << 20));
        let records = [("Filler".into(), Vec::from_iter(filler))].into();
        let entry = Call { records: &records, ..Call::default() }.entry(&Redactor::default());
        try_join_all((0..8).map(|_| self.append(entry.clone()))).await.unwrap();
        self.index().await.unwrap();
    }

    async fn reopen(&mut self) {
        self.store = Store::open(settings(&self.db)).await.unwrap();
    }

    async fn find(&self, query: Query) -> Vec<Logged> {
        self.ledger().stream(query).try_collect().await.unwrap()
    }

    async fn calls(&self) -> Vec<Logged> {
        self.find(Query { kind: Some(Kind::Call), ..Query::default() }).await
    }

    async fn calls_of(&self, principal: &str) -> Vec<u64> {
        let found = self.find(Query { principal: Some(principal.into()), ..Query::default() }).await;
        found.iter().map(|entry| entry.seq).collect()
    }

    async fn verify(&self) -> Report {
        self.ledger().verify(Audit::default()).await.unwrap()
    }

    async fn assert_intact(&self) -> Report {
        let report = self.verify().await;
        assert_eq!(report.status, Status::Intact, "{report}");
        report
    }

    /// What an auditor holds: the public key, and a checkpoint of the ledger as it is now.
    async fn auditor(&self) -> Audit {
        let checkpoints = Some(vec![self.checkpoint().await.unwrap()]);
        Audit { checkpoints, public_keys: self.ledger().signers().unwrap(), ..Audit::default() }
    }

    /// Verifies from a folder that holds no secret.
    async fn audit(&self, audit: &Audit) -> Report {
        let settings = Settings::in_folder(self.db.folder().join("auditor")).with_url(self.db.url());
        Ledger::audit(settings, audit.clone()).await.unwrap()
    }

    async fn back_up(&self) {
        self.db.run(&TABLES.map(|table| format!("CREATE TABLE {table}_copy AS SELECT * FROM {table}")).join(";")).await;
    }

    async fn restore(&self) {
        let restore = |table| format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM {table}_copy");
        self.db.run(&TABLES.map(restore).join(";")).await;
    }
}

impl Deref for Site {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}
