//! Records named by their ids, tested against filters in the database.

mod among;
mod wanted;

use std::sync::Arc;

use perpro_db::Value;
use perpro_policy::{Filter, Name};
use serde_json::Value as Json;

use self::{among::Among, wanted::Wanted};
use crate::{
    Error, Query, Rewriter, Session, Shape,
    key::{Naming, portable},
    writer::{Backed, Writer, columns},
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

/// What the database says of some ids.
struct Tested {
    wanted: Wanted,
    /// For each distinct id that has a row, where its codes begin.
    rows: Vec<Option<usize>>,
    /// A [`code`] for each filter, row after row.
    codes: Vec<i64>,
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
        let rules: Vec<_> = filters.iter().map(|filter| rules(filter, true)).collect();
        let tested = self.test(session, record_type, filters, ids, lock).await?;
        let mut names = vec![None; tested.rows.len()];
        for (id, number) in &tested.wanted.numbers {
            names.get_mut(*number).into_iter().for_each(|name| *name = Some(id));
        }
        let found = |number: usize| {
            let verdicts = tested.codes(number)?.iter().zip(&rules).map(|(code, rules)| verdict(*code, rules));
            Some(Found { id: names.get(number)?.as_ref()?.to_string(), verdicts: verdicts.collect() })
        };
        Ok(tested.wanted.given.iter().map(|number| number.and_then(found)).collect())
    }

    /// For each filter, whether each id names a record that matches it. It is [`check`](Self::check) with less to say,
    /// and faster for that.
    pub async fn matching(
        &self,
        session: &mut impl Session,
        record_type: &str,
        filters: &[Arc<Filter>],
        ids: &[Json],
    ) -> Result<Vec<Vec<bool>>, Error> {
        let tested = self.test(session, record_type, filters, ids, Lock::None).await?;
        let holds = |filter: usize| {
            let code = |number: &Option<usize>| tested.codes((*number)?)?.get(filter);
            tested.wanted.given.iter().map(|number| code(number).is_some_and(|code| *code > 0)).collect()
        };
        Ok((0..filters.len()).map(holds).collect())
    }

    async fn test(
        &self,
        session: &mut impl Session,
        record_type: &str,
        filters: &[Arc<Filter>],
        ids: &[Json],
        lock: Lock,
    ) -> Result<Tested, Error> {
        let of = self.backed(record_type)?;
        let (dialect, naming) = (of.table.dialect, Naming::of(of));
        let (wanted, width) = (Wanted::of(dialect, &of.key("")?, ids), naming.width().max(1));
        let (mut rows, mut codes) = (vec![None; wanted.numbers.len()], Vec::new());
        for parts in wanted.parts.chunks(MAX_IDS * width) {
            let among = Among::of(parts.len() / width);
            let make = || self.check_query(of, filters, among, lock);
            let query = self.0.checks.get((of.record.name.clone(), among, lock), filters, make)?;
            for row in session.run(&query.with(&among.values(dialect, parts, width))?).await?.rows {
                let Some((key, next)) = row.split_at_checked(width) else { continue };
                let next = (0..filters.len()).map(|filter| next.get(filter).and_then(Value::as_i64).unwrap_or(-1));
                match wanted.numbers.get(&naming.identify(key)).and_then(|number| rows.get_mut(*number)) {
                    // Where rows share an id, as in a view, each must match.
                    Some(Some(start)) => (codes.iter_mut().skip(*start).zip(next))
                        .filter(|(_, next)| *next <= 0)
                        .for_each(|(kept, next)| *kept = next),
                    Some(unseen) => {
                        *unseen = Some(codes.len());
                        codes.extend(next);
                    }
                    None => {}
                }
            }
        }
        Ok(Tested { wanted, rows, codes })
    }

    fn check_query(&self, of: Backed<'_>, filters: &[Arc<Filter>], among: Among, lock: Lock) -> Result<Query, Error> {
        let mut writer = self.writer(of.table.dialect);
        let alias = writer.alias();
        let key = of.key(&alias)?;
        let mut selected: Vec<_> = key.iter().map(|cell| portable(writer.dialect, cell)).collect();
        for filter in filters {
            selected.push(code(&mut writer, of, &alias, filter, &rules(filter, true))?);
        }
        let among = among.condition(&mut writer, &key)?;
        let lock = writer.lock(lock, &alias);
        Ok(writer.finish(&format!("SELECT {} FROM {} {alias} WHERE {among}{lock}", columns(selected), of.name()), 0))
    }
}

impl Tested {
    /// The codes from those of a distinct id on, if it has a row.
    fn codes(&self, number: usize) -> Option<&[i64]> {
        self.codes.get((*self.rows.get(number)?)?..)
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

fn verdict(code: i64, rules: &[Rule<'_>]) -> Verdict {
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
