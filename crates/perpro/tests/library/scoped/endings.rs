//! Calls that fail, panic, are cancelled or are outlived.

use std::{future::poll_fn, pin::pin, task::Poll};

use futures_util::FutureExt;
use perpro::{
    Outcome::{Allow, Error, Unknown},
    db::{Dialect, testing::TestDatabase},
};
use sea_orm::ConnectionTrait;

use crate::shop::{Library, ROWS, Shop, assert_refused, calls, last_call, start};

const CHANGE: &str = "update invoice set cents = cents + 1 where id = ?";
/// More than a call has points at which it waits.
const MOST_POLLS: usize = 12;

with_both!(
    a_failure_or_a_panic_rolls_back,
    a_cancelled_call_leaves_nothing_behind,
    a_dropped_statement_is_still_checked,
    a_statement_that_outlasts_the_body_loses_no_allowed_write,
    a_handle_dies_with_its_call,
    a_handle_that_was_busy_when_its_call_was_cancelled_holds_no_connection,
);

async fn a_failure_or_a_panic_rolls_back(shop: Shop<'_>) {
    for (tool, panics, outcome) in [("write", false, Error), ("write", true, Error), ("remind", true, Unknown)] {
        let result = shop.call(tool, |db| async move {
            db.write(CHANGE, &[1]).await?;
            assert!(!panics, "on purpose");
            Err::<(), _>("on purpose".into())
        });
        assert_refused(result.await, outcome, "tool_error");
        assert_eq!(last_call(&shop.perpro).await.outcome, Some(outcome));
        assert_eq!(shop.rows().await, ROWS);
    }
}

async fn a_cancelled_call_leaves_nothing_behind(shop: Shop<'_>) {
    for tool in ["read", "write"] {
        for polls in 1..=MOST_POLLS {
            let (before, entries) = (shop.rows().await, calls(&shop.perpro).await.len());
            let call = shop.call(tool, |db| async move {
                db.read("select id from invoice", &[]).await?;
                for id in [1, 2].into_iter().filter(|_| tool == "write") {
                    db.write(CHANGE, &[id]).await?;
                }
                Ok(())
            });
            let finished = cancelled_after(polls, call).await;

            // The host's next statement must commit by itself, and then another connection must get the rows.
            shop.pool.execute_unprepared("update invoice set cents = cents + 1 where id = 3").await.unwrap();
            shop.db.run("update invoice set cents = cents where id < 3").await;
            let added: Vec<_> = shop.rows().await.iter().zip(before).map(|(now, before)| now[2] - before[2]).collect();
            let mut entries = calls(&shop.perpro).await.split_off(entries);
            assert_eq!(entries.len(), 1, "{tool} after {polls} polls");
            match (added.as_slice(), entries.remove(0).outcome.unwrap()) {
                ([0, 0, 1, 0], Error | Unknown) | ([1, 1, 1, 0], Allow | Unknown) => {}
                ([0, 0, 1, 0], Allow) if tool == "read" => {}
                other => panic!("{tool} after {polls} polls: {other:?}"),
            }
            finished.transpose().unwrap();
        }
    }
}

async fn a_dropped_statement_is_still_checked(shop: Shop<'_>) {
    let result = shop.call("write", |db| async move {
        db.write(CHANGE, &[1]).await?;
        Ok(start(db.write("update invoice set owner_id = 2 where id = 2", &[])).is_some())
    });
    result.await.unwrap_err();
    assert_eq!(shop.rows().await, ROWS);
}

async fn a_statement_that_outlasts_the_body_loses_no_allowed_write(shop: Shop<'_>) {
    let (hand_over, handed) = tokio::sync::oneshot::channel();
    let result = shop.call("write", |db| async move {
        db.write(CHANGE, &[1]).await?;
        // The first holds the transaction, so the second gets it only once the body has returned.
        let mut pending = Vec::new();
        while pending.len() < 2 {
            let db = db.clone();
            let mut late = async move { db.write(CHANGE, &[2]).await }.boxed();
            match start(&mut late) {
                None => pending.push(late),
                // Another thread may finish the first before this one looks.
                Some(done) => assert!(done.is_ok() && pending.is_empty()),
            }
        }
        assert!(hand_over.send(pending).is_ok());
        Ok(())
    });
    // On this task, they cannot be started again before the body has returned.
    let resume = async { handed.await.unwrap().into_iter().for_each(|late| drop(tokio::spawn(late))) };
    assert_refused(tokio::join!(result, resume).0, Error, "tool_error");
    assert_eq!(shop.rows().await, ROWS);
}

async fn a_handle_dies_with_its_call(shop: Shop<'_>) {
    let kept = shop.call("write", |db| async move { db.write(CHANGE, &[1]).await.map(|_| db) }).await.unwrap();
    kept.write(CHANGE, &[2]).await.unwrap_err();
    kept.read("select id from invoice", &[]).await.unwrap_err();
    // It holds no connection, of which there is only one.
    assert_eq!(shop.read("select cents from invoice where id < 3 order by id", &[]).await.unwrap(), [101, 200]);
}

async fn a_handle_that_was_busy_when_its_call_was_cancelled_holds_no_connection(shop: Shop<'_>) {
    let (hand_over, handed) = tokio::sync::oneshot::channel();
    let call = shop.call("write", |mut db| async move {
        db.write(CHANGE, &[1]).await?;
        let busy = loop {
            let mut busy = async move { (db.write(CHANGE, &[2]).await, db) }.boxed();
            // Another thread may finish it before this one looks.
            let Some((_, idle)) = start(&mut busy) else { break busy };
            db = idle;
        };
        assert!(hand_over.send(busy).is_ok());
        std::future::pending::<Result<(), _>>().await
    });
    let busy = tokio::select! {
        ended = Box::pin(call) => panic!("{ended:?}"),
        busy = handed => busy.unwrap(),
    };
    let _kept = busy.await;
    assert_eq!(shop.read("select cents from invoice where id < 3 order by id", &[]).await.unwrap(), [100, 200]);
}

async fn cancelled_after<F: Future>(mut polls: usize, future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|context| {
        polls -= 1;
        match future.as_mut().poll(context) {
            Poll::Pending if polls == 0 => Poll::Ready(None),
            polled => polled.map(Some),
        }
    })
    .await
}

#[tokio::test]
async fn a_value_that_cannot_be_encoded_fails_the_call() {
    let db = TestDatabase::new(Dialect::Sqlite).await;
    let shop = Shop::new(&db, Library::Sqlx).await;
    let result = shop.call("write", |db| async move {
        db.write(CHANGE, &[1]).await?;
        let error = sqlx::query(CHANGE).bind(Unfit).execute(&db.call.sqlx::<sqlx::Sqlite>()).await.unwrap_err();
        Ok(error.to_string())
    });
    assert_refused(result.await, Error, "tool_error");
    assert_eq!(shop.rows().await, ROWS);
}

struct Unfit;

impl sqlx::Type<sqlx::Sqlite> for Unfit {
    fn type_info() -> sqlx::sqlite::SqliteTypeInfo {
        <i64 as sqlx::Type<sqlx::Sqlite>>::type_info()
    }
}

impl sqlx::Encode<'_, sqlx::Sqlite> for Unfit {
    fn encode_by_ref(
        &self,
        _: &mut <sqlx::Sqlite as sqlx::Database>::ArgumentBuffer,
    ) -> Result<sqlx::encode::IsNull, sqlx::error::BoxDynError> {
        Err("it does not fit".into())
    }
}
