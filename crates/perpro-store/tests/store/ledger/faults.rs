//! Whatever fails and whenever, no answered entry is missing, none is there twice, and the ledger verifies.

mod killed;
mod link;

use std::collections::BTreeMap;

use futures_util::future::join_all;
use perpro_db::{
    Dialect,
    testing::{self, TestDatabase},
};
use perpro_store::{Store, Subject};

use self::link::{Cut, Link};
use super::{ALICE, BOB, Site, read, settings};

/// The position that each invoice's entry was said to have, or `None` if its append was reported to have failed.
type Answers = BTreeMap<usize, Option<u64>>;

async fn append_three(store: &Store, answers: &mut Answers) {
    let invoices = answers.len()..answers.len() + 3;
    let receipts = join_all(invoices.clone().map(|invoice| store.append(read(ALICE, invoice)))).await;
    answers.extend(invoices.zip(receipts.into_iter().map(|receipt| Some(receipt.ok()?.seq))));
}

/// Gives how many entries are there although they were not answered.
async fn assert_kept(site: &Site, answers: &Answers) -> usize {
    let mut stored = BTreeMap::new();
    for entry in site.calls().await.iter().filter(|entry| entry.principal.as_deref() == Some(ALICE)) {
        assert_eq!(stored.insert(entry.records["Invoice"][0].parse::<usize>().unwrap(), entry.seq), None);
    }
    for (invoice, seq) in answers.iter().filter(|(_, seq)| seq.is_some()) {
        assert_eq!(stored.remove(invoice), *seq);
    }
    site.assert_intact().await;
    stored.len()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_message_fails_in_turn_postgres() {
    testing::run(Dialect::Postgres, each_message_fails_in_turn);
}

#[test]
#[ignore = "needs MySQL or MariaDB"]
fn each_message_fails_in_turn_mysql() {
    testing::run(Dialect::MySql, each_message_fails_in_turn);
}

async fn each_message_fails_in_turn(db: TestDatabase) {
    let link = Link::to(db.url()).await;
    let (site, mut answers) = (Site::new(db).await, Answers::new());
    let store = Store::open(settings(&site.db).with_url(link.url())).await.unwrap();
    // Batches fall differently each time, so one sweep can miss the answer to a commit.
    let mut unanswered = 0;
    for cut in [Cut::Request].into_iter().chain([Cut::Answer; 10]) {
        for message in 0.. {
            append_three(&store, &mut answers).await;
            assert!(answers.values().rev().take(3).all(Option::is_some), "it did not recover");
            link.cut(cut, message);
            append_three(&store, &mut answers).await;
            let _ = store.checkpoint().await;
            if !link.mend() {
                break;
            }
        }
        unanswered = assert_kept(&site, &answers).await;
        if unanswered > 0 && matches!(cut, Cut::Answer) {
            break;
        }
    }
    let failed = answers.values().filter(|seq| seq.is_none()).count();
    assert!(unanswered > 0 && unanswered < failed, "{unanswered} of {failed} failed appends are stored");

    // An erasure has many more messages, so only some of them fail here.
    for (message, cut) in (0..).step_by(5).zip([Cut::Request, Cut::Answer].into_iter().cycle()) {
        site.append(read(BOB, 0)).await.unwrap();
        store.erase(Subject::Principal("nobody")).await.unwrap();
        link.cut(cut, message);
        let erased = store.erase(Subject::Principal(BOB)).await;
        let was_cut = link.mend();
        assert!(erased.is_err() || site.calls_of(BOB).await.is_empty());
        site.assert_intact().await;
        if !was_cut {
            break;
        }
    }
}

#[tokio::test]
async fn each_write_fails_in_turn_sqlite() {
    let (site, mut answers) = (Site::new(TestDatabase::new(Dialect::Sqlite).await).await, Answers::new());
    site.end_segment().await;
    let writes = "INSERT ledger,UPDATE head,UPDATE ledger,DELETE ledger,INSERT checkpoint,DELETE segment,INSERT index";
    for (number, write) in writes.split(',').enumerate() {
        site.append(read(BOB, 0)).await.unwrap();
        let write = write.replace(' ', " ON perpro_");
        site.db.run(&format!("CREATE TRIGGER fault AFTER {write} BEGIN SELECT raise(FAIL, 'injected'); END")).await;
        append_three(&site, &mut answers).await;
        let erased = site.erase(Subject::Principal(BOB)).await;
        let first = site.ledger().state().await.unwrap().first;
        let pruned = site.prune(first, &site.db.folder().join(number.to_string())).await;
        assert!(erased.is_err() || pruned.is_err(), "{write}");
        site.db.run("DROP TRIGGER fault").await;
        append_three(&site, &mut answers).await;
    }
    assert_eq!(answers.values().filter(|seq| seq.is_none()).count(), 6);
    assert_eq!(assert_kept(&site, &answers).await, 0);
}
