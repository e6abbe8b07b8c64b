//! The assignments of an update or an upsert.

use std::{collections::HashSet, convert::Infallible, ops::ControlFlow};

use sqlparser::ast::{
    Assignment, AssignmentTarget, Expr, Ident, ObjectName, SelectItem, SetExpr, Value, visit_expressions,
    visit_expressions_mut,
};

use crate::{
    catalog::Table,
    suggest::respell,
    syntax::{Refusal, fold},
    template::{Relation, Resolved, shape},
    write::Set,
    writer::{list, row},
};

pub(super) fn values(assignments: &[Assignment]) -> Vec<SelectItem> {
    assignments.iter().map(|assignment| SelectItem::UnnamedExpr(assignment.value.clone())).collect()
}

/// `resolved` selects the [`values`] of the assignments, and has whatever else is evaluated on the target's rows.
pub(super) fn read(
    assignments: &[Assignment],
    resolved: &Resolved<'_>,
    target: &Relation<'_>,
    may_assign_key: bool,
) -> Result<Set, Refusal> {
    let (record, table) = (target.of.record, target.of.table);
    let values = resolved.query.body.as_select().into_iter().flat_map(|select| &select.projection);
    let (mut columns, mut sql) = (Vec::new(), Vec::new());
    for (assignment, value) in assignments.iter().zip(values) {
        let names = match &assignment.target {
            AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
            AssignmentTarget::Tuple(names) => names,
        };
        let names = names.iter().map(|name| column(table, name)).collect::<Result<Vec<_>, _>>()?;
        if !may_assign_key && names.iter().any(|name| record.shape.key.iter().any(|part| **part == **name)) {
            return Err(Refusal::new("the key cannot be assigned here", "leave it out").at(assignment));
        }
        sql.push(format!("{} = {value}", row(names.iter().map(|name| table.dialect.quote(name)).collect())));
        columns.extend(names);
    }

    let is_read = reads(&resolved.query.body, target);
    let unmasks = record
        .masks
        .iter()
        .filter(|(_, masked)| masked.iter().any(|name| is_read(name)))
        .map(|(action, _)| action.clone());
    Ok(Set { sql: list(sql), columns, unmasks: unmasks.collect() })
}

/// The column's name, as the database spells it.
pub(super) fn column(table: &Table, name: &ObjectName) -> Result<String, Refusal> {
    let written = shape::last_name(name);
    let is_plain = name.0.len() == 1 || table.dialect == perpro_db::Dialect::MySql;
    let found = table.column(&fold(table.dialect, &written)).filter(|_| is_plain);
    found.map(|column| column.name.clone()).ok_or_else(|| {
        let fix = respell(&written.value, table.columns.iter().map(|column| &column.name));
        Refusal::new(format!("`{table}` has no column `{name}`"), fix).at(name)
    })
}

/// Tells whether `node` may read a column of the target, by its name or as part of the whole row.
fn reads(node: &SetExpr, target: &Relation<'_>) -> impl Fn(&str) -> bool + use<> {
    let is_target = |name: &Ident| name.value.to_lowercase() == target.name.value.to_lowercase();
    let (mut names, mut is_whole) = (HashSet::new(), has_wildcard(node.clone()));
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions(node, |expr| {
        let name = match expr {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(path) if path.first().is_some_and(is_target) => path.last(),
            _ => None,
        };
        is_whole |= name.is_some_and(is_target);
        names.extend(name.map(|name| name.value.to_lowercase()));
        ControlFlow::Continue(())
    });
    move |column| is_whole || names.contains(&column.to_lowercase())
}

/// `name.*` can stand where it is no expression to visit, so this looks in the text, once the literals are out of it.
fn has_wildcard(mut node: SetExpr) -> bool {
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(&mut node, |expr| {
        if let Expr::Value(literal) = expr {
            literal.value = Value::Null;
        }
        ControlFlow::Continue(())
    });
    node.to_string().contains(".*")
}
