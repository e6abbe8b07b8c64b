//! An update of one row in one statement, on PostgreSQL, where each statement costs a round trip.
//!
//! It changes the row only if every check before the change holds, and nobody has the row locked or has changed it
//! since the statement began: those checks would then be of the past. If it changes nothing, the usual steps find
//! out why.

use std::sync::Arc;

use perpro_db::Dialect;
use perpro_policy::action;

use super::{
    Form,
    audit::Stage,
    change::{change, unlinked},
    steps::{Step, Steps},
};
use crate::{
    Error, Lock, Query, Scope, Session,
    key::Key,
    query::Gap,
    template::{Reach, Target},
    writer::{PREFIX, list},
};

impl Steps<'_> {
    /// Gives the key of the row that it changed, if any, and the rows for the tool if they came with it.
    pub async fn update_directly<S: Session>(&self, session: &mut S) -> Result<(Vec<Key>, Option<S::Rows>), Error> {
        if let Some(columns) = self.returned_directly()?
            && let Some(query) = self.direct(Some(columns))?
            && let Some((keys, rows)) = session.change_and_fetch(&query, self.naming.width()).await.map_err(unlinked)?
        {
            let rows = (!keys.is_empty()).then_some(rows);
            return Ok((keys, rows));
        }
        let Some(query) = self.direct(None)? else { return Ok((Vec::new(), None)) };
        Ok((change(session, &query).await?.rows, None))
    }

    /// The columns for the tool, if a scoped read after the statement could only find what that itself returns.
    pub fn returned_directly(&self) -> Result<Option<&str>, Error> {
        match (&self.write.form, &self.write.returned_columns) {
            (Form::Update { set, .. }, Some(columns)) => Ok(self.keeps_readable(set)?.then_some(columns)),
            _ => Ok(None),
        }
    }

    /// The statement, if this write can take that form. It returns the key, and then any `columns`.
    pub fn direct(&self, columns: Option<&str>) -> Result<Option<Query>, Error> {
        let Form::Update { find, set, joined: None } = &self.write.form else { return Ok(None) };
        let fits = self.statement.dialect == Dialect::Postgres
            && self.write.pieces.text.is_empty()
            && self.naming.width() == 1
            && find.template.is_of_one_row(self.of)
            && self.is_confined(set);
        let query = || {
            self.query(columns.map_or(Step::Direct, |_| Step::DirectReturning), &[], |writer, _| {
                let changeable = Arc::new(self.filter(Stage::Found(&set.unmasks))?);
                let scope = |name: &str, action: &str, after| match action {
                    action::READ => Ok(changeable.clone()),
                    _ => self.scope.filter(name, action, after),
                };
                let target = Target { source: find.source, keys: None, lock: Lock::Update, waits: false };
                let found = find.template.render(writer, &Reach { target: Some(target), ..Reach::new(&scope) })?;
                let found = Gap::fill(&found, |gap| match gap {
                    Gap::Parameter(index) => Ok::<_, Error>(Some(Gap::Choosing(index).to_string())),
                    _ => Ok(None),
                })?;
                let key = writer.key_list(self.of, &[vec![format!("(SELECT * FROM {PREFIX})")]])?;
                let update = list([&*self.update_text(writer, set, None, &key)?].into_iter().chain(columns));
                // As a common table, it cannot name a column of the table that is being updated.
                Ok(format!("WITH {PREFIX} AS ({found}) {update}"))
            })
        };
        fits.then(query).transpose()
    }
}
