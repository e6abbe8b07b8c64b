//! The SQL of each step of a write.

use perpro_db::{Dialect, Value};

use super::{Conflict, Form, Insert, Joined, Set, Targeted, Write, audit::Stage};
use crate::{
    Bind, Error, Lock, MAX_CHANGED, Query, Scope, Statement,
    key::{Key, Naming, portable},
    query::Gap,
    scope::Asked,
    template::{Reach, Target},
    writer::{Backed, FALSE, PREFIX, Writer, all, columns, list},
};

/// One write, for one caller.
pub(super) struct Steps<'a> {
    pub write: &'a Write,
    pub statement: &'a Statement,
    pub scope: Asked<'a>,
    pub of: Backed<'a>,
    pub naming: Naming,
}

/// Tells the queries of one write apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Find(Lock),
    AuditFound,
    AuditUpdated,
    AuditCreated,
    Update,
    Direct,
    DirectReturning,
    Returning,
    Delete,
}

impl<'a> Steps<'a> {
    pub fn new(write: &'a Write, statement: &'a Statement, scope: &dyn Scope) -> Result<Self, Error> {
        let of = statement.rewriter.backed(&write.target)?;
        let required = statement.action.as_deref().map(|action| (&*write.target, action, false));
        let scope = Asked::new(scope, write.needs(statement.rewriter.model(), of).chain(required))?;
        Ok(Self { write, statement, scope, of, naming: Naming::of(of) })
    }

    pub fn explain(&self) -> Result<Vec<Query>, Error> {
        let keys = [vec![Value::Null; self.naming.width()]];
        let audit = |stage| self.audit_query(&keys, stage);
        let mut queries = match &self.write.form {
            Form::Insert(insert) => {
                let mut queries = self.explain_insert(insert, &keys)?;
                queries.push(audit(Stage::Created)?);
                queries
            }
            Form::Update { find, set, joined } => {
                let mut queries = Vec::from_iter(self.direct(self.returned_directly()?)?);
                queries.extend([self.find(find, None, Lock::None)?, audit(Stage::Found(&set.unmasks))?]);
                queries.push(self.update_query(set, joined.as_ref(), &keys)?);
                if !self.keeps_permission(set)? {
                    queries.push(audit(Stage::Updated(set))?);
                }
                queries
            }
            Form::Delete { find } => vec![self.find(find, None, Lock::None)?, audit(Stage::Found(&[]))?],
        };
        queries.extend(self.returning(&keys)?);
        if matches!(self.write.form, Form::Delete { .. }) {
            queries.push(self.delete(&keys)?);
        }
        Ok(queries)
    }

    /// Selects the keys of the rows to change, from among `keys` if given, of which there is then at least one.
    pub fn find(&self, find: &Targeted, keys: Option<&[Key]>, lock: Lock) -> Result<Query, Error> {
        self.query(Step::Find(lock), keys.unwrap_or_default(), |writer, list| {
            let rows = self.read(writer, find, keys.map(|_| list), lock)?;
            Ok(format!("SELECT DISTINCT * FROM ({rows}) {PREFIX} LIMIT {}", MAX_CHANGED + 1))
        })
    }

    pub fn returning(&self, keys: &[Key]) -> Result<Option<Query>, Error> {
        let query =
            |read| self.query(Step::Returning, keys, |writer, keys| self.read(writer, read, Some(keys), Lock::None));
        self.write.returning.as_ref().map(query).transpose()
    }

    pub fn delete(&self, keys: &[Key]) -> Result<Query, Error> {
        self.query(Step::Delete, keys, |writer, keys| {
            Ok(format!("DELETE FROM {} WHERE {}", self.of.name(), writer.key_in(self.of, "", keys)?))
        })
    }

    pub fn update_query(&self, set: &Set, joined: Option<&Joined>, keys: &[Key]) -> Result<Query, Error> {
        self.query(Step::Update, keys, |writer, keys| self.update_text(writer, set, joined, keys))
    }

    pub fn update_text(
        &self,
        writer: &mut Writer<'_>,
        set: &Set,
        joined: Option<&Joined>,
        keys: &str,
    ) -> Result<String, Error> {
        let among = writer.key_in(self.of, &self.write.alias, keys)?;
        let (from, condition) = match joined {
            None => (String::new(), among),
            Some(Joined { tables, condition, equalities }) => {
                let guarded = format!("CASE WHEN {among} THEN {condition} END");
                (format!(" FROM {tables}"), all([among, guarded].into_iter().chain(equalities.iter().cloned())))
            }
        };
        let (or, target, keys) = (self.or_abort(), self.target(), self.returning_keys()?);
        self.filled(writer, &format!("UPDATE{or} {target} SET {}{from} WHERE {condition}{keys}", set.sql))
    }

    /// `conflict` writes the `ON CONFLICT` clause.
    pub fn insert_query(
        &self,
        insert: &Insert,
        conflict: impl FnOnce(&mut Writer<'a>) -> Result<String, Error>,
    ) -> Result<Query, Error> {
        self.changing(|writer| {
            let or = if matches!(insert.conflict, Conflict::Ignore) { " OR IGNORE" } else { self.or_abort() };
            let (target, columns, keys) = (self.target(), self.column_list(insert), self.returning_keys()?);
            Ok(format!("INSERT{or} INTO {target}{columns} {}{}{keys}", insert.rows, conflict(writer)?))
        })
    }

    /// A statement made of the write's own pieces.
    pub fn changing(&self, text: impl FnOnce(&mut Writer<'a>) -> Result<String, Error>) -> Result<Query, Error> {
        self.statement.query(|writer| {
            let text = text(writer)?;
            self.filled(writer, &text)
        })
    }

    /// The query that `text` writes, given a list of the keys. For up to one key it is kept, since writing it can take
    /// longer than running it.
    pub fn query(
        &self,
        step: Step,
        keys: &[Key],
        text: impl FnOnce(&mut Writer<'a>, &str) -> Result<String, Error>,
    ) -> Result<Query, Error> {
        if keys.len() > 1 {
            return self.statement.query(|writer| self.key_list(writer, keys).and_then(|keys| text(writer, &keys)));
        }
        // In what is kept, the parts of the key are parameters after the statement's own.
        let own = self.statement.parameters().len();
        let kept =
            self.statement.rewriter.0.writes.get((self.statement.id, step, keys.len()), &self.scope.filters, || {
                let key = (own..own + self.naming.width()).map(|index| Gap::Copy(index).to_string()).collect();
                let query = self
                    .statement
                    .query(|writer| writer.key_list(self.of, &[key]).and_then(|keys| text(writer, &keys)));
                Ok(self.statement.rewriter.0.texts.share(query?))
            })?;
        let mut query = Query::clone(&kept);
        for bind in &mut query.binds {
            if let Bind::Parameter(index) = bind
                && let Some(part) = index.checked_sub(own)
            {
                *bind = Bind::Value(keys.first().and_then(|key| key.get(part)).cloned().unwrap_or_default());
            }
        }
        Ok(query)
    }

    /// Whether the row under `alias` has one of these keys.
    pub fn among(&self, writer: &mut Writer<'_>, alias: &str, keys: &[Key]) -> Result<String, Error> {
        if keys.is_empty() {
            return Ok(FALSE.to_owned());
        }
        let keys = self.key_list(writer, keys)?;
        writer.key_in(self.of, alias, &keys)
    }

    fn key_list(&self, writer: &mut Writer<'_>, keys: &[Key]) -> Result<String, Error> {
        let bound: Vec<_> = keys.iter().map(|key| key.iter().map(|part| writer.bind(part.clone())).collect()).collect();
        writer.key_list(self.of, &bound)
    }

    pub fn key_columns(&self, alias: &str) -> Result<Vec<String>, Error> {
        Ok(self.of.key(alias)?.iter().map(|cell| portable(self.statement.dialect, cell)).collect())
    }

    pub fn column_list(&self, insert: &Insert) -> String {
        let names = list(insert.columns.iter().map(|name| self.statement.dialect.quote(name)));
        if names.is_empty() { names } else { format!(" ({names})") }
    }

    pub fn target(&self) -> String {
        format!("{} AS {}", self.of.name(), self.write.alias)
    }

    fn read(&self, writer: &mut Writer<'_>, read: &Targeted, keys: Option<&str>, lock: Lock) -> Result<String, Error> {
        let target = Some(Target { source: read.source, keys, lock, waits: true });
        read.template.render(writer, &Reach { target, ..Reach::new(&self.scope) })
    }

    /// The write's `WITH` clause and then `text`, with their tables scoped.
    fn filled(&self, writer: &mut Writer<'_>, text: &str) -> Result<String, Error> {
        let pieces = &self.write.pieces;
        pieces.fill(&format!("{}{text}", pieces.text), writer, &Reach::new(&self.scope))
    }

    /// A SQLite table can declare `ON CONFLICT REPLACE`, which would delete the row in the way, whoever's it is.
    fn or_abort(&self) -> &'static str {
        if self.statement.dialect == Dialect::Sqlite { " OR ABORT" } else { "" }
    }

    fn returning_keys(&self) -> Result<String, Error> {
        Ok(match self.statement.dialect {
            Dialect::MySql => String::new(),
            Dialect::Sqlite => format!(" RETURNING {}", columns(self.key_columns("")?)),
            Dialect::Postgres => format!(" RETURNING {}", columns(self.key_columns(&self.write.alias)?)),
        })
    }
}
