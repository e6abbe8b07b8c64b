//! `perpro call`, `explain` and `demo`, and what they say of a mistake.

use perpro_db::{Dialect, testing::TestDatabase};
use serde_json::json;

use crate::site::{AGENT, ALICE, BOB, CAROL, Site};

perpro_db::suite!(
    calls_are_scoped_and_recorded,
    arguments_of_every_type_come_back_as_they_were_given,
    numbers_never_compare_as_text,
    secrets_stay_out_of_the_ledger
);

const SALES: &[&str] = &["call", "sales", "--principal", ALICE, "--agent", AGENT];

async fn calls_are_scoped_and_recorded(db: TestDatabase) {
    let site = Site::new(db).await;
    assert_eq!(site.call(BOB, "sales", json!({}))["result"]["rows"][0]["invoices"], 2);
    assert_eq!(
        site.call(CAROL, "list_customers", json!({}))["result"]["rows"][2],
        json!({"id": 21, "name": "Orchard Cycles", "phone": null})
    );
    assert_eq!(
        site.call(ALICE, "get_invoice", json!({"id": 201})),
        site.call(ALICE, "get_invoice", json!({"id": 999}))
    );
    assert_eq!(
        site.call(ALICE, "annotate_invoice", json!({"id": 101, "note": "'; --"}))["result"],
        json!({"changed": 1})
    );
    site.call(ALICE, "get_invoice", json!({"id": "101"}));
    site.call(ALICE, "Sales", json!({}));
    site.call("nobody", "sales", json!({}));
    assert_eq!(site.column("select id from invoice where note is not null").await, ["101"]);
    let calls: Vec<_> =
        site.calls().iter().map(|call| json!([call["outcome"], call["rule"], call["records"]])).collect();
    let expected = json!([
        ["allow", "reps-call-tools", {}],
        ["allow", "reps-call-tools", {"Customer": ["11", "12", "21"]}],
        ["deny", "out_of_scope_record", {}],
        ["deny", "out_of_scope_record", {}],
        ["allow", "own-invoices", {"Invoice": ["101"]}],
        ["deny", "invalid_arguments", {}],
        ["deny", "unbound_tool", {}],
        ["deny", "no_principal", {}],
    ]);
    assert_eq!(json!(calls), expected);
}

async fn arguments_of_every_type_come_back_as_they_were_given(db: TestDatabase) {
    let site = Site::new(db).await;
    let (uuid, time, document, bytes) = match site.db.dialect() {
        Dialect::Postgres => ("uuid", "timestamp", "jsonb", "bytea"),
        Dialect::MySql => ("char(36)", "datetime", "json", "blob"),
        Dialect::Sqlite => ("uuid", "timestamp", "json", "blob"),
    };
    let columns = format!("u {uuid}, price decimal(12, 2), d date, t {time}, j {document}, b {bytes}");
    site.db.run(&format!("create table thing (id bigint primary key, {columns})")).await;
    site.append("policy.cedar", "permit (principal, action, resource is Thing);");
    site.replace("perpro.toml", r#"exempt = ["read", "#, r#"exempt = ["create", "read", "#);
    site.append(
        "perpro.toml",
        "[records.Thing]\ntable = 'thing'\n[tools.put]\nsql = 'insert into thing values (:id, :u, :price, :d, :t, :j, :b)'
        params = { id = 'integer', u = 'uuid', price = 'decimal', d = 'date', t = 'datetime', j = 'json', b = 'bytes' }
        [tools.get]\nsql = 'select id, u, d, b from thing where id = :id and price = :price and t = :t'
        params = { id = 'integer', price = 'decimal', t = 'datetime' }\nresource = { type = 'Thing', id = 'id' }",
    );
    let (id, uuid) = ("9007199254740993", "0b9e6c1e-5c1a-4e0b-9d55-2f6f3a1c7d10");
    let mut thing = json!({"id": id, "u": uuid.to_uppercase(), "price": "19.90", "d": "2030-01-31", "t": "2030-01-31T14:00:00+02:00", "j": {"a": [1]}, "b": "AP8="});
    assert_eq!(site.call(ALICE, "put", thing.clone())["result"], json!({"changed": 1}));
    let get = |id| site.call(ALICE, "get", json!({"id": id, "price": 19.9, "t": "2030-01-31T12:00:00Z"}));
    assert_eq!(get(id)["result"]["rows"], json!([{"id": id, "u": uuid, "d": "2030-01-31", "b": "AP8="}]));
    assert_eq!(site.calls().pop().unwrap()["records"], json!({"Thing": [id]}));
    assert_eq!(get("9007199254740992")["rule"], "out_of_scope_record");
    thing["b"] = "not base64".into();
    assert_eq!(site.call(ALICE, "put", thing)["rule"], "invalid_arguments");
}

async fn numbers_never_compare_as_text(db: TestDatabase) {
    let site = Site::new(db).await;
    let tool = "[tools.less]\nparams = { a = 'integer', b = 'integer' }\nsql = 'select id from invoice where :a < :b'";
    site.append("perpro.toml", tool);
    if site.db.dialect() == Dialect::Postgres {
        assert!(site.error(SALES).contains("write `cast(:a as bigint)`"));
        site.replace("perpro.toml", ":a < :b", "cast(:a as bigint) < :b");
    }
    assert_eq!(site.call(BOB, "less", json!({"a": 9, "b": 10}))["result"]["rows"].as_array().unwrap().len(), 2);
}

async fn secrets_stay_out_of_the_ledger(db: TestDatabase) {
    let site = Site::new(db).await;
    site.append(
        "perpro.toml",
        "[tools.clash]\nparams = { pet = 'string', api_key = 'string', data = 'json' }\nredact = ['pet']
        sql = 'update invoice set status = null, note = :api_key where id = 101'",
    );
    let arguments =
        json!({"pet": "secret-1", "api_key": "secret-2", "data": [{"accessToken": "secret-3", "Cookie": "secret-4"}]});
    assert_ne!(site.call(ALICE, "clash", arguments)["outcome"], "allow");
    let entries = site.run(&["ledger", "list", "--json"]);
    assert!(entries.contains("accessToken") && !entries.contains("secret-"), "{entries}");
}

#[tokio::test]
async fn nothing_runs_while_the_store_is_down() {
    let site = Site::on_sqlite().await;
    site.run(SALES);
    let store = rusqlite::Connection::open(site.path(".perpro/store.db")).unwrap();
    store
        .execute_batch("create trigger down before insert on perpro_ledger begin select raise(abort, 'down'); end")
        .unwrap();
    for (tool, arguments) in [
        ("sales", json!({})),
        ("get_invoice", json!({"id": 201})),
        ("annotate_invoice", json!({"id": 101, "note": "x"})),
    ] {
        let answer = site.call(ALICE, tool, arguments);
        assert_eq!((&answer["outcome"], &answer["rule"]), (&json!("error"), &json!("store_unavailable")));
    }
    assert!(site.column("select id from invoice where note is not null").await.is_empty());
}

#[tokio::test]
async fn explain_shows_the_rules_and_the_sql_and_records_nothing() {
    let site = Site::on_sqlite().await;
    let explain =
        |tool, arguments| site.run(&["explain", tool, "--principal", ALICE, "--agent", AGENT, "--args", arguments]);
    let shown = explain("get_invoice", r#"{"id": 101}"#);
    for expected in
        ["allow, by rule own-invoices", "read Invoice: own-invoices(customer.rep_id == 2)", "\"main\".\"invoice\""]
    {
        assert!(shown.contains(expected), "{shown}");
    }
    assert!(explain("refund_invoice", r#"{"id": 101}"#).starts_with("deny, by rule no_matching_delegation"));
    assert!(explain("get_invoice", r#"{"id": 201}"#).starts_with("deny, by rule out_of_scope_record"));
    assert!(site.calls().is_empty());
}

#[tokio::test]
async fn a_mistake_names_its_file_its_line_and_the_fix() {
    let site = Site::on_sqlite().await;
    let toml = "perpro.toml";
    for (file, old, new, fix) in [
        (toml, "description = \"One invoice.\"", "descripton = \"One invoice.\"", "write `description`"),
        (toml, "table = \"customer\"", "table = \"custmer\"", "`customer`"),
        (toml, "principal = \"Rep\"", "principal = \"Reps\"", "write `Rep`"),
        (toml, "subject = \"email\"", "subject = \"mail\"", "the column"),
        (toml, "exempt = [\"read\"", "exempt = [\"raed\"", "write `read`"),
        (
            toml,
            "\"select * from invoice where id = :id\"",
            "'''\nselect *\nfrom invoice where id = :idd'''",
            "write `id`",
        ),
        (toml, "select * from invoice where", "select * from sqlite_master where", "fix:"),
        (toml, "select id, name, phone", "select id, nmae, phone", "nmae"),
        (toml, "facts = \"select cents", "facts = \"select cnets", "cnets"),
        (toml, "type = \"Invoice\"", "type = \"Invoices\"", "write `Invoice`"),
        (toml, "action = \"refund\"", "action = \"read\"", "cannot write"),
        (toml, "[tools.sales]", "[tools.get_invoice] # again", "remove or rename"),
        (toml, "[check]", "[store] # url", "its own file"),
        ("policy.cedar", "resource.rep == principal", "resource.reps == principal", "`rep`"),
    ] {
        let text = site.read(file);
        let changed = text.replacen(old, new, 1).replace("# url\nprincipals =", "# url\nurl = '${SHOP_URL}' #");
        let line = changed[..changed.find(new).unwrap() + new.len()].lines().count();
        site.write(file, &changed);
        let error = site.error(SALES);
        assert!(error.contains(&format!("{file}:{line}:")) && error.contains(fix), "line {line}: {error}");
        site.write(file, &text);
    }
}

#[tokio::test]
async fn the_demo_shows_each_promise_on_one_screen() {
    let shown = Site::on_sqlite().await.run(&["demo"]);
    for expected in [
        r#""cents":78900"#,
        r#""cents":17000"#,
        "deny: out_of_scope_record",
        "require_approval",
        "broken: entry",
        "intact",
        "Passed",
    ] {
        assert!(shown.contains(expected), "{shown}");
    }
    assert!(shown.lines().count() <= 32 && shown.lines().all(|line| line.len() <= 100), "{shown}");
}

#[tokio::test]
async fn a_mistake_conceals_a_variable_that_holds_another() {
    let site = Site::on_sqlite().await;
    site.append("perpro.toml", "[server]\nhosts = ['${NAME}']\nurl = '${ADDRESS}'");
    let variables = [("NAME", "admin"), ("ADDRESS", "ftp://admin:hunter2@example.com")];
    let error = String::from_utf8(site.command(SALES).envs(variables).output().unwrap().stderr).unwrap();
    assert!(error.contains("${ADDRESS}") && !error.contains("hunter2"), "{error}");
}
