//! One pass over a result, which takes apart only the levels that a path goes through.

use std::borrow::Cow;

use perpro::Denied;
use serde_json::Value as Json;

use super::{
    kind::{Found, Kind},
    path::Step,
    raw::{self, Cursor},
    shape::Shape,
};
use crate::gateway::fault::Fault;

/// The most records that a result may have before it is filtered.
const MAX_RECORDS: usize = 100_000;

/// The part of a result that may be shown to somebody.
pub struct Tree<'a> {
    pub root: Node<'a>,
    /// The records of each type.
    pub found: Vec<Vec<Found<'a>>>,
    /// What was wrong with the first part that was left out for not fitting.
    pub misfit: Option<Problem>,
}

pub enum Node<'a> {
    Text(&'a str),
    /// No record, where there could be one.
    Missing,
    List(&'a Shape, Vec<Member<'a>>),
    /// For each of the shape's claims, it has the record's place among those of its type.
    Object(&'a Shape, Vec<Member<'a>>, Vec<usize>),
}

pub enum Member<'a> {
    /// The text of some plain fields of a record, one after another.
    Fields(&'a str),
    /// An item, or a field and its name, which is borrowed only if it has no escapes.
    One { name: Option<Cow<'a, str>>, node: Node<'a>, has_records: bool },
}

/// How a result does not fit, in the config's words and never the result's.
pub type Problem = Cow<'static, str>;

/// Why there is no result to give.
pub enum Unfit {
    Shape(Problem),
    /// The record that it is about is foreign or missing.
    Foreign,
    TooLarge,
    Denied(Denied),
    Fault(Fault),
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    kinds: &'a [Kind],
    found: Vec<Vec<Found<'a>>>,
    records: usize,
    /// All the fields so far of the records that are being read, the innermost last.
    fields: Vec<(Cow<'a, str>, &'a str)>,
    misfit: Option<Problem>,
}

impl<'a> Tree<'a> {
    /// `json` must be valid.
    pub fn read(shape: &'a Shape, kinds: &'a [Kind], json: &'a str) -> Result<Self, Unfit> {
        let found = kinds.iter().map(|_| Vec::new()).collect();
        let mut reader =
            Reader { cursor: Cursor::new(json), kinds, found, records: 0, fields: Vec::new(), misfit: None };
        let root = reader.node(shape, false).map_err(Unfit::Shape)?;
        let tree = Self { root, found: reader.found, misfit: reader.misfit };
        if reader.records > MAX_RECORDS { Err(Unfit::TooLarge) } else { Ok(tree) }
    }
}

/// `is_private` says that a value is inside a list or a record, so that it may be somebody else's. If it does not fit,
/// it is left out. To refuse the result would tell that it exists.
impl<'a> Reader<'a> {
    /// Passes the whole value, even if it does not fit.
    fn node(&mut self, shape: &'a Shape, is_private: bool) -> Result<Node<'a>, Problem> {
        let is_private = is_private || shape.is_repeated() || shape.is_record();
        match (self.cursor.peek(), shape.step()) {
            _ if shape.is_kept => Ok(Node::Text(self.cursor.value())),
            (Some(b'{'), None | Some(Step::Name(_) | Step::Each | Step::Where(..))) => self.object(shape, is_private),
            (Some(b'['), Some(Step::Index(_))) if shape.takes_list() => self.tuple(shape, is_private),
            (Some(b'['), _) if shape.takes_list() => self.list(shape),
            _ => match self.cursor.value() {
                "null" => self.nothing(shape),
                json if json.starts_with('[') => Err("a path meets a list, and has no `[*]` there".into()),
                _ => Err("a path meets a value of another type".into()),
            },
        }
    }

    fn list(&mut self, shape: &'a Shape) -> Result<Node<'a>, Problem> {
        let mut items = Vec::new();
        self.cursor.enter();
        while self.cursor.has_more() {
            match self.child(shape, |_| false) {
                Some(child) => items.extend(self.member(None, child, true)?),
                None => drop(self.cursor.value()),
            }
        }
        Ok(Node::List(shape, items))
    }

    /// A list whose items are named by their indexes. Nulls keep them in their places.
    fn tuple(&mut self, shape: &'a Shape, is_private: bool) -> Result<Node<'a>, Problem> {
        let (mut items, mut has_more) = (Vec::new(), true);
        self.cursor.enter();
        for index in 0..=u8::MAX {
            has_more = has_more && self.cursor.has_more();
            let child = self.child(shape, |step| *step == Step::Index(index));
            let mut item = None;
            match child {
                _ if !has_more => {}
                Some(child) => item = self.member(None, child, is_private)?,
                None => drop(self.cursor.value()),
            }
            if let Some(child) = child.filter(|child| child.has_records && item.is_none()) {
                item = Some(self.absent(None, child, is_private)?);
            }
            if let Some(item) = item {
                items.resize_with(index.into(), || Member::plain(None, "null"));
                items.push(item);
            }
        }
        while has_more && self.cursor.has_more() {
            self.cursor.value();
        }
        Ok(Node::List(shape, items))
    }

    fn object(&mut self, shape: &'a Shape, is_private: bool) -> Result<Node<'a>, Problem> {
        let outer = self.fields.len();
        let read = self.members(shape, is_private).and_then(|members| Ok((members, self.claim(shape, outer)?)));
        self.fields.truncate(outer);
        let (mut members, places) = read?;
        for (step, child) in shape.children.iter().filter(|(_, child)| child.has_records) {
            let Step::Name(name) = step else { continue };
            if !is_private && members.iter().any(|member| member.is_named(name)) {
                continue;
            }
            // It goes last either way, or its place would tell a list that was emptied from one that was left out.
            let last = members.extract_if(.., |member| member.is_named(name)).last();
            members.push(last.map_or_else(|| self.absent(Some(name), child, is_private), Ok)?);
        }
        Ok(Node::Object(shape, members, places))
    }

    fn members(&mut self, shape: &'a Shape, is_private: bool) -> Result<Vec<Member<'a>>, Problem> {
        let (mut members, mut run, mut fits) = (Vec::with_capacity(1), None, true);
        self.cursor.enter();
        while self.cursor.has_more() {
            let (start, name, value) = (self.cursor.mark(), self.cursor.name(), self.cursor.mark());
            let run_start = run.take();
            fits &= !shape.is_list_of_records() || self.may_be_item(shape);
            let Some(name) = name else {
                self.cursor.value();
                continue;
            };
            if let Some(child) = self.child(shape, |step| matches!(step, Step::Name(it) if *it == name)) {
                members.extend(self.member(Some(name.clone()), child, is_private)?);
            } else if raw::has_object(self.cursor.value()) || !shape.is_record() {
                // It is never shown, though a record's attributes are still read from it.
            } else if let Cow::Owned(_) = name {
                members.push(Member::plain(Some(name.clone()), self.cursor.since(value)));
            } else {
                members.pop_if(|_| run_start.is_some());
                members.push(Member::Fields(self.cursor.since(*run.insert(run_start.unwrap_or(start)))));
            }
            if shape.is_record() {
                self.fields.push((name, self.cursor.since(value)));
            }
        }
        if fits { Ok(members) } else { Err("a path meets one object, and has `[*]` or `.*` there".into()) }
    }

    /// Whether the next value could be an item of a map. If not, the object is a record, a wrapper or an error, and
    /// what is nested in it must not be taken for records.
    fn may_be_item(&mut self, map: &Shape) -> bool {
        match self.cursor.peek() {
            Some(b'[') => map.children.iter().any(|(_, child)| child.takes_list()),
            first => matches!(first, Some(b'{' | b'n')),
        }
    }

    fn member(
        &mut self,
        name: Option<Cow<'a, str>>,
        shape: &'a Shape,
        is_private: bool,
    ) -> Result<Option<Member<'a>>, Problem> {
        match self.node(shape, is_private) {
            Ok(node) => Ok(Some(Member::One { name, node, has_records: shape.has_records })),
            Err(problem) if is_private => {
                self.misfit.get_or_insert(problem);
                Ok(None)
            }
            Err(problem) => Err(problem),
        }
    }

    /// What stands for a field or an item that should hold records, and is not there.
    fn absent(&mut self, name: Option<&'a str>, shape: &'a Shape, is_private: bool) -> Result<Member<'a>, Problem> {
        if !is_private && !shape.is_single() {
            return Err(name.map_or("a list is too short".into(), |name| format!("it has no `{name}`").into()));
        }
        // A name from the config may need escapes.
        let name = name.map(|name| name.to_owned().into());
        Ok(Member::One { name, node: self.nothing(shape)?, has_records: true })
    }

    /// What stands for null. Where records could be, it looks just as if all of them had been dropped.
    fn nothing(&mut self, shape: &'a Shape) -> Result<Node<'a>, Problem> {
        if !shape.has_records {
            return Ok(Node::Text("null"));
        } else if shape.is_single() {
            return Ok(Node::Missing);
        }
        let cursor = std::mem::replace(&mut self.cursor, Cursor::new(shape.empty()));
        let node = self.node(shape, true);
        self.cursor = cursor;
        node
    }

    /// The shape of the value that comes next, if a path leads to it.
    fn child(&self, shape: &'a Shape, is_it: impl Fn(&Step) -> bool) -> Option<&'a Shape> {
        let tag = if let Step::Where(field, _) = shape.step()? { self.look_ahead(field) } else { None };
        let leads_here = |step: &Step| match step {
            Step::Each => true,
            Step::Where(_, value) => tag.as_ref() == Some(value),
            Step::Name(_) | Step::Index(_) => is_it(step),
        };
        shape.children.iter().find(|(step, _)| leads_here(step)).map(|(_, child)| child)
    }

    /// A field of the object that comes next.
    fn look_ahead(&self, field: &str) -> Option<Json> {
        let mut cursor = self.cursor.clone();
        cursor.peek().filter(|first| *first == b'{')?;
        cursor.enter();
        only(cursor.fields(), field).ok()??.parse().ok()
    }

    /// Reads the records that the fields after `outer` make.
    fn claim(&mut self, shape: &Shape, outer: usize) -> Result<Vec<usize>, Problem> {
        let fields = self.fields.get(outer..).unwrap_or_default();
        let field = |name: &str| only(fields.iter().map(|(name, json)| (name, *json)), name);
        let mut places = Vec::with_capacity(shape.claims.len());
        for claim in &shape.claims {
            self.records += 1;
            let of_kind = self.kinds.get(claim.kind).zip(self.found.get_mut(claim.kind));
            let (kind, found) = of_kind.filter(|_| self.records <= MAX_RECORDS).ok_or("it has too many records")?;
            places.push(found.len());
            found.push(kind.read(&claim.id, field)?);
        }
        Ok(places)
    }
}

impl<'a> Member<'a> {
    fn plain(name: Option<Cow<'a, str>>, json: &'a str) -> Self {
        Self::One { name, node: Node::Text(json), has_records: false }
    }

    fn is_named(&self, wanted: &str) -> bool {
        matches!(self, Self::One { name: Some(name), .. } if name == wanted)
    }
}

/// Readers disagree on which of two fields of one name counts, so neither does.
fn only<'a>(fields: impl Iterator<Item = (impl AsRef<str>, &'a str)>, name: &str) -> Result<Option<&'a str>, String> {
    let mut named = fields.filter(|(field, _)| field.as_ref() == name).map(|(_, json)| json);
    match (named.next(), named.next()) {
        (json, None) => Ok(json),
        _ => Err(format!("`{name}` is repeated")),
    }
}
