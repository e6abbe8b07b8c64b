//! Children: their environment, noise, deaths and number.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value as Json, json};

use crate::{
    running::{Reply, eventually},
    site::{AGENT, ALICE, CAROL, Site},
};

fn is_alive(pid: &Json) -> bool {
    Command::new("kill").args(["-0", &pid.to_string()]).stderr(Stdio::null()).status().unwrap().success()
}

#[tokio::test]
async fn a_request_larger_than_the_pipe_arrives_whole() {
    let site = Site::with_child("").await;
    let (front, tag) = (site.front(), "x".repeat(200_000));
    for _ in 0..2 {
        assert_eq!(front.alice("echo", json!({"tag": tag})).data()["tag"], tag);
    }
}

#[tokio::test]
async fn a_child_gets_only_the_environment_that_it_was_given() {
    let site = Site::with_child("env = { GIVEN = 'yes' }").await;
    let front = site.front();
    let names = front.alice("echo", json!({})).data()["env"].take();
    let has = |name: &str| names.as_array().unwrap().contains(&name.into());
    assert!(has("GIVEN") && has("PATH") && !has("SHOP_URL"), "{names}");
}

#[tokio::test]
async fn noise_reaches_neither_stdout_nor_the_log() {
    let site = Site::with_child("").await;
    let mut command = site.command(&["serve", "--stdio", "--principal", ALICE, "--agent", AGENT]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Json| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).unwrap();
        serde_json::from_str::<Json>(&lines.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}),
    );
    let data =
        ask("tools/call", json!({"name": "echo", "arguments": {"noise": true, "tag": "heard"}}))["structuredContent"]
            .take();
    assert_eq!(data["tag"], "heard");
    drop(input);
    assert_eq!(lines.count(), 0);
    assert!(!String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap().contains("secret"));
    eventually("the child ends with Perpro", || !is_alive(&data["pid"]));
}

#[tokio::test]
async fn after_a_death_a_read_recovers_and_a_write_is_unknown() {
    let site = Site::with_child("").await;
    let front = site.front();
    assert_eq!(front.alice("echo", json!({"die_unless": "a", "tag": 1})).data()["tag"], 1);
    assert_eq!(site.received("tools/call").len(), 2);
    assert_eq!(front.alice("send", json!({"id": 101, "die_unless": "b"})).decision()["outcome"], "unknown");
    assert_eq!(site.last_call()["outcome"], "unknown");
    front.alice("echo", json!({})).data();
    assert_eq!(site.received("tools/call").iter().filter(|call| call["params"]["name"] == "send").count(), 1);
}

#[tokio::test]
async fn a_child_that_cannot_start_is_not_started_for_every_call() {
    let site = Site::with_child("").await;
    let front = site.front();
    let script = site.read("upstream.py");
    site.write("upstream.py", "open('starts', 'a').write('x')");
    front.alice("echo", json!({"die_unless": "a"}));
    (0..30).for_each(|_| assert_eq!(front.alice("send", json!({"id": 101})).decision()["outcome"], "error"));
    assert!(site.read("starts").len() < 15);
    site.write("upstream.py", &script);
    eventually("it is back", || front.alice("echo", json!({})).decision().is_null());
}

#[tokio::test]
async fn an_unreadable_reply_fails_its_call_at_once() {
    let site = Site::with_child("").await;
    let called = site.call(ALICE, "echo", json!({"result": r#"{"structuredContent": {"mean": NaN}}"#}));
    assert!(called["message"].as_str().unwrap().contains("cannot be used"), "{called}");
}

#[tokio::test]
async fn each_principal_has_a_child_up_to_the_cap() {
    let site = Site::with_child("folder = 'homes/{principal}'\nmax_children = 2").await;
    let (front, carol) = (site.front(), site.token(CAROL));
    let (alice, bob) = (front.alice("echo", json!({})).data(), front.bob("echo", json!({})).data());
    assert!(alice["folder"].as_str().unwrap().ends_with("/homes/alice@example.com"));
    assert_ne!(alice["pid"], bob["pid"]);
    assert_eq!(front.alice("echo", json!({})).data(), alice);
    front.server.call(&carol, "echo", json!({})).send().data();
    assert!(is_alive(&alice["pid"]) && !is_alive(&bob["pid"]));

    let held = [&front.alice, &carol].map(|token| front.server.call(token, "echo", json!({"hold": true})).start());
    site.await_received("tools/call", 6);
    assert_eq!(front.bob("echo", json!({})).decision()["outcome"], "error");
    front.alice("echo", json!({"release": true}));
    let [first, _] = held;
    assert_eq!(Reply::read(first).data(), alice);
}

#[tokio::test]
async fn an_idle_child_is_stopped() {
    let site = Site::with_child("env = { WHO = '{principal}' }\nidle_seconds = 0.2").await;
    let front = site.front();
    let pid = front.alice("echo", json!({})).data()["pid"].take();
    eventually("it is stopped", || !is_alive(&pid));
    assert_ne!(front.alice("echo", json!({})).data()["pid"], pid);
}

#[tokio::test]
async fn every_subject_has_a_folder_of_its_own() {
    let site = Site::on_sqlite().await.with_script();
    let tool = "[tools.echo]\nupstream = 'crm'\naction = 'read'\nunscoped = 'no records'";
    let upstream = format!("[upstreams.crm]\n{}\nfolder = 'homes/{{principal}}'", site.child("legacy"));
    site.write("perpro.toml", &format!("delegation.exempt = ['read']\n{tool}\n{upstream}"));
    site.write("policy.cedar", "permit (principal, action, resource);");
    let server = site.serve();
    let folder = |subject: &str| {
        let folder = server.call(&site.token(subject), "echo", json!({})).send().data()["folder"].take();
        folder.as_str().unwrap().split_once("/homes/").unwrap().1.to_owned()
    };
    let folders = ["..", "../bo", "Bo", "_42o", "_nobody", "a b;$c"].map(folder);
    assert_eq!(folders, ["_2e_2e", "_2e._2fbo", "_42o", "_5f42o", "_5fnobody", "a_20b_3b_24c"]);
    assert_eq!(folder(&"é".repeat(100)).len(), 66);
}
