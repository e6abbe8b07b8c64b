//! Erasure leaves nothing of its subject, and a ledger that verifies.

use std::fs;

use perpro_db::{Dialect, suite, testing::TestDatabase};
use perpro_ledger::{
    Call, Phase,
    index::{Offsets, Term},
    verify::{Fault, Status},
};
use perpro_store::{Error, Query, Subject};
use serde_json::json;

use super::{ALICE, BOB, Site, breaks, call};

suite!(
    a_principal_goes_from_entries_and_index,
    a_record_goes_with_both_entries_of_its_calls,
    putting_back_what_was_erased_shows,
    evidence_of_tampering_is_not_erased,
);

async fn a_principal_goes_from_entries_and_index(db: TestDatabase) {
    let site = Site::with_entries(db, 41).await;
    site.end_segment().await;
    site.fill(1..10).await;
    site.append(Call { tool: "find Jane", action: None, ..call(ALICE) }.entry(site.redactor())).await.unwrap();
    let by_tool = Query { tool: Some("find Jane".into()), ..Query::default() };
    let unknown = site.find(by_tool).await[0].seq;
    let (mut auditor, bobs) = (site.auditor().await, site.calls_of(BOB).await);
    assert_eq!(site.plan_erasure(Subject::Principal(ALICE)).await.unwrap().entries, 25);
    assert_eq!(site.calls_of(ALICE).await.len(), 25);

    assert_eq!(site.erase(Subject::Principal(ALICE)).await.unwrap().entries, 25);
    assert_eq!((site.calls_of(ALICE).await, site.calls_of(BOB).await), (vec![], bobs));
    assert_eq!(site.ledger().entry(unknown).await.unwrap().unwrap().tool, None);
    let blank = site.ledger().entry(2).await.unwrap().unwrap();
    assert!(blank.erased && blank.records.is_empty() && blank.tool.is_some());
    for bucket in site.db.query("SELECT postings FROM perpro_index WHERE id > 0", &[]).await.unwrap().iter() {
        assert_eq!(Offsets::find(&Term::Principal(ALICE), bucket.get(0).unwrap()).iter().count(), 0);
    }
    assert_eq!(site.assert_intact().await.erased, 25);
    auditor.checkpoints.as_mut().unwrap().push(site.checkpoint().await.unwrap());
    assert_eq!(site.audit(&auditor).await.status, Status::Intact);
    assert!(site.erase(Subject::Principal(ALICE)).await.unwrap().recorded.is_empty());
}

async fn a_record_goes_with_both_entries_of_its_calls(db: TestDatabase) {
    let site = Site::with_entries(db, 7).await;
    let (named, none) = ([("Invoice".into(), vec!["6".into(), "7".into()])].into(), [].into());
    for (first, second) in [(&named, &none), (&none, &named)] {
        let begun = Call { phase: Phase::Begin, records: first, ..call(BOB) }.entry(site.redactor());
        let phase = Phase::End(site.append(begun).await.unwrap());
        site.append(Call { phase, records: second, ..call(BOB) }.entry(site.redactor())).await.unwrap();
    }
    assert_eq!(site.erase(Subject::Record("Invoice", "6")).await.unwrap().entries, 5);
    assert!(site.find(Query { record: "Invoice:6".parse().ok(), ..Query::default() }).await.is_empty());
    assert_eq!((site.calls_of(ALICE).await, site.calls_of(BOB).await), (vec![2, 4], vec![3, 5, 7]));
    site.assert_intact().await;
}

async fn putting_back_what_was_erased_shows(db: TestDatabase) {
    let site = Site::with_entries(db, 4).await;
    let was = site.db.query("SELECT personal FROM perpro_ledger WHERE seq = 2", &[]).await.unwrap();
    site.erase(Subject::Principal(ALICE)).await.unwrap();
    site.db.execute("UPDATE perpro_ledger SET personal = $1 WHERE seq = 2", &was.first().unwrap()).await.unwrap();
    site.db.run("UPDATE perpro_ledger SET personal = NULL WHERE seq = 3").await;
    assert_eq!(breaks(&site.verify().await), [(Fault::Unerased, 2, 2), (Fault::Blanked, 3, 3)]);
}

async fn evidence_of_tampering_is_not_erased(db: TestDatabase) {
    let site = Site::with_entries(db, 4).await;
    let was = site.db.query("SELECT personal FROM perpro_ledger WHERE seq = 2", &[]).await.unwrap();
    site.db.execute("UPDATE perpro_ledger SET personal = $1 WHERE seq = 3", &was.first().unwrap()).await.unwrap();
    assert!(matches!(site.erase(Subject::Principal(ALICE)).await, Err(Error::Damaged(_))));
    assert_eq!(breaks(&site.verify().await), [(Fault::Altered, 3, 3)]);
}

#[tokio::test]
async fn sqlite_keeps_no_trace_in_its_files_while_it_stays_open() {
    let site = Site::with_entries(TestDatabase::new(Dialect::Sqlite).await, 600).await;
    let arguments = json!({ "note": format!("{ALICE} ").repeat(2000) });
    site.append(Call { arguments: &arguments, ..call(ALICE) }.entry(site.redactor())).await.unwrap();
    site.prune(200, &site.db.folder().join("archives/old")).await.unwrap();
    site.erase(Subject::Principal(BOB)).await.unwrap();
    site.erase(Subject::Principal(ALICE)).await.unwrap();
    site.assert_intact().await;
    for name in ["test.db", "test.db-wal"] {
        let bytes = fs::read(site.db.folder().join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("@example.com"), "{name}");
    }
}
