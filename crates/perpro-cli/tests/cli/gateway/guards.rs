//! What is decided before anything is sent, and what is said of a wrong config.

use serde_json::{Value as Json, json};

use super::{answering, denied};
use crate::site::{AGENT, ALICE, Site};

const REFUND: &str = r#"
[tools.spare]
upstream = "crm"
action = "refund"
resource = { type = "Invoice", id = "id" }
facts = "select cents from invoice where id = :id"
returns = { "$" = "Invoice" }
"#;

fn delegate(site: &Site, terms: &[&str]) {
    site.run(&[&["delegation", "add", "--principal", ALICE, "--agent", AGENT], terms].concat());
}

fn refund(id: i64, data: Json) -> Json {
    let mut arguments = answering(data);
    arguments["id"] = id.into();
    arguments
}

#[tokio::test]
async fn a_denied_call_is_never_sent() {
    let site = Site::with_child("").await;
    site.append(
        "policy.cedar",
        r#"forbid (principal, action, resource is Call::send) when { resource has id && resource.id == 102 };"#,
    );
    let front = site.front();
    assert_eq!(front.alice("send", json!({"id": 201})).decision(), denied("out_of_scope_record"));
    assert_eq!(front.alice("send", json!({"id": "x"})).decision(), denied("invalid_arguments"));
    assert_eq!(front.alice("send", json!({"id": 102})).decision()["outcome"], "deny");
    assert_eq!(front.alice("spare", json!({})).body, front.alice("no_such_tool", json!({})).body);
    assert_eq!(site.received("tools/call"), Vec::<Json>::new());
    assert_eq!(site.calls().iter().filter(|call| call["outcome"] == "deny").count(), 5);
    front.alice("send", json!({"id": 101})).data();
    assert_eq!(site.received("tools/call").len(), 1);
}

#[tokio::test]
async fn only_what_was_checked_is_forwarded() {
    let site = Site::with_child("").await;
    let front = site.front();
    let good = front.server.call(&front.alice, "send", json!({"id": 101}));
    for bad in [
        good.clone().body(format!("[{}]", good.body)),
        good.clone().edit(r#""name":"send""#, r#""name":"echo","name":"send""#),
        good.clone().edit(r#""id":101"#, r#""id":201,"id":101"#),
        good.clone().header("Mcp-Name", "echo"),
        good.clone().edit(r#""id":1,"#, ""),
    ] {
        bad.send();
    }
    let meta = r#""_meta":{"user":"bob","#;
    good.edit(r#""id":101"#, r#""\u0069d" : 101.0"#).edit(r#""_meta":{"#, meta).send().data();
    let [sent] = &site.received("tools/call")[..] else { panic!("{:?}", site.log()) };
    assert!(sent["raw"].as_str().unwrap().contains(r#""params":{"name":"send","arguments":{"id":101}}"#), "{sent}");
}

#[tokio::test]
async fn facts_budgets_and_approvals_gate_an_effect() {
    let site = Site::with_child("").await;
    site.append("perpro.toml", REFUND);
    let front = site.front();
    let refund = |id| front.alice("spare", refund(id, json!({"id": id})));
    assert_eq!(refund(101).decision(), denied("no_matching_delegation"));
    delegate(&site, &["--action", "refund", "--when", "cents <= 10000", "--budget", "cents<=10000"]);
    delegate(&site, &["--action", "refund", "--when", "cents > 10000", "--effect", "require_approval"]);
    assert_eq!(refund(101).data(), json!({"id": 101}));
    assert_eq!(refund(101).decision(), denied("budget_exhausted"));
    let approval = refund(102).decision()["approval"].take();
    assert_eq!(site.received("tools/call").len(), 1);
    site.run(&["approval", "approve", approval.as_str().unwrap()]);
    assert_eq!(refund(102).data(), json!({"id": 102}));
    assert_eq!(site.received("tools/call").len(), 2);
}

#[tokio::test]
async fn a_tool_that_ran_and_failed_keeps_its_budget() {
    let site = Site::with_child("").await;
    site.append("perpro.toml", REFUND);
    delegate(&site, &["--action", "refund", "--budget", "calls<=1"]);
    let failing = json!({"id": 101, "result": {"content": [], "isError": true}});
    assert_eq!(site.call(ALICE, "spare", failing.clone())["outcome"], "error");
    assert_eq!(site.call(ALICE, "spare", failing)["rule"], "budget_exhausted");
}

#[tokio::test]
async fn a_delegation_on_one_record_narrows_a_list() {
    let site = Site::with_child("").await;
    site.replace("perpro.toml", r#"exempt = ["read", "update"]"#, "exempt = []");
    delegate(&site, &["--action", "read", "--on", "Invoice:102"]);
    let called = site.call(ALICE, "invoices", answering(json!({"invoices": [{"id": 101}, {"id": 102}]})));
    assert_eq!(called["result"], json!({"invoices": [{"id": 102}]}));
}

#[tokio::test]
async fn an_effect_that_was_sent_is_never_a_denial() {
    let site = Site::with_child("").await;
    site.append("perpro.toml", REFUND);
    delegate(&site, &["--action", "refund"]);
    let front = site.front();
    for data in [json!({"id": 201, "note": "secret"}), json!({"note": "secret"})] {
        let reply = front.alice("spare", refund(101, data));
        assert!(reply.body.contains("was done") && !reply.body.contains("secret"), "{reply:?}");
        assert_eq!(site.last_call()["outcome"], "allow");
    }
    let failed = json!({"isError": true, "content": [{"type": "text", "text": "secret"}]});
    let asking = json!({"resultType": "input_required", "requestState": "secret"});
    for (result, outcome) in [(failed, "error"), (Json::Null, "error"), (asking, "unknown")] {
        let reply = front.alice("send", json!({"id": 101, "result": result}));
        assert_eq!(reply.decision(), json!({"outcome": outcome, "rule": "tool_error"}));
        assert!(!reply.body.contains("secret") && !front.server.log().contains("secret"), "{reply:?}");
    }
}

#[tokio::test]
async fn an_action_that_the_policy_never_permits_is_not_sent() {
    let site = Site::with_child("").await;
    site.replace("perpro.toml", r#"exempt = ["read", "update"]"#, "exempt = ['*']");
    site.append("perpro.toml", "[tools.spare]\nupstream = 'crm'\naction = 'delete'\nreturns = { '$' = 'Invoice' }");
    assert_eq!(site.call(ALICE, "spare", json!({}))["outcome"], "deny");
    assert!(site.received("tools/call").is_empty());
}

#[tokio::test]
async fn mistakes_are_named_with_their_line() {
    let site = Site::with_child("").await;
    let good = site.read("perpro.toml");
    let spare = |keys: &str| format!("[tools.spare]\nupstream = 'crm'\naction = 'read'\n{keys}");
    let http = |method: &str, url: &str| {
        format!("[tools.web]\naction = 'read'\nparams.a = 'string'\nhttp = {{ method = '{method}', url = '{url}' }}")
    };
    for (table, says) in [
        ("[tools.spare]\nupstream = 'crn'\naction = 'read'".into(), "write `crm`"),
        ("[tools.spare]\nupstream = 'crm'".into(), "add action"),
        (spare("returns = { '$.a' = 'Invoce' }"), "`Invoice`"),
        (spare("returns = { '$..a' = 'Invoice' }"), "write out each path"),
        (spare("returns = { 'a[*]' = 'Invoice' }"), "a path is"),
        (spare("returns = { '$.a[-1]' = 'Invoice' }"), "an index is"),
        (spare("returns = { '$.a[0:2]' = 'Invoice' }"), "slices are not supported"),
        (spare("returns = { '$.a[?@.n > 1]' = 'Invoice' }"), "a filter compares"),
        (spare("returns = { '$.a[?@.n == $.m]' = 'Invoice' }"), "a filter compares"),
        (spare("returns = { '$.a[*]' = 'Invoice' }\nkeep = ['$.a[0]']"), "not a mix"),
        (spare("returns = { '$.a[?@.n == 1]' = 'Invoice' }\nkeep = ['$.a[?@.m == 1]']"), "not a mix"),
        (spare("returns = { '$.a[*]' = 'Invoice' }\nkeep = ['$.a']"), "would keep them all"),
        (spare("returns = { '$.a' = { type = 'Invoice', id = ['a', 'b'] } }"), "key"),
        ("[resources]\n'shop://{a}'.upstream = 'crm'\n'shop://all'.upstream = 'crm'".into(), "also opened by"),
        (http("POST", "http://localhost/").replace("method", "body = { b = 'Hi {a}' }, method"), "never be sent"),
        (spare("keep = ['$']"), "the whole result"),
        (spare("keep = ['$.a']\nunscoped = 'why not'"), "either filtered or"),
        ("[prompts.greet]\nupstream = 'crm'".into(), "prose"),
        (http("GET", "http://{a}.localhost/"), "only in its path and query"),
        (http("GET", "http://localhost/{b}"), "`{b}` is not one"),
        (http("GET", "http://localhost/?a=1"), "override"),
        (http("DELETE", "http://localhost/{a}"), "this method writes"),
        ("[upstreams.none]".into(), "either a program or a URL"),
        ("[upstreams.none]\ncommand = ['./missing']".into(), "does not start"),
        ("[upstreams.none]\ncommand = ['sh', '-c', 'echo no licence >&2']".into(), "no licence"),
    ] {
        site.write("perpro.toml", &format!("{good}\n{table}"));
        let error = site.error(&["inventory"]);
        assert!(error.contains(says) && error.contains("perpro.toml:"), "{table}\n{error}");
    }
}
