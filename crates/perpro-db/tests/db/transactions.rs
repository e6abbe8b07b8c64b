//! Statements that take effect together or not at all.

use futures_util::future::join_all;
use perpro_db::{Database, Dialect, ErrorKind, Value, suite, testing::TestDatabase};

use crate::{kind, names, scalar, seed, with_one_connection};

suite!(
    only_a_commit_lasts,
    a_failure_ends_the_transaction,
    the_last_writes_commit_together_or_not_at_all,
    a_snapshot_stands_still,
    writers_lose_no_update,
);

const RENAME: &str = "update item set name = 'uno' where id = 1";

async fn only_a_commit_lasts(db: TestDatabase) {
    seed(&db).await;
    let one = with_one_connection(&db).await;
    let renamed = async || {
        let mut transaction = one.begin().await.unwrap();
        assert_eq!(transaction.execute(&format!("{RENAME} and name = 'one'"), &[]).await.unwrap(), 1);
        assert_eq!(names(&db).await, ["one", "two"]);
        transaction
    };
    drop(renamed().await);
    renamed().await.rollback().await;
    renamed().await.commit().await.unwrap();
    assert_eq!(names(&db).await, ["uno", "two"]);
}

async fn a_failure_ends_the_transaction(db: TestDatabase) {
    seed(&db).await;
    let mut transaction = db.begin().await.unwrap();
    transaction.execute(RENAME, &[]).await.unwrap();
    assert_eq!(kind(transaction.execute("insert into item values (2, 'dos')", &[]).await), ErrorKind::Unique);
    assert!(transaction.query("select 1", &[]).await.is_err());
    assert_eq!(kind(transaction.commit().await), ErrorKind::Other);
    assert_eq!(names(&db).await, ["one", "two"]);
}

async fn the_last_writes_commit_together_or_not_at_all(db: TestDatabase) {
    seed(&db).await;
    let one = with_one_connection(&db).await;
    let end_with = async |last: Vec<Value>| {
        let inserts = ("insert into item values ($1, $2)", vec![vec![3.into(), "three".into()], last]);
        commit_quickly(&one).await;
        one.begin().await.unwrap().commit_after(vec![(RENAME, vec![vec![]]), inserts]).await
    };
    assert_eq!(kind(end_with(vec![2.into(), "taken".into()]).await), ErrorKind::Unique);
    assert_eq!(kind(end_with(vec![4.into()]).await), ErrorKind::Statement);
    assert_eq!(names(&db).await, ["one", "two"]);
    end_with(vec![4.into(), "four".into()]).await.unwrap();
    assert_eq!(names(&db).await, ["uno", "two", "three", "four"]);
}

/// The two share a task, so the reader could never end if the commit waited in place.
#[tokio::test(flavor = "multi_thread")]
async fn a_commit_waits_for_readers_where_there_is_no_log() {
    let folder = TestDatabase::new(Dialect::Sqlite).await;
    let file = folder.folder().join("journal.db");
    std::fs::write(&file, "").unwrap();
    let db = Database::open(file.to_str().unwrap(), Default::default()).await.unwrap();
    seed(&db).await;
    commit_quickly(&db).await;
    let mut reader = db.snapshot().await.unwrap();
    reader.query("select 1 from item", &[]).await.unwrap();
    let append = vec![("update item set name = name || '+' where id = 1", vec![vec![]])];
    let writer = db.begin().await.unwrap();
    let (committed, ()) = tokio::join!(biased; writer.commit_after(append), reader.rollback());
    committed.unwrap();
    assert_eq!(names(&db).await, ["one+", "two"]);
}

/// After these, SQLite tries a small commit in place.
async fn commit_quickly(db: &Database) {
    for _ in 0..8 {
        db.begin().await.unwrap().commit().await.unwrap();
    }
}

async fn a_snapshot_stands_still(db: TestDatabase) {
    seed(&db).await;
    let mut snapshot = db.snapshot().await.unwrap();
    for _ in 0..2 {
        let rows = snapshot.query("select name from item where id = 1", &[]).await.unwrap();
        assert_eq!(rows.first().unwrap()[0], "one".into());
        db.execute(RENAME, &[]).await.unwrap();
    }
}

async fn writers_lose_no_update(db: TestDatabase) {
    db.run("create table counter (n integer); insert into counter values (0)").await;
    let processes = [db.clone(), with_one_connection(&db).await];
    let adds = processes.iter().cycle().take(20).map(|db| db.execute("update counter set n = n + 1", &[]));
    assert!(join_all(adds).await.into_iter().all(|changed| changed.unwrap() == 1));
    assert_eq!(scalar(&db, "select n from counter", &[]).await, Value::Integer(20));
}
