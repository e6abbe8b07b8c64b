//! A result, written again with only what one caller may see.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::{
    kind::{Kind, Mask},
    raw::{self, Cursor},
    read::{Member, Node},
    shape::Shape,
};

/// For each record of one type, whether it may be read, and then whether each mask's action is permitted on it.
pub type Verdicts = Vec<Vec<bool>>;

pub struct Writer<'a> {
    kinds: &'a [Kind],
    verdicts: &'a [Verdicts],
    pub json: String,
    /// The type and place of each record in `json`.
    pub shown: Vec<(usize, usize)>,
}

impl<'a> Writer<'a> {
    /// `None` if the result is about a record that is foreign or missing. It is always an object, as MCP's earlier
    /// revisions demand.
    pub fn write(root: &Node<'_>, kinds: &'a [Kind], verdicts: &'a [Verdicts], capacity: usize) -> Option<Self> {
        let mut writer = Self { kinds, verdicts, json: String::with_capacity(capacity), shown: Vec::new() };
        writer.node(root)?;
        writer.json = as_object(writer.json);
        Some(writer)
    }

    fn node(&mut self, node: &Node<'_>) -> Option<()> {
        match node {
            Node::Text(json) => raw::compact(json, &mut self.json),
            Node::Missing => return None,
            Node::List(shape, items) => self.members(shape, items, &[], ['[', ']'])?,
            Node::Object(shape, fields, places) => {
                let masks = self.admit(shape, places)?;
                self.members(shape, fields, &masks, ['{', '}'])?;
            }
        }
        Some(())
    }

    fn members(&mut self, shape: &Shape, members: &[Member<'_>], masks: &[&Mask], brackets: [char; 2]) -> Option<()> {
        let ([open, close], start) = (brackets, self.json.len());
        self.json.push(open);
        members.iter().try_for_each(|member| self.member(shape, member, masks))?;
        if self.json.ends_with(',') {
            self.json.pop();
        } else if shape.is_list_of_records() {
            // An upstream may write an empty object as `[]`, which would tell it from one that was emptied.
            self.json.replace_range(start.., shape.empty());
            return Some(());
        }
        self.json.push(close);
        Some(())
    }

    /// `None` if its parent cannot do without it.
    fn member(&mut self, parent: &Shape, member: &Member<'_>, masks: &[&Mask]) -> Option<()> {
        match member {
            Member::Fields(json) if masks.is_empty() => {
                raw::compact(json, &mut self.json);
                self.json.push(',');
                Some(())
            }
            Member::Fields(json) => {
                Cursor::new(json).fields().try_for_each(|(name, json)| self.one(Some(&name), &Node::Text(json), masks))
            }
            Member::One { name, node, has_records } if parent.is_repeated() || parent.is_record() => {
                let (written, shown) = (self.json.len(), self.shown.len());
                // An item that is there to hold records goes with the last of them, or the number of items would tell
                // of the others.
                let needs_record = parent.is_repeated() && *has_records;
                if self.one(name.as_ref(), node, masks).is_none() || (needs_record && self.shown.len() == shown) {
                    self.json.truncate(written);
                    self.shown.truncate(shown);
                }
                Some(())
            }
            Member::One { name, node, .. } => self.one(name.as_ref(), node, masks),
        }
    }

    fn one(&mut self, name: Option<&Cow<'_, str>>, node: &Node<'_>, masks: &[&Mask]) -> Option<()> {
        match name {
            Some(Cow::Borrowed(name)) => self.json.extend(["\"", name, "\":"]),
            Some(Cow::Owned(name)) => self.json.extend([&Json::from(&**name).to_string(), ":"]),
            None => {}
        }
        let is_masked = name.is_some_and(|name| masks.iter().any(|mask| mask.covers(name)));
        self.node(if is_masked { &Node::Text("null") } else { node })?;
        self.json.push(',');
        Some(())
    }

    /// Notes an object's records as shown, if they may be, and gives the masks that apply to them.
    fn admit(&mut self, shape: &Shape, places: &[usize]) -> Option<Vec<&'a Mask>> {
        let mut masks = Vec::new();
        for (claim, &place) in shape.claims.iter().zip(places) {
            let verdicts = self.verdicts.get(claim.kind)?;
            let permits = |action: usize| verdicts.get(action).and_then(|each| each.get(place)) == Some(&true);
            permits(0).then(|| self.shown.push((claim.kind, place)))?;
            let declared = self.kinds.get(claim.kind)?.masks.iter().zip(1..);
            masks.extend(declared.filter(|(_, action)| !permits(*action)).map(|(mask, _)| mask));
        }
        Some(masks)
    }
}

/// Puts JSON that is not an object under `result`.
pub fn as_object(json: String) -> String {
    if json.starts_with('{') { json } else { format!(r#"{{"result":{json}}}"#) }
}
