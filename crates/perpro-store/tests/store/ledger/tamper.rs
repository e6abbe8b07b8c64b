//! What somebody can do with the database but not the keys, and the limits of what shows.

use std::{
    fs,
    sync::{Arc, Once},
};

use jiff::Timestamp;
use perpro_db::{
    Dialect, Value, suite,
    testing::{self, TestDatabase},
};
use perpro_ledger::{
    Call, Entry, Head, Key, Keys, Notice, Phase, Pruned, Row, SigningKey, StoredHead,
    verify::{Fault::*, Status},
};
use perpro_store::{Audit, Error, Store};
use tokio::{runtime::Handle, task::block_in_place};

use super::{ALICE, BOB, Site, breaks, call, read, settings};

suite!(
    a_change_to_any_column_shows,
    rows_removed_moved_or_added_show,
    a_change_to_the_head_shows_and_stops_appends,
    a_change_to_the_index_shows_and_is_repaired,
    an_index_cleared_during_a_verification_is_no_break,
    a_row_under_a_key_never_announced_is_broken,
    a_rewound_or_deleted_ledger_shows_only_against_a_checkpoint,
    a_leaked_key_rewrites_only_what_no_checkpoint_covers,
    a_forged_erasure_or_pruning_does_not_pass_an_auditor,
    a_forged_pruning_of_nothing_brings_no_signer,
    a_forged_end_hides_no_entry,
    the_list_of_breaks_is_capped_and_the_total_is_not,
);

impl Site {
    async fn head(&self) -> Head {
        let found = self.db.query("SELECT size, peaks, state FROM perpro_head", &[]).await.unwrap();
        let row = found.first().unwrap();
        let (size, peaks, state) = (row.get(0).unwrap(), row.get(1).unwrap(), row.get(2).unwrap());
        StoredHead { size, peaks, state, mac: Vec::new() }.read().unwrap()
    }

    /// Appends with a key of one's own choosing, and writes the head to match.
    pub async fn forge(&self, entry: Entry, key: &Key, change: impl FnOnce(&mut Head)) {
        let mut head = self.head().await;
        let Row { seq, time, header, personal, digest, mac, .. } = head.append(entry, Timestamp::now(), key);
        let row = [(seq as i64).into(), time.into(), header.into(), personal.into(), digest.into(), mac.into()];
        self.db.execute("INSERT INTO perpro_ledger VALUES ($1, $2, NULL, $3, $4, $5, $6)", &row).await.unwrap();
        change(&mut head);
        let StoredHead { size, peaks, state, mac } = head.seal(key);
        let head = [(size as i64).into(), peaks.into(), state.into(), mac.into()];
        self.db.execute("UPDATE perpro_head SET size = $1, peaks = $2, state = $3, mac = $4", &head).await.unwrap();
    }

    pub fn leaked_key(&self) -> Key {
        Key::new(fs::read(self.settings().folder.join("ledger.key")).unwrap()).unwrap()
    }

    /// Changes a number by one, or one bit of bytes near their end.
    async fn nudge(&self, table: &str, column: &str, which: &str) {
        let found = self.db.query(&format!("SELECT {column} FROM {table} WHERE {which}"), &[]).await.unwrap();
        let nudged = match found.first().unwrap()[0].clone() {
            Value::Integer(number) => Value::Integer(number + 1),
            Value::Bytes(mut bytes) => {
                *bytes.iter_mut().nth_back(4).unwrap() ^= 1;
                Value::Bytes(bytes)
            }
            _ => Value::Integer(2),
        };
        self.db.execute(&format!("UPDATE {table} SET {column} = $1 WHERE {which}"), &[nudged]).await.unwrap();
    }

    async fn columns(&self, table: &str) -> Vec<String> {
        let found = self.db.query(&format!("SELECT * FROM {table} LIMIT 1"), &[]).await.unwrap();
        found.columns().iter().map(|column| column.name.to_string()).collect()
    }
}

async fn a_change_to_any_column_shows(db: TestDatabase) {
    let site = Site::with_entries(db, 6).await;
    let auditor = site.auditor().await;
    site.back_up().await;
    for column in site.columns("perpro_ledger").await.iter().filter(|column| *column != "seq") {
        for seq in [1, 4, 6] {
            site.nudge("perpro_ledger", column, &format!("seq = {seq}")).await;
            assert_eq!(breaks(&site.verify().await), [(Altered, seq, seq)], "{column}");
            // The MAC says nothing of what happened, and only its key can check it.
            let expected = if column == "mac" { Status::Intact } else { Status::Broken };
            assert_eq!(site.audit(&auditor).await.status, expected, "{column} of {seq}");
            site.restore().await;
        }
    }
    for change in ["begun = 0", "header = digest", "mac = ''", "personal = ''"] {
        site.db.run(&format!("UPDATE perpro_ledger SET {change} WHERE seq = 4")).await;
        assert_eq!(Vec::from_iter(breaks(&site.verify().await).iter().map(|found| found.1)), [4], "{change}");
        site.restore().await;
    }
    site.assert_intact().await;
}

async fn rows_removed_moved_or_added_show(db: TestDatabase) {
    let site = Site::with_entries(db, 8).await;
    site.back_up().await;
    let moved = |from, to| format!("UPDATE perpro_ledger SET seq = {to} WHERE seq = {from};");
    let copied = |to| {
        format!(
            "INSERT INTO perpro_ledger SELECT {to}, time, begun, header, personal, digest, mac FROM perpro_ledger_copy WHERE seq = 2"
        )
    };
    for (change, expected) in [
        ("DELETE FROM perpro_ledger WHERE seq = 1".into(), vec![(Missing, 1, 1)]),
        ("DELETE FROM perpro_ledger WHERE seq IN (3, 4, 6)".into(), vec![(Missing, 3, 4), (Missing, 6, 6)]),
        ("DELETE FROM perpro_ledger WHERE seq > 6".into(), vec![(Missing, 7, 8)]),
        ("DELETE FROM perpro_ledger".into(), vec![(Missing, 1, 8)]),
        ("DELETE FROM perpro_head".into(), vec![(HeadMissing, 8, 8)]),
        ("UPDATE perpro_ledger SET personal = NULL WHERE seq = 5".into(), vec![(Blanked, 5, 5)]),
        (moved(3, 99) + &moved(5, 3) + &moved(99, 5), vec![(Altered, 3, 3), (Altered, 5, 5)]),
        (moved(8, 9), vec![(Stray, 9, 9), (Missing, 8, 8)]),
        (copied(i64::MAX), vec![(Stray, i64::MAX as u64, i64::MAX as u64)]),
        (copied(-5), vec![(Stray, 0, 0)]),
    ] {
        site.db.run(&change).await;
        assert_eq!(breaks(&site.verify().await), expected, "{change}");
        site.restore().await;
    }
}

async fn a_change_to_the_head_shows_and_stops_appends(db: TestDatabase) {
    let site = Site::with_entries(db, 5).await;
    site.back_up().await;
    for column in site.columns("perpro_head").await {
        site.nudge("perpro_head", &column, "id = 1").await;
        assert!(matches!(breaks(&site.verify().await)[..], [(HeadAltered | HeadMissing, 5, 5)]), "{column}");
        assert!(site.append(read(ALICE, 1)).await.is_err(), "{column}");
        assert!(site.checkpoint().await.is_err(), "{column}");
        site.restore().await;
    }
    site.db.run("UPDATE perpro_head SET size = 0, peaks = '', state = '', mac = ''").await;
    assert_eq!(breaks(&site.verify().await), [(HeadMissing, 5, 5)]);
    assert!(matches!(Store::open(settings(&site.db)).await, Err(Error::Damaged(_))));
}

async fn a_change_to_the_index_shows_and_is_repaired(db: TestDatabase) {
    let site = Site::with_entries(db, 20).await;
    site.end_segment().await;
    let alices = site.calls_of(ALICE).await;
    let bucket = format!("id = 64 + {}", perpro_ledger::index::Term::Principal(ALICE).bucket());
    let assert_shows = async |what: &str| {
        assert!(matches!(breaks(&site.verify().await)[..], [(Index, ..), ..]), "{what}");
        site.reindex().await.unwrap();
    };
    for column in site.columns("perpro_segment").await {
        site.nudge("perpro_segment", &column, "first_seq = 1").await;
        assert_shows(&column).await;
    }
    site.nudge("perpro_index", "postings", &bucket).await;
    assert_shows("postings").await;
    site.db.run(&format!("UPDATE perpro_index SET postings = '' WHERE {bucket}")).await;
    assert_eq!(site.calls_of(ALICE).await, [0; 0]);
    assert_shows("a bucket emptied").await;
    site.db.run(&format!("DELETE FROM perpro_index WHERE {bucket}")).await;
    assert_eq!(site.calls_of(ALICE).await, alices);
    assert_shows("a bucket removed").await;
    site.db.run("INSERT INTO perpro_segment VALUES (29, 4000, 0, 0, '')").await;
    assert_shows("a segment past the head").await;
    site.assert_intact().await;
    assert_eq!(site.calls_of(ALICE).await, alices);
}

async fn an_index_cleared_during_a_verification_is_no_break(db: TestDatabase) {
    let mut site = Site::new(db).await;
    // One more than are examined at once. They start at 1, 10, 18, 26 and 34.
    for _ in 0..5 {
        site.end_segment().await;
    }
    // A store that has appended may be about to index by itself.
    site.reopen().await;
    site.back_up().await;
    let changes = [
        // This is how `reindex` begins.
        ("DELETE FROM perpro_segment; DELETE FROM perpro_index", None),
        ("DELETE FROM perpro_segment WHERE first_seq IN (10, 34)", Some(Index)),
        ("DELETE FROM perpro_index WHERE id = 34 * 64", Some(Index)),
    ];
    for (change, expected) in changes {
        let (database, once) = (site.db.clone(), Once::new());
        let progress = Arc::new(move |_, _| {
            once.call_once(|| block_in_place(|| Handle::current().block_on(database.script(change))).unwrap());
        });
        let report = site.ledger().verify(Audit { progress, ..Audit::default() }).await.unwrap();
        assert_eq!(breaks(&report).first().map(|found| found.0), expected, "{change}: {report}");
        site.restore().await;
    }
}

#[test]
fn what_verifies_can_be_read_whatever_type_sqlite_declares() {
    testing::run(Dialect::Sqlite, async |db| {
        let site = Site::with_entries(db, 6).await;
        site.end_segment().await;
        let retype = "ALTER TABLE perpro_ledger RENAME personal TO old; ALTER TABLE perpro_ledger ADD personal json; \
            UPDATE perpro_ledger SET personal = CAST(old AS text)";
        site.db.run(retype).await;
        site.assert_intact().await;
        assert_eq!(site.calls_of(ALICE).await, [2, 4, 6]);
    });
}

async fn a_row_under_a_key_never_announced_is_broken(db: TestDatabase) {
    let (site, own) = (Site::with_entries(db, 4).await, Key::random());
    site.back_up().await;
    site.forge(read(BOB, 1), &own, |head| head.state.keys.key = own.fingerprint()).await;
    assert_eq!(breaks(&site.verify().await), [(WrongKey, 5, 5)]);

    site.restore().await;
    let keys = Keys { key: own.fingerprint(), ..site.head().await.state.keys };
    site.forge(Notice::Keys(keys.clone()).entry(), &own, |head| head.state.keys = keys).await;
    site.forge(read(BOB, 1), &own, |_| {}).await;
    assert_eq!(breaks(&site.verify().await), [(WrongKey, 5, 6)]);
    assert!(matches!(site.append(read(ALICE, 1)).await, Err(Error::NoKey(_))));
}

async fn a_rewound_or_deleted_ledger_shows_only_against_a_checkpoint(db: TestDatabase) {
    let mut site = Site::with_entries(db, 4).await;
    site.back_up().await;
    site.fill(5..=8).await;
    let (auditor, without) = (site.auditor().await, Audit { checkpoints: Some(vec![]), ..Audit::default() });
    site.restore().await;
    assert_eq!(site.ledger().verify(without.clone()).await.unwrap().status, Status::Intact);
    assert_eq!(breaks(&site.verify().await), [(Truncated, 5, 8)]);
    assert_eq!(breaks(&site.audit(&auditor).await), [(Truncated, 5, 8)]);
    assert!(site.append(read(ALICE, 1)).await.unwrap_err().to_string().contains("went back from 8"));

    site.reopen().await;
    site.fill(5..=9).await;
    assert_eq!(breaks(&site.audit(&auditor).await), [(Rewritten, 1, 8)]);

    site.db.run("DELETE FROM perpro_ledger; UPDATE perpro_head SET size = 0, peaks = '', state = '', mac = ''").await;
    assert_eq!(site.ledger().verify(without).await.unwrap().status, Status::NoLedger);
    assert_eq!(breaks(&site.audit(&auditor).await), [(Truncated, 1, 8)]);
    site.reopen().await;
    assert_eq!(breaks(&site.audit(&auditor).await), [(OtherLedger, 8, 8)]);
    site.db.run("DROP TABLE perpro_schema; DROP TABLE perpro_ledger; DROP TABLE perpro_head").await;
    assert_eq!(breaks(&site.audit(&auditor).await), [(Truncated, 1, 8)]);
}

async fn a_leaked_key_rewrites_only_what_no_checkpoint_covers(db: TestDatabase) {
    let site = Site::with_entries(db, 4).await;
    let early = site.auditor().await;
    site.back_up().await;
    site.fill(5..=5).await;
    let late = site.auditor().await;
    site.restore().await;
    site.forge(read(ALICE, 99), &site.leaked_key(), |_| {}).await;
    let report = site.audit(&early).await;
    assert_eq!((report.status, report.covered, report.size), (Status::Intact, Some(1..=4), 5));
    assert_eq!(site.ledger().verify(early).await.unwrap().status, Status::Intact);
    assert_eq!(breaks(&site.ledger().verify(late).await.unwrap()), [(Rewritten, 1, 5)]);
}

async fn a_forged_erasure_or_pruning_does_not_pass_an_auditor(db: TestDatabase) {
    let site = Site::with_entries(db, 3).await;
    let (before, key) = (site.head().await, site.leaked_key());
    site.fill(4..=6).await;
    let auditor = site.auditor().await;
    site.back_up().await;
    site.db.run("UPDATE perpro_ledger SET personal = NULL WHERE seq = 2").await;
    assert_eq!(breaks(&site.audit(&auditor).await), [(Blanked, 2, 2)]);
    site.forge(Notice::Erased(vec![2]).entry(), &key, |_| {}).await;
    assert_eq!(site.audit(&auditor).await.status, Status::Unverifiable);

    site.restore().await;
    site.db.run("DELETE FROM perpro_ledger WHERE seq <= 3").await;
    let (forger, keys) = (SigningKey::new(&Key::random()), before.state.keys);
    let keys = vec![(1, Keys { signer: forger.public(), ..keys })];
    let pruned = Notice::Pruned(Pruned { tree: before.tree, keys: keys.clone() });
    site.forge(pruned.entry(), &key, |head| (head.state.pruned, head.state.keys) = (Some(7), keys[0].1.clone())).await;
    assert_eq!(site.audit(&auditor).await.status, Status::Unverifiable);
    let mut planted = auditor.clone();
    planted.checkpoints.as_mut().unwrap().push(site.head().await.checkpoint().sign(&forger));
    assert_eq!(site.audit(&planted).await.status, Status::Unverifiable);
    site.nudge("perpro_ledger", "mac", "seq = 7").await;
    assert_eq!(breaks(&site.verify().await), [(Altered, 7, 7)]);
}

async fn a_forged_pruning_of_nothing_brings_no_signer(db: TestDatabase) {
    let site = Site::with_entries(db, 4).await;
    let (mut auditor, key, forger) = (site.auditor().await, site.leaked_key(), SigningKey::new(&Key::random()));
    let keys = Keys { signer: forger.public(), ..site.head().await.state.keys };
    let pruned = Notice::Pruned(Pruned { tree: Default::default(), keys: vec![(1, keys.clone())] });
    site.forge(pruned.entry(), &key, |head| head.state.pruned = Some(5)).await;
    site.forge(Notice::Keys(keys.clone()).entry(), &key, |head| head.state.keys = keys).await;
    auditor.checkpoints.as_mut().unwrap().push(site.head().await.checkpoint().sign(&forger));
    let report = site.audit(&auditor).await;
    assert_eq!((report.status, report.anchored), (Status::Unverifiable, 4));
}

async fn a_forged_end_hides_no_entry(db: TestDatabase) {
    let (site, whole, open) = (Site::new(db).await, call(ALICE), Call { phase: Phase::Begin, ..call(ALICE) });
    let append = async |call: Call<'_>| site.append(call.entry(site.redactor())).await.unwrap();
    let [first, second] = [append(whole).await, append(open).await].map(Phase::End);
    append(Call { phase: first, principal: Some(BOB), ..whole }).await;
    append(Call { phase: second, principal: Some(BOB), ..open }).await;
    let other = append(Call { phase: second, ..call(ALICE) }).await.seq;
    assert_eq!(site.calls_of(ALICE).await, [2, 3, other]);
    site.end_segment().await;
    assert_eq!(site.calls_of(ALICE).await, [2, 3, other]);
}

async fn the_list_of_breaks_is_capped_and_the_total_is_not(db: TestDatabase) {
    let site = Site::with_entries(db, 20).await;
    site.db.run("UPDATE perpro_ledger SET time = 0 WHERE seq % 2 = 0").await;
    let report = site.ledger().verify(Audit { listed: 2, ..Audit::default() }).await.unwrap();
    assert_eq!((report.breaks.len(), report.total_breaks), (2, 10));
    assert!(report.to_string().contains("entry 4: changed, moved or forged\n  and 8 more"), "{report}");
}
