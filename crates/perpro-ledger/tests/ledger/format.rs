//! The committed samples are what is written today, and what was written stays readable.
//!
//! A change here breaks every ledger there is. If one is meant, write the samples with `PERPRO_WRITE_SAMPLES=1`.

use std::{env, fs, path::Path};

use jiff::Timestamp;
use perpro_ledger::{
    Call, Entry, Event, Head, Kind, Notice, Outcome, Phase, Pruned, Receipt, Redactor, Row, SigningKey,
    bundle::{Archive, Cover, Line, Reader},
    index::Builder,
    tree::Tree,
    verify::{Examined, Status, Trust, Verifier},
};
use serde_json::{Value as Json, json};

use crate::{head, key};

fn sample(name: &str, today: impl FnOnce() -> String) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledger/samples").join(name);
    if env::var_os("PERPRO_WRITE_SAMPLES").is_some() && !path.exists() {
        fs::write(&path, today()).unwrap();
    }
    fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn time() -> Timestamp {
    "2026-03-15T14:00:00.123456Z".parse().unwrap()
}

fn entries() -> Vec<Entry> {
    let (redactor, arguments) = (Redactor::default(), json!({ "cents": 500, "id": 6, "token": "hidden" }));
    let (records, partial) = ([("Invoice".into(), vec!["6".into()])].into(), [("Line".into(), 2000)].into());
    let (principal, agent, facts, metadata) =
        (Some("alice"), Some("assistant"), json!({ "total": "1.10" }), json!({ "ip": "::1" }));
    let call = Call {
        tool: "refund",
        action: Some("refund"),
        rule: "own",
        principal,
        agent,
        arguments: &arguments,
        ..Call::default()
    };
    let call =
        Call { facts: Some(&facts), metadata: metadata.as_object(), policy: Some("00ff"), delegations: &[1], ..call };
    let (phase, outcome) = (Phase::End(Receipt { seq: 4, time: time() }), Outcome::Allow);
    let (details, on) = (&json!({ "action": "refund" }), [("Invoice".into(), vec!["6".into()])].into());
    vec![
        Notice::Keys(head().state.keys).entry(),
        Notice::Policy("permit (principal, action, resource);".into()).entry(),
        Event { principal, agent, records: &on, details, ..Event::new(Kind::Delegation, "1") }.entry(&redactor),
        Call { phase: Phase::Begin, approval: Some(2), ..call }.entry(&redactor),
        Call { phase, outcome, records: &records, partial: &partial, ..call }.entry(&redactor),
        Call { outcome: Outcome::Error, parent: Some(call.id), cause: Some("it failed"), ..call }.entry(&redactor),
        Notice::Erased(vec![]).entry(),
        Notice::Restored { reason: "a disk failed".into(), abandoned: vec![head().checkpoint()] }.entry(),
        Notice::Pruned(Pruned { tree: Tree::default(), keys: vec![(1, head().state.keys)] }).entry(),
    ]
}

fn append_all() -> Vec<Row> {
    let mut head = head();
    entries().into_iter().map(|entry| head.append(entry, time(), &key("ledger"))).collect()
}

fn committed() -> Vec<Line> {
    let line = |row: &Row| serde_json::to_string(&Line::new(&row.as_ref()).unwrap()).unwrap() + "\n";
    let text = sample("entries.jsonl", || append_all().iter().map(line).collect());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn committed_head() -> Head {
    let mut head = head();
    committed().iter().for_each(|line| head.tree.push(line.row().leaf()));
    head
}

/// The bytes of a row, but for its salt and its call ids, which are random.
fn fixed(row: Row<&[u8]>) -> (i64, Option<u64>, String) {
    let mut text = String::from_utf8([row.header, row.personal.unwrap()].concat()).unwrap();
    let salt = serde_json::from_slice::<Json>(row.personal.unwrap()).unwrap()["salt"].as_str().map(String::from);
    for random in [salt, row.read().unwrap().id.filter(|id| id.len() == 32)].into_iter().flatten() {
        text = text.replace(&random, &"*".repeat(random.len()));
    }
    (row.time, row.begun, text)
}

#[test]
fn entries_are_written_as_they_were() {
    let today: Vec<_> = append_all().iter().map(|row| fixed(row.as_ref())).collect();
    assert_eq!(today, committed().iter().map(|line| fixed(line.row())).collect::<Vec<_>>());
}

#[test]
fn all_that_is_derived_from_them_is_as_it_was() {
    let (head, signer, mut builder) = (committed_head(), SigningKey::new(&key("signing")), Builder::new(1));
    committed().iter().for_each(|line| builder.push(&line.row(), line.row().view().as_ref()));
    let (stored, segment) = (head.seal(&key("ledger")), builder.finish());
    let end = head.checkpoint().sign(&signer);
    let today = json!({
        "public_key": signer.public().encode(&head.state.keys.origin),
        "cover": Cover { checkpoint: end.clone(), proved: 0, archive: Some(Archive { start: None, end }) },
        "head": [hex::encode(stored.peaks), String::from_utf8(stored.state).unwrap(), hex::encode(stored.mac)],
        "counts": hex::encode(segment.counts),
        "buckets": segment.buckets.iter().map(hex::encode).collect::<Vec<_>>().join(","),
        "read": committed().iter().map(|line| json!(line.row().read().unwrap()).to_string()).collect::<Vec<_>>(),
    });
    let text = sample("derived.json", || format!("{today:#}\n"));
    assert_eq!(today, serde_json::from_str::<Json>(&text).unwrap());
}

#[test]
fn seams_are_as_they_were() {
    let lines = committed();
    // The call that begins at 4 ends at 5.
    let seams = [&lines[..4], &lines[4..]].map(|lines| {
        let mut builder = Builder::new(lines[0].row().seq);
        lines.iter().for_each(|line| builder.push(&line.row(), line.row().view().as_ref()));
        hex::encode(builder.finish().seam) + "\n"
    });
    assert_eq!(seams.concat(), sample("seams.txt", || seams.concat()));
}

#[test]
fn a_row_is_searched_alike_whether_or_not_it_has_the_written_form() {
    let view = |header: &[u8], personal: &[u8]| {
        format!("{:?}", Row { header, personal: Some(personal), ..Row::default() }.view())
    };
    // A space in front changes nothing in JSON, and is not how Perpro writes it.
    let spaced = |json: &[u8]| [b" ", json].concat();
    for line in committed() {
        let (header, personal) = (line.row().header, line.row().personal.unwrap());
        assert!(line.row().view().is_some());
        for changed in changes(header) {
            assert_eq!(view(&changed, personal), view(&spaced(&changed), personal));
        }
        for changed in changes(personal) {
            assert_eq!(view(header, &changed), view(header, &spaced(&changed)));
        }
    }
}

/// The text with something put in at each place, and with each byte left out.
fn changes(json: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let texts = ["", " ", "\"", "\\", "\\n", "\n", "é", "1", "}", r#","tool":"x""#, r#","agent":null"#];
    let added =
        (0..=json.len()).flat_map(move |at| texts.map(|text| [&json[..at], text.as_bytes(), &json[at..]].concat()));
    added.chain((0..json.len()).map(|at| [&json[..at], &json[at + 1..]].concat()))
}

#[test]
fn the_samples_verify_with_the_key_and_as_an_archive() {
    let (keys, head, signer) = ([key("ledger")], committed_head(), SigningKey::new(&key("signing")));
    let mut verifier = Verifier::new(Trust::default(), None, 10);
    committed().iter().for_each(|line| verifier.push(Examined::new(&line.row(), line.row().view(), &keys)));
    assert_eq!(verifier.finish(Some(&head.seal(&keys[0])), &keys).status, Status::Intact);

    let derived: Json = serde_json::from_str(&sample("derived.json", String::new)).unwrap();
    let trust = Trust { signers: vec![signer.public()], ..Trust::default() };
    let mut reader = Reader::new(serde_json::from_value(derived["cover"].clone()).unwrap(), trust, 10);
    committed().iter().for_each(|line| reader.push(line));
    assert_eq!(reader.finish().covered, Some(1..=9));
}
