//! Calls that wait for a person.

use perpro::authority::{ApprovalState, Error};
use serde_json::json;

use super::*;

perpro_db::suite!(
    an_approval_is_bound_to_the_exact_call,
    an_approval_is_spent_once_whatever_the_retries,
    retries_share_one_request_until_it_is_answered_or_lapses,
    a_rejection_reaches_the_agent_and_lasts_a_day,
    only_its_principal_or_an_operator_answers,
    requests_are_limited_in_number_and_size,
    an_approval_is_kept_while_the_budget_has_no_room,
    a_new_ledger_key_voids_requests_and_answers,
);

const WAITS: &str = "require_approval";
const DAY: i64 = 24 * 60;

async fn gated(db: &TestDatabase) -> (Shop, u64) {
    let shop = Shop::open(db).await;
    let id = shop.delegate(terms().with_approval()).await;
    (shop, id)
}

async fn an_approval_is_bound_to_the_exact_call(db: TestDatabase) {
    let (shop, delegation) = gated(&db).await;
    let sent = |text: &str| purchase(20_000).arguments(serde_json::from_str(text).unwrap());
    let approved = sent(r#"{"id": 9007199254740992, "to": {"city": "Oslo", "zip": "0150"}}"#);
    shop.authority.approve(shop.request(approved.clone()).await, ALICE).await.unwrap();
    for changed in [
        sent(r#"{"id": 9007199254740993, "to": {"city": "Oslo", "zip": "0150"}}"#),
        approved.clone().fact("amount", 20_001),
        approved.clone().fact("amount", "20000"),
        approved.clone().on("Product", 8),
    ] {
        shop.authority.reject(shop.request(changed).await, "", ALICE).await.unwrap();
    }
    for (principal, agent) in [("alice", "other"), ("bob", "shopper")] {
        shop.delegate(Terms::new(principal, agent, "purchase").with_approval()).await;
        assert_eq!(
            word(&shop.authority.authorize(&Caller::new(principal, agent), approved.clone()).await.unwrap()),
            WAITS
        );
    }
    assert!(shop.decide(sent(r#"{"to": {"zip": "0150", "city": "Oslo"}, "id": 9007199254740992}"#)).await.is_allowed());

    shop.authority.approve(shop.request(approved.clone()).await, ALICE).await.unwrap();
    shop.authority.revoke(delegation, ALICE).await.unwrap();
    assert_eq!(word(&shop.decide(approved).await), "no_matching_delegation");
}

async fn a_new_ledger_key_voids_requests_and_answers(db: TestDatabase) {
    let (shop, command) = (gated(&db).await.0, Shop::open(&db).await);
    let (waiting, approved) = (shop.request(purchase(5)).await, shop.request(purchase(6)).await);
    shop.authority.approve(approved, ALICE).await.unwrap();
    command.store.rotate(&[store::Role::Signing]).await.unwrap();
    assert_eq!(shop.pending().await, [waiting]);

    command.store.rotate(&[store::Role::Ledger]).await.unwrap();
    assert!(shop.pending().await.is_empty());
    assert_eq!(shop.authority.approval(approved, ALICE).await.unwrap().state, ApprovalState::Expired);
    // The shop learns of the new key only during this call.
    let again = shop.request(purchase(5)).await;
    assert_eq!(shop.pending().await, [again]);
    shop.authority.approve(again, ALICE).await.unwrap();
    assert_eq!(shop.buy(5).await, "allow");
}

async fn an_approval_is_spent_once_whatever_the_retries(db: TestDatabase) {
    let shops = [gated(&db).await.0, Shop::open(&db).await];
    let id = shops[0].request(purchase(5)).await;
    shops[1].authority.approve(id, ALICE).await.unwrap();
    assert_eq!(together(&shops, [5; 20]).await, [5]);
    let restarted = Shop::open(&db).await;
    assert_ne!(restarted.request(purchase(5)).await, id);
    assert!(matches!(restarted.authority.approve(id, ALICE).await, Err(Error::Decided(_, ApprovalState::Spent))));
    let calls = restarted.entries(EntryKind::Call).await;
    let allowed = calls.iter().filter(|call| call.outcome == Some(Outcome::Allow));
    assert_eq!(allowed.map(|call| call.approval).collect::<Vec<_>>(), [Some(id)]);
}

async fn retries_share_one_request_until_it_is_answered_or_lapses(db: TestDatabase) {
    let shops = [gated(&db).await.0, Shop::open(&db).await];
    assert!(together(&shops, [5; 10]).await.is_empty());
    let shop = &shops[0];
    shop.skip(10);
    let id = shop.request(purchase(5)).await;
    assert_eq!(shop.pending().await, [id]);
    shop.authority.approve(id, ALICE).await.unwrap();
    assert_eq!(shop.buy(5).await, "allow");

    let (unanswered, unused) = (shop.request(purchase(6)).await, shop.request(purchase(7)).await);
    shop.authority.approve(unused, ALICE).await.unwrap();
    shop.skip(DAY + 11);
    assert!(matches!(shop.authority.approve(unanswered, ALICE).await, Err(Error::Decided(_, ApprovalState::Expired))));
    assert!(shop.request(purchase(7)).await > unused);
}

async fn a_rejection_reaches_the_agent_and_lasts_a_day(db: TestDatabase) {
    let (shop, _) = gated(&db).await;
    let id = shop.request(purchase(5)).await;
    shop.authority.approve(id, ALICE).await.unwrap();
    shop.skip(60);
    shop.authority.reject(id, "Too dear.", ALICE).await.unwrap();
    assert!(matches!(shop.authority.approve(id, ALICE).await, Err(Error::Decided(_, ApprovalState::Rejected))));
    shop.skip(DAY + 59);
    let Decision::Deny(barred) = shop.decide(purchase(5)).await else { panic!() };
    assert_eq!(
        (barred.rule, barred.approval, barred.reason.as_deref()),
        ("approval_rejected", Some(id), Some("Too dear."))
    );
    shop.skip(DAY + 61);
    assert_eq!(shop.buy(5).await, WAITS);
    assert_eq!(shop.entries(EntryKind::Rejection).await[0].details["reason"], "Too dear.");
}

async fn only_its_principal_or_an_operator_answers(db: TestDatabase) {
    let (shop, _) = gated(&db).await;
    let id = shop.request(purchase(5)).await;
    for stranger in ["bob", "shopper", "Alice", ""].map(By::Principal) {
        let answers = [shop.authority.approve(id, stranger).await, shop.authority.reject(id, "", stranger).await];
        assert!(matches!(answers, [Err(Error::NotFound(..)), Err(Error::NotFound(..))]));
        assert!(shop.authority.approval(id, stranger).await.is_err());
    }
    assert!(shop.authority.approvals(Page { principal: Some("bob"), ..Page::default() }).await.unwrap().is_empty());
    assert_eq!(shop.buy(5).await, WAITS);
    assert_eq!(shop.authority.approve(id, OPERATOR).await.unwrap().by.as_deref(), Some("operator olive"));
    assert_eq!(shop.buy(5).await, "allow");
}

async fn requests_are_limited_in_number_and_size(db: TestDatabase) {
    let shops = [gated(&db).await.0, Shop::open(&db).await];
    let (shop, crowded) = (&shops[0], "delegation_requires_approval");
    assert_eq!(word(&shop.decide(purchase(1).arguments(json!({"note": "x".repeat(1 << 20)}))).await), crowded);
    together(&shops, 0..20).await;
    let pending = shop.pending().await;
    assert_eq!((pending.len(), shop.buy(99).await), (3, crowded));

    shop.delegate(Terms::new("bob", "shopper", "purchase").with_approval()).await;
    assert_eq!(word(&shop.authority.authorize(&Caller::new("bob", "shopper"), purchase(1)).await.unwrap()), WAITS);
    shop.authority.reject(pending[0], "", ALICE).await.unwrap();
    assert_eq!(shop.buy(99).await, WAITS);
}

async fn an_approval_is_kept_while_the_budget_has_no_room(db: TestDatabase) {
    let shop = Shop::open(&db).await;
    let delegation = shop.delegate(terms().budget("amount<=10/hour").unwrap().with_approval()).await;
    for amount in [6, 7] {
        shop.authority.approve(shop.request(purchase(amount)).await, ALICE).await.unwrap();
    }
    assert_eq!(shop.used(delegation).await, ["0"]);
    assert_eq!([shop.buy(6).await, shop.buy(7).await], ["allow", "budget_exhausted"]);
    shop.skip(61);
    assert_eq!(shop.buy(7).await, "allow");
}
