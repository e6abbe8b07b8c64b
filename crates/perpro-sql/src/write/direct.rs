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
    steps::{Step, Steps},
};
use crate::{
    Error, Lock, Query, Scope,
    query::Gap,
    template::{Reach, Target},
    writer::PREFIX,
};

impl Steps<'_> {
    /// The statement, if this write can take that form.
    pub fn direct(&self) -> Result<Option<Query>, Error> {
        let Form::Update { find, set, joined: None } = &self.write.form else { return Ok(None) };
        let fits = self.statement.dialect == Dialect::Postgres
            && self.write.pieces.text.is_empty()
            && self.naming.width() == 1
            && find.template.is_of_one_row(self.of)
            && self.is_confined(set);
        let query = || {
            self.query(Step::Direct, &[], |writer, _| {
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
                // As a common table, it cannot name a column of the table that is being updated.
                Ok(format!("WITH {PREFIX} AS ({found}) {}", self.update_text(writer, set, None, &key)?))
            })
        };
        fits.then(query).transpose()
    }
}
