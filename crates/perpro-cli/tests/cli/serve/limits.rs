//! Each limit refuses what is past it, and nothing else.

use std::{io::Read, net::TcpStream};

use serde_json::{Value as Json, json};

use crate::{
    running::{Reply, Request, eventually},
    site::{ALICE, BOB, CAROL, Site},
};

async fn limited(limits: &str) -> Site {
    let site = Site::on_sqlite().await;
    site.append("perpro.toml", &format!("[limits]\n{limits}"));
    site
}

/// Sends all but the last byte.
fn stall(request: &Request) -> TcpStream {
    let mut request = request.clone();
    request.body.pop();
    request.start()
}

#[tokio::test]
async fn a_request_too_large_or_deep_is_refused() {
    let site = limited("request_bytes = 2000\nrequest_depth = 8\nrequest_values = 100").await;
    let (server, token) = (site.serve(), site.token(ALICE));
    let good = || server.call(&token, "sales", json!({}));
    let padded = |bytes| format!("{:bytes$}", good().body);
    good().body(padded(2000)).send().data();
    assert_eq!(good().body(padded(2001)).send().status, 413);
    assert_eq!(good().header("Content-Length", "10000000000").send().status, 413);
    let chunked = good().body(format!("{:x}\r\n{}\r\n", 2001, padded(2001))).without("Content-Length");
    assert_eq!(chunked.header("Transfer-Encoding", "chunked").send().status, 413);
    assert_eq!([64 << 10, 200_000].map(|bytes| good().header("Cookie", &"x".repeat(bytes)).send().status), [431; 2]);
    let nested = |depth| json!({ "a": (3..depth).fold(Json::Null, |inner, _| json!([inner])) });
    assert_eq!([8, 9].map(|depth| server.call(&token, "sales", nested(depth)).send().status), [200, 400]);
    assert!(server.call(&token, "sales", json!({ "a": vec![0; 100] })).send().body.contains("too many values"));
    assert_eq!(site.calls().len(), 2);
}

#[tokio::test]
async fn slow_and_idle_clients_are_dropped() {
    let site = limited("client_seconds = 0.5").await;
    let (server, token) = (site.serve(), site.token(ALICE));
    let mut idle = TcpStream::connect(&server.address).unwrap();
    idle.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    assert_eq!(Reply::read(stall(&server.call(&token, "sales", json!({})))).status, 408);
    idle.read_to_end(&mut Vec::new()).unwrap();
}

#[tokio::test]
async fn a_greedy_principal_is_refused_while_others_are_served() {
    let site = limited("calls = 3\ncalls_per_principal = 2").await;
    let server = site.serve();
    let [alice, bob, carol] = [ALICE, BOB, CAROL].map(|who| server.call(&site.token(who), "sales", json!({})));
    let mut stalled = vec![stall(&alice), stall(&alice)];
    server.await_metric("perpro_in_flight 2");
    let refused = alice.send();
    assert_eq!((refused.status, refused.header("retry-after")), (429, Some("1")));
    bob.send().data();
    stalled.push(stall(&bob));
    server.await_metric("perpro_in_flight 3");
    assert_eq!(carol.send().status, 503);
    drop(stalled);
    server.await_metric("perpro_in_flight 0");
    alice.send().data();
    server.await_metric("perpro_calls_total{outcome=\"allow\"} 2");
    server.await_metric("perpro_unserved_total{reason=\"calls_per_principal\"} 1");
}

#[tokio::test]
async fn one_principals_slow_statements_leave_connections_for_the_others() {
    let site = limited("statement_seconds = 600").await;
    site.replace("perpro.toml", "[database]\n", "[database]\nconnections = 2\n");
    let endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) as n from n";
    site.append("perpro.toml", &format!("[tools.spin]\nsql = '{endless}'"));
    let (server, alice, bob) = (site.serve(), site.token(ALICE), site.token(BOB));
    let spinning = [(); 6].map(|()| server.call(&alice, "spin", json!({})).start());
    server.await_metric("perpro_in_flight 6");
    server.call(&bob, "sales", json!({})).send().data();
    drop(spinning);
    server.call(&alice, "sales", json!({})).send().data();
}

#[tokio::test]
async fn connections_past_the_limit_are_told_so() {
    let site = limited("connections = 2").await;
    let server = site.serve();
    let open = [(); 2].map(|()| TcpStream::connect(&server.address).unwrap());
    assert_eq!(server.get("/healthz").status, 503);
    drop(open);
    eventually("a connection is free", || server.get("/healthz").status == 200);
}

#[tokio::test]
async fn results_and_statements_are_bounded() {
    let site = limited("rows = 5\nresult_bytes = 2000\nstatement_seconds = 0.3").await;
    let count = "with recursive n(i) as (select 1 union all select i + 1 from n where i < :n)";
    for (tool, select) in [("list", "i, :text as text"), ("spin", "count(*) as n, :text as text")] {
        let params = "params = { n = 'integer', text = 'string' }";
        site.append(
            "perpro.toml",
            &format!("[tools.{tool}]\ndescription = 'Counts.'\n{params}\nsql = '{count} select {select} from n'"),
        );
    }
    let (server, token) = (site.serve(), site.token(ALICE));
    let call = |tool, n: u64, bytes| server.call(&token, tool, json!({ "n": n, "text": "x".repeat(bytes) })).send();
    let shape = |data: Json| (data["rows"].as_array().unwrap().len(), data["truncated"] == true);
    assert_eq!([5, 1 << 60].map(|n| shape(call("list", n, 0).data())), [(5, false), (5, true)]);
    assert!(matches!(shape(call("list", 5, 900).data()), (..=3, true)));
    assert_eq!(call("spin", 1 << 60, 0).decision()["outcome"], "error");
}

#[tokio::test]
async fn a_limit_that_nothing_could_meet_is_a_mistake() {
    let error = limited("calls = 0\nstatement_seconds = -1").await.error(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(error.contains("`calls` cannot be 0") && error.contains("`statement_seconds` cannot be -1"), "{error}");
}
