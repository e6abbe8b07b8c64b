//! Queries and counts give what reading every entry would, whatever part of the ledger is indexed.

use std::{
    collections::{BTreeMap, HashSet},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use futures_util::{FutureExt, future::maybe_done};
use jiff::{SignedDuration, Timestamp};
use perpro_db::{suite, testing::TestDatabase};
use perpro_ledger::{Call, CallId, Kind, Logged, Outcome, Phase};
use perpro_store::{Query, RecordName};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{ALICE, Site, call};

suite!(
    any_query_agrees_with_a_plain_reading,
    a_full_segment_is_indexed_without_being_asked_for,
    a_page_is_whole_though_the_index_is_cleared_under_it,
);

const START: i64 = 1_772_323_200;
const NAMES: [&str; 3] = ["a", "A", "a "];

fn minute(minutes: i64) -> Timestamp {
    Timestamp::from_second(START + minutes * 60).unwrap()
}

fn pick<T: Copy>(random: &mut StdRng, from: &[T]) -> T {
    from[random.random_range(0..from.len())]
}

/// Two segments and a tail, with calls that end in a later one or never, and a clock that sometimes steps back.
async fn generate(site: &Site, random: &mut StdRng) {
    let (minutes, mut open) = (Arc::new(AtomicI64::new(0)), Vec::new());
    let clock = minutes.clone();
    site.set_clock(move || minute(clock.load(Ordering::Relaxed)));
    for round in 0..30 {
        minutes.store(round * 3 + random.random_range(0..10), Ordering::Relaxed);
        let mut batch = site.lock().await.unwrap();
        for _ in 0..12 {
            let (mut id, mut names) = (CallId::new(), [(); 4].map(|()| pick(random, &NAMES)));
            let records = [(pick(random, &["T", "U"]).into(), vec![random.random_range(0..9).to_string()])].into();
            let partial = BTreeMap::from_iter(random.random_bool(0.1).then(|| ("T".into(), 5000)));
            let phase = match random.random_range(0..4) {
                0 => Phase::Begin,
                1 if !open.is_empty() => {
                    let begun;
                    (begun, id, names) = open.swap_remove(random.random_range(0..open.len()));
                    Phase::End(begun)
                }
                _ => Phase::Whole,
            };
            let [principal, agent, tool, rule] = names;
            let (agent, outcome) = (Some(agent), pick(random, &Outcome::ALL));
            let call =
                Call { id, phase, agent, tool, rule, outcome, records: &records, partial: &partial, ..call(principal) };
            let receipt = batch.append(call.entry(site.redactor()));
            open.extend((phase == Phase::Begin).then_some((receipt, id, names)));
        }
        batch.commit().await.unwrap();
        if round == 9 || round == 19 {
            site.end_segment().await;
        }
    }
}

fn any_query(random: &mut StdRng) -> Query {
    let [principal, agent, tool, rule] =
        [(); 4].map(|()| random.random_bool(0.25).then(|| pick(random, &NAMES).into()));
    let [since, until] = [(); 2].map(|()| random.random_bool(0.3).then(|| minute(random.random_range(0..100))));
    let [after, before] = [(); 2].map(|()| random.random_bool(0.3).then(|| random.random_range(0..400)));
    let outcome = random.random_bool(0.3).then(|| pick(random, &Outcome::ALL));
    let record = random.random_bool(0.4).then(|| pick(random, &["T", "T:3", "U:3", "U:99"]).parse().unwrap());
    let (newest_first, limit) = (random.random_bool(0.5), pick(random, &[0, 1, 7, 70, 1000]));
    // The large entries that end segments have no agent, and reading them each time would be slow.
    let agent = agent.or_else(|| (record.is_none() && principal.is_none()).then(|| "a".into()));
    Query {
        principal,
        agent,
        tool,
        rule,
        since,
        until,
        after,
        before,
        outcome,
        record,
        newest_first,
        limit,
        ..Query::default()
    }
}

fn matches(query: &Query, entry: &Logged) -> bool {
    let names = |RecordName { record_type, id }: &RecordName| {
        entry.partial.contains_key(record_type)
            || entry.records.get(record_type).is_some_and(|ids| id.as_ref().is_none_or(|id| ids.contains(id)))
    };
    [
        (&query.principal, &entry.principal),
        (&query.agent, &entry.agent),
        (&query.tool, &entry.tool),
        (&query.rule, &entry.rule),
    ]
    .iter()
    .all(|(wanted, has)| wanted.is_none() || wanted == has)
        && (query.outcome.is_none() || query.outcome == entry.outcome)
        && query.record.as_ref().is_none_or(names)
        && query.since.is_none_or(|since| entry.time >= since)
        && query.until.is_none_or(|until| entry.time < until)
        && query.after.is_none_or(|after| entry.seq > after)
        && query.before.is_none_or(|before| entry.seq < before)
}

async fn any_query_agrees_with_a_plain_reading(db: TestDatabase) {
    let (site, mut random) = (Site::new(db).await, StdRng::seed_from_u64(5));
    generate(&site, &mut random).await;
    let (state, mut all) = (site.ledger().state().await.unwrap(), Vec::new());
    assert!(state.indexed > 250 && state.indexed < state.size);
    for seq in 1..=state.size {
        all.push(site.ledger().entry(seq).await.unwrap().unwrap());
    }
    let ended: HashSet<_> = all.iter().filter_map(|entry| Some(entry.begun?.seq)).collect();
    all.retain(|entry| !ended.contains(&entry.seq));
    assert!(site.find(Query::default()).await == all);

    let mut found = 0;
    for _ in 0..200 {
        let query = any_query(&mut random);
        let mut expected: Vec<_> = all.iter().filter(|entry| matches(&query, entry)).map(|entry| entry.seq).collect();
        if query.newest_first {
            expected.reverse();
        }
        expected.truncate(query.limit);
        let page: Vec<_> = site.ledger().query(&query).await.unwrap().iter().map(|entry| entry.seq).collect();
        assert_eq!(page, expected, "{query:?}");
        found += page.len();
    }
    assert!(found > 1000);

    for (from, to, step) in [(0, 100, 1), (13, 61, 12), (95, 200, 200)] {
        let counts = site.ledger().counts(minute(from)..minute(to), SignedDuration::from_mins(step)).await.unwrap();
        assert_eq!(counts.len(), (from..to).step_by(step as usize).count());
        for (count, start) in counts.iter().zip((from..).step_by(step as usize)) {
            let within = all.iter().filter(|entry| (minute(start)..minute(to.min(start + step))).contains(&entry.time));
            let calls =
                Outcome::ALL.map(|of| (of, within.clone().filter(|entry| entry.outcome == Some(of)).count() as u64));
            assert_eq!((count.start, &count.calls), (minute(start), &calls.into()));
        }
    }
    site.assert_intact().await;
}

async fn a_full_segment_is_indexed_without_being_asked_for(db: TestDatabase) {
    let site = Site::with_entries(db, 8300).await;
    let wait = async {
        while site.ledger().state().await.unwrap().indexed != 8192 {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), wait).await.unwrap();
    assert_eq!(site.calls_of(ALICE).await, Vec::from_iter((2..=8300).step_by(2)));
    let newest =
        site.find(Query { kind: Some(Kind::Call), newest_first: true, after: Some(7000), ..Query::default() }).await;
    assert_eq!(Vec::from_iter(newest.iter().map(|entry| entry.seq)), Vec::from_iter((7001..=8300).rev()));
    for seq in [2, 8192, 8193] {
        let found = site.find(Query { record: format!("Invoice:{seq}").parse().ok(), ..Query::default() }).await;
        assert!(matches!(&found[..], [entry] if entry.seq == seq));
    }
    site.assert_intact().await;
}

async fn a_page_is_whole_though_the_index_is_cleared_under_it(db: TestDatabase) {
    let site = Site::with_entries(db, 4).await;
    for invoices in [13..=16, 25..=28] {
        site.end_segment().await;
        site.fill(invoices).await;
    }
    site.back_up().await;
    for (newest_first, rebuilt) in [(true, 0), (true, 1), (false, 0), (false, 1)] {
        let query = Query { principal: Some(ALICE.into()), newest_first, ..Query::default() };
        let whole = site.ledger().query(&query).await.unwrap();
        assert_eq!(whole.len(), 6);
        // The query is held at each of its first waits in turn.
        for waits in 1..8 {
            let mut page = pin!(maybe_done(site.ledger().query(&query)));
            for _ in 0..waits {
                page.as_mut().now_or_never();
                site.ledger().state().await.unwrap();
            }
            site.db.run(&format!("DELETE FROM perpro_segment WHERE first_seq > {rebuilt}")).await;
            page.as_mut().await;
            assert_eq!(page.take_output().unwrap().unwrap(), whole, "{query:?} after {waits} waits");
            site.db
                .run("DELETE FROM perpro_segment; INSERT INTO perpro_segment SELECT * FROM perpro_segment_copy")
                .await;
        }
    }
}
