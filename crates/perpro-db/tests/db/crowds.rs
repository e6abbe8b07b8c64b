//! Reads that arrive together are answered as if each had come alone.

use std::time::Duration;

use futures_util::future::join_all;
use perpro_db::{Database, Dialect, ErrorKind, Limit, Options, Value, suite, testing::TestDatabase};

use crate::{kind, scalar, seed};

suite!(each_gets_its_own_answer, a_change_shows_at_once);

/// Runs a statement often enough for it to be known as quick.
async fn warm(db: &Database, sql: &str, parameters: &[Value]) {
    for _ in 0..100 {
        db.query(sql, parameters).await.unwrap();
    }
}

pub async fn assert_own_answers(db: &Database) {
    // With 0 it fails on a server, which finds two rows for the subquery.
    let sql = "select id + $1, (select id from item where id = 1 or $1 = 0) from item order by item.id";
    warm(db, sql, &[1.into()]).await;
    let read = async |number: i64| {
        let limit = if number % 3 == 0 { Limit::rows(1) } else { Limit::NONE };
        let rows = db.query_up_to(sql, &[(number % 20).into()], limit).await;
        if number % 20 == 0 && db.dialect() != Dialect::Sqlite {
            return assert_eq!(kind(rows), ErrorKind::Data);
        }
        let rows = rows.unwrap();
        let found: Vec<_> = rows.iter().map(|row| row[0].to_string()).collect();
        let expected: Vec<_> = [1, 2].iter().take(limit.rows).map(|id| (id + number % 20).to_string()).collect();
        assert_eq!((found, rows.truncated), (expected, limit.rows == 1));
    };
    join_all((1..200).map(read)).await;
}

async fn each_gets_its_own_answer(db: TestDatabase) {
    seed(&db).await;
    assert_own_answers(&db).await;
}

async fn a_change_shows_at_once(db: TestDatabase) {
    seed(&db).await;
    let sql = "select name from item where id = 1";
    warm(&db, sql, &[]).await;
    for name in ["uno", "ein", "un"] {
        db.execute("update item set name = $1 where id = 1", &[name.into()]).await.unwrap();
        let seen = join_all((0..40).map(|_| scalar(&db, sql, &[]))).await;
        assert_eq!(seen, vec![Value::from(name); 40]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn quick_reads_share_connections() {
    let db = TestDatabase::new(Dialect::Postgres).await;
    let _busy = db.snapshot().await.unwrap();
    // On a busy machine, a convoy can be given up.
    for attempt in 0..50 {
        let sql = format!("select pg_backend_pid(), {attempt}");
        warm(&db, &sql, &[]).await;
        let served = join_all((0..8).map(|_| scalar(&db, &sql, &[]))).await;
        if served.iter().all(|pid| *pid == served[0]) {
            return;
        }
    }
    unreachable!("each read had a connection of its own");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_read_that_turns_slow_holds_up_no_other() {
    let db = TestDatabase::new(Dialect::Postgres).await;
    let patient = db.open(Options { statement_timeout: Duration::from_secs(600), ..Options::default() }).await;
    let sql = "select $1::integer, pg_sleep($1::integer)";
    warm(&patient, sql, &[0.into()]).await;
    let _busy = patient.snapshot().await.unwrap();
    let (forever, none) = ([500.into()], [0.into()]);
    let others = join_all((0..8).map(|_| scalar(&patient, sql, &none)));
    tokio::select! {
        biased;
        _ = patient.query(sql, &forever) => unreachable!("the others waited for the slow read"),
        answers = others => assert_eq!(answers, vec![Value::Integer(0); 8]),
    }
}
