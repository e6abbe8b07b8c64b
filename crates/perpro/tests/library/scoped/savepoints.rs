//! Calls within a call, and within the host's own transaction.

use perpro::{
    Lent,
    Outcome::{Allow, Deny, Error},
    db::{Dialect, testing::TestDatabase},
};
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::json;

use crate::shop::{Library, ROWS, Shop, alice, assert_refused, calls};

const OWN: &str = "update invoice set cents = 0 where id = ?";
const FOREIGN: &str = "update invoice set owner_id = 2 where id = ?";
const HOSTS: &str = "update invoice set cents = 9000 where id = 1";

with_both!(
    an_outer_denial_undoes_the_inner_call,
    an_inner_denial_undoes_only_itself,
    nesting_cannot_hang_or_write_from_a_read,
    another_task_cannot_wait_for_an_inner_call,
    the_hosts_transaction_keeps_what_was_allowed,
    the_ledger_survives_the_hosts_rollback,
);

perpro_db::suite!(calls_in_one_lent_transaction_nest_however_they_came_by_it, a_commit_apart_is_no_part_of_a_denial);

async fn calls_in_one_lent_transaction_nest_however_they_came_by_it(db: TestDatabase) {
    let (shop, other) = (&Shop::new(&db, Library::SeaOrm).await, &Shop::new(&db, Library::SeaOrm).await);
    let lent = &Lent::new(shop.pool.begin().await.unwrap());
    let outer = shop.call("write", |db| async move {
        Box::pin(lent.during(shop.write(OWN, &[1]))).await?;
        Box::pin(other.write(OWN, &[2])).await?;
        assert_eq!(db.read("select id from invoice where cents = 0 order by id", &[]).await?, [1, 2]);
        db.write(FOREIGN, &[2]).await
    });
    assert_refused(lent.during(Box::pin(outer)).await, Deny, "out_of_scope_record");
    assert_eq!(lent.during(shop.read("select id from invoice where cents = 0", &[])).await.unwrap(), [0; 0]);
}

async fn a_commit_apart_is_no_part_of_a_denial(db: TestDatabase) {
    let (shop, other) = (&Shop::new(&db, Library::Sqlx).await, &Shop::new(&db, Library::Sqlx).await);
    let outer = shop.call("write", |db| async move {
        other.write(OWN, &[1]).await?;
        db.write(FOREIGN, &[2]).await
    });
    assert_refused(outer.await, Allow, "unscoped_derived_result");
    assert_eq!(shop.rows().await, [[1, 1, 0], ROWS[1], ROWS[2], ROWS[3]]);
}

async fn an_outer_denial_undoes_the_inner_call(shop: Shop<'_>) {
    let shop = &shop;
    let outer = shop.call("write", |db| async move {
        assert_eq!(shop.write(OWN, &[1]).await?, 1);
        db.write(FOREIGN, &[2]).await
    });
    assert_refused(outer.await, Deny, "out_of_scope_record");
    let [inner, outer] = calls(&shop.perpro).await.try_into().unwrap();
    assert_eq!((inner.outcome, outer.outcome), (Some(Allow), Some(Deny)));
    assert!(outer.id.is_some() && inner.parent == outer.id && outer.parent.is_none());
    assert_eq!(shop.rows().await, ROWS);
}

async fn an_inner_denial_undoes_only_itself(shop: Shop<'_>) {
    let shop = &shop;
    let outer = shop.call("write", |db| async move {
        db.write(OWN, &[1]).await?;
        let (denied, seen) =
            tokio::join!(shop.write(FOREIGN, &[2]), shop.read("select id from invoice where cents = 0", &[]));
        assert_refused(denied, Deny, "out_of_scope_record");
        Ok(seen?)
    });
    assert_eq!(outer.await.unwrap(), [1]);
    assert_eq!(shop.rows().await, [[1, 1, 0], ROWS[1], ROWS[2], ROWS[3]]);
}

async fn nesting_cannot_hang_or_write_from_a_read(shop: Shop<'_>) {
    let shop = &shop;
    let from_a_read = shop.call("read", |_| async move { Ok(shop.write(OWN, &[1]).await?) });
    assert_refused(from_a_read.await, Error, "tool_error");
    let borrowing = shop.call("write", |outer| async move {
        let inner = shop.call("write", |inner| async move {
            inner.write(OWN, &[1]).await?;
            outer.write(OWN, &[2]).await
        });
        Ok(inner.await?)
    });
    assert_refused(borrowing.await, Error, "tool_error");
    assert_eq!(shop.rows().await, ROWS);
}

async fn another_task_cannot_wait_for_an_inner_call(shop: Shop<'_>) {
    let shop = &shop;
    let borrowing = shop.call("write", |outer| async move {
        let inner = shop.call("write", |inner| async move {
            inner.write(OWN, &[1]).await?;
            tokio::spawn(async move { outer.write(OWN, &[2]).await }).await?
        });
        Ok(inner.await?)
    });
    assert_refused(borrowing.await, Error, "tool_error");
    assert_eq!(shop.rows().await, ROWS);

    let in_turn = shop.call("write", |outer| async move {
        let inner =
            shop.call("write", |inner| async move { tokio::spawn(async move { inner.write(OWN, &[1]).await }).await? });
        let (inner, beside) = tokio::join!(Box::pin(inner), outer.read("select id from invoice where id = 2", &[]));
        Ok((inner?, beside?, tokio::spawn(async move { outer.write(OWN, &[2]).await }).await??))
    });
    assert_eq!(in_turn.await.unwrap(), (1, vec![2], 1));
}

async fn the_hosts_transaction_keeps_what_was_allowed(shop: Shop<'_>) {
    let calls = async {
        assert_eq!(shop.read("select cents from invoice where id = 1", &[]).await.unwrap(), [9000]);
        assert_refused(shop.write(FOREIGN, &[1]).await, Deny, "out_of_scope_record");
        let cancelled = shop.call("write", |db| async move {
            db.write("delete from invoice where id = 1", &[]).await?;
            std::future::pending::<Result<(), _>>().await
        });
        tokio::time::timeout(std::time::Duration::from_millis(100), cancelled).await.unwrap_err();
        // Only the facts of the first have been changed by the host, and not yet committed.
        assert!(refund(&shop, 1).await.unwrap_err().text().contains("another change to the same records"));
        assert_eq!(refund(&shop, 2).await.unwrap(), 1);
        assert_eq!(shop.rows().await, ROWS);
    };
    in_the_hosts_transaction(&shop, calls, true).await;
    assert_eq!(shop.rows().await, [[1, 1, 9000], [2, 1, 0], ROWS[2], ROWS[3]]);
}

async fn the_ledger_survives_the_hosts_rollback(shop: Shop<'_>) {
    in_the_hosts_transaction(&shop, async { assert_eq!(shop.write(OWN, &[2]).await.unwrap(), 1) }, false).await;
    assert_eq!(shop.rows().await, ROWS);
    assert_eq!(shop.recorded().await, ["2"]);
}

async fn refund(shop: &Shop<'_>, id: i64) -> Result<u64, perpro::Refusal> {
    let body = |call| async move { shop.tool(call).write(OWN, &[id]).await };
    shop.perpro.invoke(&alice(), "refund", json!({"id": id}), body).await
}

/// The host makes a change of its own, lends its transaction to `calls`, and ends it.
async fn in_the_hosts_transaction(shop: &Shop<'_>, calls: impl Future<Output = ()>, commits: bool) {
    macro_rules! lend {
        ($transaction:expr) => {{
            let lent = Lent::new($transaction);
            lent.during(calls).await;
            let transaction = lent.take_back().await.unwrap();
            if commits { transaction.commit().await.unwrap() } else { transaction.rollback().await.unwrap() }
        }};
        (sqlx $pool:expr) => {{
            let mut transaction = $pool.begin().await.unwrap();
            sqlx::query(HOSTS).execute(&mut *transaction).await.unwrap();
            lend!(transaction)
        }};
    }
    match (shop.library, shop.db.dialect()) {
        (Library::Sqlx, Dialect::Sqlite) => lend!(sqlx shop.pool.get_sqlite_connection_pool()),
        (Library::Sqlx, Dialect::Postgres) => lend!(sqlx shop.pool.get_postgres_connection_pool()),
        (Library::Sqlx, Dialect::MySql) => lend!(sqlx shop.pool.get_mysql_connection_pool()),
        (Library::SeaOrm, _) => {
            let transaction = shop.pool.begin().await.unwrap();
            transaction.execute_unprepared(HOSTS).await.unwrap();
            lend!(transaction)
        }
    }
}
