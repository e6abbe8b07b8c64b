//! One statement at a time.

use std::{ops::ControlFlow, time::Duration};

use perpro_db::{Dialect, ErrorKind, Field, Limit, Options, Type, Value, suite, testing::TestDatabase};

use crate::{endless, kind, names, scalar, seed, with_one_connection};

suite!(
    parameters_are_numbered,
    text_stays_text,
    a_read_cannot_write,
    failures_are_sorted,
    a_write_counts_the_rows_that_it_matches,
    results_stop_at_the_limit,
    a_fold_is_lent_each_row_until_it_breaks,
    a_slow_statement_times_out,
    describing_runs_nothing,
    a_cached_statement_follows_the_schema,
);

async fn parameters_are_numbered(db: TestDatabase) {
    seed(&db).await;
    let sql = "select name from item where id = $2 and name <> $1 and name <> '$1?' /* $3 ? */ and id >= $2";
    assert_eq!(scalar(&db, sql, &["one".into(), 2.into()]).await, "two".into());
    assert_eq!(kind(db.query(sql, &["one".into()]).await), ErrorKind::Statement);
}

async fn text_stays_text(db: TestDatabase) {
    let column = db.dialect().quote("a \"b\" `c` $1 ?");
    db.run(&format!("create table note ({column} text)")).await;
    let text = r"it's \' ; -- $1 ? :name é 🙂 ";
    db.execute("insert into note values ($1)", &[text.into()]).await.unwrap();
    let sql = format!("select {column} from note where {column} = '{}'", text.replace('\'', "''"));
    assert_eq!(scalar(&db, &sql, &[]).await, text.into());
}

async fn a_read_cannot_write(db: TestDatabase) {
    seed(&db).await;
    let db = with_one_connection(&db).await;
    db.execute("update item set name = name", &[]).await.unwrap();
    assert_eq!(kind(db.query("delete from item", &[]).await), ErrorKind::ReadOnly);
    assert_eq!(kind(db.snapshot().await.unwrap().execute("delete from item", &[]).await), ErrorKind::ReadOnly);
    db.describe("delete from item").await.unwrap();
    assert_eq!(kind(db.query("delete from item", &[]).await), ErrorKind::ReadOnly);
    assert!(db.query("select 1; delete from item", &[]).await.is_err());
    assert_eq!(names(&db).await, ["one", "two"]);
}

async fn failures_are_sorted(db: TestDatabase) {
    seed(&db).await;
    db.run("create table part (item integer, size integer check (size > 0), foreign key (item) references item (id))")
        .await;
    for (sql, expected) in [
        ("insert into item values (1, 'three')", ErrorKind::Unique),
        ("insert into item values (3, 'one')", ErrorKind::Unique),
        ("insert into item values (3, null)", ErrorKind::Constraint),
        ("insert into item values ('three', 'three')", ErrorKind::Data),
        ("insert into part values (9, 1)", ErrorKind::ForeignKey),
        ("insert into part values (1, 0)", ErrorKind::Constraint),
        ("insert into nothing_here values (1)", ErrorKind::Statement),
        ("inzert", ErrorKind::Statement),
    ] {
        assert_eq!(kind(db.execute(sql, &[]).await), expected, "{sql}");
    }
}

async fn a_write_counts_the_rows_that_it_matches(db: TestDatabase) {
    seed(&db).await;
    assert_eq!(db.execute("update item set name = name", &[]).await.unwrap(), 2);
    let mut transaction = db.begin().await.unwrap();
    let rows = (3..103).map(|id| vec![id.into(), format!("item {id}").into()]).collect();
    assert_eq!(transaction.execute_many("insert into item values ($1, $2)", rows).await.unwrap(), 100);
    if db.dialect() != Dialect::MySql || db.is_mariadb() {
        let rows = transaction.query_up_to("delete from item returning id", &[], Limit::rows(1)).await.unwrap();
        assert_eq!((rows.len(), rows.truncated, rows.changed), (1, true, 102));
    }
}

async fn a_fold_is_lent_each_row_until_it_breaks(db: TestDatabase) {
    seed(&db).await;
    let db = with_one_connection(&db).await;
    let step = |seen: &mut Vec<_>, row: &[Field<'_>]| {
        assert_eq!(row[2..], [Field::Null, Field::Other]);
        seen.push((row[0].as_i64().unwrap(), row[1].as_bytes().unwrap().to_vec()));
        if seen.len() < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    assert_eq!(db.fold(&endless("t0.id, t0.name, null, 0.5"), &[], Vec::new, step).await.unwrap().len(), 3);
    let sql = "select -id, name, null, 0.5 from item where id >= $1 order by id";
    assert_eq!(db.fold(sql, &[1.into()], Vec::new, step).await.unwrap(), [(-1, "one".into()), (-2, "two".into())]);
    assert_eq!(kind(db.fold("delete from item", &[], Vec::new, step).await), ErrorKind::ReadOnly);
}

async fn results_stop_at_the_limit(db: TestDatabase) {
    seed(&db).await;
    let db = with_one_connection(&db).await;
    for (sql, limit, expected) in [
        ("select name from item", Limit::rows(2), (2, false)),
        ("select name from item", Limit::rows(1), (1, true)),
        ("select name from item", Limit { rows: 9, bytes: 5 }, (1, true)),
        (&endless("t0.name"), Limit::rows(10), (10, true)),
        ("select name from item", Limit::NONE, (2, false)),
    ] {
        let rows = db.query_up_to(sql, &[], limit).await.unwrap();
        assert_eq!((rows.len(), rows.truncated), expected, "{limit:?}");
    }
}

async fn a_slow_statement_times_out(db: TestDatabase) {
    seed(&db).await;
    let options = Options { connections: 1, statement_timeout: Duration::from_secs(1), ..Options::default() };
    let db = db.open(options).await;
    assert_eq!(kind(db.query(&endless("sum(t0.id + t43.id)"), &[]).await), ErrorKind::Timeout);
    assert_eq!(names(&db).await, ["one", "two"]);
}

async fn describing_runs_nothing(db: TestDatabase) {
    seed(&db).await;
    let description = db.describe("select id, name as label from item where id = $1").await.unwrap();
    let columns: Vec<_> = description.columns.iter().map(|column| (&*column.name, column.ty)).collect();
    assert_eq!((columns, description.parameters.len()), (vec![("id", Type::Integer), ("label", Type::Text)], 1));
    db.describe("delete from item").await.unwrap();
    assert_eq!(kind(db.describe("select colour from item").await), ErrorKind::Statement);
    assert_eq!(names(&db).await, ["one", "two"]);
}

async fn a_cached_statement_follows_the_schema(db: TestDatabase) {
    seed(&db).await;
    let other = with_one_connection(&db).await;
    let first = async || other.query("select * from item order by id", &[]).await.unwrap();
    assert_eq!(first().await.columns().len(), 2);
    db.run("alter table item add column size integer default 7").await;
    assert_eq!(first().await.first().unwrap().values(), [1.into(), "one".into(), Value::Integer(7)]);
    db.run("alter table item rename column size to weight").await;
    assert_eq!(first().await.columns()[2].name, "weight");
}
