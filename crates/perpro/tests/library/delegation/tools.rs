//! Delegations joined with the policy, around tools that run SQL.

use std::collections::BTreeSet;

use perpro::{
    Data, Declaration, Failure, Guard, Perpro, Refusal,
    db::Limit,
    policy::{Filter, Question, field},
    sql::{Model, Rewriter},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value as Json, json};

use super::*;
use crate::shop::start;

perpro_db::suite!(
    delegations_on_records_narrow_lists_and_sums,
    a_principal_who_lost_the_right_has_none_to_lend,
    an_approval_does_not_survive_a_change_of_price,
    a_decimal_column_is_an_exact_fact,
    a_budget_is_freed_by_a_sure_failure_alone,
    a_call_dropped_before_it_starts_spends_nothing,
    a_read_under_delegations_that_changed_elsewhere_gives_nothing,
    no_set_of_delegations_exceeds_the_policy,
);

const TOOLS: [(&str, &str); 3] = [
    ("list", "select id from bill order by id"),
    ("total", "select count(*) as bills, max(cents) as most from bill"),
    ("pay", "update bill set paid = paid + 1 where id = :id"),
];

struct Bills {
    perpro: Perpro,
    rewriter: Rewriter,
    shop: Shop,
    /// The same store, in another process.
    other: Authority,
    db: TestDatabase,
    _store: TestDatabase,
}

impl Bills {
    /// Alice has bills 1 to 3, and Bob 4 and 5.
    async fn new(db: TestDatabase) -> Self {
        db.run(
            "create table bill (id integer primary key, owner varchar(9) not null, cents integer not null, \
             paid integer not null, fee numeric(5, 2) default 0.1); \
             insert into bill (id, owner, cents, paid) values (1, 'alice', 100, 0), (2, 'alice', 200, 0), \
             (3, 'alice', 300, 0), (4, 'bob', 400, 0), (5, 'bob', 500, 0)",
        )
        .await;
        let kept = TestDatabase::new(db.dialect()).await;
        let policy = |question: &Question<'_>, record_type: &str| match record_type {
            "Bill" => field("owner").eq(question.principal.fields["id"].clone()),
            _ => Filter::None,
        };
        let model = Model::read(&db, [("Bill".to_owned(), Declaration::table("bill"))]).await.unwrap();
        let rewriter = Rewriter::new(model, [""; 0]);
        let build = async || {
            let pay = Guard::new("pay").resource("Bill", "id").facts("select cents, fee from bill where id = :id");
            let builder =
                Perpro::builder().policy(policy).data(Data { database: db.clone(), rewriter: rewriter.clone() });
            let builder = builder.guard("list", Guard::read("Bill")).guard("total", Guard::read("Bill"));
            builder.guard("pay", pay.database_only()).store(Shop::open(&kept).await.store).build().await.unwrap()
        };
        let (perpro, other) = (build().await, build().await.authority().clone());
        let shop = Shop { store: perpro.store().clone(), authority: perpro.authority().clone() };
        Self { perpro, rewriter, shop, other, db, _store: kept }
    }

    async fn call(&self, tool: &str, arguments: Json) -> Result<Json, Refusal> {
        let sql = TOOLS.iter().find(|(name, _)| *name == tool).unwrap().1;
        let statement = self.rewriter.parse(sql).unwrap();
        let body = async |call: perpro::Call| Ok(call.statement(&statement, Limit::NONE).await?);
        Ok(serde_json::from_str(&self.perpro.invoke(&caller(), tool, arguments, body).await?).unwrap())
    }

    async fn list(&self) -> Result<Vec<i64>, String> {
        let result = self.call("list", json!({})).await.map_err(|refusal| refusal.rule.to_string())?;
        Ok(result["rows"].as_array().unwrap().iter().map(|row| row["id"].as_i64().unwrap()).collect())
    }

    async fn pay(&self, id: i64) -> String {
        self.call("pay", json!({"id": id})).await.map_or_else(|refusal| refusal.rule.to_string(), |_| "allow".into())
    }

    async fn paid(&self) -> Vec<i64> {
        let rows = self.db.query("select id from bill where paid > 0 order by id", &[]).await.unwrap();
        rows.iter().map(|row| row.get(0).unwrap()).collect()
    }
}

fn caller() -> Caller {
    Caller::new("alice", "clerk")
}

fn may(action: &str) -> Terms {
    Terms::new("alice", "clerk", action)
}

async fn delegations_on_records_narrow_lists_and_sums(db: TestDatabase) {
    let bills = Bills::new(db).await;
    assert_eq!(bills.list().await.unwrap_err(), "no_matching_delegation");
    for on in ["Bill:01", "Bill:2", "Bill:4"] {
        bills.shop.delegate(may("read").on(on).unwrap()).await;
    }
    assert_eq!(bills.list().await.unwrap(), [1, 2]);
    assert_eq!(bills.call("total", json!({})).await.unwrap()["rows"], json!([{"bills": 2, "most": 200}]));

    bills.shop.delegate(may("read").on("Bill").unwrap().budget("calls<=1").unwrap()).await;
    assert_eq!([bills.list().await.unwrap(), bills.list().await.unwrap()], [vec![1, 2, 3], vec![1, 2]]);
    bills.shop.delegate(may("read").on("Bill:3").unwrap().with_approval()).await;
    assert_eq!(bills.list().await.unwrap_err(), "delegation_requires_approval");

    let error = bills.other.delegate(may("read").on("Bill:one").unwrap(), ALICE).await.unwrap_err();
    assert_eq!(error.to_string(), "`one` is not an id of Bill: it does not fit `id`");
}

async fn a_principal_who_lost_the_right_has_none_to_lend(db: TestDatabase) {
    let bills = Bills::new(db).await;
    bills.shop.delegate(may("pay").on("Bill:1").unwrap().with_approval()).await;
    assert_eq!(bills.pay(1).await, "delegation_requires_approval");
    bills.other.approve(bills.shop.pending().await[0], ALICE).await.unwrap();
    bills.db.run("update bill set owner = 'bob' where id = 1").await;
    assert_eq!((&*bills.pay(1).await, bills.paid().await), ("out_of_scope_record", vec![]));
}

async fn an_approval_does_not_survive_a_change_of_price(db: TestDatabase) {
    let bills = Bills::new(db).await;
    bills.shop.delegate(may("pay").when("cents > 50").unwrap().with_approval()).await;
    bills.pay(1).await;
    let approved = bills.other.approve(bills.shop.pending().await[0], ALICE).await.unwrap();
    assert_eq!((approved.call.arguments, approved.call.facts), (json!({"id": 1}), json!({"cents": 100, "fee": "0.1"})));
    bills.db.run("update bill set cents = 101 where id = 1").await;
    assert_eq!((&*bills.pay(1).await, bills.paid().await), ("delegation_requires_approval", vec![]));
    bills.db.run("update bill set cents = 100 where id = 1").await;
    assert_eq!((&*bills.pay(1).await, bills.paid().await), ("allow", vec![1]));
}

async fn a_decimal_column_is_an_exact_fact(db: TestDatabase) {
    let bills = Bills::new(db).await;
    bills.shop.delegate(may("pay").when("fee == 0.1").unwrap().budget("fee<=0.3").unwrap()).await;
    for expected in ["allow", "allow", "allow", "budget_exhausted"] {
        assert_eq!(bills.pay(1).await, expected);
    }
}

async fn a_budget_is_freed_by_a_sure_failure_alone(db: TestDatabase) {
    let bills = Bills::new(db).await;
    let id = bills.shop.delegate(may("pay").budget("cents<=1000/day").unwrap()).await;
    let failing = async |failure| {
        let refusal = bills.perpro.invoke(&caller(), "pay", json!({"id": 2}), async |_| Err::<(), _>(failure)).await;
        (refusal.unwrap_err().outcome, bills.shop.used(id).await.concat())
    };
    assert_eq!(failing(Failure::from("declined")).await, (Outcome::Error, "0".into()));
    assert_eq!(failing(Failure::from("no answer").may_have_happened()).await, (Outcome::Unknown, "200".into()));
}

async fn a_call_dropped_before_it_starts_spends_nothing(db: TestDatabase) {
    let bills = Bills::new(db).await;
    let id = bills.shop.delegate(may("read").budget("calls<=9").unwrap()).await;
    bills.list().await.unwrap();
    // With the head held, the call gets as far as the committer's queue.
    let head = bills.shop.store.lock().await.unwrap();
    assert!(start(bills.list()).is_none());
    drop(head);
    while !bills.shop.entries(EntryKind::Call).await.iter().skip(1).any(|call| call.begun.is_some()) {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let calls = bills.shop.entries(EntryKind::Call).await;
    assert_eq!(calls[1..].iter().map(|call| call.outcome).collect::<Vec<_>>(), [Some(Outcome::Error)]);
    assert_eq!(bills.shop.used(id).await, ["1"]);
}

async fn a_read_under_delegations_that_changed_elsewhere_gives_nothing(db: TestDatabase) {
    let bills = Bills::new(db).await;
    let delegate = async |terms| bills.other.delegate(terms, ALICE).await.unwrap().id;
    let whole = delegate(may("read")).await;
    assert_eq!(bills.list().await.unwrap(), [1, 2, 3]);
    let one = delegate(may("read").on("Bill:1").unwrap()).await;
    assert_eq!(bills.list().await.unwrap(), [1, 2, 3]);

    bills.other.revoke(whole, ALICE).await.unwrap();
    assert!(bills.call("list", json!({})).await.unwrap_err().text().contains("Make it again"));
    assert_eq!(bills.list().await.unwrap(), [1]);
    bills.other.revoke(one, ALICE).await.unwrap();
    assert_eq!(bills.list().await.unwrap_err(), "no_matching_delegation");

    delegate(may("read")).await;
    assert_eq!(bills.list().await.unwrap(), [1, 2, 3]);
    delegate(may("read").with_approval()).await;
    assert_eq!(bills.list().await.unwrap_err(), "delegation_requires_approval");
}

async fn no_set_of_delegations_exceeds_the_policy(db: TestDatabase) {
    let bills = Bills::new(db).await;
    let mut seen = BTreeSet::new();
    for seed in 0..20 {
        let (random, mut made) = (&mut StdRng::seed_from_u64(seed), Vec::new());
        for action in ["read", "pay"].repeat(random.random_range(1..4)) {
            let mut terms = may(action);
            terms.on = ["", "Bill", "Bill:1", "Bill:2", "Bill:4", "Bill:5"].choose(random).unwrap().parse().ok();
            if action == "pay" && random.random() {
                terms = terms.when(&format!("cents >= {}", random.random_range(0..500))).unwrap();
            }
            terms.budgets.extend(random.random_bool(0.3).then(|| "calls<=2".parse().unwrap()));
            made.push(bills.shop.delegate(if random.random_bool(0.3) { terms.with_approval() } else { terms }).await);
        }
        for _before_and_after_approval in 0..2 {
            seen.extend(bills.list().await.unwrap_or_default());
            for id in 1..=5 {
                bills.pay(id).await;
            }
            for request in bills.shop.pending().await {
                bills.other.approve(request, ALICE).await.unwrap();
            }
        }
        for id in made {
            bills.other.revoke(id, ALICE).await.unwrap();
        }
    }
    assert_eq!((Vec::from_iter(seen), bills.paid().await), (vec![1, 2, 3], vec![1, 2, 3]));
}
