//! Where a result has records, and what else is kept of it.

use super::path::{self, Segment, Step};

/// One level of a result. What it does not name is dropped, except for the plain fields of a record.
#[derive(Default)]
pub struct Shape {
    /// Their steps are all of one sort, so that no value is reached in two ways.
    pub children: Vec<(Step, Shape)>,
    /// The records that an object here stands for. It is shown only if all of them may be.
    pub claims: Vec<Claim>,
    pub is_kept: bool,
    /// Whether there are records here or below.
    pub has_records: bool,
    /// Whether a path goes on from here with `.*`.
    is_map: bool,
}

#[derive(Clone)]
pub struct Claim {
    /// Which of the sieve's types.
    pub kind: usize,
    /// The fields that hold the id, in the key's order.
    pub id: Vec<String>,
}

type Added = Result<(), &'static str>;

impl Shape {
    /// Adds a path to records. Add these before any that is kept.
    pub fn add_records(&mut self, path: &str, claims: &[Claim]) -> Added {
        if claims.is_empty() {
            return Err("it names no record type");
        }
        self.add(&path::parse(path)?, claims)
    }

    pub fn add_kept(&mut self, path: &str) -> Added {
        if path == "$" {
            return Err("that is the whole result: say why it is safe with `unscoped`");
        }
        self.add(&path::parse(path)?, &[])
    }

    pub fn is_empty(&self) -> bool {
        !self.has_records && !self.is_kept && self.children.is_empty()
    }

    pub fn is_record(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Whether the result is about one record, without which there is nothing to give.
    pub fn is_single(&self) -> bool {
        self.is_record() || !self.is_repeated() && self.children.iter().any(|(_, child)| child.is_single())
    }

    /// Whether there may be any number of children.
    pub fn is_repeated(&self) -> bool {
        matches!(self.step(), Some(Step::Each | Step::Where(..)))
    }

    pub fn is_list_of_records(&self) -> bool {
        self.is_repeated() && self.has_records && !self.is_record()
    }

    pub fn takes_list(&self) -> bool {
        !self.is_record() && !matches!(self.step(), None | Some(Step::Name(_)))
    }

    /// Whether its paths are written for a list, though `[*]` takes an object too.
    pub fn is_list(&self) -> bool {
        self.takes_list() && !self.is_map
    }

    /// The JSON that has nothing here.
    pub fn empty(&self) -> &'static str {
        if self.is_list() { "[]" } else { "{}" }
    }

    /// The sort of step that leads to its children.
    pub fn step(&self) -> Option<&Step> {
        self.children.first().map(|(step, _)| step)
    }

    /// With no claims, what the path leads to is kept.
    fn add(&mut self, segments: &[Segment], claims: &[Claim]) -> Added {
        self.has_records |= !claims.is_empty();
        let Some((segment, rest)) = segments.split_first() else {
            self.claims.extend_from_slice(claims);
            self.is_kept |= claims.is_empty();
            return match self.is_kept && self.has_records {
                true => Err("it holds records that `returns` names, and would keep them all"),
                false => Ok(()),
            };
        };
        self.is_map |= segment.is_for_object;
        for step in &segment.steps {
            self.admit(step)?;
            if self.children.iter().all(|(known, _)| known != step) {
                self.children.push((step.clone(), Self::default()));
            }
            let mut children = self.children.iter_mut().filter(|(known, _)| known == step);
            children.try_for_each(|(_, child)| child.add(rest, claims))?;
        }
        Ok(())
    }

    fn admit(&self, step: &Step) -> Added {
        match (self.step().unwrap_or(step), step) {
            (Step::Name(_), Step::Name(_)) | (Step::Index(_), Step::Index(_)) | (Step::Each, Step::Each) => Ok(()),
            (Step::Where(one, _), Step::Where(other, _)) if one == other => Ok(()),
            _ => Err("at one place, paths may have names, indexes, `[*]` or filters on one field, but not a mix"),
        }
    }
}
