//! The same behaviour on every database.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod cancellation;
mod crowds;
mod opening;
mod servers;
mod statements;
mod transactions;
mod types;

use perpro_db::{Database, ErrorKind, Options, Result, Value, testing::TestDatabase};

/// Makes a table of two rows.
async fn seed(db: &Database) {
    let script = "create table item (id integer primary key, name varchar(20) not null unique);
        insert into item values (1, 'one'), (2, 'two')";
    db.script(script).await.unwrap();
}

async fn names(db: &Database) -> Vec<String> {
    db.query("select name from item order by id", &[]).await.unwrap().iter().map(|row| row.get(0).unwrap()).collect()
}

async fn scalar(db: &Database, sql: &str, parameters: &[Value]) -> Value {
    db.query(sql, parameters).await.unwrap().first().unwrap()[0].clone()
}

async fn with_one_connection(db: &TestDatabase) -> Database {
    db.open(Options { connections: 1, ..Options::default() }).await
}

#[track_caller]
fn kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// A read that would take days, and gives as many rows as `columns` allows.
fn endless(columns: &str) -> String {
    let tables: Vec<_> = (0..44).map(|number| format!("item t{number}")).collect();
    // The hint keeps MySQL from hashing the whole join before its first row.
    format!("select /*+ NO_BNL() */ {columns} from {}", tables.join(" cross join "))
}
