//! Inserts, updates and deletes.
//!
//! A write finds its rows with a scoped read, locks and checks them, changes exactly those, and checks what it left.

mod audit;
mod change;
mod confined;
mod direct;
mod insert;
mod parse;
mod rows;
mod steps;

use std::collections::HashSet;

use perpro_db::Dialect;
use perpro_policy::{Name, action};

pub(crate) use self::steps::Step;
use self::steps::Steps;
use crate::{
    Error, MAX_CHANGED, Query, Records, Scope, Session, Statement, StatementKind, Written,
    key::{Key, Naming},
    model::{Model, Reference},
    scope::Need,
    template::Template,
    writer::Backed,
};

pub(crate) struct Write {
    pub target: Name,
    /// The statement's name for the target.
    alias: String,
    /// The sources of every piece of the changing statement. Its text is that statement's `WITH` clause.
    pieces: Template,
    form: Form,
    /// The `RETURNING` clause, as a read.
    returning: Option<Targeted>,
    /// The same clause as a list, if it only names columns that have no mask.
    returned_columns: Option<String>,
}

enum Form {
    Insert(Insert),
    Update { find: Targeted, set: Set, joined: Option<Joined> },
    Delete { find: Targeted },
}

/// A read, and which of its sources is the target.
struct Targeted {
    template: Template,
    source: usize,
}

/// A list of assignments.
struct Set {
    sql: String,
    columns: Vec<String>,
    /// The actions that unmask the columns which it reads. It sees the table itself, so they must be permitted.
    unmasks: Vec<Name>,
}

/// The `FROM` of an update.
struct Joined {
    tables: String,
    condition: String,
    /// The parts of the condition that only say that two tables' columns are equal.
    equalities: Vec<String>,
}

struct Insert {
    columns: Vec<String>,
    /// All that follows the list of columns, up to any `ON CONFLICT`.
    rows: String,
    /// For MySQL, the values of each row, unless they come from a query.
    listed: Option<Vec<Vec<Piece>>>,
    conflict: Conflict,
}

/// One value of a listed row.
#[derive(Clone)]
enum Piece {
    /// A literal or a parameter.
    Constant(String),
    Computed(String),
    Default,
}

enum Conflict {
    Fail,
    /// SQLite's `OR IGNORE`.
    Ignore,
    /// The whole `ON CONFLICT ... DO NOTHING`.
    Nothing(String),
    Update {
        target: String,
        set: Set,
        condition: Option<String>,
    },
}

/// What a write did.
#[derive(Default)]
struct Done {
    /// The keys that the changed rows have now, or had when they were deleted.
    keys: Vec<Key>,
    /// The keys that they had before an update.
    former: Vec<Key>,
}

impl Write {
    pub fn kind(&self) -> StatementKind {
        match self.form {
            Form::Insert(_) => StatementKind::Create,
            Form::Update { .. } => StatementKind::Update,
            Form::Delete { .. } => StatementKind::Delete,
        }
    }

    pub fn types(&self) -> impl Iterator<Item = &Name> {
        let reads = self.find().into_iter().chain(&self.returning);
        self.pieces.types().chain(reads.flat_map(|read| read.template.types()))
    }

    pub fn explain(&self, statement: &Statement, scope: &dyn Scope) -> Result<Vec<Query>, Error> {
        Steps::new(self, statement, scope)?.explain()
    }

    pub async fn run<S: Session>(
        &self,
        statement: &Statement,
        session: &mut S,
        scope: &dyn Scope,
    ) -> Result<Written<S::Rows>, Error> {
        let steps = Steps::new(self, statement, scope)?;
        let mut rows = None;
        let done = match &self.form {
            Form::Insert(insert) if statement.dialect == Dialect::MySql => steps.insert_each(insert, session).await?,
            Form::Insert(insert) => steps.insert(insert, session).await?,
            Form::Update { find, set, .. } => {
                let keys;
                (keys, rows) = steps.update_directly(session).await?;
                steps.update(find, set, keys, session).await?
            }
            Form::Delete { find } => Done { keys: steps.claim(find, &[], session).await?.0, former: Vec::new() },
        };
        if rows.is_none()
            && let Some(query) = steps.returning(&done.keys)?
        {
            rows = Some(session.fetch(&query).await?);
        }
        if self.kind() == StatementKind::Delete && !done.keys.is_empty() {
            session.change(&steps.delete(&done.keys)?).await?;
        }
        Ok(Written { changed: done.keys.len() as u64, rows, records: self.records(&steps.naming, &done) })
    }

    /// The filters that its steps are made of, apart from a required action's.
    fn needs<'a>(&'a self, model: &'a Model, of: Backed<'a>) -> impl Iterator<Item = Need<'a>> {
        let own: &[_] = match &self.form {
            Form::Insert(Insert { conflict: Conflict::Update { .. }, .. }) => {
                &[(action::CREATE, false), (action::UPDATE, false), (action::UPDATE, true)]
            }
            Form::Insert(_) => &[(action::CREATE, false)],
            Form::Update { .. } => &[(action::UPDATE, false), (action::UPDATE, true)],
            Form::Delete { .. } => &[(action::DELETE, false)],
        };
        let masks = self.types().filter_map(|name| model.record(name));
        let masks = masks.flat_map(|record| record.masks.keys().map(|action| (&*record.name, &**action, false)));
        let read = self.types().chain(self.references(of).map(|reference| &reference.to));
        let own = own.iter().map(|(action, after)| (&*self.target, *action, *after));
        read.map(|name| (&**name, action::READ, false)).chain(masks).chain(own)
    }

    /// The references that it can set.
    fn references<'a>(&'a self, of: Backed<'a>) -> impl Iterator<Item = &'a Reference> {
        of.record.references.iter().filter(move |reference| {
            reference.columns.iter().any(|name| match &self.form {
                Form::Insert(_) => true,
                Form::Update { set, .. } => set.may_change(of, name),
                Form::Delete { .. } => false,
            })
        })
    }

    fn find(&self) -> Option<&Targeted> {
        match &self.form {
            Form::Insert(_) => None,
            Form::Update { find, .. } | Form::Delete { find } => Some(find),
        }
    }

    fn records(&self, naming: &Naming, done: &Done) -> Records {
        let mut seen = HashSet::new();
        let ids = done.keys.iter().chain(&done.former).map(|key| naming.id(key)).filter(|id| seen.insert(id.clone()));
        let ids = Some(ids.collect::<Vec<_>>()).filter(|ids| !ids.is_empty());
        Records { ids: ids.map(|ids| (self.target.to_string(), ids)).into_iter().collect(), ..Records::default() }
    }
}

impl Set {
    fn may_change(&self, of: Backed<'_>, column: &str) -> bool {
        of.table.may_change(&self.columns, column)
    }
}

fn within_limit<T>(rows: Vec<T>) -> Result<Vec<T>, Error> {
    if rows.len() > MAX_CHANGED { Err(Error::TooManyRows) } else { Ok(rows) }
}
