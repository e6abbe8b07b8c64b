//! `Call::statement`, in calls within a call.

use futures_util::FutureExt;
use perpro::{
    Declaration, Failure, Lent,
    Outcome::{Deny, Error},
    Refusal,
    db::{Limit, testing::TestDatabase},
    sql::{Model, Rewriter, Statement},
};
use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use crate::shop::{Library, ROWS, Shop, Tool, assert_refused, start, with_driver};

const FIRST: &str = "update invoice set cents = 0 where id = 1";
const SECOND: &str = "update invoice set cents = 0 where id = 2";
const FOREIGN: &str = "update invoice set owner_id = 2 where id = 2";

perpro_db::suite!(
    an_outer_denial_undoes_the_inner_calls,
    an_inner_call_that_does_not_commit_undoes_only_itself,
    nesting_cannot_hang_or_write_from_a_read,
    another_task_cannot_wait_for_an_inner_call,
    nothing_is_committed_beside_another_transaction,
    a_statement_with_no_table_is_no_check,
    a_write_that_outlasts_the_body_is_still_checked,
);

async fn parse(shop: &Shop<'_>, sql: &str) -> Result<Statement, Failure> {
    let tables = [("Member", "member"), ("Invoice", "invoice")];
    let model = Model::read(shop.db, tables.map(|(name, table)| (name.to_owned(), Declaration::table(table)))).await?;
    Ok(Rewriter::new(model, [""; 0]).parse(sql)?)
}

async fn run(shop: &Shop<'_>, tool: &Tool, sql: &str) -> Result<Json, Failure> {
    let statement = parse(shop, sql).await?;
    Ok(serde_json::from_str(&tool.call.statement(&statement, Limit::NONE).await?)?)
}

async fn call(shop: &Shop<'_>, tool: &str, sql: &str) -> Result<Json, Refusal> {
    shop.call(tool, |tool| async move { run(shop, &tool, sql).await }).await
}

async fn an_outer_denial_undoes_the_inner_calls(db: TestDatabase) {
    let shop = &Shop::new(&db, Library::Sqlx).await;
    let outer = shop.call("write", |outer| async move {
        let middle = shop.call("write", |middle| async move {
            call(shop, "write", FIRST).await.unwrap();
            run(shop, &middle, SECOND).await
        });
        Box::pin(middle).await.unwrap();
        run(shop, &outer, FOREIGN).await
    });
    assert_refused(outer.await, Deny, "out_of_scope_record");
    assert_eq!(shop.rows().await, ROWS);
}

async fn an_inner_call_that_does_not_commit_undoes_only_itself(db: TestDatabase) {
    let (shop, written) = (&Shop::new(&db, Library::Sqlx).await, &Notify::new());
    let outer = shop.call("write", |outer| async move {
        call(shop, "write", FIRST).await?;
        assert_refused(call(shop, "write", FOREIGN).await, Deny, "out_of_scope_record");
        let seen = call(shop, "read", "select cents from invoice where id < 3 order by id").await?;
        run(shop, &outer, "select id from invoice").await?;
        let cancelled = shop.call("write", |inner| async move {
            run(shop, &inner, SECOND).await?;
            written.notify_one();
            std::future::pending::<Result<(), _>>().await
        });
        tokio::select! {
            ended = Box::pin(cancelled) => panic!("{ended:?}"),
            () = written.notified() => Ok(seen),
        }
    });
    assert_eq!(Box::pin(outer).await.unwrap()["rows"], json!([{"cents": 0}, {"cents": 200}]));
    assert_eq!(shop.rows().await, [[1, 1, 0], ROWS[1], ROWS[2], ROWS[3]]);
}

async fn nesting_cannot_hang_or_write_from_a_read(db: TestDatabase) {
    let shop = &Shop::new(&db, Library::Sqlx).await;
    let from_a_read = shop.call("read", |_| async move { Ok(call(shop, "write", FIRST).await?) });
    assert_refused(from_a_read.await, Error, "tool_error");
    let borrowing = shop.call("write", |outer| async move {
        let inner = shop.call("write", |inner| async move {
            run(shop, &inner, FIRST).await?;
            run(shop, &outer, SECOND).await
        });
        Ok(inner.await?)
    });
    assert_refused(borrowing.await, Error, "tool_error");
    assert_eq!(shop.rows().await, ROWS);
}

async fn another_task_cannot_wait_for_an_inner_call(db: TestDatabase) {
    let shop = &Shop::new(&db, Library::Sqlx).await;
    let borrowing = shop.call("write", |outer| async move {
        let inner = shop.call("write", |inner| async move {
            run(shop, &inner, FIRST).await?;
            let second = parse(shop, SECOND).await?;
            Ok(tokio::spawn(async move { outer.call.statement(&second, Limit::NONE).await }).await??)
        });
        Ok(inner.await?)
    });
    assert_refused(borrowing.await, Error, "tool_error");
    assert_eq!(shop.rows().await, ROWS);
}

async fn nothing_is_committed_beside_another_transaction(db: TestDatabase) {
    let shop = &Shop::new(&db, Library::Sqlx).await;
    let mixed = shop.call("write", |outer| async move {
        outer.read("select id from invoice", &[]).await?;
        call(shop, "read", "select id from invoice").await.unwrap();
        Ok(call(shop, "write", FIRST).await?)
    });
    assert_refused(mixed.await, Error, "tool_error");
    with_driver!(db.dialect(), Db => {
        let lent = Lent::new(sqlx::Pool::<Db>::connect(db.url()).await.unwrap().begin().await.unwrap());
        assert_refused(lent.during(Box::pin(call(shop, "write", FIRST))).await, Error, "tool_error");
        lent.take_back().await.unwrap().rollback().await.unwrap();
    });
    assert_eq!(shop.rows().await, ROWS);
}

async fn a_statement_with_no_table_is_no_check(db: TestDatabase) {
    let shop = &Shop::new(&db, Library::Sqlx).await;
    assert_refused(call(shop, "read", "select 1 as one").await, Deny, "unscoped_derived_result");
}

async fn a_write_that_outlasts_the_body_is_still_checked(db: TestDatabase) {
    let shop = &Shop::new(&db, Library::Sqlx).await;
    let result = shop.call("write", |tool| async move {
        run(shop, &tool, FIRST).await?;
        let foreign = parse(shop, FOREIGN).await?;
        let mut writing = async move { tool.call.statement(&foreign, Limit::NONE).await }.boxed();
        // It has the transaction, or is over already.
        if start(&mut writing).is_none() {
            tokio::spawn(writing);
        }
        Ok(())
    });
    assert_refused(result.await, Deny, "out_of_scope_record");
    assert_eq!(shop.rows().await, ROWS);
}
