//! Limits on what calls add up to.

use perpro::authority::Facts;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

perpro_db::suite!(
    twenty_spends_of_thirty_on_two_processes_fit_three_times_in_a_hundred,
    an_amount_that_is_negative_missing_or_huge_takes_nothing,
    a_spend_counts_for_one_period,
    the_oldest_delegation_with_room_in_every_budget_is_charged,
    a_release_gives_back_only_what_still_counts,
    a_release_leaves_what_was_spent_in_the_same_commit,
    concurrent_spending_never_passes_a_budget,
    the_number_of_budgets_that_a_call_may_read_is_limited,
);

const EXHAUSTED: &str = "budget_exhausted";

async fn twenty_spends_of_thirty_on_two_processes_fit_three_times_in_a_hundred(db: TestDatabase) {
    let shops = [Shop::open(&db).await, Shop::open(&db).await];
    let id = shops[0].delegate(terms().budget("amount<=100/day").unwrap()).await;
    assert_eq!(together(&shops, [30; 20]).await, [30; 3]);
    let restarted = Shop::open(&db).await;
    assert_eq!(restarted.used(id).await, ["90"]);
    assert_eq!([restarted.buy(11).await, restarted.buy(10).await], [EXHAUSTED, "allow"]);
}

async fn an_amount_that_is_negative_missing_or_huge_takes_nothing(db: TestDatabase) {
    let shop = Shop::open(&db).await;
    let id = shop.delegate(terms().budget(&format!("amount<={}", i64::MAX)).unwrap()).await;
    assert_eq!(shop.buy(2).await, "allow");
    assert_eq!([shop.buy(-1).await, shop.buy(i64::MIN).await, shop.buy(i64::MAX).await], [EXHAUSTED; 3]);
    for facts in [Facts::new(), Facts::new().with("amount", "1"), Facts::new().with_inexact("amount", 0.5)] {
        assert_eq!(word(&shop.decide(purchase(0).facts(facts)).await), EXHAUSTED);
    }
    assert_eq!(shop.buy(i64::MAX - 2).await, "allow");
    assert_eq!(shop.used(id).await, [i64::MAX.to_string()]);
}

async fn a_spend_counts_for_one_period(db: TestDatabase) {
    let shop = Shop::open(&db).await;
    let id = shop.delegate(terms().budget("amount<=100/hour").unwrap().budget("calls<=5").unwrap()).await;
    shop.skip(-70);
    assert_eq!(shop.buy(60).await, "allow");
    assert_eq!(shop.used(id).await, ["0", "1"]);
    for (minute, amount, expected) in [
        (-40, 40, "allow"),
        (-11, 1, EXHAUSTED),
        (-9, 61, EXHAUSTED),
        (-9, 60, "allow"),
        (19, 1, EXHAUSTED),
        (21, 40, "allow"),
        (600, 100, "allow"),
        (6000, 0, EXHAUSTED),
    ] {
        shop.skip(minute);
        assert_eq!(shop.buy(amount).await, expected, "{amount} at minute {minute}");
    }
}

async fn the_oldest_delegation_with_room_in_every_budget_is_charged(db: TestDatabase) {
    let shop = Shop::open(&db).await;
    let first = shop.delegate(terms().budget("calls<=2").unwrap().budget("amount<=10").unwrap()).await;
    let second = shop.delegate(terms().budget("amount<=20").unwrap()).await;
    for (amount, charged) in [(11, second), (4, first), (1, first), (1, second)] {
        let Decision::Allow(permit) = shop.decide(purchase(amount)).await else { panic!("{amount}") };
        assert_eq!(permit.delegations(), [charged]);
    }
    assert_eq!(shop.buy(9).await, EXHAUSTED);
    assert_eq!([shop.used(first).await, shop.used(second).await].concat(), ["2", "5", "12"]);
}

async fn a_release_gives_back_only_what_still_counts(db: TestDatabase) {
    let shop = Shop::open(&db).await;
    let id = shop.delegate(terms().budget("amount<=100/hour").unwrap().budget("calls<=9").unwrap()).await;
    let permit = async || match shop.decide(purchase(100)).await {
        Decision::Allow(permit) => permit,
        other => panic!("{other:?}"),
    };
    permit().await.release().await.unwrap();
    assert_eq!(shop.used(id).await, ["0", "0"]);
    let old = permit().await;
    shop.skip(61);
    assert_eq!(shop.buy(100).await, "allow");
    old.release().await.unwrap();
    assert_eq!((shop.buy(1).await, shop.used(id).await), (EXHAUSTED, vec!["100".into(), "1".into()]));
    assert_eq!(shop.entries(EntryKind::Release).await.len(), 2);
}

async fn a_release_leaves_what_was_spent_in_the_same_commit(db: TestDatabase) {
    let shop = Shop::open(&db).await;
    let id = shop.delegate(terms().budget("amount<=100/hour").unwrap()).await;
    assert_eq!(shop.buy(1).await, "allow");
    let decisions = futures_util::future::join_all([2, 4, 8, 16].map(|amount| shop.decide(purchase(amount)))).await;
    assert!(db.query("SELECT seq FROM perpro_spend", &[]).await.unwrap().len() < 5);
    for decision in decisions.into_iter().step_by(2) {
        let Decision::Allow(permit) = decision else { panic!("{decision:?}") };
        permit.release().await.unwrap();
    }
    assert_eq!(shop.used(id).await, ["21"]);
    shop.skip(61);
    assert_eq!([shop.buy(101).await, shop.buy(100).await], [EXHAUSTED, "allow"]);
}

async fn concurrent_spending_never_passes_a_budget(db: TestDatabase) {
    let shops = [Shop::open(&db).await, Shop::open(&db).await, Shop::open(&db).await];
    for seed in 0..12 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (limit, period) = (random.random_range(50..300), if random.random() { "/day" } else { "" });
        let id = shops[0].delegate(terms().budget(&format!("amount<={limit}{period}")).unwrap()).await;
        let mut tasks = tokio::task::JoinSet::new();
        for shop in shops.iter().cloned().cycle().take(48) {
            let (amount, is_released) = (random.random_range(0..40), random.random_bool(0.25));
            tasks.spawn(async move {
                match shop.decide(purchase(amount)).await {
                    Decision::Allow(permit) if is_released => permit.release().await.map(|()| 0).unwrap(),
                    decision => amount * i64::from(decision.is_allowed()),
                }
            });
        }
        let spent: i64 = tasks.join_all().await.iter().sum();
        assert!(spent <= limit, "seed {seed}: {spent} of {limit}");
        let rest = [shops[1].buy(limit - spent + 1).await, shops[2].buy(limit - spent).await];
        assert_eq!(rest, [EXHAUSTED, "allow"], "seed {seed}");
        shops[1].authority.revoke(id, ALICE).await.unwrap();
    }
}

async fn the_number_of_budgets_that_a_call_may_read_is_limited(db: TestDatabase) {
    let (shop, once) = (Shop::open(&db).await, terms().budget("calls<=1").unwrap());
    let made = futures_util::future::join_all((0..1000).map(|_| shop.delegate(once.clone()))).await;
    let error = shop.authority.delegate(once.clone(), ALICE).await.unwrap_err();
    assert!(error.to_string().contains("1000 of them with budgets"), "{error}");
    shop.delegate(terms()).await;
    shop.authority.revoke(made[0], ALICE).await.unwrap();
    shop.delegate(once).await;
}
