//! `perpro delegation`, `perpro approval` and `perpro agent`.

use std::thread;

use perpro_db::testing::TestDatabase;
use serde_json::{Value as Json, json};

use crate::site::{AGENT, ALICE, BOB, Site};

perpro_db::suite!(a_refund_is_allowed_approved_or_denied_by_its_amount);

const ADD: [&str; 8] = ["delegation", "add", "--principal", ALICE, "--agent", AGENT, "--action", "refund"];

fn delegate(site: &Site, terms: &[&str]) -> String {
    site.json(&[&ADD, terms].concat())[0]["id"].to_string()
}

fn refund(site: &Site, id: i64) -> Json {
    site.call(ALICE, "refund_invoice", json!({"id": id}))
}

fn id_of(answer: &Json) -> String {
    answer["approval"].to_string().replace('"', "")
}

async fn a_refund_is_allowed_approved_or_denied_by_its_amount(db: TestDatabase) {
    let site = Site::new(db).await;
    delegate(&site, &["--when", "cents <= 10000", "--budget", "cents<=50000/day", "--expires", "30d"]);
    delegate(&site, &["--when", "cents > 10000", "--when", "cents <= 30000", "--effect", "require_approval"]);
    let answers = [101, 102, 103].map(|id| refund(&site, id));
    assert_eq!(answers.each_ref().map(|answer| &answer["outcome"]), ["allow", "require_approval", "deny"]);
    assert!(site.run(&["delegation", "list"]).contains("cents<=50000/day (8900 used)"));

    let request = &site.json(&["approval", "list"])[0];
    assert_eq!((&request["arguments"], &request["facts"]), (&json!({"id": 102}), &json!({"cents": 20000})));
    site.run(&["approval", "approve", &id_of(&answers[1])]);
    assert_eq!(
        [refund(&site, 102), refund(&site, 102)].map(|answer| answer["outcome"].clone()),
        ["allow", "require_approval"]
    );
    assert_eq!(site.column("select id from invoice where status = 'refunded' order by id").await, ["101", "102"]);

    let arguments = ["explain", "refund_invoice", "--principal", ALICE, "--agent", AGENT, "--args", r#"{"id": 103}"#];
    let explained = String::from_utf8(site.attempt(&arguments).stdout).unwrap();
    assert!(explained.contains("delegation 2 (require_approval): `cents <= 30000` does not hold"), "{explained}");
}

#[tokio::test]
async fn a_budget_holds_across_processes() {
    let site = Site::on_sqlite().await;
    delegate(&site, &["--budget", "cents<=30000"]);
    let answers = thread::scope(|scope| [(); 8].map(|()| scope.spawn(|| refund(&site, 101))).map(|call| call.join()));
    assert_eq!(answers.iter().filter(|answer| answer.as_ref().unwrap()["outcome"] == "allow").count(), 3);
}

#[tokio::test]
async fn a_rejection_gives_the_agent_its_reason() {
    let site = Site::on_sqlite().await;
    delegate(&site, &["--effect", "require_approval"]);
    let id = id_of(&refund(&site, 101));
    site.run(&["approval", "reject", &id, "--reason", "Refund only the shipping."]);
    let answer = refund(&site, 101);
    assert_eq!(answer["rule"], "approval_rejected");
    assert!(answer["message"].as_str().unwrap().contains("Refund only the shipping."), "{answer}");
    assert!(site.error(&["approval", "approve", &id]).contains("is already rejected"));
    assert_eq!(site.run(&["approval", "list"]), "No requests.\n");
    assert!(site.run(&["approval", "list", "--all"]).contains("rejected: Refund only the shipping."));
    site.run(&["ledger", "erase", "--record", "Invoice:101", "--yes"]);
    assert!(!site.run(&["ledger", "list", "--json"]).contains("shipping"));
}

#[tokio::test]
async fn mistakes_are_refused_with_their_fix() {
    let site = Site::on_sqlite().await;
    for (terms, advice) in [
        (["--on", "Invoce"], "did you mean `Invoice`?"),
        (["--when", "cent <= 5"], "did you mean `cents`?"),
        (["--when", "id == 101"], "write `args.id`"),
        (["--when", "args.id == 'x'"], "is a number"),
        (["--when", "cents <= 10,000"], "without commas"),
        (["--budget", "cents<=5/fortnight"], "not a length of time"),
        (["--expires", "2001-01-01"], "has passed"),
        (["--expires", "soon"], "such as 90s"),
        (["--effect", "deny"], "allow or require_approval"),
    ] {
        let error = site.error(&[&ADD[..], &terms].concat());
        assert!(error.contains(advice), "{error}");
    }
    assert!(site.error(&["delegation", "revoke", "9"]).contains("there is no delegation 9"));
    assert!(site.json(&["delegation", "list", "--all"]).is_empty());
}

#[tokio::test]
async fn what_may_be_a_mistake_is_made_with_a_warning() {
    let site = Site::on_sqlite().await;
    let warnings = |principal, on| {
        let done =
            site.attempt(&[&ADD[..3], &[principal], &ADD[4..], &["--on", on, "--expires", "9999-12-31"]].concat());
        assert!(done.status.success());
        String::from_utf8(done.stderr).unwrap()
    };
    assert_eq!(warnings(ALICE, "Invoice:101"), "");
    assert!(warnings("alcie@example.com", "Invoice").contains("check the spelling"));
    assert!(warnings(ALICE, "Customer").contains("no tool does `refund` on Customer"));
    assert_eq!(site.json(&["delegation", "list"]).len(), 3);
}

#[tokio::test]
async fn revoking_and_stopping_work_while_the_policy_is_broken() {
    let site = Site::on_sqlite().await;
    let (id, policy) = (delegate(&site, &[]), site.read("policy.cedar"));
    site.write("policy.cedar", "permit (");
    site.run(&["delegation", "revoke", &id]);
    site.run(&["agent", "stop", AGENT]);
    site.write("policy.cedar", &policy);
    assert_eq!(site.call(BOB, "sales", json!({}))["outcome"], "deny");
    site.run(&["agent", "resume", AGENT]);
    assert_eq!(site.call(BOB, "sales", json!({}))["outcome"], "allow");
    assert_eq!(refund(&site, 101)["rule"], "no_matching_delegation");
}

#[tokio::test]
async fn an_agent_cannot_drive_the_terminal() {
    let site = Site::on_sqlite().await;
    let printed = [site.run(&["agent", "name", "\u{1b}[2J\nx", "\u{202e}y"]), site.run(&["agent", "list"])];
    assert_eq!(printed.each_ref().map(|text| text.lines().count()), [1, 2]);
    assert!(printed.concat().is_ascii() && !printed.concat().contains('\u{1b}'), "{printed:?}");
}

/// Told that it failed, an operator would add it again, and double its budget.
#[tokio::test]
async fn a_delegation_that_was_made_is_reported_although_its_checkpoint_fails() {
    let site = Site::on_sqlite().await;
    site.run(&["inventory"]);
    std::fs::remove_dir_all(site.path(".perpro/checkpoints")).unwrap();
    site.write(".perpro/checkpoints", "");
    let done = site.attempt(&["delegation", "add", "--principal", ALICE, "--agent", AGENT, "--action", "refund"]);
    assert!(done.status.success() && done.stdout.starts_with(b"Delegation "), "{done:?}");
    assert!(String::from_utf8(done.stderr).unwrap().contains("checkpoint"));
}
