//! Records named by their ids, tested against filters in the database.

mod among;

use std::{collections::hash_map::Entry, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::{HashMap, HashMapExt};
use perpro_db::{Dialect, Type, Value};
use perpro_policy::{Filter, Kind, Name};
use serde_json::Value as Json;

use self::among::Among;
use crate::{
    Error, Query, Rewriter, Session, Shape,
    catalog::Column,
    condition::term::{can_hold, encode},
    key::{Naming, portable},
    writer::{Backed, Cell, Writer, columns},
};

/// The most ids that one query looks for.
const MAX_IDS: usize = 100_000;

/// How to hold the rows that are read, until the transaction ends. SQLite's writers need no lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lock {
    /// Not at all.
    None,
    /// Others cannot change them.
    Share,
    /// Others can neither change nor lock them.
    Update,
}

/// A record that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// Its id, as the ledger writes it.
    pub id: String,
    /// One for each filter, in order.
    pub verdicts: Vec<Verdict>,
}

/// What a filter says of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// Whether the record matches.
    pub holds: bool,
    /// The first permit that applies if it does, and otherwise the first forbid.
    pub rule: Option<Name>,
}

/// The record type, how the ids are bound, and the lock.
pub(crate) type CheckKey = (Name, Among, Lock);

/// A named rule of a filter, and the records that it applies to.
struct Rule<'a> {
    name: &'a Name,
    permits: bool,
    filter: Filter,
}

/// The ids to look for, each once.
struct Wanted {
    /// The first place of each id, by its text in the ledger.
    first: HashMap<String, usize>,
    /// Each later place of an id, with its first.
    repeats: Vec<(usize, usize)>,
    /// The parts of one key after those of another.
    parts: Vec<Value>,
}

impl Wanted {
    fn of(dialect: Dialect, key: &[Cell<'_>], ids: &[Json]) -> Self {
        let mut wanted = Self { first: HashMap::with_capacity(ids.len()), repeats: Vec::new(), parts: Vec::new() };
        let mut read = Vec::new();
        for (place, id) in ids.iter().enumerate() {
            let parts = id.as_array().map_or(std::slice::from_ref(id), Vec::as_slice);
            read.clear();
            read.extend(key.iter().zip(parts).map_while(|(cell, json)| part(dialect, cell.column, json)));
            let id = match read.as_mut_slice() {
                read if read.len() != key.len() || parts.len() != key.len() => continue,
                [(only, _)] => std::mem::take(only),
                read => perpro_policy::id_text(read.iter().map(|(text, _)| text)),
            };
            match wanted.first.entry(id) {
                Entry::Occupied(first) => wanted.repeats.push((place, *first.get())),
                Entry::Vacant(first) => {
                    first.insert(place);
                    wanted.parts.extend(read.drain(..).map(|(_, value)| value));
                }
            }
        }
        wanted
    }
}

impl Rewriter {
    /// Tests each of these records against each filter. A composite id is an array in key order. An id that names no
    /// record gives `None`, and so does one that is not written as the database would write it. It takes one
    /// query for each 100,000 ids.
    pub async fn check(
        &self,
        session: &mut impl Session,
        record_type: &str,
        filters: &[Arc<Filter>],
        ids: &[Json],
        lock: Lock,
    ) -> Result<Vec<Option<Found>>, Error> {
        let of = self.backed(record_type)?;
        let (key, naming) = (of.key("")?, Naming::of(of));
        let (dialect, width) = (of.table.dialect, key.len().max(1));
        let Wanted { first, repeats, parts } = Wanted::of(dialect, &key, ids);
        let rules: Vec<_> = filters.iter().map(|filter| rules(filter, true)).collect();

        let mut found: Vec<Option<Found>> = vec![None; ids.len()];
        for parts in parts.chunks(MAX_IDS * width) {
            let among = Among::of(parts.len() / width);
            let make = || self.check_query(of, filters, &rules, among, lock);
            let query = self.0.checks.get((of.record.name.clone(), among, lock), filters, make)?;
            for row in session.run(&query.with(&among.values(dialect, parts, width))?).await?.rows {
                let Some((key, codes)) = row.split_at_checked(naming.width()) else { continue };
                let (id, verdicts) = (naming.id(key), codes.iter().zip(&rules).map(|(code, it)| verdict(code, it)));
                match first.get(&id).and_then(|place| found.get_mut(*place)) {
                    // Where rows share an id, as in a view, each must match.
                    Some(Some(earlier)) => (earlier.verdicts.iter_mut().zip(verdicts))
                        .filter(|(_, next)| !next.holds)
                        .for_each(|(kept, next)| *kept = next),
                    Some(unseen) => *unseen = Some(Found { id, verdicts: verdicts.collect() }),
                    None => {}
                }
            }
        }
        for (place, earlier) in repeats {
            if let Ok([again, earlier]) = found.get_disjoint_mut([place, earlier]) {
                again.clone_from(earlier);
            }
        }
        Ok(found)
    }

    fn check_query(
        &self,
        of: Backed<'_>,
        filters: &[Arc<Filter>],
        rules: &[Vec<Rule<'_>>],
        among: Among,
        lock: Lock,
    ) -> Result<Query, Error> {
        let mut writer = self.writer(of.table.dialect);
        let alias = writer.alias();
        let key = of.key(&alias)?;
        let mut selected: Vec<_> = key.iter().map(|cell| portable(writer.dialect, cell)).collect();
        for (filter, rules) in filters.iter().zip(rules) {
            selected.push(code(&mut writer, of, &alias, filter, rules)?);
        }
        let among = among.condition(&mut writer, &key)?;
        let lock = writer.lock(lock, &alias);
        Ok(writer.finish(&format!("SELECT {} FROM {} {alias} WHERE {among}{lock}", columns(selected), of.name()), 0))
    }
}

/// Positive where the filter holds, and negative elsewhere. Its size is 2 for the first rule, and 1 for none.
fn code<'a>(
    writer: &mut Writer<'a>,
    of: Backed<'a>,
    alias: &str,
    filter: &Filter,
    rules: &[Rule<'_>],
) -> Result<String, Error> {
    let holds = writer.condition(of, alias, filter, Shape::Probe)?;
    let mut first = |permits: bool| {
        let mut cases = String::new();
        for (number, rule) in (2..).zip(rules).filter(|(_, rule)| rule.permits == permits) {
            cases += &format!(" WHEN {} THEN {number}", writer.condition(of, alias, &rule.filter, Shape::Probe)?);
        }
        Ok::<_, Error>(if cases.is_empty() { "1".to_owned() } else { format!("CASE{cases} ELSE 1 END") })
    };
    Ok(format!("CASE WHEN {holds} THEN {} ELSE -{} END", first(true)?, first(false)?))
}

fn verdict(code: &Value, rules: &[Rule<'_>]) -> Verdict {
    let code = code.as_i64().unwrap_or(-1);
    let index = usize::try_from(code.abs() - 2).ok();
    Verdict { holds: code > 0, rule: index.and_then(|index| rules.get(index)).map(|rule| rule.name.clone()) }
}

fn rules(filter: &Filter, permits: bool) -> Vec<Rule<'_>> {
    match filter {
        Filter::Rule(name, inner) => {
            let forbids = rules(inner, permits).into_iter().filter(|rule| permits && !rule.permits);
            [Rule { name, permits, filter: Filter::clone(inner) }].into_iter().chain(forbids).collect()
        }
        Filter::Not(filter) => rules(filter, !permits),
        Filter::And(parts) | Filter::Or(parts) => parts.iter().flat_map(|part| rules(part, permits)).collect(),
        Filter::Link(link, filter) => {
            let along = |rule: Rule<'_>| Filter::link(link.clone(), rule.filter);
            rules(filter, permits)
                .into_iter()
                .map(|rule| Rule { name: rule.name, permits: rule.permits, filter: along(rule) })
                .collect()
        }
        _ => Vec::new(),
    }
}

/// One part of an id: its text in the ledger, and the value to look for.
fn part(dialect: Dialect, column: &Column, json: &Json) -> Option<(String, Value)> {
    if let (Some(Kind::Long), Some(number)) = (column.kind(), json.as_i64()) {
        return Some((number.to_string(), number.into()));
    }
    let text = match json {
        Json::String(text) => text.clone(),
        Json::Number(_) | Json::Bool(_) => json.to_string(),
        _ => return None,
    };
    let Some(kind) = column.kind() else {
        let value = match column.ty {
            Type::Bytes => BASE64_STANDARD.decode(&text).ok()?.into(),
            // PostgreSQL would fail the whole query.
            Type::Float | Type::Decimal { .. } if dialect == Dialect::Postgres && text.parse::<f64>().is_err() => {
                return None;
            }
            _ => text.parse().map_or_else(|_| text.as_str().into(), Value::Integer),
        };
        return Some((text, value));
    };
    let value = perpro_policy::Value::parse(kind, &text).ok().filter(|value| can_hold(dialect, column, value))?;
    // Whoever acts on "007" may not take it for 7.
    Some((value.to_string(), encode(&value))).filter(|(written, _)| kind != Kind::Long || *written == text)
}
