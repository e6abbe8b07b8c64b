//! Connections over HTTP: whom they trust, and what one call can leave on them for the next.

use std::process::Command;

use serde_json::{Value as Json, json};

use crate::{
    running::eventually,
    site::{AGENT, ALICE, Site},
};

const TOOL: &str = r#"
[tools.note]
action = "update"
resource = { type = "Invoice", id = "id" }
params = { id = "integer", status = { type = "integer", default = 200 }, flaw = { type = "string", optional = true } }
http = { method = "POST", url = "ORIGIN/notes" }
unscoped = "it holds no records"
"#;

#[tokio::test]
async fn nothing_of_one_reply_reaches_the_next_call() {
    let site = Site::on_sqlite().await.with_script();
    let listening = site.listen("modern", "json");
    site.append("perpro.toml", &TOOL.replace("ORIGIN", &listening.origin));
    let front = site.front();
    let flawed = [
        (json!({"id": 101, "flaw": "twice"}), "allow"),
        (json!({"id": 101, "flaw": "closes"}), "allow"),
        (json!({"id": 101, "flaw": "short"}), "unknown"),
        (json!({"id": 101, "flaw": "late", "status": 422}), "error"),
    ];
    for (arguments, outcome) in &flawed {
        site.write("body", r#"{"for": "alice"}"#);
        front.alice("note", arguments.clone());
        assert_eq!(site.last_call()["outcome"], *outcome, "{arguments}");
        eventually("the flaw", || site.log().last().unwrap()["shown"] == arguments["flaw"]);
        site.write("body", r#"{"for": "bob"}"#);
        assert_eq!(front.bob("note", json!({"id": 201})).data(), json!({"for": "bob"}), "{arguments}");
    }
    assert_eq!(site.log().iter().filter(|it| it["verb"] == "POST").count(), 2 * flawed.len());
}

#[tokio::test]
async fn a_request_is_written_whole_after_an_early_answer() {
    let site = Site::on_sqlite().await.with_script();
    let listening = site.listen("modern", "json");
    let (text, copies) = ("x".repeat(200_000), 80);
    let body = json!(vec!["{flaw}"; copies]);
    let http =
        format!("{}/early\", body = {{ id = '{{id}}', status = '{{status}}', texts = {body} }}", listening.origin);
    site.append("perpro.toml", &TOOL.replace("ORIGIN/notes\"", &http));
    let front = site.front();
    front.alice("note", json!({"id": 101, "flaw": text})).data();
    eventually("the request", || !site.log().is_empty());
    assert!(site.log()[0]["read"].as_u64().unwrap() > (text.len() * copies) as u64, "{:?}", site.log());
}

#[tokio::test]
async fn only_a_trusted_certificate_for_the_host_will_do() {
    let site = Site::on_sqlite().await.with_script();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=app -keyout tls.key \
                   -out tls.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(request.split_whitespace()).current_dir(site.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let listening = site.listen("modern", "json");
    site.append("perpro.toml", &TOOL.replace("ORIGIN", &listening.origin.replace("http:", "https:")));
    let outcome = |is_trusted: bool| {
        let mut call =
            site.command(&["call", "note", "--principal", ALICE, "--agent", AGENT, "--args", r#"{"id":101}"#]);
        call.envs(is_trusted.then(|| ("SSL_CERT_FILE", site.path("tls.pem")))).output().unwrap();
        site.last_call()["outcome"].clone()
    };
    assert_eq!([outcome(false), outcome(true)], ["error", "allow"]);
    site.replace("perpro.toml", "127.0.0.1", "localhost");
    assert_eq!(outcome(true), "error");
    assert_eq!(site.log().len(), 1);
}

#[tokio::test]
async fn a_user_and_password_in_the_url_become_a_header() {
    let site = Site::on_sqlite().await.with_script();
    let listening = site.listen("modern", "json");
    let host = listening.origin.strip_prefix("http://").unwrap();
    site.add_upstream(&format!("url = 'http://me:p%40ss@{host}/mcp'"));
    site.front().alice("echo", json!({})).data();
    let headers: Json = site.received("tools/call")[0]["headers"].clone();
    assert_eq!([&headers["authorization"], &headers["host"]], ["Basic bWU6cEBzcw==", host]);
}
