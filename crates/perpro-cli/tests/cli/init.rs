//! `perpro init`, and the site that it drafts.

use std::{env, path::Path};

use axum::http::StatusCode;
use perpro_db::{Dialect, suite, testing::TestDatabase};
use serde_json::{Value as Json, json};

use crate::site::Site;

suite!(
    each_principal_gets_their_own_records,
    being_named_in_a_row_does_not_open_it,
    a_parent_opens_only_what_is_surely_its_owners,
    credentials_stay_hidden,
    odd_names_stay_names,
);

const ANN: &str = "ann@example.com";
const TABLES: &str = "
    create table users (id integer primary key, email varchar(40) unique, password_hash text, manager_id integer,
        foreign key (manager_id) references users (id));
    create table products (id integer primary key, updated_by integer, foreign key (updated_by) references users (id));
    create table orders (id integer primary key, user_id integer, foreign key (user_id) references users (id));
    create table carts (id integer primary key, created_by integer, foreign key (created_by) references users (id));
    create table order_lines (order_id integer, n integer, product_id integer, primary key (order_id, n),
        foreign key (order_id) references orders (id), foreign key (product_id) references products (id));
    create table messages (id integer primary key, sender integer not null, recipient integer,
        foreign key (sender) references users (id), foreign key (recipient) references users (id));
    create table replies (id integer primary key, order_id integer, message_id integer,
        foreign key (order_id) references orders (id), foreign key (message_id) references messages (id));
    create table sessions (token varchar(9) primary key, user_id integer, foreign key (user_id) references users (id));
    create table visits (user_id integer, foreign key (user_id) references users (id));
    create view everyone as select email from users;
    insert into users values (1, 'ann@example.com', 'hunter2', null), (2, 'ben@example.com', 'hunter3', 1);
    insert into products values (1, 1);
    insert into orders values (1, 1), (2, 2), (3, null);
    insert into carts values (1, 2), (2, 1);
    insert into order_lines values (1, 1, 1), (2, 2, 1), (3, 3, 1);
    insert into messages values (1, 1, null), (2, 2, 1), (3, 2, null);
    insert into replies values (1, 1, 2), (2, 2, 2), (3, 1, 3)";

async fn with_tables(db: TestDatabase, script: &str) -> Site {
    db.run(script).await;
    Site { db }
}

async fn on_sqlite(script: &str) -> Site {
    with_tables(TestDatabase::new(Dialect::Sqlite).await, script).await
}

/// Gives the drafted site the URL too, which it leaves out if the test server has a password.
fn init(site: &Site, options: &[&str]) -> Json {
    let summary = site.json(&[&["init", site.db.url()], options].concat()).remove(0);
    site.write("perpro.toml", &site.read("perpro.toml").replace("${DATABASE_URL}", "${SHOP_URL}"));
    summary
}

fn seen(site: &Site, tool: &str, column: &str) -> Json {
    let reply = site.call(ANN, tool, json!({}));
    reply["result"]["rows"]
        .as_array()
        .unwrap_or_else(|| panic!("{reply}"))
        .iter()
        .map(|it| it[column].clone())
        .collect()
}

async fn each_principal_gets_their_own_records(db: TestDatabase) {
    let site = with_tables(db, TABLES).await;
    let summary = init(&site, &[]);
    assert_eq!(summary["closed"], json!(["everyone", "products", "sessions", "visits"]));
    for (tool, column, expected) in [
        ("list_users", "id", json!([1])),
        ("list_orders", "id", json!([1])),
        ("list_carts", "id", json!([2])),
        ("list_order_lines", "n", json!([1])),
        ("list_messages", "id", json!([1, 2])),
        ("list_replies", "id", json!([1])),
    ] {
        assert_eq!(seen(&site, tool, column), expected, "{tool}");
    }
    assert_eq!(site.call(ANN, "get_order_line", json!({ "order_id": 1, "n": 1 }))["outcome"], "allow");
    assert_eq!(site.call(ANN, "get_order", json!({ "id": 2 }))["rule"], "out_of_scope_record");

    let next = summary["next"].as_str().unwrap().replace("EMAIL", ANN);
    site.run(&next.split(' ').skip(1).collect::<Vec<_>>());

    site.append("perpro.toml", "[tools.later]\nsql = 'select password_hash from users'");
    assert_eq!(seen(&site, "later", "password_hash"), json!([null]));
}

/// A table with an id and these foreign keys, each written `column>table`, and its rows.
fn table(name: &str, keys: &str, rows: &str) -> String {
    let keys: Vec<_> = keys.split(' ').map(|key| key.split_once('>').unwrap_or((key, "users"))).collect();
    let columns = keys.iter().map(|(column, _)| format!("{column} integer"));
    let references = keys.iter().map(|(column, to)| format!("foreign key ({column}) references {to} (id)"));
    let parts = columns.chain(references).collect::<Vec<_>>().join(", ");
    format!("create table {name} (id integer primary key, {parts}); insert into {name} values {rows}")
}

/// Ann is user 1, and Ben is user 2.
async fn with_users(db: TestDatabase, tables: &[String]) -> Site {
    let users = "create table users (id integer primary key, email varchar(40));
        insert into users values (1, 'ann@example.com'), (2, 'ben@example.com')";
    with_tables(db, &format!("{users}; {}", tables.join("; "))).await
}

async fn being_named_in_a_row_does_not_open_it(db: TestDatabase) {
    let tables = [
        table("tickets", "assignee_id last_editor_id created_by", "(1, 1, 2, 2), (2, 2, 1, 1)"),
        table("complaints", "reporter_id reported_user_id", "(1, 1, 2), (2, 2, 1)"),
        table("notes", "author_id user_id", "(1, 1, 2), (2, 2, 1)"),
        table("expenses", "user_id manager_id", "(1, 1, 2), (2, 2, 1)"),
        table("articles", "modifier_id", "(1, 1)"),
        table("mutes", "muter_id muted_id", "(1, 2, 1)"),
        table("fraud_scores", "user_id", "(1, 1)"),
        table("reports", "user_id reported_by", "(1, 1, 2)"),
    ];
    let site = with_users(db, &tables).await;
    assert_eq!(init(&site, &[])["closed"], json!(["articles", "fraud_scores", "mutes", "reports"]));
    for tool in ["list_tickets", "list_complaints", "list_notes", "list_expenses"] {
        assert_eq!(seen(&site, tool, "id"), json!([1]), "{tool}");
    }
}

async fn a_parent_opens_only_what_is_surely_its_owners(db: TestDatabase) {
    let tables = [
        table("plans", "created_by", "(1, 1)"),
        table("subscriptions", "plan_id>plans", "(1, 1)"),
        table("posts", "user_id", "(1, 1), (2, 2)"),
        table("flags", "post_id>posts flagged_by", "(1, 1, 2)"),
        table("votes", "post_id>posts created_by", "(1, 1, 1), (2, 1, 2)"),
        table("evidence", "post_id>posts flag_id>flags", "(1, 1, 1)"),
        table("likes", "post_id>posts", "(1, 1)") + "; alter table likes add user_id integer",
        table("shops", "featured_post_id>posts", "(1, 1)"),
        table("labels", "user_id", "(1, 1)"),
        table("drafts", "post_id>posts", "(1, 1), (2, 2)"),
        table("pages", "draft_id>drafts label_id>labels", "(1, 1, 1), (2, 2, 1)"),
    ];
    let site = with_users(db, &tables).await;
    assert_eq!(init(&site, &[])["closed"], json!(["evidence", "flags", "likes", "shops", "subscriptions"]));
    for tool in ["list_plans", "list_votes", "list_pages"] {
        assert_eq!(seen(&site, tool, "id"), json!([1]), "{tool}");
    }
}

async fn credentials_stay_hidden(db: TestDatabase) {
    let closed = ["api_keys", "authtoken_token", "otp_devices", "password_resets", "user_sessions"];
    let mut tables = closed.map(|name| table(name, "user_id", "(1, 1)")).to_vec();
    for column in ["activation_key text", "confirmation_code text", "pin2 text", r#""密码" text"#, "shop_key integer"]
    {
        tables.push(format!("alter table users add {column}"));
    }
    let site = with_users(db, &tables).await;
    assert_eq!(init(&site, &[])["closed"], json!(closed));
    let rows = &site.call(ANN, "list_users", json!({}))["result"]["rows"];
    assert_eq!(*rows, json!([{ "id": 1, "email": ANN, "shop_key": null }]));
}

#[tokio::test]
async fn long_names_make_tools_that_clients_accept() {
    let tables = ["a", "b"].map(|end| table(&format!("{}{end}", "long_".repeat(30)), "user_id", "(1, 1)"));
    let site = with_users(TestDatabase::new(Dialect::Sqlite).await, &tables).await;
    let summary = init(&site, &[]);
    let tool = summary["next"].as_str().unwrap().split(' ').nth(2).unwrap();
    assert!(tool.len() <= 64, "{tool}");
    assert_eq!(seen(&site, tool, "id"), json!([1]));
}

#[tokio::test]
async fn five_keys_are_followed_and_a_cycle_is_not() {
    let mut tables = vec![table("t1", "user_id", "(1, 1)")];
    tables.extend((2..=6).map(|nth| table(&format!("t{nth}"), &format!("up>t{}", nth - 1), "(1, 1)")));
    tables.push(
        "create table hens (id integer primary key, up integer references t1, egg integer references eggs)".into(),
    );
    tables.push("create table eggs (id integer primary key, hen integer references hens)".into());
    let site = with_users(TestDatabase::new(Dialect::Sqlite).await, &tables).await;
    assert_eq!(init(&site, &[])["closed"], json!(["eggs", "hens", "t6"]));
    assert_eq!(seen(&site, "list_t5s", "id"), json!([1]));
}

async fn odd_names_stay_names(db: TestDatabase) {
    let script = r#"
        create table "Équipe ${HOME}" ("Nº" integer primary key, "e'mail" varchar(40));
        create table "set" ("order" integer primary key, "in" integer,
            foreign key ("in") references "Équipe ${HOME}" ("Nº"));
        create table "注文" ("番号" integer primary key, "a ""b"" \" integer,
            foreign key ("a ""b"" \") references "set" ("order"));
        create table "x
[exemptions]" (id integer);
        insert into "Équipe ${HOME}" values (1, 'ann@example.com'), (2, 'ben@example.com');
        insert into "set" values (1, 1), (2, 2);
        insert into "注文" values (1, 2), (2, 1)"#;
    // The MySQL driver takes a backslash in a quoted name for an escape.
    let script = if db.dialect() == Dialect::MySql { script.replace('\\', "/") } else { script.into() };
    let site = with_tables(db, &script).await;
    init(&site, &["--principal", "Équipe ${HOME}", "--subject", "e'mail"]);
    assert_eq!(seen(&site, "list_set_records", "order"), json!([1]));
    assert_eq!(seen(&site, "list_records", "番号"), json!([2]));
    assert_eq!(site.call(ANN, "get_record", json!({ "id": 2 }))["outcome"], "allow");
    assert!(!site.read("perpro.toml").contains("\n[exemptions]"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_schemas_and_partitions_are_drafted_and_a_password_is_not() {
    let script = "create schema app; create table app.users (id uuid primary key, email text, place point);
        create table app.bills (id integer, day date, user_id uuid, primary key (id, day)) partition by range (day);
        create table app.all_bills partition of app.bills (foreign key (user_id) references app.users) default;
        insert into app.users select md5(name)::uuid, name || '@example.com', '1,2' from unnest('{ann,ben}'::text[]) name;
        insert into app.bills values (1, '2030-01-01', md5('ben')::uuid), (2, '2030-01-01', md5('ann')::uuid)";
    let site = with_tables(TestDatabase::new(Dialect::Postgres).await, script).await;
    let mut url: url::Url = site.db.url().parse().unwrap();
    let password = url.password().unwrap_or("hunter2").to_owned();
    url.set_password(Some(&password)).unwrap();
    let printed = site.run(&["init", url.as_str()]);
    assert!(printed.contains("export DATABASE_URL") && !printed.contains(&format!(":{password}@")), "{printed}");
    site.replace("perpro.toml", r#"url = "${DATABASE_URL}""#, r#"url = "${SHOP_URL}""#);
    assert_eq!(seen(&site, "list_app_users", "email"), json!([ANN]));
    assert_eq!(seen(&site, "list_app_bills", "id"), json!([2]));
}

#[tokio::test]
async fn a_failure_says_what_to_do_and_writes_nothing() {
    let site = on_sqlite("create table staff (id integer primary key, email text, height real)").await;
    for (words, expected) in [
        (&["init", "test.db"][..], "(staff?): name it with --principal"),
        (&["init", "test.db", "--principal", "staf"], "did you mean `staff`?"),
        (&["init", "test.db", "--principal", "staff", "--subject", "height"], "text or integers: id, email"),
        (&["init", "missing.db"], "missing.db"),
        (&["init", "--", "./no-such-server"], "no-such-server"),
    ] {
        let error = site.error(words);
        assert!(error.contains(expected), "{error}");
        assert!(!site.path("perpro.toml").exists() && !site.path("policy.cedar").exists());
    }
}

#[tokio::test]
async fn nothing_is_overwritten() {
    for (present, absent) in [("perpro.toml", "policy.cedar"), ("policy.cedar", "perpro.toml")] {
        let site = on_sqlite(TABLES).await;
        site.write(present, "mine");
        assert!(site.error(&["init", "test.db"]).contains("never overwrites"));
        assert!(site.read(present) == "mine" && !site.path(absent).exists());
    }
}

#[tokio::test]
async fn a_draft_works_in_another_folder_and_as_windows_saves_it() {
    let site = on_sqlite(TABLES).await;
    assert!(site.run(&["init", "test.db", "--config", "Zoë's site/é.toml"]).contains(r"'Zoë'\''s site/é.toml'"));
    for file in ["Zoë's site/é.toml", "Zoë's site/policy.cedar"] {
        site.write(file, &format!("\u{feff}{}", site.read(file).replace('\n', "\r\n")));
    }
    let words = ["call", "list_orders", "--principal", ANN, "--agent", "a", "--config", "Zoë's site/é.toml"];
    assert_eq!(site.json(&words)[0]["result"]["rows"], json!([{ "id": 1, "user_id": 1 }]));
}

#[tokio::test]
#[ignore = "needs the filesystem server from npm"]
async fn an_upstream_is_closed_unless_each_principal_has_their_own() {
    let modules = env::var("PERPRO_TEST_NODE_MODULES").expect("set by scripts/test");
    let server = Path::new(&modules).join("@modelcontextprotocol/server-filesystem/dist/index.js");
    let drafted = async |folder: &str| {
        let site = on_sqlite("select 1").await;
        let script = r#"mkdir -p "$1" && exec node "$0" "$1""#;
        let summary = site.run(&["init", "--json", "--", "sh", "-c", script, server.to_str().unwrap(), folder]);
        (site, serde_json::from_str::<Json>(&summary).unwrap())
    };

    let (site, summary) = drafted("files").await;
    assert!(summary["open"] == json!([]) && summary["closed"].as_array().unwrap().contains(&json!("write_file")));
    assert_eq!(site.call(ANN, "list_allowed_directories", json!({}))["outcome"], "deny");

    let (site, summary) = drafted("files/{principal}").await;
    assert_eq!(summary["next"], "perpro call list_allowed_directories --principal NAME --agent assistant");
    assert_eq!(site.call(ANN, "list_allowed_directories", json!({}))["outcome"], "allow");
    assert_eq!(site.call(ANN, "write_file", json!({ "path": "a", "content": "" }))["rule"], "no_matching_delegation");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_in_an_upstreams_url_is_left_to_the_environment() {
    let answer = async |axum::Json(message): axum::Json<Json>| {
        let (member, value) = match message["method"].as_str() {
            Some("initialize") => {
                let (server, offers) = (json!({ "name": "crm", "version": "1" }), json!({ "tools": {} }));
                ("result", json!({ "protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": server }))
            }
            Some("tools/list") => {
                ("result", json!({ "tools": [{ "name": "a", "inputSchema": { "type": "object" } }] }))
            }
            _ => ("error", json!({ "code": -32601, "message": "Method not found" })),
        };
        let status = if message["id"].is_null() { StatusCode::ACCEPTED } else { StatusCode::OK };
        (status, axum::Json(json!({ "jsonrpc": "2.0", "id": message["id"], member: value })))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let (site, plain) = (on_sqlite("select 1").await, format!("http://{address}/customer-relationship-tools/v2/mcp"));
    site.run(&["init", &plain]);
    assert!(site.read("perpro.toml").contains(&plain));
    for url in [
        format!("http://ann:hunter2@{address}/mcp"),
        format!("http://{address}/mcp?api_key=hunter2"),
        format!("http://{address}/s/hunter2-Zk81mQx7Lp04aBc9/mcp"),
    ] {
        let site = on_sqlite("select 1").await;
        assert!(site.run(&["init", &url]).contains("export UPSTREAM_URL"));
        assert!(!site.read("perpro.toml").contains("hunter2"));
        let listed = site.command(&["inventory"]).env("UPSTREAM_URL", &url).output().unwrap();
        assert!(listed.stdout.starts_with(b"1 registered") && listed.stderr.is_empty(), "{listed:?}");
    }
}

#[tokio::test]
async fn a_secret_in_an_upstreams_command_is_left_to_the_environment() {
    let site = on_sqlite("select 1").await;
    site.write("upstream.py", include_str!("gateway/upstream.py"));
    site.write("tools", "a");
    let words = [
        ("--token", "--token"),
        ("hunter2", "${UPSTREAM_SECRET_1}"),
        ("--api-key=hunter2", "--api-key=${UPSTREAM_SECRET_2}"),
        ("postgres://ann:hunter2@db/shop", "${UPSTREAM_SECRET_3}"),
        ("--env=DB_PASSWORD=hunter2", "--env=DB_PASSWORD=${UPSTREAM_SECRET_4}"),
        ("Authorization: Bearer hunter2", "Authorization: ${UPSTREAM_SECRET_5}"),
    ];
    let plain = ["--token-file", "secrets/token", "--max-tokens=9", "--oauth", "--auth", "-v", "postgres://db/shop"];
    let start = ["sh", "-c", "exec python3 upstream.py modern", "sh"];
    let said = site.run(&[&["init", "--"], &start[..], &words.map(|word| word.0), &plain].concat());
    let config: Json = toml::from_str(&site.read("perpro.toml")).unwrap();
    assert_eq!(
        config["upstreams"]["server"]["command"],
        json!([&start[..], &words.map(|word| word.1), &plain].concat())
    );

    let variables = Vec::from_iter((1..=5).map(|number| format!("UPSTREAM_SECRET_{number}")));
    assert!(variables.iter().all(|name| said.contains(&format!("export {name}="))) && !said.contains("hunter2"));
    let listed = site.command(&["inventory"]).envs(variables.iter().map(|name| (name, "hunter2"))).output().unwrap();
    assert!(String::from_utf8_lossy(&listed.stdout).contains("unguarded    a:"), "{listed:?}");

    for (database, open) in [("postgres://db/{principal}", json!(["a"])), ("postgres://a:b@db/{principal}", json!([]))]
    {
        ["perpro.toml", "policy.cedar"].iter().for_each(|name| std::fs::remove_file(site.path(name)).unwrap());
        let script = format!("exec python3 {} modern", site.path("upstream.py").display());
        let summary = site.run(&["init", "--json", "--", "sh", "-c", &script, "sh", database]);
        assert_eq!(serde_json::from_str::<Json>(&summary).unwrap()["open"], open, "{database}");
    }
}

#[tokio::test]
async fn the_schema_takes_real_configs_and_catches_mistakes() {
    let site = on_sqlite(TABLES).await;
    init(&site, &[]);
    let schema = jsonschema::validator_for(&site.json(&["schema"])[0]).unwrap();
    let problems = |config: &str| {
        let config: Json = toml::from_str(config).unwrap();
        schema.iter_errors(&config).map(|error| error.to_string()).collect::<String>()
    };
    assert_eq!(problems(&site.read("perpro.toml")), "");
    assert_eq!(problems(include_str!("../../src/demo/perpro.toml")), "");
    for mistake in ["polcy = 'a'", "records.A.tabel = 'a'", "tools.a.params.n = 'int'", "database.connections = 1"] {
        assert_ne!(problems(mistake), "", "{mistake}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn bash_completes_commands_and_options() {
    let site = on_sqlite("select 1").await;
    site.write("perpro.bash", &site.run(&["completions", "bash"]));
    let complete = |words: &str, last: &str| {
        let script = format!(
            "source perpro.bash; COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _perpro perpro {last} ''; echo ${{COMPREPLY[@]}}"
        );
        let done = std::process::Command::new("bash").args(["-c", &script]).current_dir(site.path("")).output();
        String::from_utf8(done.unwrap().stdout).unwrap()
    };
    assert_eq!([complete("perpro", "ini"), complete("perpro init", "--sub")], ["init\n", "--subject\n"]);
}
