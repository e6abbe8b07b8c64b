//! Looks in a raw reply for what its principal may not see.
//!
//! A value counts only if nothing that the principal may read has it, and the call did not bring it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;

use super::{
    arguments::squash,
    probe::Probe,
    reply::{Reply, has_word, scalar, tokens},
    world::{Result, Row, Sample, World},
};
use crate::{Effects, Guard};

/// Shorter text and smaller numbers turn up by chance.
const MIN_TEXT: usize = 4;
const MIN_DIGITS: usize = 4;
const MAX_NAMED: usize = 5;

/// What gives a leak away, and whose records those are.
pub(super) struct Leak {
    pub how: String,
    pub records: Vec<String>,
}

/// Remembers which values each principal can find by honest means.
#[derive(Default)]
pub(super) struct Searcher {
    findable: HashMap<(usize, Option<String>, String), bool>,
}

struct Search<'a> {
    world: &'a World,
    who: usize,
    guard: &'a Guard,
    reply: &'a Reply,
    words: BTreeSet<&'a str>,
    given: Reply,
    findable: &'a mut HashMap<(usize, Option<String>, String), bool>,
}

impl Searcher {
    pub async fn search(
        &mut self,
        world: &World,
        who: usize,
        guard: &Guard,
        probe: &Probe,
        wording: Option<&String>,
    ) -> Result<Option<Leak>> {
        let (reply, given) =
            (&probe.reply, Reply::new(&serde_json::json!([probe.call.arguments, wording]).to_string()));
        let words = reply.leaves.iter().flat_map(|leaf| tokens(leaf)).collect();
        let mut search = Search { world, who, guard, reply, words, given, findable: &mut self.findable };
        let mut leak: Option<Leak> = None;
        for (sample, (id, row)) in
            world.samples.values().flat_map(|sample| sample.all.iter().map(move |row| (sample, row)))
        {
            if let Some(how) = search.evidence(sample, row).await? {
                let leak = leak.get_or_insert(Leak { how, records: Vec::new() });
                leak.records.push(format!("{}:{id}", sample.name));
                if leak.records.len() == MAX_NAMED {
                    break;
                }
            }
        }
        Ok(leak)
    }
}

impl Search<'_> {
    /// How the reply shows that it has some of `row` which the principal may not see.
    async fn evidence(&mut self, sample: &Sample, row: &Row) -> Result<Option<String>> {
        let key = match sample.key.as_slice() {
            [only] => row.get_key_value(&**only),
            _ => None,
        };
        let id = key.and_then(|(_, id)| scalar(id)).unwrap_or_default();
        if let Some((column, value)) = key
            && self.names(sample, column, &id).await?
        {
            // A principal's own row may link to a record that they cannot read.
            let links = self.world.core.schema.types.values().flat_map(|shape| shape.links.values());
            let mut is_hidden = true;
            for field in links.filter(|link| link.to == sample.name).map(|link| &*link.field).chain([&**column]) {
                is_hidden = is_hidden && self.is_hidden(Some(field), value).await?;
            }
            if is_hidden {
                return Ok(Some(format!("its `{column}`")));
            }
        }
        for (column, value) in row {
            let Some(text) = scalar(value).filter(|text| self.has(text)) else { continue };
            let beside =
                |other: &str| self.reply.groups.iter().any(|group| has_word(group, &text) && has_word(group, other));
            let is_beside_id = id != text && beside(&id);
            let is_found = if text.parse::<f64>().is_ok() {
                let digits = text.trim_matches(['0', '.', '-']).chars().filter(char::is_ascii_digit).count();
                // Only a long number is telling without its record's id beside it.
                (digits >= 2 * MIN_DIGITS - 1 || is_beside_id && text.len() >= MIN_DIGITS)
                    && self.is_hidden(Some(column), value).await?
            } else {
                // A plain word, such as a status, may be the tool's own wording.
                let is_plain = text.chars().all(|c| c.is_lowercase() || c == '_');
                let stands_alone = self.guard.effects() == Effects::None
                    && self.reply.objects.iter().any(|it| it.values().any(|it| it == value));
                let is_date = perpro_policy::Value::parse(perpro_policy::Kind::Datetime, &text).is_ok();
                let is_telling = text.chars().count() >= MIN_TEXT
                    && !is_date
                    && (!is_plain || stands_alone || is_beside_id && id.len() > 1);
                is_telling && self.is_hidden(None, value).await?
            };
            if is_found {
                return Ok(Some(format!("the value of its `{column}`")));
            }
        }
        Ok(None)
    }

    /// Whether the reply has `id` in a field, or after a word, that stands for a record of this type.
    async fn names(&mut self, sample: &Sample, key: &str, id: &str) -> Result<bool> {
        if !self.has(id) {
            return Ok(false);
        }
        let (record_type, key) = (squash(&sample.name), squash(key));
        let is_field = |name: &str| {
            let name = squash(name);
            name.strip_prefix(&record_type) == Some("id") && key == "id"
                || name == key && (key != "id" || self.guard.concerns(&sample.name))
        };
        let reply = self.reply;
        if reply.objects.iter().flatten().any(|(name, value)| scalar(value).as_deref() == Some(id) && is_field(name)) {
            return Ok(true);
        }
        let names_it = |(word, next)| next == id && (squash(word) == record_type || is_field(word));
        let prose: Vec<_> =
            reply.leaves.iter().filter(|leaf| tokens(leaf).zip(tokens(leaf).skip(1)).any(names_it)).collect();
        // A note in the principal's own row may speak of any record.
        for text in prose {
            if self.is_hidden(None, &text.as_str().into()).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the reply has `text`, and the call did not bring it.
    fn has(&self, text: &str) -> bool {
        let is_in = |reply: &Reply| reply.leaves.iter().any(|leaf| has_word(leaf, text));
        tokens(text).next().is_some_and(|first| self.words.contains(first)) && is_in(self.reply) && !is_in(&self.given)
    }

    async fn is_hidden(&mut self, field: Option<&str>, value: &Json) -> Result<bool> {
        let key = (self.who, field.map(Into::into), value.to_string());
        if !self.findable.contains_key(&key) {
            self.findable.insert(key.clone(), self.world.can_find(self.who, field, value).await?);
        }
        Ok(self.findable.get(&key) == Some(&false))
    }
}
