//! Resources and prompts.

use serde_json::json;

use super::denied;
use crate::site::{ALICE, Site};

const OPENED: &str = r#"
[resources."shop://all"]
upstream = "crm"
returns = { "$.invoices[*]" = "Invoice" }

[resources."shop://invoices/{id}"]
upstream = "crm"
params = { id = "integer" }
resource = { type = "Invoice", id = "id" }
returns = { "$" = "Invoice" }

[prompts.greet]
upstream = "crm"
unscoped = "it is a fixed text"

[exemptions]
"resource:shop://help" = "it is public"
"#;

#[tokio::test]
async fn they_are_closed_even_where_tools_are_let_through() {
    let site = Site::with_child("").await;
    site.write("perpro.toml", &format!("unguarded_tools = 'allow_with_warning'\n{}", site.read("perpro.toml")));
    let front = site.front();
    assert!(front.listed("resources/list", "resources", "uri").is_empty());
    assert!(front.listed("prompts/list", "prompts", "name").is_empty());
    let prompt = json!({"name": "greet", "arguments": {"who": "Ann"}});
    for (method, params, name) in [
        ("resources/read", json!({"uri": "shop://all"}), "resource:shop://all"),
        ("prompts/get", prompt, "prompt:greet"),
    ] {
        assert!(front.ask(&front.alice, method, params).send().json()["error"].is_object());
        assert!(site.received(method).is_empty());
        let call = site.last_call();
        assert_eq!((&call["tool"], &call["outcome"]), (&json!(name), &json!("deny")));
    }
}

#[tokio::test]
async fn a_guard_or_an_exemption_opens_them() {
    let site = Site::with_child("").await;
    site.append("perpro.toml", OPENED);
    let front = site.front();
    assert_eq!(front.listed("resources/list", "resources", "uri"), ["shop://all", "shop://help"]);
    assert_eq!(front.listed("resources/templates/list", "resourceTemplates", "uriTemplate"), ["shop://invoices/{id}"]);
    assert_eq!(front.listed("prompts/list", "prompts", "name"), ["greet"]);
    assert!(
        front.ask(&front.alice, "resources/list", json!({})).send().json()["result"]["resources"][0]["size"].is_null()
    );

    let read = |uri: &str| front.ask(&front.alice, "resources/read", json!({"uri": uri})).send().json();
    assert_eq!(read("shop://all")["result"]["contents"][0]["text"], r#"{"invoices":[{"id":101}]}"#);
    assert_eq!(site.last_call()["records"], json!({"Invoice": ["101"]}));
    assert_eq!(read("shop://invoices/10%32")["result"]["contents"][0]["text"], r#"{"id":102}"#);
    assert_eq!(read("shop://invoices/201")["error"]["data"]["perpro/decision"], denied("out_of_scope_record"));
    for uri in ["shop://dump", "shop://invoices/../dump", "shop://invoices/..", "shop://all/"] {
        assert!(read(uri)["error"].is_object(), "{uri}");
    }
    assert!(read("shop://help")["result"]["contents"][0]["text"].is_string());
    assert!(front.alice("resource:shop://help", json!({})).json()["error"].is_object());
    let sent: Vec<_> = site.received("resources/read").iter().map(|read| read["params"]["uri"].clone()).collect();
    assert_eq!(sent, ["shop://all", "shop://invoices/102", "shop://help"]);

    let prompt = front.ask(&front.alice, "prompts/get", json!({"name": "greet", "arguments": {"who": "Ann"}})).send();
    assert_eq!(prompt.json()["result"]["messages"][0]["content"]["text"], "Hi Ann");
    assert_eq!(site.last_call()["tool"], "prompt:greet");
}

#[tokio::test]
async fn a_uri_that_two_templates_match_is_refused() {
    let site = Site::with_child("").await;
    for template in ["shop://docs/{name}", "shop://docs/pay{rest}"] {
        site.append("perpro.toml", &format!("[resources.'{template}']\nupstream = 'crm'\nunscoped = 'public'"));
    }
    let front = site.front();
    let is_read = |uri| front.ask(&front.alice, "resources/read", json!({"uri": uri})).send().json()["error"].is_null();
    assert_eq!(["shop://docs/help", "shop://docs/payroll", "shop://docs/%70ayroll"].map(is_read), [true, false, false]);
    assert!(!is_read("shop://docs/PAYROLL"));
    for (name, outcome) in [("help", "allow"), ("payroll", "deny")] {
        let answer = site.call(ALICE, "resource:shop://docs/{name}", json!({"name": name}));
        assert_eq!(answer["outcome"], outcome, "{name}");
    }
}

#[tokio::test]
async fn a_template_of_many_segments_reaches_neither_a_closed_one_nor_the_root() {
    let site = Site::with_child("").await;
    site.append("perpro.toml", "[resources.'shop://{+page}']\nupstream = 'crm'\nunscoped = 'public'");
    let front = site.front();
    for page in ["docs/a", "invoices/201", "INVOICES//201", "/etc/hosts", "%2Fetc/hosts", "%252Fetc/hosts"] {
        front.ask(&front.alice, "resources/read", json!({"uri": format!("shop://{page}")})).send();
    }
    let sent: Vec<_> = site.received("resources/read").iter().map(|read| read["params"]["uri"].clone()).collect();
    assert_eq!(sent, ["shop://docs/a"]);
}

#[tokio::test]
async fn progress_is_relayed_without_its_text() {
    let site = Site::with_child("").await;
    let front = site.front();
    let call = |tool, pause: f64| {
        let arguments = json!({"pause": pause, "steps": 50, "result": {"structuredContent": {"invoices": []}}});
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "mine"}});
        front.ask(&front.alice, "tools/call", params).send().body
    };
    let (unscoped, filtered) = (call("echo", 0.0), call("invoices", 1.0));
    assert!(unscoped.contains(r#"{"progressToken":"mine","progress":701.0,"total":900.0}"#), "{unscoped}");
    assert!((1..10).contains(&filtered.matches("progressToken").count()), "{filtered}");
    assert!(!filtered.contains("700") && !filtered.contains("total"), "{filtered}");
    for reply in [unscoped, filtered] {
        assert!(reply.contains("structuredContent") && !reply.contains("secret"), "{reply}");
    }
}
