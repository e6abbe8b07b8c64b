//! Finds and claims the rows of an update or a delete, and updates them.

use perpro_db::{Dialect, ErrorKind};
use perpro_policy::Name;

use super::{
    Done, Form, Set, Targeted,
    audit::{Foreign, Stage},
    steps::Steps,
    within_limit,
};
use crate::{Error, Lock, Query, Session, key::Key};

impl Steps<'_> {
    /// The keys of the rows that the statement names, which are then locked and may be changed.
    pub async fn claim(
        &self,
        find: &Targeted,
        unmasks: &[Name],
        session: &mut impl Session,
    ) -> Result<(Vec<Key>, Foreign), Error> {
        // A lock behind the fence holds every row that gets that far, so it waits until few do.
        let locks_at_once = self.statement.dialect == Dialect::Sqlite || find.template.is_located(find.source);
        let lock = if locks_at_once { Lock::Update } else { Lock::None };
        let mut keys = within_limit(session.run(&self.find(find, None, lock)?).await?.rows)?;
        if !locks_at_once && !keys.is_empty() {
            keys = session.run(&self.find(find, Some(&keys), Lock::Update)?).await?.rows;
        }
        let foreign = self.audit(&keys, Stage::Found(unmasks), session).await?;
        Ok((keys, foreign))
    }

    /// `keys` has the row that was updated directly, if any.
    pub async fn update(
        &self,
        find: &Targeted,
        set: &Set,
        keys: Vec<Key>,
        session: &mut impl Session,
    ) -> Result<Done, Error> {
        let (mut done, mut foreign) = (Done { keys, former: Vec::new() }, Foreign::new());
        if done.keys.is_empty() {
            (done.former, foreign) = self.claim(find, &set.unmasks, session).await?;
        }
        if !done.former.is_empty() {
            let joined = if let Form::Update { joined, .. } = &self.write.form { joined.as_ref() } else { None };
            let query = self.update_query(set, joined, &done.former)?;
            let returned = match done.former.len() == 1 && joined.is_none() && self.reaches_no_other_row(set) {
                true => session.change_one_row(&query).await.map_err(unlinked)?,
                false => change(session, &query).await?,
            };
            // MySQL returns no rows, so there an update may not assign the key.
            done.keys = if self.statement.dialect == Dialect::MySql { done.former.clone() } else { returned.rows };
        }
        if !done.keys.is_empty() && !self.keeps_permission(set)? {
            self.audit_after(&done.keys, Stage::Updated(set), &foreign, session).await?;
        }
        Ok(done)
    }
}

/// Runs an insert or an update. A link to a missing record must read the same as one to a hidden record.
pub(super) async fn change(session: &mut impl Session, query: &Query) -> Result<crate::Ran, Error> {
    session.change(query).await.map_err(unlinked)
}

pub(super) fn unlinked(error: perpro_db::Error) -> Error {
    if error.kind() == ErrorKind::ForeignKey { Error::OutOfScope } else { error.into() }
}
