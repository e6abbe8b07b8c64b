//! What the author of a faulty policy is told.

use perpro_policy::{Cedar, CedarError, Schema};

use crate::shop::{compile, forbid, permit, readable, schema};

/// Asserts the one error's underlined text, and parts of its message and fix.
#[track_caller]
fn refused(source: &str, underlined: &str, message: &str, fix: &str) {
    let errors = Cedar::new(source, &schema()).unwrap_err().0;
    let [CedarError { span: Some(span), message: told, fix: Some(advised) }] = errors.as_slice() else {
        panic!("{errors:#?}")
    };
    assert!(
        source[span.clone()] == *underlined && told.contains(message) && advised.contains(fix),
        "{:?} {errors:#?}",
        &source[span.clone()]
    );
    assert!(!told.contains("for policy") && !advised.contains("for policy"), "{errors:#?}");
}

#[test]
fn unknown_names_are_refused_with_the_nearest() {
    refused(&permit("resource.cent > 1"), "resource.cent", "`cent`", "`cents`");
    refused("permit (principal, action, resource is Ordr);", "Ordr", "`Ordr`", "`Order`");
    refused("permit (principal, action == Action::\"reed\", resource);", "Action::\"reed\"", "reed", "read");
}

#[test]
fn an_optional_attribute_needs_has() {
    refused(&permit("resource.region == \"x\""), "resource.region", "optional attribute", "has region");
}

#[test]
fn a_mistake_cannot_switch_a_forbid_off() {
    refused(&forbid("resource has regoin"), "resource has regoin", "`Order` has no attribute `regoin`", "`region`");
    refused(&forbid("resource has clerk.rol"), "resource has clerk.rol", "`Clerk` has no attribute `rol`", "`role`");
    refused(&forbid("context has ip"), "context has ip", "`context` has no attribute `ip`", "`agent`");
    refused(&forbid("principal == \"1\""), "principal == \"1\"", "not compatible", "both operands");
    refused(&forbid("resource in principal"), "resource in principal", "no parents", "contains");
    refused(&forbid("principal == Clerk::\"ann\""), "Clerk::\"ann\"", "not the id of any record", "an integer");
    refused(&forbid("principal == Clerk::\"01\""), "Clerk::\"01\"", "not how that id is written", "\"1\"");
}

#[test]
fn has_may_name_an_attribute_of_only_some_types() {
    let cedar = compile("permit (principal, action, resource) when { resource has cents && resource.cents < 5 };");
    assert_eq!(cedar.warnings(), []);
}

#[test]
fn what_cannot_be_compiled_exactly_is_refused() {
    let shifted = "resource.placed.offset(duration(\"1d\"))";
    refused(&permit(&format!("{shifted} > context.now")), shifted, "not calculated with", "context.now.offset");
    let sets = "resource.tags.containsAny(resource.clerk.regions)";
    refused(&permit(sets), sets, "two sets of the resource", "principal");
    refused(&permit("Clerk::\"1\".id == 1"), "Clerk::\"1\".id", "named by its id", "link");
    refused(&permit("{a: 1}.a == resource.cents"), "{a: 1}", "record literals", "one by one");
    let template = "permit (principal == ?principal, action, resource);";
    refused(template, template, "templates", "link");
    let call = "permit (principal, action, resource == Call::refund::\"1\");";
    refused(call, call, "no single id", "`is`");
}

#[test]
fn ids_are_unique_and_not_perpros_own() {
    let named = |id: &str| format!("@id(\"{id}\") permit (principal, action, resource);");
    refused(&named("a").repeat(2), "@id(\"a\")", "two rules are named `a`", "its own `@id`");
    refused(&named("no_principal"), "@id(\"no_principal\")", "Perpro's own", "another");
    refused(&named(""), "@id(\"\")", "empty", "name it");
}

#[test]
fn typing_slips_name_their_cause() {
    let first = |source: &str| Cedar::new(source, &schema()).unwrap_err().0.remove(0).fix.unwrap();
    assert!(first("permit (principal, action, resource is Call::get-order);").contains("`Call::get_order`"));
    assert!(first(&permit("context.agent == “x”")).contains("straight quotes"));
    assert!(first(&permit("resource.cents > 1.5")).contains("decimal(\"1.5\")"));
    assert!(first("permit (principal, action, resource)").contains("`;`"));
}

#[test]
fn spans_fit_the_source_as_it_was_saved() {
    refused(&format!("\u{feff}// größe\r\n{}", permit("resource.cent > 1")), "resource.cent", "`cent`", "`cents`");
}

#[test]
fn every_faulty_rule_is_reported_once_and_in_order() {
    let source =
        "permit (principal, action, resource) when { resource.b };\npermit (principal, action, resource is A);";
    let errors = Cedar::new(source, &schema()).unwrap_err().0;
    assert_eq!(
        errors.iter().map(|error| &source[error.span.clone().unwrap()]).collect::<Vec<_>>(),
        ["resource.b", "A"]
    );
}

#[test]
fn a_rule_that_can_never_apply_is_a_warning() {
    for rule in
        ["action == Action::\"call\", resource is Order)", "action, resource is Order) when { resource == principal }"]
    {
        let cedar = compile(&format!("@id(\"idle\") forbid (principal, {rule};"));
        assert_eq!(
            cedar.warnings().iter().map(|it| &it.message).collect::<Vec<_>>(),
            ["the rule `idle` can never apply"]
        );
    }
}

#[test]
fn a_rule_for_tools_may_come_before_the_tools() {
    let schema = Schema { tools: [].into(), ..schema() };
    let warnings = |source: &str| Cedar::new(source, &schema).unwrap().warnings().len();
    assert_eq!(warnings("permit (principal, action == Action::\"call\", resource);"), 0);
    assert_eq!(warnings(&forbid("resource == principal")), 1);
}

#[test]
fn a_rule_past_the_limits_is_refused() {
    let error = |condition: &str| Cedar::new(&permit(condition), &schema()).unwrap_err().to_string();
    assert!(error(&format!("{}true{}", "(".repeat(50_000), ")".repeat(50_000))).contains("too complex"));
    assert!(error(&["resource.cents == 1"; 5000].join(" || ")).contains("too complex"));
    let sum = ["(if resource has region then 1 else resource.cents)"; 30].join(" + ");
    assert!(error(&format!("{sum} > 0")).contains("too complex"));
    let nested = (0..20).fold("resource has region".to_owned(), |test, _| {
        format!("if ({test}) then context.after else resource.cents > 0")
    });
    assert!(error(&nested).contains("too complex"));
}

#[test]
fn a_rule_within_the_limits_is_answered_on_an_ordinary_stack() {
    let nested = format!("{}resource.cents > 0{}", "(".repeat(90), ")".repeat(90));
    for condition in [nested, ["resource.clerk.id == 1"; 90].join(" || ")] {
        assert_eq!(readable(&permit(&condition)).rules().len(), 1);
    }
}
