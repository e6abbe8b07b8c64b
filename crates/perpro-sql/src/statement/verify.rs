//! Finds at load the mistakes that only the database, or the types of the parameters, can show.

use std::{collections::HashSet, sync::Arc};

use perpro_db::{Database, ErrorKind, Type};
use perpro_policy::Filter;

use super::Statement;
use crate::{Bind, StatementError};

impl Statement {
    /// Has the database check the rewritten SQL, without running it.
    pub async fn verify(&self, database: &Database) -> Result<(), StatementError> {
        self.verify_with(database, |_| None).await
    }

    /// Also refuses a parameter that is `declared` as one kind, but that the database would take as another.
    pub async fn verify_with(
        &self,
        database: &Database,
        declared: impl Fn(&str) -> Option<Type>,
    ) -> Result<(), StatementError> {
        let mut listed = self.listed.iter().filter_map(|index| self.parameters.get(*index));
        if let Some(name) = listed.find(|name| declared(name) == Some(Type::Array)) {
            let message = format!("`:{name}` is an array, which cannot be an item of IN (...)");
            return Err(refuse(message, "use = ANY, json_each or json_table"));
        }
        // PostgreSQL infers each parameter's type from its use, and takes it for text where nothing tells.
        let taken = self.describe(database).await?;
        for (name, taken) in self.parameters.iter().zip(taken).filter(|(_, taken)| !taken.is_empty()) {
            let is_text = taken.iter().all(|ty| *ty == Type::Text);
            let (wrong, right) = match declared(name) {
                Some(Type::Integer) if is_text => ("text", "bigint"),
                Some(Type::Decimal { .. }) if is_text => ("text", "numeric"),
                Some(Type::Bool) if is_text => ("text", "boolean"),
                Some(Type::TimestampTz) if taken.contains(&Type::Date) => ("a date", "timestamptz"),
                _ => continue,
            };
            let message = format!("the database takes `:{name}` for {wrong}");
            return Err(refuse(message, &format!("write `cast(:{name} as {right})`, or change its type in `params`")));
        }
        Ok(())
    }

    /// Has the database check each step, and gives the types that it takes each parameter for.
    async fn describe(&self, database: &Database) -> Result<Vec<Vec<Type>>, StatementError> {
        let mut taken = vec![Vec::new(); self.parameters.len()];
        let everything = |_: &str, _: &str, _: bool| Ok(Arc::new(Filter::All));
        for query in self.explain(&everything).map_err(|error| refuse(error.to_string(), "correct the record type"))? {
            let description = match database.describe(&query.sql).await {
                Ok(description) => description,
                // MySQL does not prepare a write for a reader.
                Err(error) if error.kind() == ErrorKind::ReadOnly => continue,
                Err(error) => {
                    return Err(refuse(format!("the database refuses it ({error})"), "correct the statement"));
                }
            };
            for (bind, ty) in query.binds.iter().zip(description.parameters) {
                if let Bind::Parameter(index) = bind {
                    taken.get_mut(*index).into_iter().for_each(|types| types.push(ty));
                }
            }
            let mut names = HashSet::new();
            if let Some(twin) = description.columns.iter().find(|column| !names.insert(&column.name)) {
                return Err(refuse(format!("two columns are named `{}`", twin.name), "rename one with AS"));
            }
        }
        Ok(taken)
    }
}

fn refuse(message: String, fix: &str) -> StatementError {
    StatementError { message, fix: fix.into(), span: None }
}
