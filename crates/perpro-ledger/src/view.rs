//! The fields of an entry that are searched, read without copying them.

mod quick;

use std::{borrow::Cow, collections::BTreeMap, ops::Deref};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{Kind, Notice, Outcome, Row, index::Term};

/// The fields of a row that queries, the index and verification go by.
#[derive(Debug)]
pub struct View<'a> {
    pub(crate) header: Header<'a>,
    personal: Personal<'a>,
    is_erased: bool,
}

/// What the two entries of a call with effects have in common.
#[derive(Debug)]
pub struct Beginning {
    id: Option<String>,
    /// The tool, the principal and the agent, unless they were erased.
    names: Option<[Option<String>; 3]>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Header<'a> {
    pub kind: Kind,
    #[serde(borrow)]
    id: Option<Text<'a>>,
    #[serde(default)]
    begin: bool,
    pub begun_at: Option<i64>,
    tool: Option<Text<'a>>,
    pub outcome: Option<Outcome>,
    rule: Option<Text<'a>>,
    #[serde(default)]
    partial: BTreeMap<Text<'a>, u64>,
    pub notice: Option<Box<Notice>>,
}

#[derive(Debug, Default, Deserialize)]
struct Personal<'a> {
    #[serde(borrow)]
    principal: Option<Text<'a>>,
    agent: Option<Text<'a>>,
    tool: Option<Text<'a>>,
    #[serde(default)]
    records: BTreeMap<Text<'a>, Vec<Text<'a>>>,
}

/// Serde borrows a `Cow` only when it is a field of its own.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Row<&'a [u8]> {
    /// Its searched fields, unless it cannot be read.
    pub fn view(&self) -> Option<View<'a>> {
        let header = parse(self.header, quick::header)?;
        let personal = match self.personal {
            Some(personal) => parse(personal, quick::personal)?,
            None => Personal::default(),
        };
        Some(View { header, personal, is_erased: self.personal.is_none() })
    }

    /// What the ledger recorded about itself in it.
    pub fn notice(&self) -> Option<Notice> {
        parse(self.header, quick::header)?.notice.map(|notice| *notice)
    }
}

#[inline]
fn parse<'a, T: Deserialize<'a>>(json: &'a [u8], quick: impl Fn(&'a str) -> Option<T>) -> Option<T> {
    let json = str::from_utf8(json).ok()?;
    quick(json).or_else(|| serde_json::from_str(json).ok())
}

impl Beginning {
    /// A number that only the same call, begun at the same position, has too.
    pub(crate) fn digest(&self, seq: u64) -> u64 {
        let json = serde_json::to_vec(&(seq, &self.id, &self.names)).unwrap_or_default();
        u64::from_be_bytes(Sha256::digest(json).first_chunk().copied().unwrap_or_default())
    }
}

impl View<'_> {
    /// What its end must repeat, if it is the entry written before an effect.
    pub fn beginning(&self) -> Option<Beginning> {
        self.header.begin.then(|| self.call())
    }

    /// What it repeats of its beginning, if it is the end of a call.
    pub(crate) fn end(&self) -> Option<Beginning> {
        self.header.begun_at.map(|_| self.call())
    }

    /// Whether it is the end of that call. Pointing at an entry is not enough to take its place in a query.
    pub fn ends(&self, Beginning { id, names }: &Beginning) -> bool {
        self.header.begun_at.is_some()
            && self.header.id.as_deref() == id.as_deref()
            && names.as_ref().is_none_or(|names| names.each_ref().map(Option::as_deref) == self.names())
    }

    /// Whether the entry can be found by any of these terms.
    pub fn has_any(&self, terms: &[Term<'_>]) -> bool {
        let mut has = false;
        self.each_term(|term| has |= terms.contains(&term));
        has
    }

    /// Gives everything that the entry can be found by.
    #[inline]
    pub(crate) fn each_term(&self, mut take: impl FnMut(Term<'_>)) {
        let Self { header, personal, .. } = self;
        take(Term::Kind(header.kind));
        header.id.iter().filter(|_| header.kind != Kind::Call).for_each(|id| take(Term::Id(id)));
        self.tool().into_iter().for_each(|tool| take(Term::Tool(tool)));
        header.outcome.into_iter().for_each(|outcome| take(Term::Outcome(outcome)));
        header.rule.iter().for_each(|rule| take(Term::Rule(rule)));
        personal.principal.iter().for_each(|principal| take(Term::Principal(principal)));
        personal.agent.iter().for_each(|agent| take(Term::Agent(agent)));
        header.partial.keys().for_each(|name| take(Term::Partial(name)));
        for (name, ids) in &personal.records {
            take(Term::Type(name));
            ids.iter().for_each(|id| take(Term::Record(name, id)));
        }
    }

    fn call(&self) -> Beginning {
        let names = (!self.is_erased).then(|| self.names().map(|name| name.map(Into::into)));
        Beginning { id: self.header.id.as_deref().map(Into::into), names }
    }

    fn tool(&self) -> Option<&str> {
        self.header.tool.as_deref().or(self.personal.tool.as_deref())
    }

    fn names(&self) -> [Option<&str>; 3] {
        [self.tool(), self.personal.principal.as_deref(), self.personal.agent.as_deref()]
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
