//! The envelope with no rmcp and no database.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use perpro::{
    Call, Caller, Coverage, Failure, Guard,
    Outcome::{Allow, Deny, Error, Unknown},
    Protected, Unguarded,
    authority::{By, Terms},
    ledger::Logged,
};
use serde_json::json;

use crate::{
    notes::{NOTES, Note, declared, perpro},
    shop::{alice, assert_refused, calls, last_call, start},
};

async fn count(call: Call) -> Result<usize, Failure> {
    Ok(call.keep(&NOTES)?.len())
}

async fn unchecked(_: Call) -> Result<usize, Failure> {
    Ok(NOTES.len())
}

#[tokio::test]
async fn lists_are_filtered_and_recorded() {
    let (perpro, _folder) = perpro(|builder| builder).await;
    assert_eq!(perpro.invoke(&alice(), "list", json!({}), count).await.unwrap(), 2);
    let entry = last_call(&perpro).await;
    assert_eq!((entry.rule.as_deref(), &entry.records["Note"]), (Some("own"), &vec!["1".into(), "3".into()]));
    assert_refused(perpro.invoke(&Caller::default(), "list", json!({}), count).await, Deny, "no_principal");
}

#[tokio::test]
async fn a_foreign_record_reads_the_same_as_a_missing_one() {
    let (perpro, _folder) = perpro(|builder| builder).await;
    let caller = alice();
    let show = |index: usize| {
        perpro.invoke(&caller, "list", json!({}), async move |call| Ok(call.check(NOTES.get(index))?.id))
    };
    assert_eq!(show(0).await.unwrap(), 1);
    let (foreign, missing) = (show(1).await.unwrap_err(), show(9).await.unwrap_err());
    assert_eq!((foreign.text(), foreign.decision()), (missing.text(), missing.decision()));
    assert!(last_call(&perpro).await.records.is_empty());

    let ignoring = perpro.invoke(&caller, "list", json!({}), async |call| Ok(call.check(&NOTES[1]).is_ok()));
    assert_refused(ignoring.await, Deny, "out_of_scope_record");
}

#[tokio::test]
async fn a_result_that_was_not_checked_is_withheld() {
    let guard = Guard::read("Note").unscoped("a count of all notes is public");
    let (perpro, _folder) = perpro(|builder| builder.guard("total", guard)).await;
    assert_refused(perpro.invoke(&alice(), "list", json!({}), unchecked).await, Deny, "unscoped_derived_result");
    assert_eq!(perpro.invoke(&alice(), "total", json!({}), unchecked).await.unwrap(), 3);
}

#[tokio::test]
async fn checking_another_record_does_not_stand_for_the_resource() {
    let (perpro, _folder) = perpro(|builder| builder.guard("show", Guard::read("Note").resource("Note", "id"))).await;
    let caller = alice();
    let show = |id: i64| perpro.invoke(&caller, "show", json!({"id": id}), async |call| Ok(call.check(&NOTES[0])?.id));
    assert_eq!(show(1).await.unwrap(), 1);
    assert_eq!(show(2).await.unwrap_err().outcome, Deny);
}

#[tokio::test]
async fn a_protected_record_is_checked_before_and_after_a_change() {
    let (perpro, _folder) = perpro(|builder| builder.guard("give", Guard::update("Note"))).await;
    let mut notes = NOTES.map(Protected::new);
    let mut change = async |tool, index: usize, to: Note| {
        let body = async |call: Call| Ok(call.update(notes.get_mut(index), |note| *note = to)?.id);
        perpro.invoke(&alice(), tool, json!({}), body).await
    };
    assert_refused(change("give", 1, Note { id: 2, owner: "alice" }).await, Deny, "out_of_scope_record");
    assert_refused(change("give", 0, Note { id: 1, owner: "bob" }).await, Deny, "out_of_scope_record");
    assert_refused(change("list", 0, Note { id: 8, owner: "alice" }).await, Deny, "tool_not_permitted");
    assert_eq!(change("give", 2, Note { id: 7, owner: "alice" }).await.unwrap(), 7);
    let ids = async |call: Call| Ok(call.open_all(&notes)?.iter().map(|note| note.id).collect::<Vec<_>>());
    assert_eq!(perpro.invoke(&alice(), "list", json!({}), ids).await.unwrap(), [1, 7]);
    assert_eq!(format!("{:?}", notes[0]), "Protected<Note>");
}

#[tokio::test]
async fn arguments_and_metadata_are_redacted() {
    let (perpro, _folder) = perpro(|builder| builder.guard("private", Guard::read("Note").redact(["query"]))).await;
    let caller = alice().with_metadata("headers", json!({"Authorization": "Bearer hunter2", "X-Request-Id": "r-1"}));
    for tool in ["list", "private"] {
        perpro.invoke(&caller, tool, json!({"query": "divorce", "password": "hunter2"}), count).await.unwrap();
    }
    let [open, private] = calls(&perpro).await.try_into().unwrap();
    assert_eq!(
        (&open.arguments["query"], &open.metadata["headers"]["X-Request-Id"]),
        (&json!("divorce"), &json!("r-1"))
    );
    assert!(!json!(open).to_string().contains("hunter2"));
    assert!(!json!(private).to_string().contains("divorce") && !json!(private).to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_recorder_gets_each_entry_once_it_is_committed() {
    let copies = Arc::new(Mutex::new(Vec::new()));
    let kept = copies.clone();
    let (perpro, _folder) =
        perpro(|builder| builder.recorder(move |entry| kept.lock().unwrap().push(entry.clone()))).await;
    perpro.invoke(&alice(), "list", json!({"token": "hunter2"}), count).await.unwrap();
    perpro.invoke(&alice(), "other", json!({}), count).await.unwrap_err();
    let recorded = calls(&perpro).await;
    assert_eq!((&*copies.lock().unwrap(), recorded.len()), (&recorded, 2));
}

#[tokio::test]
async fn unguarded_tools_are_refused_or_run_with_a_warning() {
    let (closed, _folder) = perpro(|builder| builder).await;
    assert_refused(closed.invoke(&alice(), "export", json!({}), unchecked).await, Deny, "no_guard_declared");

    let (open, _folder) = perpro(|builder| builder.unguarded_tools(Unguarded::AllowWithWarning)).await;
    assert_eq!(open.invoke(&alice(), "export", json!({}), unchecked).await.unwrap(), 3);
    let entry = last_call(&open).await;
    assert_eq!((entry.outcome, entry.rule.as_deref()), (Some(Allow), Some("unguarded_tool")));
    assert_refused(open.invoke(&Caller::default(), "export", json!({}), unchecked).await, Deny, "no_principal");
}

#[tokio::test]
async fn only_plain_reads_can_outlast_the_ledger() {
    for warns in [false, true] {
        let (perpro, _folder) = perpro(|builder| {
            let builder =
                builder.guard("edit", Guard::update("Note")).guard("audit", Guard::new("audit").touches("Note"));
            if warns { builder.warn_when_the_ledger_fails() } else { builder }
        })
        .await;
        perpro.authority().delegate(Terms::new("alice", "claude", "audit"), By::Principal("alice")).await.unwrap();
        perpro.store().close().await.unwrap();
        assert_eq!(perpro.invoke(&alice(), "list", json!({}), count).await.ok(), warns.then_some(2));
        for tool in ["edit", "audit"] {
            let ran = perpro.invoke::<(), _>(&alice(), tool, json!({}), async |_| panic!("it ran")).await;
            assert_refused(ran, Error, "store_unavailable");
        }
    }
}

#[tokio::test]
async fn an_inventory_names_every_gap() {
    let (perpro, _folder) = perpro(|builder| {
        let builder = builder.exempt("health", "returns no data").guard("lst", Guard::read("Note"));
        builder.unguarded_tools(Unguarded::AllowWithWarning)
    })
    .await;
    let inventory = perpro.inventory(["list", "health", "export", "wipe\u{1b}"]).routing_only(["list", "export"]);
    let report = [
        "4 registered: 1 guarded, 1 unguarded, 1 bypassing, 1 exempt",
        "  unguarded    export: give it a guard, or exempt it with a reason",
        "  exempt       health: returns no data",
        "  unregistered lst: the server has no such name: correct it or remove it",
        r"  bypassing    wipe\u{1b}: dispatch it through Perpro, or exempt it with a reason",
        "Coverage is incomplete.",
    ];
    assert_eq!(inventory.verify().unwrap_err().to_string(), report.join("\n"));
    assert_eq!(
        json!(inventory)["tools"][1],
        json!({"name": "health", "coverage": "exempt", "reason": "returns no data"})
    );
    assert_eq!(inventory.coverage("list"), Some(&Coverage::Guarded));
    perpro.inventory([""; 0]).verify().unwrap_err();

    let (complete, caller) = (perpro.inventory(["list", "health"]), alice());
    complete.verify().unwrap();
    assert_eq!(perpro.dispatch(&complete, &caller, "list", json!({}), count).await.unwrap(), 2);
    assert_eq!(perpro.dispatch(&complete, &caller, "health", json!({}), unchecked).await.unwrap(), 3);
    for name in ["export", "lst", "List"] {
        assert_refused(perpro.dispatch(&complete, &caller, name, json!({}), count).await, Deny, "unbound_tool");
    }
    assert_eq!(calls(&perpro).await.len(), 5);
}

#[tokio::test]
async fn a_failure_after_an_effect_is_unknown_unless_nothing_happened() {
    let guard = Guard::update("Note").unscoped("it gives nothing");
    let (perpro, _folder) = perpro(|builder| builder.guard("email", guard)).await;
    for (is_sure, outcome) in [(false, perpro::Outcome::Unknown), (true, Error)] {
        let body = async |call: Call| {
            call.sending()?;
            is_sure.then(|| call.nothing_happened());
            Err::<(), Failure>("the mail server hung up".into())
        };
        assert_refused(perpro.invoke(&alice(), "email", json!({}), body).await, outcome, "tool_error");
    }
}

#[tokio::test]
async fn a_name_that_could_be_taken_for_a_checked_one_is_refused() {
    let open = json!({"properties": {"max_cents": {"type": "integer"}}, "additionalProperties": true});
    let guard = Guard::read("Note").resource("Note", "$.notes[*].id").arguments(open.as_object().unwrap().clone());
    let (perpro, _folder) = perpro(|builder| builder.guard("get", guard)).await;
    let body = async |call: Call| Ok(call.check(&NOTES[0])?.id);
    assert!(perpro.invoke(&alice(), "get", json!({"notes": [{"id": 1}], "other": 1}), body).await.is_ok());
    for arguments in [
        json!({"notes": [{"id": 1, "ID": 2}]}),
        json!({"notes": [{"id": 1}, {"Id": 2}]}),
        json!({"notes": [{"id": 1}], "note\u{17f}": [{"id": 2}]}),
        json!({"notes": [{"id": 1}], "maxCents": 1}),
    ] {
        assert_refused(perpro.invoke(&alice(), "get", arguments, body).await, Deny, "invalid_arguments");
    }
}

#[tokio::test]
async fn an_inner_effect_is_no_part_of_a_read_or_of_a_denial() {
    let (perpro, _folder) = perpro(|builder| builder.guard("give", Guard::update("Note"))).await;
    let (caller, mut note) = (alice(), Protected::new(NOTES[0].clone()));
    for (outer, is_denied_first, outcome, id) in
        [("list", false, Error, 1), ("give", true, Deny, 1), ("give", false, Allow, 7)]
    {
        let body = async |call: Call| {
            is_denied_first.then(|| call.deny("closed"));
            let change = async |inner: Call| Ok(inner.update(Some(&mut note), |note| note.id = 7)?.id);
            perpro.invoke(&caller, "give", json!({}), change).await?;
            Err::<(), Failure>(call.deny("closed").into())
        };
        assert_eq!(perpro.invoke(&caller, outer, json!({}), body).await.unwrap_err().outcome, outcome);
        let show = async |call: Call| Ok(call.open(Some(&note))?.id);
        assert_eq!(perpro.invoke(&caller, "list", json!({}), show).await.unwrap(), id);
    }
}

#[tokio::test]
async fn a_call_dropped_before_the_store_answers_leaves_one_row() {
    let terms = Terms::new("alice", "claude", "audit");
    let granted = [None, Some(terms.clone()), Some(terms.budget("calls<=9").unwrap())];
    for (terms, tool) in granted.into_iter().map(|terms| (terms, "audit")).chain([(None, "list")]) {
        for is_stale in [false, true] {
            let folder = tempfile::TempDir::new().unwrap();
            let open = async || {
                declared(&folder).await.guard("audit", Guard::new("audit").touches("Note")).build().await.unwrap()
            };
            let (perpro, other, caller) = (open().await, open().await, alice());
            let delegate = async |terms| other.authority().delegate(terms, By::Principal("alice")).await.unwrap();
            if let Some(terms) = terms.clone() {
                delegate(terms).await;
            }
            drop(perpro.invoke(&caller, tool, json!({}), count).await);
            if is_stale {
                delegate(Terms::new("alice", "claude", "audit")).await;
            }
            // With the head held, the call gets as far as the committer's queue.
            let head = other.store().lock().await.unwrap();
            assert!(start(perpro.invoke(&caller, tool, json!({}), count)).is_none());
            drop(head);
            // The first commit answers the call, and only then can its end be queued.
            let has_ended = |row: &Logged| row.outcome != Some(Unknown);
            let ended = async {
                while !calls(&perpro).await.iter().skip(1).any(has_ended) {
                    tokio::task::yield_now().await;
                }
            };
            tokio::time::timeout(Duration::from_secs(60), ended).await.unwrap();
            // A second row would be queued by now.
            tokio::task::yield_now().await;
            let rows = calls(&perpro).await.split_off(1);
            assert_eq!(rows.len(), 1, "{tool}, {terms:?}, stale: {is_stale}: {rows:?}");
            if is_stale || terms.is_some() {
                assert_eq!((rows[0].outcome, rows[0].cause.as_deref()), (Some(Error), Some("It was cancelled.")));
            }
        }
    }
}
