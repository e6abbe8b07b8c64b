//! Inserts and upserts, on the databases that return the keys of the rows written.

use std::collections::HashSet;

use perpro_db::{Dialect, ErrorKind};
use perpro_policy::action;

use super::{
    Conflict, Done, Insert, Set,
    audit::{Foreign, Stage},
    change::{change, unlinked},
    steps::Steps,
    within_limit,
};
use crate::{
    Error, Query, Scope, Session, Shape,
    key::Key,
    writer::{PREFIX, TRUE, columns},
};

/// How often an upsert starts again because others insert the same rows.
const ATTEMPTS: usize = 3;

impl Steps<'_> {
    pub async fn insert(&self, insert: &Insert, session: &mut impl Session) -> Result<Done, Error> {
        if let Conflict::Update { set, .. } = &insert.conflict {
            for _ in 0..ATTEMPTS {
                if let Some(done) = self.upsert(insert, set, session).await? {
                    return Ok(done);
                }
            }
            return Err(Error::database(ErrorKind::Conflict, "others keep changing the rows of this upsert"));
        }
        let keys = within_limit(change(session, &self.final_insert(insert, &[])?).await?.rows)?;
        self.audit_after(&keys, Stage::Created, &Foreign::new(), session).await?;
        Ok(Done { keys, former: Vec::new() })
    }

    pub fn explain_insert(&self, insert: &Insert, keys: &[Key]) -> Result<Vec<Query>, Error> {
        let mut queries = Vec::new();
        if self.statement.dialect == Dialect::MySql {
            return self.explain_each(insert, keys);
        }
        if let Conflict::Update { set, .. } = &insert.conflict {
            queries.extend([self.trial(insert)?, self.audit_query(keys, Stage::Found(&set.unmasks))?]);
        }
        queries.push(self.final_insert(insert, keys)?);
        Ok(queries)
    }

    /// A trial that is rolled back shows which visible rows are in the way. Those are checked, and the upsert may
    /// update no others. `None` if a row appeared in between.
    async fn upsert(&self, insert: &Insert, set: &Set, session: &mut impl Session) -> Result<Option<Done>, Error> {
        let command = |command: &str| Query::new(&format!("{command} {PREFIX}"), &[], 0);
        session.run(&command("SAVEPOINT")).await?;
        let tried = within_limit(session.run(&self.trial(insert)?).await.map_err(unlinked)?.rows)?;
        session.run(&command("ROLLBACK TO")).await?;
        if tried.iter().map(|key| self.naming.id(key)).collect::<HashSet<_>>().len() < tried.len() {
            return Err(Error::database(ErrorKind::Data, "an upsert cannot change one row twice"));
        }
        let existing = session.run(&self.existing(&tried)?).await?.rows;
        let foreign = self.audit(&existing, Stage::Found(&set.unmasks), session).await?;

        let keys = within_limit(change(session, &self.final_insert(insert, &existing)?).await?.rows)?;
        let (updated, created): (Vec<_>, Vec<_>) = keys.iter().cloned().partition(|key| existing.contains(key));
        if created.len() + existing.len() < tried.len() {
            session.run(&command("ROLLBACK TO")).await?;
            return Ok(None);
        }
        self.audit_after(&updated, Stage::Updated(set), &foreign, session).await?;
        self.audit_after(&created, Stage::Created, &Foreign::new(), session).await?;
        Ok(Some(Done { keys, former: Vec::new() }))
    }

    fn trial(&self, insert: &Insert) -> Result<Query, Error> {
        self.insert_query(insert, |writer| {
            let Conflict::Update { target, set, .. } = &insert.conflict else { return Ok(String::new()) };
            let (alias, filter) = (&self.write.alias, self.scope.filter(&self.write.target, action::READ, false)?);
            let visible = writer.condition(self.of, alias, &filter, Shape::Probe)?;
            let column = writer.dialect.quote(set.columns.first().map_or("", String::as_str));
            Ok(format!(" ON CONFLICT{target} DO UPDATE SET {column} = {alias}.{column} WHERE {visible}"))
        })
    }

    fn existing(&self, keys: &[Key]) -> Result<Query, Error> {
        self.statement.query(|writer| {
            let (key, among) = (columns(self.key_columns("")?), self.among(writer, "", keys)?);
            Ok(format!("SELECT {key} FROM {} WHERE {among}", self.of.name()))
        })
    }

    fn final_insert(&self, insert: &Insert, existing: &[Key]) -> Result<Query, Error> {
        self.insert_query(insert, |writer| match &insert.conflict {
            Conflict::Fail | Conflict::Ignore => Ok(String::new()),
            Conflict::Nothing(clause) => Ok(clause.clone()),
            Conflict::Update { target, set, condition } => {
                let (among, condition) =
                    (self.among(writer, &self.write.alias, existing)?, condition.as_deref().unwrap_or(TRUE));
                Ok(format!(
                    " ON CONFLICT{target} DO UPDATE SET {} WHERE CASE WHEN {among} THEN {condition} END",
                    set.sql
                ))
            }
        })
    }
}
