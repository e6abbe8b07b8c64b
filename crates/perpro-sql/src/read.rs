//! Reads, and the records that they return.

use std::{collections::HashSet, sync::Arc};

use perpro_db::{Dialect, Rows, Value};
use perpro_policy::{Name, action};
use sqlparser::ast;

use crate::{
    Error, Lock, MAX_LISTED_IDS, Output, Query, Records, Scope, Statement,
    key::Naming,
    model::Model,
    scope::Asked,
    syntax::Refusal,
    template::{Reach, Resolved, Template, shape},
};

/// A read, for one caller.
#[derive(Debug)]
pub struct ReadPlan {
    /// Its result has the statement's own columns, and then [`ids`](Self::ids) more.
    pub query: Query,
    returned: Arc<Returned>,
}

pub(crate) struct Read {
    pub template: Template,
    /// Each record type and action whose filter it depends on, apart from a required action.
    needs: Vec<(Name, Name)>,
    returned: Arc<Returned>,
}

#[derive(Debug)]
struct Returned {
    /// The type of each key that follows the statement's own columns.
    keyed: Vec<(Name, Naming)>,
    /// The types whose rows may reach the result without their keys.
    unkeyed: Vec<Name>,
}

impl ReadPlan {
    /// How many columns were added to the result, to tell its records.
    pub fn ids(&self) -> usize {
        self.returned.keyed.iter().map(|(_, naming)| naming.width()).sum()
    }

    /// The records in a result. Each row must end with the added columns.
    pub fn records(&self, rows: impl IntoIterator<Item: AsRef<[Value]>>) -> Records {
        let Returned { keyed, unkeyed } = &*self.returned;
        let (mut found, mut count, width) = (Vec::new(), 0, self.ids());
        let mut seen = HashSet::new();
        for row in rows {
            count += 1;
            if found.len() > MAX_LISTED_IDS {
                continue;
            }
            let row = row.as_ref();
            let mut rest = row.get(row.len().saturating_sub(width)..).unwrap_or_default();
            for (name, naming) in keyed {
                let Some((key, after)) = rest.split_at_checked(naming.width()) else { break };
                rest = after;
                // An outer join gives NULLs where it found no record.
                if !key.iter().all(Value::is_null) {
                    let record = (name, naming.id(key));
                    // Most results have one record, and need no set.
                    if found.is_empty() || found.first() != Some(&record) && seen.insert(record.clone()) {
                        found.push(record);
                    }
                }
            }
        }
        let mut records = Records::default();
        if found.len() > MAX_LISTED_IDS {
            records.partial.extend(keyed.iter().map(|(name, _)| (name.to_string(), count)));
        } else {
            found.into_iter().for_each(|(name, id)| records.ids.entry(name.to_string()).or_default().push(id));
        }
        records.partial.extend(unkeyed.iter().map(|name| (name.to_string(), count)));
        records
    }

    pub(crate) fn output(&self, rows: &Rows) -> Output {
        Output::new(None, Some((rows, self.ids())), self.records(rows.iter().map(|row| row.values())))
    }
}

impl Read {
    pub fn new(model: &Model, dialect: Dialect, query: ast::Query) -> Result<Self, Refusal> {
        let mut resolved = Resolved::new(model, dialect, query)?;
        let outermost =
            if shape::keeps_rows(dialect, &resolved.query) { resolved.outermost.clone() } else { Vec::new() };
        outermost.iter().try_for_each(|relation| resolved.select_key(relation))?;
        let keyed =
            outermost.iter().map(|relation| (relation.of.record.name.clone(), Naming::of(relation.of))).collect();
        let is_keyed = |index| outermost.iter().any(|relation| relation.source == index);
        let unkeyed = (0..).zip(&resolved.sources).filter(|(index, source)| source.is_returned && !is_keyed(*index));
        let unkeyed = unkeyed.map(|(_, source)| source.record.clone()).collect();

        let template = resolved.template();
        let masks = |name: &Name| model.record(name).into_iter().flat_map(|record| record.masks.keys().cloned());
        let actions = |name: &Name| {
            masks(name).chain([action::READ.into()]).map(|action| (name.clone(), action)).collect::<Vec<_>>()
        };
        let mut needs: Vec<_> = template.types().flat_map(actions).collect();
        needs.sort();
        needs.dedup();
        Ok(Self { template, needs, returned: Arc::new(Returned { keyed, unkeyed }) })
    }

    pub fn plan(&self, statement: &Statement, scope: &dyn Scope, lock: Lock) -> Result<Arc<ReadPlan>, Error> {
        let required =
            statement.action.iter().flat_map(|action| self.template.returned().map(move |name| (name, action)));
        let needs = self.needs.iter().map(|(name, action)| (name, action)).chain(required);
        let scope = Asked::new(scope, needs.map(|(name, action)| (&**name, &**action, false)))?;
        statement.rewriter.0.reads.get((statement.id, lock), &scope.filters, || {
            let reach = Reach { action: statement.action.as_deref(), lock, ..Reach::new(&scope) };
            let query = statement.query(|writer| self.template.render(writer, &reach))?;
            Ok(ReadPlan { query: statement.rewriter.0.texts.share(query), returned: self.returned.clone() })
        })
    }
}
