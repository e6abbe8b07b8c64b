//! What is left of a result.

use perpro_db::testing::TestDatabase;
use serde_json::{Value as Json, json};

use super::{Front, answering, denied};
use crate::site::{CAROL, Site};

perpro_db::suite!(ten_thousand_records_are_checked_in_the_database);

async fn guarded(keys: &str) -> (Site, Front) {
    let site = Site::with_child("").await;
    site.append("perpro.toml", &format!("[tools.spare]\nupstream = 'crm'\naction = 'read'\n{keys}"));
    let front = site.front();
    (site, front)
}

async fn ten_thousand_records_are_checked_in_the_database(db: TestDatabase) {
    let site = Site::new(db).await.with_script();
    site.add_upstream(&site.child("legacy"));
    let invoices: Json = (0..10_000).rev().chain([101]).map(|id| json!({"id": id})).collect();
    let result = json!({"structuredContent": {"invoices": invoices}}).to_string();
    let shown = site.front().alice("invoices", json!({"result": result})).data();
    assert_eq!(shown, json!({"invoices": [{"id": 103}, {"id": 102}, {"id": 101}, {"id": 101}]}));
}

#[tokio::test]
async fn only_own_records_and_kept_paths_leave() {
    let (site, front) =
        guarded("returns = { '$.invoices[*]' = 'Invoice' }\nkeep = ['$.page.next', '$.invoices[*].address']").await;
    let data = json!({
        "invoices": [
            {"id": 201, "note": "secret"},
            {"id": "101", "tags": ["{", ["b"]], "address": {"city": "Oslo"}, "related": {"note": "secret"}, "lines": [[{"a": "secret"}]]},
            {"id": 999, "note": "secret"},
            null,
        ],
        "page": {"next": 2, "total": "secret"},
        "count": "secret",
    });
    let result = json!({
        "content": [{"type": "text", "text": data.to_string()}, {"type": "resource_link", "uri": "shop://secret", "name": "secret"}],
        "structuredContent": data,
        "_meta": {"debug": "secret"},
        "extra": "secret",
    });
    let reply = front.alice("spare", json!({"result": result}));
    let shown =
        json!({"invoices": [{"id": "101", "tags": ["{", ["b"]], "address": {"city": "Oslo"}}], "page": {"next": 2}});
    assert_eq!(reply.data(), shown);
    assert_eq!(reply.json()["result"]["content"], json!([{"type": "text", "text": shown.to_string()}]));
    assert!(!reply.body.contains("secret"), "{reply:?}");
    assert_eq!(site.last_call()["records"], json!({"Invoice": ["101"]}));
}

#[tokio::test]
async fn json_in_a_text_block_is_filtered_and_keeps_its_digits() {
    let (_site, front) = guarded("returns = { '$[*]' = 'Invoice' }").await;
    let text = "[\n {\"id\": 201},\n {\"\\u0069d\": 101, \"a\\\"\": [ 1.10,\n 123456789012345678901234567890, \"x \\\" y\" ]}\n]";
    let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"result": text}});
    let reply = front.alice("spare", json!({"result": result})).json();
    let shown = r#"{"result":[{"id":101,"a\"":[1.10,123456789012345678901234567890,"x \" y"]}]}"#;
    assert_eq!(reply["result"]["content"][0]["text"], shown);
}

#[tokio::test]
async fn a_wrapper_around_a_list_is_not_taken_for_a_malformed_record() {
    let (_site, front) = guarded("returns = { '$[*]' = 'Invoice' }").await;
    let list = json!([{"id": 101}, {"id": 201}]);
    let result = json!({"content": [{"text": list.to_string()}], "structuredContent": {"items": list}});
    assert_eq!(front.alice("spare", json!({"result": result})).data(), json!({"result": [{"id": 101}]}));
    let result = json!({"structuredContent": {"result": list}});
    assert_eq!(front.alice("spare", json!({"result": result})).decision(), denied("unscoped_derived_result"));
}

#[tokio::test]
async fn one_object_is_not_taken_for_a_list_of_what_is_nested_in_it() {
    for step in ["[*]", ".*", "[?@.id == 101]"] {
        let (_site, front) = guarded(&format!("returns = {{ '$.invoices{step}' = 'Invoice' }}")).await;
        let ask = |invoices: Json| front.alice("spare", answering(json!({"invoices": invoices})));
        assert_eq!(ask(json!({"a": {"id": 101}, "b": {"id": 201}})).data(), json!({"invoices": {"a": {"id": 101}}}));
        for object in [json!({"id": 201, "buyer": {"id": 101, "name": "secret"}}), json!({"error": "slow down"})] {
            assert_eq!(ask(object).decision(), denied("unscoped_derived_result"), "{step}");
        }
    }
}

#[tokio::test]
async fn an_emptied_list_reads_as_one_that_was_left_out() {
    let (_site, front) = guarded("returns = { '$[*]' = 'Invoice', '$[*].related[*]' = 'Invoice' }").await;
    let ask = |text: &str| front.alice("spare", json!({"result": {"content": [{"type": "text", "text": text}]}})).body;
    let left_out = ask(r#"[{"id": 101, "note": "own"}]"#);
    assert!(left_out.contains("own"), "{left_out}");
    assert_eq!(ask(r#"[{"id": 101, "related": [{"id": 201}], "note": "own"}]"#), left_out);
    assert!(ask(r#"[{"id": 101, "size": 1e999}]"#).contains(r#"size\":1e999"#));
}

#[tokio::test]
async fn a_mask_holds_in_both_copies_under_any_spelling() {
    let (site, front) = guarded("returns = { '$.customers[*]' = 'Customer' }").await;
    let data = json!({"customers": [{"id": 11, "phone": "555-0111", "Phone": "555-0111"}]});
    assert_eq!(front.alice("spare", answering(data.clone())).data(), data);
    let reply = front.server.call(&site.token(CAROL), "spare", answering(data)).send();
    assert_eq!(reply.data(), json!({"customers": [{"id": 11, "phone": null, "Phone": null}]}));
    assert!(!reply.body.contains("555"), "{reply:?}");
}

#[tokio::test]
async fn nested_records_are_checked_and_their_wrappers_go_with_them() {
    let keys = "returns.'$.edges[*].node' = 'Invoice'\nreturns.'$.edges[*].node.buyer' = 'Customer'\n\
        returns.'$.groups.*.items[*]' = 'Invoice'\nkeep = ['$.edges[*].cursor']";
    let (site, front) = guarded(keys).await;
    let data = json!({
        "edges": [
            {"cursor": "a", "node": {"id": 101, "buyer": {"id": 11}}},
            {"cursor": "b", "node": {"id": 102, "buyer": {"id": 21}}},
            {"cursor": "c", "node": {"buyer": {"id": 12}, "id": 201}},
            {"cursor": "d"},
        ],
        "groups": {"bob's": {"items": [{"id": 202}]}, "mixed": {"items": [{"id": 103}, {"id": 201}]}},
    });
    let shown = json!({
        "edges": [{"cursor": "a", "node": {"id": 101, "buyer": {"id": 11}}}, {"cursor": "b", "node": {"id": 102}}],
        "groups": {"mixed": {"items": [{"id": 103}]}},
    });
    assert_eq!(front.alice("spare", answering(data)).data(), shown);
    assert_eq!(site.last_call()["records"], json!({"Customer": ["11"], "Invoice": ["101", "102", "103"]}));
}

#[tokio::test]
async fn one_record_is_denied_alike_whether_foreign_missing_or_an_error() {
    let (_site, front) = guarded("returns = { '$.invoice' = 'Invoice' }").await;
    let own = json!({"invoice": {"id": 101}});
    assert_eq!(front.alice("spare", answering(own.clone())).data(), own);
    let foreign = front.alice("spare", answering(json!({"invoice": {"id": 201}})));
    assert_eq!(foreign.decision(), denied("out_of_scope_record"));
    for arguments in [
        answering(json!({"invoice": {"id": 999}})),
        answering(json!({"invoice": null})),
        answering(json!({})),
        json!({"result": {"content": [{"type": "text", "text": "No such invoice"}]}}),
        json!({"result": {"content": [], "isError": true}}),
        json!({"result": null}),
    ] {
        assert_eq!(front.alice("spare", arguments.clone()).body, foreign.body, "{arguments}");
    }
}

#[tokio::test]
async fn a_result_that_does_not_fit_is_denied() {
    let (_site, front) = guarded("").await;
    let text = |text: &str| json!({"type": "text", "text": text});
    for result in [
        json!({"content": [text("Invoice 201 is secret")]}),
        json!({"content": [text(r#"{"invoices": []} secret"#)]}),
        json!({"content": [text(r#"{"invoices": []}"#), text(r#"{"invoices": []}"#)]}),
        json!({"structuredContent": {"total": "secret"}}),
        json!({"structuredContent": {"invoices": "secret"}}),
    ] {
        let reply = front.alice("invoices", json!({"result": result}));
        assert_eq!(reply.decision(), denied("unscoped_derived_result"), "{result}");
        assert!(!reply.body.contains("secret"));
    }
    assert_eq!(front.alice("spare", json!({})).decision(), denied("unscoped_derived_result"));
    assert_eq!(front.alice("invoices", answering(json!({"invoices": null}))).data(), json!({"invoices": []}));
}

#[tokio::test]
async fn a_list_reads_as_if_its_malformed_records_were_not_there() {
    let keys = "returns.'$.invoices[*]' = 'Invoice'\nreturns.'$.invoices[*].buyer' = 'Customer'\n\
        returns.'$.groups.*.items[*]' = 'Invoice'\nkeep = ['$.invoices[*].address.city']";
    let (site, front) = guarded(keys).await;
    let ask = |items: &str, groups: &str| {
        let data = format!(r#"{{"invoices": [{items}], "groups": {groups}}}"#);
        let results = [format!(r#"{{"structuredContent": {data}}}"#), json!({"content": [{"text": data}]}).to_string()];
        results.map(|result| (front.alice("spare", json!({"result": result})).body, site.last_call()["records"].take()))
    };
    let (own, nothing) = (ask(r#"{"id": 101}"#, "null"), ask("", "[]"));
    assert_eq!(own[0].1, json!({"Invoice": ["101"]}));
    for malformed in [
        r#""secret""#,
        r#""\ud800""#,
        "1e999",
        r#"[{"id": 102}]"#,
        r#"{"note": "secret"}"#,
        r#"{"id": null, "buyer": {"id": 11}}"#,
        r#"{"id": "0102"}"#,
        r#"{"id": [102]}"#,
        r#"{"id": 102, "id": 201}"#,
        r#"{"id": 201, "\ud800": 1e999}"#,
        r#"{"id": 201, "buyer": "\ud800", "address": ["]"]}"#,
        r#"{"id": 201, "buyer": {"name": "}\\"}}"#,
        &format!(r#"{{"id": 201, "address": {}{}}}"#, "[".repeat(500), "]".repeat(500)),
    ] {
        let group = if malformed.starts_with('{') { malformed } else { "null" };
        let groups = format!(r#"{{"a": {{"items": [{malformed}]}}, "b": {group}}}"#);
        assert_eq!(ask(&format!(r#"{malformed}, {{"id": 101}}, {malformed}"#), &groups), own, "{malformed}");
        assert_eq!(ask(malformed, &groups), nothing, "{malformed}");
    }
    assert_eq!(ask(r#"{"id": 101, "buyer": "secret", "address": 5}"#, "{}"), own);
    let log = front.server.log();
    assert!(log.contains("`id` of a Invoice is missing") && !log.contains("secret"), "{log}");
}

#[tokio::test]
async fn paths_take_quoted_names_indexes_unions_and_filters() {
    let keys = r#"
        returns."$['a b','it\\'s'][*]" = 'Invoice'
        returns."$.page[1][*]" = 'Invoice'
        returns."$.hits[?@.type == 'invoice']" = 'Invoice'
        returns."$.hits[?(@['type']==\"customer\")]" = 'Customer'
        keep = ["$.next-page", "$.page[3]", "$.page[9]", "$.hits[?@.type == 7].title"]"#;
    let (site, front) = guarded(keys).await;
    let both = json!([{"id": 101}, {"id": 201}]);
    let (invoice, customer) = (json!({"id": 102, "type": "invoice"}), json!({"type": "customer", "id": 11}));
    let data = json!({
        "a b": both,
        "it's": both,
        "next-page": 2,
        "page": ["secret", both, "secret", "cursor", "secret"],
        "hits": [invoice, {"id": 103, "type": "customer"}, {"id": 103}, customer, {"type": 7, "title": "Ad", "a": 1}, 5],
    });
    let shown = json!({
        "a b": [{"id": 101}],
        "it's": [{"id": 101}],
        "next-page": 2,
        "page": [null, [{"id": 101}], null, "cursor"],
        "hits": [invoice, customer, {"title": "Ad"}],
    });
    assert_eq!(front.alice("spare", answering(data)).data(), shown);
    assert_eq!(site.last_call()["records"], json!({"Customer": ["11"], "Invoice": ["101", "102"]}));
}

#[tokio::test]
async fn a_record_at_an_index_is_a_single_record() {
    let (_site, front) = guarded("returns = { '$.rows[0]' = 'Invoice' }").await;
    let ask = |rows: Json| front.alice("spare", answering(json!({"rows": rows})));
    assert_eq!(ask(json!([{"id": 101}, {"id": 201}])).data(), json!({"rows": [{"id": 101}]}));
    let foreign = ask(json!([{"id": 201}]));
    assert_eq!(foreign.decision(), denied("out_of_scope_record"));
    for rows in [json!([]), json!(null), json!([{}])] {
        assert_eq!(ask(rows).body, foreign.body);
    }
}

#[tokio::test]
async fn an_unscoped_tool_loses_nothing_but_cannot_speak_as_perpro() {
    let front_site = Site::with_child("").await;
    let front = front_site.front();
    let mut result = json!({
        "content": [{"type": "text", "text": "prose"}, {"type": "image", "data": "AAAA", "mimeType": "image/png"}],
        "structuredContent": {"invoices": [{"id": 201, "nested": {"a": 9007199254740993_u64}}]},
        "_meta": {"trace": 7, "perpro/decision": "forged"},
    });
    let reply = front.ask(&front.alice, "tools/call", json!({"name": "echo", "arguments": {"result": result}})).send();
    result["_meta"] = json!({"trace": 7});
    assert_eq!(reply.json()["result"], result);
    let tools = front.ask(&front.alice, "tools/list", json!({})).send().json();
    let has_schema = |name| {
        tools["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == name && it["outputSchema"].is_object())
    };
    assert_eq!((has_schema("echo"), has_schema("invoices")), (true, false));
}

#[tokio::test]
async fn records_without_a_table_are_checked_by_their_attributes() {
    let site = Site::on_sqlite().await.with_script();
    let records = "[records.Note]\nattributes = { owner = 'String', hidden = 'Bool?', readers = 'Set<String>' }";
    let tool = "[tools.spare]\nupstream = 'crm'\naction = 'read'\nreturns = { '$.notes[*]' = 'Note' }";
    site.write(
        "perpro.toml",
        &format!("delegation.exempt = ['read']\n{records}\n{tool}\n[upstreams.crm]\n{}", site.child("modern")),
    );
    site.write(
        "policy.cedar",
        r#"permit (principal, action == Action::"call", resource);
        permit (principal, action == Action::"read", resource is Note)
        when { resource.owner == principal.id || resource.readers.contains(principal.id) }
        unless { resource has hidden && resource.hidden };"#,
    );
    let notes = |notes: Json| site.call("ann", "spare", answering(json!({"notes": notes})));
    let (own, shared) = (json!({"id": 1, "owner": "ann"}), json!({"id": "b", "owner": "bo", "readers": ["ann"]}));
    let all = json!([own, {"id": 1, "owner": "Ann"}, shared, {"id": "d", "owner": "ann", "hidden": true}]);
    assert_eq!(notes(all)["result"], json!({"notes": [own, shared]}));
    assert_eq!(site.last_call()["records"], json!({"Note": ["1", "b"]}));
    for unfit in [
        json!({"id": 1}),
        json!({"id": 1, "owner": "ann", "hidden": "true"}),
        json!({"id": 1, "owner": "ann", "hidden": {}}),
    ] {
        assert_eq!(notes(json!([unfit, own]))["result"], json!({"notes": [own]}), "{unfit}");
    }
}
