//! Holds the rows of a write against the policy, before and after they change.

use std::collections::HashSet;

use perpro_db::Value;
use perpro_policy::{Filter, Name, action};

use super::{
    Set,
    steps::{Step, Steps},
};
use crate::{
    Error, Lock, Query, Scope, Session, Shape, StatementKind,
    key::{Key, portable},
    model::Reference,
    writer::{Backed, Cell, Writer, all, columns, flag},
};

/// The point at which rows are checked.
#[derive(Clone, Copy)]
pub(super) enum Stage<'a> {
    /// About to be updated or deleted, by a statement that reads what these actions unmask.
    Found(&'a [Name]),
    Updated(&'a Set),
    Created,
}

/// The links of some rows to records that the caller cannot read: the row's key, which link, and its value.
pub(super) type Foreign = HashSet<String>;

impl<'a> Steps<'a> {
    /// Fails unless each key has one row, and the policy permits the stage on it.
    pub async fn audit(&self, keys: &[Key], stage: Stage<'_>, session: &mut impl Session) -> Result<Foreign, Error> {
        if keys.is_empty() {
            return Ok(Foreign::new());
        }
        let rows = session.run(&self.audit_query(keys, stage)?).await?.rows;
        let holds = |flag: &Value| flag.as_i64() == Some(1);
        if rows.len() != keys.len() || !rows.iter().all(|row| row.first().is_some_and(holds)) {
            return Err(Error::OutOfScope);
        }
        let mut foreign = Foreign::new();
        for row in &rows {
            let mut row = row.iter().skip(1);
            let key: Vec<_> = row.by_ref().take(self.naming.width()).collect();
            for reference in self.references() {
                let (is_readable, values): (_, Vec<_>) =
                    (row.next().is_some_and(holds), row.by_ref().take(reference.columns.len()).collect());
                foreign.extend((!is_readable).then(|| format!("{key:?} {reference:?} {values:?}")));
            }
            // Whether a masked link stayed the same would tell what it holds.
            if matches!(stage, Stage::Found(_)) && self.references().any(|it| self.is_masked(it)) {
                foreign.clear();
            }
        }
        Ok(foreign)
    }

    /// Checks rows that were written. They may link to what the caller cannot read only where they did `before`.
    pub async fn audit_after(
        &self,
        keys: &[Key],
        stage: Stage<'_>,
        before: &Foreign,
        session: &mut impl Session,
    ) -> Result<(), Error> {
        let after = self.audit(keys, stage, session).await?;
        if after.is_subset(before) { Ok(()) } else { Err(Error::OutOfScope) }
    }

    /// Selects whether the policy holds, the key, and for each link whether it can be read, and its value.
    pub fn audit_query(&self, keys: &[Key], stage: Stage<'_>) -> Result<Query, Error> {
        let step = match stage {
            Stage::Found(_) => Step::AuditFound,
            Stage::Updated(_) => Step::AuditUpdated,
            Stage::Created => Step::AuditCreated,
        };
        self.query(step, keys, |writer, keys| {
            let alias = writer.alias();
            let without = self.admits(stage).then_some(keys);
            let mut selected = vec![flag(&self.holds(writer, self.of, &alias, &self.filter(stage)?, without)?)];
            selected.extend(self.key_columns(&alias)?);
            for reference in self.references() {
                let cells = reference.columns.iter().map(|name| Cell::of(self.of.table, &alias, name));
                let cells = cells.collect::<Result<Vec<_>, _>>()?;
                selected.push(flag(&self.is_readable(writer, reference, &cells, keys)?));
                selected.extend(cells.iter().map(|cell| portable(writer.dialect, cell)));
            }
            let (among, lock) = (writer.key_in(self.of, &alias, keys)?, writer.lock(Lock::Update, &alias));
            Ok(format!("SELECT {} FROM {} {alias} WHERE {among}{lock}", columns(selected), self.of.name()))
        })
    }

    pub fn filter(&self, stage: Stage<'_>) -> Result<Filter, Error> {
        let required = self.statement.action.as_deref();
        let own = if self.write.kind() == StatementKind::Delete { action::DELETE } else { action::UPDATE };
        let actions: Vec<_> = match stage {
            Stage::Found(unmasks) => {
                [action::READ, own].into_iter().chain(required).chain(unmasks.iter().map(|it| &**it)).collect()
            }
            Stage::Updated(_) => vec![action::UPDATE],
            Stage::Created => [action::CREATE].into_iter().chain(required).collect(),
        };
        let after = matches!(stage, Stage::Updated(_));
        let filter = |action| Ok(Filter::clone(&*self.scope.filter(&self.write.target, action, after)?));
        actions.into_iter().map(filter).collect::<Result<Vec<_>, Error>>().map(Filter::all)
    }

    pub fn references(&self) -> impl Iterator<Item = &'a Reference> {
        self.write.references(self.of)
    }

    fn is_masked(&self, reference: &Reference) -> bool {
        reference.columns.iter().any(|name| self.of.record.masking(name).next().is_some())
    }

    fn is_readable(
        &self,
        writer: &mut Writer<'a>,
        reference: &Reference,
        cells: &[Cell<'_>],
        keys: &str,
    ) -> Result<String, Error> {
        let (to, alias) = (Backed::find(writer.model, &reference.to)?, writer.alias());
        let mut conditions = Vec::new();
        for (cell, name) in cells.iter().zip(&reference.referenced) {
            conditions.push(writer.matches(&Cell::of(to.table, &alias, name)?, cell));
        }
        let filter = self.scope.filter(&reference.to, action::READ, false)?;
        conditions.push(self.holds(writer, to, &alias, &filter, Some(keys))?);
        let unset: String = cells.iter().map(|cell| format!("{cell} IS NULL OR ")).collect();
        Ok(format!("{unset}EXISTS (SELECT 1 FROM {} {alias} WHERE {})", to.name(), all(conditions)))
    }

    /// The filter holds, and would without the written rows that have these keys: none may earn its own permission,
    /// as by making the caller a member of something.
    fn holds(
        &self,
        writer: &mut Writer<'a>,
        of: Backed<'a>,
        alias: &str,
        filter: &Filter,
        without: Option<&str>,
    ) -> Result<String, Error> {
        let mut conditions = vec![writer.condition(of, alias, filter, Shape::Probe)?];
        if let Some(keys) = without {
            writer.without = Some((self.of, keys.to_owned()));
            conditions.push(writer.condition(of, alias, filter, Shape::Probe)?);
            writer.without = None;
        }
        Ok(all(conditions))
    }

    /// Whether the write can bring its rows into a set, or to the end of a link.
    pub fn admits(&self, stage: Stage<'_>) -> bool {
        let records = || self.statement.rewriter.model().records();
        let sets =
            records().flat_map(|record| record.sets.values()).filter(|set| std::ptr::eq(&*set.table, self.of.table));
        let links =
            records().flat_map(|record| record.shape.links.values()).filter(|link| link.to == self.write.target);
        let mut columns = sets.flat_map(|set| [&*set.from, &*set.to]).chain(links.map(|link| &*link.references));
        columns.any(|column| match stage {
            Stage::Found(_) => false,
            Stage::Updated(set) => set.may_change(self.of, column),
            Stage::Created => true,
        })
    }
}
