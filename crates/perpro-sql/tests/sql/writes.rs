//! Writes change only what the policy permits, or nothing.

use perpro_db::{Dialect, ErrorKind, Limit, testing::TestDatabase};
use perpro_policy::{Filter, field};
use perpro_sql::{Declaration, Error, MAX_CHANGED, Scope};
use serde_json::json;

use crate::shop::{ALICE, BOB, CAROL, Shop, body, only, table};

perpro_db::suite!(
    updates_stay_in_scope,
    deletes_stay_in_scope,
    inserts_stay_in_scope,
    upserts_stay_in_scope,
    masks_hold_in_writes,
    an_update_is_checked_again_whenever_it_can_matter,
    an_update_returns_only_what_can_still_be_read,
    a_row_past_the_limit_is_changed_once_and_listed,
    kept_sql_serves_each_key_and_caller,
    a_row_that_moved_during_a_wait_is_not_changed,
    concurrent_writes_lose_nothing,
    a_write_has_a_size_limit,
);

async fn updates_stay_in_scope(db: TestDatabase) {
    let shop = Shop::new(db).await;
    assert_eq!(shop.changed(&ALICE, "update invoice set cents = 0 where id = 4").await, 0);
    assert_eq!(shop.changed(&ALICE, "update customer set rep_id = 1 where id = 3").await, 0);
    shop.assert_denied(&ALICE, "update customer set rep_id = 2 where id = 1").await;
    shop.assert_denied(&ALICE, "update invoice set cents = 0").await;
    shop.assert_denied(&ALICE, "update invoice set state = 'frozen' where id = 1").await;
    shop.assert_denied(&ALICE, "update invoice set state = null where id = 2").await;
    shop.assert_denied(&CAROL, "update invoice set cents = 0 where id = 1").await;
    for customer in [3, 99] {
        shop.assert_denied(&ALICE, &format!("update invoice set customer_id = {customer} where id = 1")).await;
    }
    let refund = shop.statement("update invoice set cents = cents + 1 where id = :id").await.requiring("refund");
    assert!(matches!(shop.run(&ALICE, &refund, json!({"id": 3})).await, Err(Error::OutOfScope)));
    let output = shop.run(&ALICE, &refund, json!({"id": 1})).await.unwrap();
    assert_eq!((&*output.json, json!(output.records.ids)), (r#"{"changed":1}"#, json!({"Invoice": ["1"]})));

    let sql = "update invoice set cents = (select sum(quantity) from line) where id = 3 or id = 4 returning id, cents";
    assert_eq!(shop.output(&ALICE, sql).await.json, r#"{"changed":1,"rows":[{"id":3,"cents":7}],"truncated":false}"#);
    assert_eq!(shop.plain("select customer_id, cents from invoice order by id").await, "1 101, 1 200, 2 7, 3 800");
    assert_eq!(shop.plain("select rep_id from customer order by id").await, "1, 1, 2, null");

    if shop.dialect() != Dialect::MySql {
        let sql = "with factor as (select 10 as n) update line as l set quantity = i.id * (select n from factor)
                   from invoice i where i.id = l.invoice_id and i.state like 'op%'";
        assert_eq!(shop.changed(&ALICE, sql).await, 1);
        assert_eq!(shop.plain("select quantity from line order by id").await, "1, 2, 30, 8, 16");
        let moved = shop.output(&ALICE, "update line set id = 50 where id = 1").await;
        assert_eq!(moved.records.ids["Line"], ["50", "1"]);
    }
}

async fn deletes_stay_in_scope(db: TestDatabase) {
    let shop = Shop::new(db).await;
    assert_eq!(shop.changed(&ALICE, "delete from line where invoice_id = 4").await, 0);
    shop.assert_denied(&CAROL, "delete from line where id = 1").await;
    let output = shop.output(&ALICE, "delete from line where product_id = 1 returning quantity").await;
    assert_eq!(table(&output), "1, 4");
    let mut ids = output.records.ids["Line"].clone();
    ids.sort();
    assert_eq!(ids, ["1", "3"]);
    let sql = match shop.dialect() {
        Dialect::Postgres => "delete from line using product p where p.id = product_id and p.name = 'Rye'",
        _ => "delete from line order by id desc limit 1",
    };
    assert_eq!(shop.changed(&BOB, sql).await, 1);
    assert_eq!(shop.plain("select id from line order by id").await, "2, 4");
}

async fn inserts_stay_in_scope(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let sql =
        "insert into line (invoice_id, product_id, quantity) values (1, 3, 5), (3, null, 6) returning id, quantity";
    let output = shop.output(&ALICE, sql).await;
    assert_eq!((table(&output), json!(output.records.ids)), ("6 5, 7 6".into(), json!({"Line": ["6", "7"]})));
    let copy = "insert into line (invoice_id, product_id, quantity) select :to, product_id, quantity from line where quantity >= :least";
    let output = shop.run(&ALICE, &shop.statement(copy).await, json!({"to": 2, "least": 6})).await.unwrap();
    assert_eq!(body(&output), json!({"changed": 1}));
    assert_eq!(shop.changed(&ALICE, "insert into customer values (2 + 3, 1, 'Amos', null)").await, 1);

    for values in ["(4, 1)", "(99, 1)", "(1, 1), (4, 1)"] {
        shop.assert_denied(&ALICE, &format!("insert into line (invoice_id, quantity) values {values}")).await;
    }
    let creates_anything = |record_type: &str, action: &str, after| match action {
        "create" => Ok(Filter::All.into()),
        _ => Scope::filter(&ALICE, record_type, action, after),
    };
    shop.assert_denied(&creates_anything, "insert into line (invoice_id, quantity) values (4, 1)").await;
    let taken = shop.attempt(&ALICE, "insert into customer values (6, 1, 'Fake', 'boyd@example.com')").await;
    assert!(matches!(taken, Err(Error::Database(error)) if error.kind() == ErrorKind::Unique));
    assert_eq!(shop.plain("select count(*), (select count(*) from customer) from line").await, "8 5");
}

async fn upserts_stay_in_scope(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let upsert = |rows: &str, column: &str| match shop.dialect() {
        Dialect::MySql => {
            format!("insert into customer values {rows} on duplicate key update {column} = values({column})")
        }
        _ => format!("insert into customer values {rows} on conflict (id) do update set {column} = excluded.{column}"),
    };
    assert_eq!(shop.changed(&ALICE, &upsert("(3, 1, 'Mine', null)", "rep_id")).await, 0);
    shop.assert_denied(&ALICE, &upsert("(1, 2, 'Gift', null)", "rep_id")).await;
    shop.assert_denied(&ALICE, &upsert("(7, 2, 'Gift', null)", "name")).await;
    shop.assert_denied(&CAROL, &upsert("(1, 3, 'Mine', null)", "rep_id")).await;
    let output =
        shop.output(&ALICE, &upsert("(1, 1, 'Anew', null), (3, 1, 'Mine', null), (5, 1, 'Amos', null)", "name")).await;
    assert_eq!(output.records.ids["Customer"], ["1", "5"]);
    if shop.dialect() != Dialect::MySql {
        let rows = "insert into customer values (3, 1, 'Mine', null), (2, 1, 'Anon', null) on conflict";
        assert_eq!(shop.changed(&ALICE, &format!("{rows} do nothing")).await, 0);
        assert_eq!(
            shop.changed(&ALICE, &format!("{rows} (id) do update set name = 'X' where customer.name = 'Boyd'")).await,
            0
        );
    }
    assert_eq!(
        shop.plain("select rep_id, name from customer order by id").await,
        "1 Anew, 1 Abel, 2 Boyd, null None, 1 Amos"
    );
}

async fn masks_hold_in_writes(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let blind = |_: &str, action: &str, _| Ok(Filter::from(action != "read_contact").into());
    assert_eq!(shop.changed(&blind, "update customer set name = 'Hit' where email like 'ames%'").await, 0);
    assert_eq!(shop.changed(&blind, "delete from customer where email is not null").await, 0);
    assert_eq!(shop.rows(&blind, "update customer set name = 'Amy' where id = 1 returning *").await, "1 1 Amy null");
    assert_eq!(shop.changed(&blind, "update customer set name = 'A.*' where id = 2").await, 1);
    shop.assert_denied(&blind, "update customer set name = email where id = 1").await;
    shop.assert_denied(&blind, "update customer as c set name = (select c.email from rep where id = 1) where id = 1")
        .await;
    let upsert =
        if shop.dialect() == Dialect::MySql { "duplicate key update" } else { "conflict (email) do update set" };
    let guess = format!("insert into customer values (9, 1, 'x', 'ames@example.com') on {upsert} name = 'Hit'");
    shop.assert_denied(&blind, &guess).await;
    if shop.dialect() == Dialect::Postgres {
        for row in ["c", "c.*"] {
            shop.assert_denied(
                &blind,
                &format!("update customer c set name = to_jsonb({row}) ->> 'email' where id = 1"),
            )
            .await;
        }
    }
    assert_eq!(
        shop.rows(&ALICE, "update customer set name = email where id = 1 returning name").await,
        "ames@example.com"
    );
}

async fn an_update_is_checked_again_whenever_it_can_matter(db: TestDatabase) {
    let script = "create table staff (id integer primary key, boss_id integer references staff (id), grade integer,
                      pay integer, twice integer generated always as (pay * 2) stored, note varchar(9));
                  insert into staff (id, boss_id, grade, pay) values (1, null, 1, 1);
                  update staff set boss_id = 1";
    let shop = Shop::with(db, script, vec![("Staff", Declaration::table("staff"))]).await;
    for (filter, set) in [
        (field("grade").eq(1), "grade = 2"),
        (Filter::link("boss", field("grade").eq(1)), "grade = 2"),
        (field("twice").eq(2), "pay = 2"),
    ] {
        let scope = only(filter);
        shop.assert_denied(&scope, &format!("update staff set {set} where id = 1")).await;
        assert_eq!(shop.changed(&scope, "update staff set note = 'seen' where id = 1").await, 1);
    }
    let never_after = |_: &str, _: &str, after: bool| Ok(Filter::from(!after).into());
    shop.assert_denied(&never_after, "update staff set note = 'gone' where id = 1").await;
    assert_eq!(shop.plain("select grade, pay, note from staff").await, "1 1 seen");
}

async fn an_update_returns_only_what_can_still_be_read(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let returned = async |scope: &dyn Scope, sql: &str| body(&shop.output(scope, sql).await)["rows"].clone();
    let sql = "update line as l set quantity = 7 where id = 2 returning l.quantity as total, product_id";
    assert_eq!(returned(&ALICE, sql).await, json!([{"total": 7, "product_id": 2}]));
    assert_eq!(returned(&BOB, sql).await, json!([]));

    let whole = shop.statement("update line set quantity = 8 where id = 2 returning *").await;
    shop.db.run("alter table line add column added integer default 1").await;
    let output = shop.run(&ALICE, &whole, json!({})).await.unwrap();
    assert_eq!(body(&output)["rows"], json!([{"id": 2, "invoice_id": 1, "product_id": 2, "quantity": 8}]));

    let reads_few =
        |_: &str, action: &str, _| Ok(if action == "read" { field("quantity").lt(10) } else { Filter::All }.into());
    let output = shop.output(&reads_few, "update line set quantity = quantity * 2 where id = 2 returning id").await;
    assert_eq!(output.json, r#"{"changed":1,"rows":[],"truncated":false}"#);

    let blind = |_: &str, action: &str, _| Ok(Filter::from(action != "read_contact").into());
    let sql = "update customer set name = 'Amy' where id = 1 returning name, email as mail";
    assert_eq!(returned(&blind, sql).await, json!([{"name": "Amy", "mail": null}]));
}

async fn a_row_past_the_limit_is_changed_once_and_listed(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let add = shop.statement("update line set quantity = quantity + 1 where id = 1 returning quantity").await;
    let mut transaction = shop.db.begin().await.unwrap();
    let output = add.run(&mut transaction, &ALICE, &[], Limit { bytes: 1, ..Limit::NONE }).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(output.json, r#"{"changed":1,"rows":[],"truncated":true}"#);
    assert_eq!(output.records.ids["Line"], ["1"]);
    assert_eq!(shop.plain("select quantity from line where id = 1").await, "2");
}

#[tokio::test]
async fn an_endless_update_of_one_row_can_be_dropped() {
    let shop = Shop::new(TestDatabase::new(Dialect::Sqlite).await).await;
    let endless = "with recursive n (i) as (select 1 union all select i + 1 from n) select max(i) from n";
    let update = shop.statement(&format!("update line set quantity = ({endless}) where id = 1")).await;
    let patience = std::time::Duration::from_millis(200);
    assert!(tokio::time::timeout(patience, shop.run(&ALICE, &update, json!({}))).await.is_err());
    assert_eq!(shop.changed(&ALICE, "update line set quantity = 5 where id = 1 and quantity = 1").await, 1);
}

async fn kept_sql_serves_each_key_and_caller(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let add = shop.statement("update line set quantity = quantity + :more where id = :id returning id").await;
    let (alice, bob) = ([1, 2, 3], [4, 5]);
    let scopes = [&alice[..], &bob].map(|ids| (ids, only(Filter::any(ids.iter().map(|id| field("id").eq(*id))))));
    for id in 1..=6 {
        for (ids, scope) in &scopes {
            let output = shop.run(scope, &add, json!({"id": id, "more": id * 100})).await.unwrap();
            assert_eq!(table(&output), if ids.contains(&id) { id.to_string() } else { String::new() });
        }
    }
    assert_eq!(shop.plain("select quantity from line order by id").await, "101, 202, 304, 408, 516");
}

async fn a_row_that_moved_during_a_wait_is_not_changed(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let statement = shop.statement("update invoice set cents = 0 where id = 1").await;
    let mut other = shop.db.begin().await.unwrap();
    other
        .script("update invoice set cents = 150 where id = 1; update customer set rep_id = 2 where id = 1")
        .await
        .unwrap();
    let release = async {
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        other.commit().await.unwrap();
    };
    let (result, ()) = tokio::join!(shop.run(&ALICE, &statement, json!({})), release);
    assert!(result.map_or_else(|error| matches!(error, Error::OutOfScope), |output| body(&output)["changed"] == 0));
    assert_eq!(shop.plain("select cents from invoice where id = 1").await, "150");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_row_that_moved_after_the_statement_began_is_not_changed() {
    let shop = Shop::new(TestDatabase::new(Dialect::Postgres).await).await;
    let gate =
        "create function declared() returns boolean language sql as 'select pg_advisory_xact_lock(1); select true'";
    shop.db.script(gate).await.unwrap();
    let statement = shop.statement("update invoice set cents = 0 where id = 1 and (select declared())").await;
    let mut other = shop.db.begin().await.unwrap();
    let moves = "select declared(); update invoice set cents = 150 where id = 1; update customer set rep_id = 2";
    other.script(moves).await.unwrap();
    let release = async {
        let waiting = "select 1 from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))";
        while other.query(waiting, &[]).await.unwrap().is_empty() {}
        other.commit().await.unwrap();
    };
    let (output, ()) = tokio::join!(shop.run(&ALICE, &statement, json!({})), release);
    assert_eq!(body(&output.unwrap())["changed"], 0);
    assert_eq!(shop.plain("select cents from invoice where id = 1").await, "150");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_condition_does_not_decide_the_type_of_what_is_assigned() {
    let script = "create table visit (id integer primary key, day date, seen timestamp) partition by range (id);
                  create table early partition of visit for values from (0) to (5);
                  create table late partition of visit default;
                  insert into visit values (1, '2030-01-31', null), (7, '2030-01-31', null)";
    let db = TestDatabase::new(Dialect::Postgres).await;
    let shop = Shop::with(db, script, vec![("Visit", Declaration::table("visit"))]).await;
    let statement = shop.statement("update visit set seen = :at where id = 1 and day = :at").await;
    shop.run(&only(Filter::All), &statement, json!({"at": "2030-01-31T09:30:00"})).await.unwrap();
    assert_eq!(shop.plain("select seen from visit order by id").await, "2030-01-31T09:30:00, null");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_update_is_checked_again_when_the_policy_follows_a_view() {
    let script = "create table staff (id integer primary key, grade integer); insert into staff values (1, 1);
                  create function roster() returns table (id integer, grade integer)
                      language sql stable as 'select * from staff';
                  create view badge as select id, grade from roster()";
    let types = vec![
        ("Staff", Declaration::table("staff").link("badge", "id", "Badge")),
        ("Badge", Declaration::table("badge").id(["id"])),
    ];
    let shop = Shop::with(TestDatabase::new(Dialect::Postgres).await, script, types).await;
    let scope = only(Filter::link("badge", field("grade").eq(1)));
    shop.assert_denied(&scope, "update staff set grade = 2 where id = 1").await;
}

async fn concurrent_writes_lose_nothing(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let race = async |sql: &str| {
        let statement = shop.statement(sql).await;
        let mut tasks = tokio::task::JoinSet::new();
        for _ in 0..6 {
            let (statement, db) = (statement.clone(), perpro_db::Database::clone(&shop.db));
            tasks.spawn(async move {
                let mut transaction = db.begin().await.unwrap();
                let output = statement.run(&mut transaction, &ALICE, &[], Limit::NONE).await.unwrap();
                transaction.commit().await.unwrap();
                body(&output)["changed"].as_u64().unwrap()
            });
        }
        tasks.join_all().await.into_iter().sum::<u64>()
    };
    assert_eq!(race("update invoice set cents = cents - 30 where id = 1 and cents - 30 >= 0").await, 3);
    assert_eq!(race("update invoice set cents = cents - 150 where state = 'open' and cents >= 150").await, 2);
    assert_eq!(shop.plain("select cents from invoice order by id").await, "10, 200, 100, 800");
    if shop.dialect() != Dialect::MySql {
        let count = "insert into line values (20, 1, 1, 1) on conflict (id) do update set quantity = line.quantity + 1";
        assert_eq!(race(count).await, 6);
        assert_eq!(shop.plain("select quantity from line where id = 20").await, "6");
    }
}

async fn a_write_has_a_size_limit(db: TestDatabase) {
    let shop = Shop::empty(db).await;
    let rows: Vec<_> = (0..=MAX_CHANGED).map(|id| format!("({id}, 'x')")).collect();
    shop.db.run(&format!("insert into product (id, name) values {}", rows.join(", "))).await;
    let everything = only(Filter::All);
    assert!(matches!(shop.attempt(&everything, "delete from product").await, Err(Error::TooManyRows)));
    let output = shop.output(&everything, "update product set name = 'y' where id > 0").await;
    assert_eq!(output.records.ids["Product"].len(), MAX_CHANGED);
}
