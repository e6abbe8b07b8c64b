//! Many ids, checked in one query.

use std::sync::Arc;

use perpro_db::{
    Dialect, Result, Rows, Transaction, Value,
    testing::{self, TestDatabase},
};
use perpro_policy::field;
use perpro_sql::{Declaration, Lock, Query, Ran, Session};
use serde_json::{Value as Json, json};

use crate::shop::Shop;

perpro_db::suite!(many_ids_take_one_query_that_uses_the_index, every_type_of_key_is_matched_exactly_among_many);

type Id = fn(i64) -> Json;

/// Keeps the queries that it runs.
struct Watched(Transaction, Vec<Query>);

impl Session for Watched {
    type Rows = Rows;

    async fn run(&mut self, query: &Query) -> Result<Ran> {
        self.fetch(query).await.map(Ran::from)
    }

    async fn fetch(&mut self, query: &Query) -> Result<Rows> {
        self.1.push(query.clone());
        self.0.fetch(query).await
    }
}

/// For each id whether its record is of owner 1, if there is one, and the plan of the only query.
async fn check(shop: &Shop, record_type: &str, ids: &[Json]) -> (Vec<Option<bool>>, String) {
    let (mut session, filters) =
        (Watched(shop.db.begin().await.unwrap(), Vec::new()), [Arc::new(field("owner").eq(1))]);
    let found = shop.rewriter.check(&mut session, record_type, &filters, ids, Lock::Share).await.unwrap();
    let Watched(mut transaction, queries) = session;
    let matching = shop.rewriter.matching(&mut transaction, record_type, &filters, ids).await.unwrap();
    assert!(matching[0].iter().copied().eq(found.iter().map(|it| it.as_ref().is_some_and(|it| it.verdicts[0].holds))));
    let [query] = &queries[..] else { panic!("{} queries", queries.len()) };
    if shop.dialect() == Dialect::Postgres {
        // These tables are small enough that a scan may be cheaper.
        transaction.execute("set local enable_seqscan = off", &[]).await.unwrap();
    }
    let explain = match shop.dialect() {
        Dialect::Sqlite => "EXPLAIN QUERY PLAN SELECT",
        Dialect::Postgres => "EXPLAIN SELECT",
        Dialect::MySql => "EXPLAIN FORMAT = TRADITIONAL SELECT",
    };
    let plan = transaction.query(&query.sql.replacen("SELECT", explain, 1), &query.values(&[]).unwrap()).await.unwrap();
    let plan =
        plan.iter().flat_map(|row| row.values().iter().map(|cell| format!("{cell} ")).collect::<Vec<_>>()).collect();
    transaction.rollback().await;
    (found.into_iter().map(|found| found.map(|found| found.verdicts[0].holds)).collect(), plan)
}

async fn many_ids_take_one_query_that_uses_the_index(db: TestDatabase) {
    let (text, analyze, lookup) = match db.dialect() {
        Dialect::Sqlite => ("text collate nocase", "analyze", "SEARCH _perpro1 USING"),
        Dialect::Postgres => ("char(9)", "analyze", "Index Cond"),
        Dialect::MySql => ("varchar(9) character set latin1", "analyze table one, word, pair", "eq_ref"),
    };
    let digits = (0..40).map(|n| format!("({n})")).collect::<Vec<_>>().join(", ");
    let script = format!(
        "create table digit (n integer); insert into digit values {digits};
         create table one (id integer primary key, owner integer);
         insert into one select a.n * 1600 + b.n * 40 + c.n, c.n % 2 from digit a, digit b, digit c;
         create table word (id {text} primary key, owner integer);
         insert into word select 'k' || id, owner from one;
         create table pair (a integer, b {text}, owner integer, primary key (a, b));
         insert into pair select id % 1000, 'k' || id, owner from one; {analyze}"
    );
    let types = [("One", "one"), ("Word", "word"), ("Pair", "pair")];
    let shop = Shop::with(db, &script, types.map(|(name, table)| (name, Declaration::table(table))).into()).await;
    let forms: [(_, Id, _); 3] = [
        ("One", |n| json!(n), json!(["01", "1.0", 64_000])),
        (
            "Word",
            |n| json!(format!("k{n}")),
            json!(["K1", "k1 ", "K999", "k999 ", "k999\0", "k999       x", "€😀'\"\\{"]),
        ),
        ("Pair", |n| json!([n % 1000, format!("k{n}")]), json!([[1, "k2"], [999, "K999"], [1], [1, "k1", 1]])),
    ];
    for (record_type, id, absent) in forms {
        let (absent, numbers) = (absent.as_array().unwrap(), || (0..300).chain([1, 2]));
        let (found, plan) =
            check(&shop, record_type, &numbers().map(id).chain(absent.clone()).collect::<Vec<_>>()).await;
        let expected: Vec<_> = numbers().map(|n| Some(n % 2 == 1)).chain(absent.iter().map(|_| None)).collect();
        assert_eq!(found, expected, "{record_type}");
        assert!(plan.contains(lookup), "{record_type}: {plan}");

        let (found, _) = check(&shop, record_type, &(30_000..70_000).map(id).collect::<Vec<_>>()).await;
        assert_eq!(found.iter().flatten().count(), 34_000, "{record_type}");
    }
}

async fn every_type_of_key_is_matched_exactly_among_many(db: TestDatabase) {
    const UUID: &str = "0b7e3c52-9f1a-4d6e-8c20-5a4b3c2d1e0f";
    let (before, uuid, mood, bytes) = match db.dialect() {
        Dialect::Sqlite => ("", "uuid", "text", "blob"),
        Dialect::Postgres => ("create type mood as enum ('calm', 'busy');", "uuid", "mood", "bytea"),
        Dialect::MySql => {
            ("", if db.is_mariadb() { "uuid" } else { "char(36)" }, "enum('calm', 'busy')", "varbinary(9)")
        }
    };
    let script = format!(
        "{before} create table thing (n bigint, u {uuid}, mood {mood}, b {bytes}, price numeric(9, 2), day date,
         name varchar(9), owner integer, primary key (n, u, mood, b, price, day, name))"
    );
    let shop = Shop::with(db, &script, vec![("Thing", Declaration::table("thing"))]).await;
    let (name, mut transaction) = ("é😀\"\\,}", shop.db.begin().await.unwrap());
    let insert =
        format!("insert into thing values (9007199254740993, '{UUID}', 'calm', $1, 1.25, '2030-01-31', $2, 1)");
    transaction.execute(&insert, &[Value::from([0, 255]), name.into()]).await.unwrap();
    transaction.commit().await.unwrap();

    let id = json!([9_007_199_254_740_993_i64, UUID, "calm", "AP8=", "1.25", "2030-01-31", name]);
    let with = |at: usize, part: Json| {
        let mut id = id.clone();
        id[at] = part;
        id
    };
    let others =
        json!([9_007_199_254_740_992_i64, UUID.to_uppercase(), "CALM", "AP4=", "1.26", "2030-01-30", "É😀\"\\,}"]);
    let others = others.as_array().unwrap().iter().enumerate().map(|(at, part)| with(at, part.clone()));
    let mut ids: Vec<_> = others.chain((0..300).map(|n| with(0, n.into()))).collect();
    assert!(check(&shop, "Thing", &ids).await.0.iter().all(Option::is_none));
    ids.push(id);
    let (found, _) = check(&shop, "Thing", &ids).await;
    assert_eq!((found.iter().flatten().count(), found.last()), (1, Some(&Some(true))));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_id_that_the_keys_type_cannot_read_names_no_record() {
    // A type, an id as PostgreSQL writes it, and whether the key's index finds it.
    let keys = [
        ("inet", "10.0.0.1/32", false),
        ("address", "10.0.0.1/32", false),
        ("macaddr", "08:00:2b:01:02:03", false),
        ("bit(3)", "001", false),
        ("real", "1.5", false),
        ("time", "10:00:00", false),
        ("interval", "1 day", false),
        ("integer[]", "{1,2}", false),
        ("date", "2030-01-31", false),
        ("mood", "calm", false),
        ("numeric(9, 2)", "1.25", false),
        ("numeric", "-1.250", true),
        ("numeric(9, 5)", "NaN", true),
        ("positive", "7", true),
    ];
    let tables = keys.iter().enumerate().map(|(n, (ty, id, _))| {
        format!("create table t{n} (id {ty} primary key, owner integer); insert into t{n} values ('{id}', 1);")
    });
    let script = "create type mood as enum ('calm'); create domain address as inet; \
        create domain positive as integer check (value > 0);"
        .to_owned()
        + &String::from_iter(tables);
    let names = Vec::from_iter((0..keys.len()).map(|n| (format!("T{n}"), format!("t{n}"))));
    let (long, exact) = ("9".repeat(140_000), format!("0.{}", "1".repeat(17_000)));
    let malformed = json!(["x", "", "\0", -1, true, "1e999999", "1e39", "+nan", "2030-02-31", "-", ".", long, exact]);

    testing::run(Dialect::Postgres, async |db| {
        let types = names.iter().map(|(name, table)| (name.as_str(), Declaration::table(table)));
        let shop = Shop::with(db, &script, types.collect()).await;
        for ((name, _), (ty, id, is_indexed)) in names.iter().zip(keys) {
            for more in [0, 300] {
                let others = malformed.as_array().unwrap().iter().cloned().chain((1000..1000 + more).map(Json::from));
                let (found, plan) = check(&shop, name, &Vec::from_iter([json!(id)].into_iter().chain(others))).await;
                assert!(found[0] == Some(true) && found[1..].iter().all(Option::is_none), "{ty}: {found:?}");
                assert!(!is_indexed || plan.contains("Index Cond"), "{ty}: {plan}");
            }
        }
    });
}
