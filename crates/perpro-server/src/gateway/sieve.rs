//! Keeping of a result only what its caller may see, in time that is linear in its size.

mod kind;
mod path;
mod raw;
mod read;
mod shape;
mod write;

use std::collections::BTreeMap;

use perpro::{Call, Denied, policy::action};
use perpro_sql::{Model, did_you_mean};
use serde_json::value::RawValue;

pub use self::read::Unfit;
use self::{
    kind::{Found, Kind},
    read::Tree,
    shape::{Claim, Shape},
    write::{Verdicts, Writer, as_object},
};
use crate::config::{OneOrMany, Returned, ReturnedType};

/// A tool's `returns` and `keep`.
#[derive(Default)]
pub struct Sieve {
    shape: Shape,
    kinds: Vec<Kind>,
}

impl Sieve {
    /// The error has the key that is at fault.
    pub fn new(
        returns: &BTreeMap<String, OneOrMany<Returned>>,
        keep: &[String],
        model: &Model,
    ) -> Result<Self, (&'static str, String)> {
        let mut sieve = Self::default();
        for (path, types) in returns {
            let claims = types.0.iter().map(|Returned(returned)| sieve.claim(returned, model));
            let added =
                claims.collect::<Result<Vec<_>, _>>().and_then(|claims| Ok(sieve.shape.add_records(path, &claims)?));
            added.map_err(|problem| ("returns", format!("{path}: {problem}")))?;
        }
        for path in keep {
            sieve.shape.add_kept(path).map_err(|problem| ("keep", format!("{path}: {problem}")))?;
        }
        Ok(sieve)
    }

    pub fn is_single(&self) -> bool {
        self.shape.is_single()
    }

    /// Whether its paths are written for a list at the top.
    pub fn is_list(&self) -> bool {
        self.shape.is_list()
    }

    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.kinds.iter().map(|kind| &*kind.name)
    }

    /// Filters `json`, which must be valid, to at most `limit` bytes, and has the call record what is left.
    pub async fn sift(&self, call: &Call, json: &str, limit: usize) -> Result<String, Unfit> {
        if self.shape.is_empty() {
            return Err(Unfit::Shape("its guard has none of `returns`, `keep` and `unscoped`".into()));
        }
        let tree = Tree::read(&self.shape, &self.kinds, json)?;
        if let Some(problem) = &tree.misfit {
            tracing::warn!(tool = call.tool(), %problem, "part of a result was left out");
        }
        let mut verdicts = Vec::with_capacity(self.kinds.len());
        for (kind, found) in self.kinds.iter().zip(&tree.found) {
            verdicts.push(judge(call, kind, found).await.map_err(Unfit::Denied)?);
        }
        let written = Writer::write(&tree.root, &self.kinds, &verdicts, json.len().min(limit)).ok_or(Unfit::Foreign)?;
        if written.json.len() > limit {
            return Err(Unfit::TooLarge);
        }
        // A result of kept parts alone has been checked too.
        call.record("", []);
        for (number, (kind, found)) in self.kinds.iter().zip(&tree.found).enumerate() {
            let shown = written.shown.iter().filter(|(of, _)| *of == number);
            let ids: Vec<_> = shown.filter_map(|(_, place)| found.get(*place)).map(Found::id_text).collect();
            if !call.guard().resources().is_empty() {
                ids.iter().for_each(|id| call.vouch(&kind.name, id));
            }
            call.record(&kind.name, ids);
        }
        Ok(written.json)
    }

    fn claim(&mut self, returned: &ReturnedType, model: &Model) -> Result<Claim, String> {
        let name = &returned.record_type;
        let record =
            model.record(name).ok_or_else(|| match did_you_mean(name, model.records().map(|it| &it.name)) {
                Some(meant) => format!("there is no record type `{name}`: did you mean `{meant}`?"),
                None => format!("there is no record type `{name}`: add [records.{name}]"),
            })?;
        let key = &record.shape.key;
        let id = match returned.id.0.len() {
            0 => key.iter().map(ToString::to_string).collect(),
            parts if parts == key.len() => returned.id.0.clone(),
            _ => return Err(format!("`id` needs one field for each part of the key: {}", key.join(", "))),
        };
        let kind = self.kinds.iter().position(|kind| kind.name == record.name).unwrap_or_else(|| {
            self.kinds.push(Kind::new(record));
            self.kinds.len() - 1
        });
        Ok(Claim { kind, id })
    }
}

/// All of some JSON, as an object on one line.
pub fn whole(json: &RawValue) -> String {
    let mut compact = String::with_capacity(json.get().len());
    raw::compact(json.get(), &mut compact);
    as_object(compact)
}

async fn judge(call: &Call, kind: &Kind, found: &[Found<'_>]) -> Result<Verdicts, Denied> {
    let actions: Vec<_> = [action::READ].into_iter().chain(kind.masks.iter().map(|mask| &*mask.action)).collect();
    if !kind.has_table {
        let apply = |action: &&str| {
            call.filter(&kind.name, action).map(|filter| found.iter().map(|it| filter.matches(it)).collect())
        };
        return actions.iter().map(apply).collect();
    }
    let ids: Vec<_> = found.iter().map(Found::id).collect();
    call.matching(&kind.name, &actions, &ids).await
}
