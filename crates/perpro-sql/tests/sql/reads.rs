//! Reads of any shape see only the caller's rows.

use perpro_db::{Dialect, Limit, testing::TestDatabase};
use perpro_policy::Filter;
use serde_json::json;

use crate::shop::{ALICE, BOB, CAROL, Rep, Shop, body, only, table};

perpro_db::suite!(
    every_shape_is_scoped,
    no_name_captures_a_table,
    masks_hold_everywhere,
    errors_tell_nothing_of_hidden_rows,
    what_a_subquery_lacks_is_repaired,
    records_are_listed,
    parameters_bind,
);

async fn every_shape_is_scoped(db: TestDatabase) {
    let shop = Shop::new(db).await;
    for (sql, expected) in [
        ("select count(*) as n, sum(cents) as total from invoice", "3 700"),
        ("select id from invoice order by id desc limit 2 offset 1", "2, 1"),
        (
            "select p.name, l.quantity from product p left join line l on l.product_id = p.id order by p.id, l.id",
            "Tea 1, Tea 4, Jam 2, Rye null",
        ),
        ("select p.id from line l right join product p on l.product_id = p.id where l.id is null", "3"),
        (
            "select login, (select count(*) from customer c where c.rep_id = r.id) as n from rep r order by id",
            "alice 2, bob 0, carol 0",
        ),
        ("select id from product where id in (select product_id from line) order by id", "1, 2"),
        ("select id from product p where not exists (select 1 from line l where l.product_id = p.id)", "3"),
        ("with big as (select * from invoice where cents > 150) select id from big order by id", "2, 3"),
        ("select id from customer union select id from invoice order by 1", "1, 2, 3"),
        ("select id from rep except select rep_id from customer order by 1", "2, 3"),
        ("select id, sum(cents) over (order by id desc) as running from invoice order by id", "1 700, 2 600, 3 400"),
        ("select name from (customer c join invoice i on i.customer_id = c.id) where i.cents > 300", "Abel"),
        (
            "select count(*) as n from customer c, invoice i, line l where i.customer_id = c.id and l.invoice_id = i.id",
            "3",
        ),
        ("select count(*) as n from invoice i left join customer c on i.customer_id = c.id", "3"),
        ("select count(i.id) as n from customer c left join invoice i on i.customer_id = c.id", "3"),
        ("select id from customer join invoice using (id) order by id", "1, 2"),
        (
            "with recursive next (id) as (select 1 union all select i.id from next n join invoice i on i.id = n.id + 1)
             select max(id) as last from next",
            "3",
        ),
    ] {
        assert_eq!(shop.rows(&ALICE, sql).await, expected, "{sql}");
    }
    let count = "select count(*) as n from line";
    assert_eq!(
        [shop.rows(&BOB, count).await, shop.rows(&CAROL, count).await, shop.rows(&Rep(9), count).await],
        ["2", "5", "0"]
    );
    assert_eq!(shop.rows(&only(Filter::None), count).await, "0");
}

async fn no_name_captures_a_table(db: TestDatabase) {
    let shop = Shop::new(db).await;
    for sql in [
        "with customer as (select 3 as id, 1 as rep_id) select count(*) as n from invoice",
        "with rep as (select 2 as id, 1 as boss_id) select count(*) as n from invoice",
        "select count(*) as n from invoice as customer",
        "select count(*) as n from (with invoice as (select 1 as id) select id from invoice) a, invoice",
        "with a as (select * from invoice) select count(*) as n from a",
    ] {
        assert_eq!(shop.rows(&ALICE, sql).await, "3", "{sql}");
    }
    if shop.dialect() != Dialect::Sqlite {
        assert_eq!(
            shop.rows(&ALICE, "with invoice as (select * from invoice) select count(*) as n from invoice").await,
            "3"
        );
    }
}

async fn masks_hold_everywhere(db: TestDatabase) {
    let shop = Shop::new(db).await;
    assert_eq!(shop.rows(&ALICE, "select email from customer where email like '%@%'").await, "ames@example.com");
    for (sql, expected) in [
        ("select * from customer where id = 1", "1 1 Ames null"),
        ("select id from customer where email = 'ames@example.com'", ""),
        ("select id from customer where email = 'ames@example.com' and length(name) > 0", ""),
        ("select id from customer order by email desc, id", "1, 2, 3"),
        ("select count(email) as n, max(email) as last from customer", "0 null"),
        ("select a.id from customer a join customer b on a.email = b.email", ""),
    ] {
        assert_eq!(shop.rows(&CAROL, sql).await, expected, "{sql}");
    }
}

async fn errors_tell_nothing_of_hidden_rows(db: TestDatabase) {
    let shop = Shop::new(db).await;
    // Each overflows on the invoice of 800 cents, and on no other.
    let overflows = |cents: &str| match shop.dialect() {
        Dialect::Sqlite => format!("abs({cents} - 801 - 9223372036854775807) > 0"),
        _ => format!("{cents} + 9223372036854775100 > 0"),
    };
    for sql in [
        format!("select id from invoice where {}", overflows("cents")),
        format!("select id from invoice where id = 4 and {}", overflows("cents")),
        format!("select id from (select id, {} as odd from invoice) i where odd", overflows("cents")),
        format!("select r.id from rep r join invoice i on {}", overflows("i.cents")),
        format!("select id from rep where exists (select 1 from invoice where {} and id = 4)", overflows("cents")),
        format!(
            "select i.id from line l join invoice i on i.id = l.invoice_id where l.id = 4 and {}",
            overflows("i.cents")
        ),
        format!("update invoice set cents = cents where id = 4 and {}", overflows("cents")),
    ] {
        shop.output(&ALICE, &sql).await;
        assert!(shop.attempt(&BOB, &sql).await.is_err(), "{sql}");
    }
    if shop.dialect() == Dialect::Postgres {
        // The planner tries a pattern on its sample of the column.
        shop.db.run("insert into customer select n, 2, 'Boyd' from generate_series(10, 99) n; analyze").await;
        let sql = r"select id from customer where name like '%Boy\'";
        assert_eq!(shop.rows(&ALICE, sql).await, "");
        assert!(shop.attempt(&BOB, sql).await.is_err());
    }
}

async fn what_a_subquery_lacks_is_repaired(db: TestDatabase) {
    let shop = Shop::new(db).await;
    for group in ["c.id", "1"] {
        let sql = format!(
            "select c.id, c.name, count(*) as n from customer c join invoice i on i.customer_id = c.id group by {group} order by c.name"
        );
        assert_eq!(shop.rows(&ALICE, &sql).await, "2 Abel 1, 1 Ames 2");
    }
    let schema = &shop.rewriter.model().catalog().unwrap().find("invoice").unwrap().schema;
    assert_eq!(shop.rows(&BOB, &format!("select {schema}.invoice.cents from {schema}.invoice")).await, "800");
    if shop.dialect() == Dialect::Sqlite {
        assert_eq!(
            shop.rows(&ALICE, "select rowid from invoice i where i.oid > 1 order by _rowid_ desc").await,
            "3, 2"
        );
    }
}

async fn records_are_listed(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let records = async |sql: &str| {
        let records = shop.output(&ALICE, sql).await.records;
        json!([records.ids, records.partial])
    };
    let joined = "select c.name from customer c left join invoice i on i.customer_id = c.id and i.cents < 300 order by c.id, i.id";
    assert_eq!(records(joined).await, json!([{"Customer": ["1", "2"], "Invoice": ["1", "2"]}, {}]));
    assert_eq!(
        records("select name from customer where id in (select customer_id from invoice where cents = 400)").await,
        json!([{"Customer": ["2"]}, {}])
    );
    assert_eq!(records("select sum(cents) from invoice").await, json!([{}, {"Invoice": 1}]));
    assert_eq!(records("select distinct customer_id from invoice").await, json!([{}, {"Invoice": 2}]));
    assert_eq!(records("select * from (select id from invoice) i").await, json!([{}, {"Invoice": 3}]));

    let statement = shop.statement("select cents from invoice order by id").await;
    let page = statement.read(&shop.db, &ALICE, &[], Limit::rows(2)).await.unwrap();
    assert_eq!(page.json, r#"{"rows":[{"cents":100},{"cents":200}],"truncated":true}"#);
    assert_eq!(page.records.ids["Invoice"], ["1", "2"]);
    assert_eq!(table(&shop.run(&ALICE, &statement.requiring("refund"), json!({})).await.unwrap()), "100");

    shop.db
        .run(&format!(
            "insert into product (id, name) values {}",
            (4..=1001).map(|id| format!("({id}, 'x')")).collect::<Vec<_>>().join(", ")
        ))
        .await;
    assert_eq!(records("select name from product").await, json!([{}, {"Product": 1001}]));
    assert_eq!(shop.output(&ALICE, "select name from product where id > 1").await.records.ids["Product"].len(), 1000);
}

async fn parameters_bind(db: TestDatabase) {
    let shop = Shop::new(db).await;
    let sql =
        "select id from customer where (:name is null or name like :name) and id >= :least order by id limit :most";
    let statement = shop.statement(sql).await;
    assert_eq!(statement.parameters(), ["name", "least", "most"]);
    for (name, expected) in [(json!(null), "1, 2"), (json!("Ab%"), "2"), (json!("' or 1 = 1 --"), "")] {
        let output = shop.run(&ALICE, &statement, json!({"name": name, "least": 1, "most": 5})).await.unwrap();
        assert_eq!(table(&output), expected);
    }
    let listed = shop.statement("select id from customer where id not in (:keep)").await;
    assert!(shop.run(&ALICE, &listed, json!({"keep": [1]})).await.unwrap_err().to_string().contains("array"));
    let refusal = listed.verify_with(&shop.db, |_| Some(perpro_db::Type::Array)).await.unwrap_err();
    assert!(refusal.message.contains("`:keep` is an array"), "{refusal}");
    let literal = shop
        .output(&ALICE, "\u{feff}select 'it''s :x $1 ?' as \"a \"\"b\" -- note\r\n from customer where id = 1;")
        .await;
    assert_eq!(body(&literal)["rows"], json!([{"a \"b": "it's :x $1 ?"}]));

    let native = if shop.dialect() == Dialect::Postgres { "id > $1 and cents < $2" } else { "id > ? and cents < ?" };
    let native = shop.rewriter.parse_native(&format!("select id from invoice where {native}")).unwrap();
    assert_eq!(table(&shop.run(&ALICE, &native, json!({"p1": 2, "p2": 900})).await.unwrap()), "3");
}
