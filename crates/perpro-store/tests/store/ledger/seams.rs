//! Calls that begin in one segment of the index and end in another.

use jiff::{SignedDuration, Timestamp};
use perpro_db::{suite, testing::TestDatabase};
use perpro_ledger::{Call, Outcome, Phase, verify::Fault};
use perpro_store::{Query, Subject};

use super::{ALICE, BOB, Site, breaks, call};

suite!(
    beginnings_that_ended_elsewhere_are_not_read,
    a_segment_of_later_ends_is_not_read_for_an_earlier_time,
    an_index_without_seams_answers_and_verifies,
    seams_are_verified_and_follow_erasure_and_pruning,
);

/// The calls that have no end: one has none at all, and the other's names another principal.
const OPEN: [u64; 2] = [300, 450];

fn start() -> Timestamp {
    Timestamp::from_second(1_772_323_200).unwrap()
}

/// Calls begin at positions 2 to 600, and end an hour later in the next segment, under another rule.
async fn site(db: TestDatabase) -> Site {
    let site = Site::new(db).await;
    site.set_clock(start);
    let mut batch = site.lock().await.unwrap();
    let begin = |seq: usize| {
        let call = Call { phase: Phase::Begin, rule: "begun", ..call([ALICE, BOB][seq % 2]) };
        (call, batch.append(call.entry(site.redactor())))
    };
    let begun: Vec<_> = (2..=600).map(begin).collect();
    batch.commit().await.unwrap();
    site.end_segment().await;
    site.set_clock(|| start() + SignedDuration::from_hours(1));
    let mut batch = site.lock().await.unwrap();
    for (call, receipt) in begun.into_iter().filter(|(_, receipt)| receipt.seq != OPEN[0]) {
        let principal = if receipt.seq == OPEN[1] { Some(BOB) } else { call.principal };
        batch.append(Call { phase: Phase::End(receipt), rule: "ended", principal, ..call }.entry(site.redactor()));
    }
    batch.commit().await.unwrap();
    site.end_segment().await;
    site
}

async fn assert_open(site: &Site, expected: &[u64]) {
    let any = || Query { agent: Some("assistant".into()), ..Query::default() };
    for query in [Query { outcome: Some(Outcome::Unknown), ..any() }, Query { rule: Some("begun".into()), ..any() }] {
        assert_eq!(Vec::from_iter(site.find(query).await.iter().map(|entry| entry.seq)), expected);
    }
}

async fn beginnings_that_ended_elsewhere_are_not_read(db: TestDatabase) {
    let site = site(db).await;
    site.assert_intact().await;
    // A query that read these would fail.
    site.db.run("UPDATE perpro_ledger SET header = '' WHERE seq BETWEEN 320 AND 447 OR seq BETWEEN 512 AND 600").await;
    assert_open(&site, &OPEN).await;
}

async fn a_segment_of_later_ends_is_not_read_for_an_earlier_time(db: TestDatabase) {
    let site = site(db).await;
    let query =
        Query { rule: Some("ended".into()), until: Some(start() + SignedDuration::from_mins(1)), ..Query::default() };
    // A query that read this one would give it.
    site.db.run(&format!("UPDATE perpro_ledger SET time = {} WHERE seq = 700", start().as_microsecond())).await;
    assert_eq!(site.find(query.clone()).await, []);
    site.db.run("DELETE FROM perpro_index WHERE id < 0").await;
    assert_eq!(site.find(query).await.len(), 1);
}

/// Version 0.1.0 wrote none, and may go on writing beside a later one.
async fn an_index_without_seams_answers_and_verifies(db: TestDatabase) {
    let site = site(db).await;
    for lacking in ["id = -1", "id < -1", "id < 0"] {
        assert_ne!(site.db.execute(&format!("DELETE FROM perpro_index WHERE {lacking}"), &[]).await.unwrap(), 0);
        assert_open(&site, &OPEN).await;
        site.assert_intact().await;
        site.reindex().await.unwrap();
    }
}

async fn seams_are_verified_and_follow_erasure_and_pruning(db: TestDatabase) {
    let site = site(db).await;
    // It claims that every call in the block of the first open one has ended.
    let forged = [0, OPEN[0] / 64, u64::MAX, 0].map(u64::to_be_bytes).concat();
    site.db.execute("UPDATE perpro_index SET postings = $1 WHERE id = -1", &[forged.into()]).await.unwrap();
    assert_eq!(breaks(&site.verify().await), [(Fault::Index, 1, 608)]);
    site.reindex().await.unwrap();

    site.prune(OPEN[0], &site.db.folder().join("archive")).await.unwrap();
    assert_open(&site, &OPEN[1..]).await;
    site.assert_intact().await;
    site.erase(Subject::Principal(BOB)).await.unwrap();
    site.assert_intact().await;
    assert_eq!(site.db.query("SELECT id FROM perpro_index WHERE id < 0", &[]).await.unwrap().len(), 2);
}
