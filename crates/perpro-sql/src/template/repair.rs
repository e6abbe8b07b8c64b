//! What a subquery lacks of the table that it stands for: a schema, a `rowid`, and a primary key to group by.

use std::{collections::HashSet, convert::Infallible, ops::ControlFlow};

use perpro_db::Dialect;
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, TableAlias, TableFactor,
    Visit, Visitor,
};

use super::{
    relation::{Relation, Relations, column_name, is_same},
    shape,
};
use crate::{
    catalog::Column,
    suggest::respell,
    syntax::{Refusal, fold, functions},
};

/// The columns of PostgreSQL's own functions that give rows.
const FUNCTION_COLUMNS: &[&str] = &["key", "value", "ordinality"];

/// Repairs or refuses a column's name. `scopes` are those of the queries around it, nearest first.
///
/// PostgreSQL reads `row.name` as a call of the function `name` where the row has no such column. So this gives the
/// name if it cannot tell, for [`check_derived`].
pub(super) fn column(dialect: Dialect, expr: &mut Expr, scopes: &[&Relations<'_>]) -> Result<Option<Ident>, Refusal> {
    if let Expr::CompoundIdentifier(names) = expr {
        names.drain(..names.len().saturating_sub(2));
    }
    let Some((table, name)) = column_name(expr) else { return Ok(None) };
    if dialect == Dialect::Sqlite && ["rowid", "oid", "_rowid_"].contains(&&*fold(dialect, name)) {
        let owner = scopes.iter().find_map(|scope| table.map_or(scope.tables.first(), |it| scope.table(dialect, it)));
        if let Some(owner) = owner.filter(|_| scopes.iter().all(|scope| scope.field(dialect, expr).is_none())) {
            *expr = rowid(owner).map_err(|refusal| refusal.within(name.span))?;
        }
        return Ok(None);
    }
    let Some(table) = table else { return Ok(None) };
    let scope = scopes.iter().find(|scope| scope.has(dialect, table));
    if let Some(relation) = scope.and_then(|scope| scope.table(dialect, table)) {
        let columns = relation.of.table.columns.iter().map(|column| &column.name);
        return relation.field(name).map(|_| None).ok_or_else(|| unknown(name, columns));
    }
    match scope.and_then(|scope| scope.other(dialect, table)?.columns.as_ref()) {
        _ if dialect != Dialect::Postgres => Ok(None),
        None => Ok(Some(name.clone())),
        Some(given) => {
            let own = if given.is_empty() { std::slice::from_ref(table) } else { given };
            let is_column =
                own.iter().any(|it| is_same(dialect, it, name)) || FUNCTION_COLUMNS.contains(&&*fold(dialect, name));
            is_column.then_some(None).ok_or_else(|| unknown(name, own.iter().map(|name| &name.value)))
        }
    }
}

/// Refuses a name that no subquery of `query` could have for a column.
pub(super) fn check_derived(query: &Query, columns: &[&Column], names: &[Ident]) -> Result<(), Refusal> {
    let mut known = Aliases(columns.iter().map(|column| column.name.clone()).collect());
    let ControlFlow::Continue(()) = query.visit(&mut known);
    let is_known = |name: &&Ident| {
        let folded = fold(Dialect::Postgres, name);
        known.0.contains(&folded)
            || FUNCTION_COLUMNS.contains(&&*folded)
            || folded.strip_prefix("column").is_some_and(|number| number.parse::<u32>().is_ok())
            || functions::built_in(Dialect::Postgres, &vec![Ident::clone(name)].into()).is_some()
    };
    names.iter().find(|name| !is_known(name)).map_or(Ok(()), |name| Err(unknown(name, &known.0)))
}

/// `schema.table.*`
pub(super) fn wildcards(select: &mut Select) {
    for item in &mut select.projection {
        if let SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) = item {
            name.0.drain(..name.0.len().saturating_sub(1));
        }
    }
}

/// PostgreSQL lets a query that groups by a table's primary key use its other columns, so group by those too. It
/// cannot group by `json`. `text` is the whole statement, in lower case.
pub(super) fn grouping(select: &mut Select, relations: &Relations<'_>, text: &str) {
    let uses_all = text.contains(".*") || select.projection.iter().any(|item| shape::item_expr(item).is_none());
    let is_needed = |column: &Column| is_sortable(column) && (uses_all || text.contains(&column.name.to_lowercase()));
    let field = |expr| relations.field(Dialect::Postgres, expr);
    let item = |group| (0..).zip(&select.projection).find(|(position, item)| shape::stands_for(group, *position, item));
    let grouped =
        shape::groups(select).iter().filter_map(|it| field(it).or_else(|| field(shape::item_expr(item(it)?.1)?)));
    let grouped: HashSet<_> = grouped.map(|field| (field.relation.source, &*field.column.name)).collect();

    let mut added = Vec::new();
    for relation in &relations.tables {
        let (table, is_grouped) = (relation.of.table, |name: &str| grouped.contains(&(relation.source, name)));
        if !table.primary_key.is_empty() && table.primary_key.iter().all(|name| is_grouped(name)) {
            let rest = table.columns.iter().filter(|column| !is_grouped(&column.name) && is_needed(column));
            added.extend(rest.map(|column| relation.column(&column.name)));
        }
    }
    if let GroupByExpr::Expressions(groups, _) = &mut select.group_by {
        groups.extend(added);
    }
}

fn is_sortable(column: &Column) -> bool {
    const UNSORTED: &[&str] = &["json", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle"];
    let name = column.declared.rsplit('.').next().unwrap_or_default();
    !UNSORTED.contains(&name.trim_matches(['"', '_', '[', ']']))
}

fn rowid(relation: &Relation<'_>) -> Result<Expr, Refusal> {
    let table = relation.of.table;
    match &*table.primary_key {
        [key] if table.column(key).is_some_and(|column| column.auto_increment) => Ok(relation.column(key)),
        _ => Err(Refusal::new(format!("the rowid of `{table}` is not one of its columns"), "use its key")),
    }
}

fn unknown(name: &Ident, known: impl IntoIterator<Item: AsRef<str>>) -> Refusal {
    Refusal::new(format!("there is no column `{}` here", name.value), respell(&name.value, known)).within(name.span)
}

struct Aliases(HashSet<String>);

impl Aliases {
    fn add(&mut self, alias: &TableAlias) {
        let names = alias.columns.iter().map(|column| &column.name).chain([&alias.name]);
        self.0.extend(names.map(|name| fold(Dialect::Postgres, name)));
    }
}

impl Visitor for Aliases {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        query.with.iter().flat_map(|with| &with.cte_tables).for_each(|table| self.add(&table.alias));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Infallible> {
        self.0.extend(select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(fold(Dialect::Postgres, alias)),
            _ => None,
        }));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        use TableFactor::{Derived, Function, Table, UNNEST};
        if let Table { alias, .. } | Derived { alias, .. } | Function { alias, .. } | UNNEST { alias, .. } = factor {
            alias.iter().for_each(|alias| self.add(alias));
        }
        ControlFlow::Continue(())
    }
}
