//! Replaces every table in a query by a gap.
//!
//! Common tables are renamed, so no name of the statement's is left where the database looks for a table. If the
//! two disagreed on what a name means, the statement would fail and not leak.

use std::ops::ControlFlow;

use perpro_db::Dialect;
use sqlparser::ast::{
    Expr, Ident, JoinConstraint, ObjectName, Query, Select, SelectItem, TableAlias, TableFactor, TableWithJoins,
    VisitMut, VisitorMut,
};

use super::{
    Source, Template, narrow,
    relation::{Other, Relation, Relations, is_same},
    repair, risk, shape,
};
use crate::{
    key::portable,
    model::Model,
    query::Gap,
    suggest::respell,
    syntax::{Refusal, fold},
    writer::{Backed, PREFIX},
};

type Flow = ControlFlow<Refusal>;

/// A query whose tables are gaps.
pub(crate) struct Resolved<'a> {
    pub query: Query,
    pub sources: Vec<Source>,
    /// The tables of its outermost `SELECT`.
    pub outermost: Vec<Relation<'a>>,
    is_fenced: bool,
}

struct Resolver<'a> {
    model: &'a Model,
    dialect: Dialect,
    /// Whether a value that does not convert can be an error on any row, as in MySQL's writes.
    is_strict: bool,
    /// The query, in lower case.
    text: String,
    sources: Vec<Source>,
    /// The queries that are being visited, outermost first.
    levels: Vec<Level<'a>>,
    outermost: Vec<Relation<'a>>,
    common_tables: usize,
    /// The addresses of the `WHERE` conditions that are yet to be left, and how many of those have been entered.
    conditions: Vec<*const Expr>,
    entered: usize,
    /// Qualified columns of subqueries and common tables.
    derived_columns: Vec<Ident>,
}

#[derive(Default)]
struct Level<'a> {
    /// The name of each common table, and its new one.
    common: Vec<(Ident, Ident)>,
    /// How many of them can be named just now.
    visible: usize,
    relations: Relations<'a>,
}

impl<'a> Resolved<'a> {
    pub fn new(model: &'a Model, dialect: Dialect, query: Query) -> Result<Self, Refusal> {
        Self::resolve(model, dialect, query, false)
    }

    /// For the pieces of a statement that changes rows.
    pub fn in_change(model: &'a Model, dialect: Dialect, query: Query) -> Result<Self, Refusal> {
        Ok(Self { is_fenced: true, ..Self::resolve(model, dialect, query, dialect == Dialect::MySql)? })
    }

    /// Adds the key of one of the outermost tables to the result.
    pub fn select_key(&mut self, relation: &Relation<'_>) -> Result<(), Refusal> {
        let key = relation.of.key(&relation.name.to_string()).map_err(Refusal::from)?;
        let Some(select) = shape::select_mut(&mut self.query) else { return Ok(()) };
        for cell in key {
            let expr = Expr::Identifier(Ident::new(portable(relation.of.table.dialect, &cell)));
            let alias = Ident::new(format!("{PREFIX}_key{}", select.projection.len()));
            select.projection.push(SelectItem::ExprWithAlias { expr, alias });
        }
        Ok(())
    }

    pub fn template(self) -> Template {
        Template { text: self.query.to_string(), sources: self.sources, is_fenced: self.is_fenced }
    }

    fn resolve(model: &'a Model, dialect: Dialect, mut query: Query, is_strict: bool) -> Result<Self, Refusal> {
        let mut resolver = Resolver {
            model,
            dialect,
            is_strict,
            text: query.to_string().to_lowercase(),
            sources: Vec::new(),
            levels: Vec::new(),
            outermost: Vec::new(),
            common_tables: 0,
            conditions: Vec::new(),
            entered: 0,
            derived_columns: Vec::new(),
        };
        query.visit(&mut resolver).break_value().map_or(Ok(()), Err)?;
        let Resolver { sources, outermost, derived_columns, .. } = resolver;
        let tables = sources.iter().filter_map(|source| model.record(&source.record)?.table.as_deref());
        let columns: Vec<_> = tables.flat_map(|table| &table.columns).collect();
        repair::check_derived(&query, &columns, &derived_columns)?;
        let is_fenced = risk::can_fail_early(dialect, &query, &columns);
        Ok(Self { query, sources, outermost, is_fenced })
    }
}

impl VisitorMut for Resolver<'_> {
    type Break = Refusal;

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        if shape::is_write(&query.body) {
            let refusal = Refusal::new("a write inside a query cannot be scoped", "give each write its own tool");
            return ControlFlow::Break(refusal.at(query));
        }
        let mut level = Level::default();
        if let Some(with) = &mut query.with {
            for table in &mut with.cte_tables {
                self.common_tables += 1;
                let name = Ident::new(format!("{PREFIX}_with{}", self.common_tables));
                level.common.push((std::mem::replace(&mut table.alias.name, name.clone()), name));
            }
            level.visible = if with.recursive || self.dialect == Dialect::Sqlite { level.common.len() } else { 0 };
        }
        self.levels.push(level);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> Flow {
        let left = self.levels.pop().unwrap_or_default();
        match self.levels.last_mut() {
            // The first queries under a query are its common tables.
            Some(level) => level.visible = level.common.len().min(level.visible + 1),
            None => self.outermost = left.relations.tables,
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        let mut relations = Relations::default();
        flow(select.from.iter_mut().try_for_each(|tables| self.tables(tables, &mut relations)))?;
        let Some((level, outer)) = self.levels.split_last_mut() else { return ControlFlow::Continue(()) };
        let outer: Vec<_> = outer.iter().rev().map(|level| &level.relations).collect();
        let narrower = narrow::Narrower { dialect: self.dialect, is_strict: self.is_strict, own: &relations, outer };
        narrower.narrow(select, &mut self.sources);
        repair::wildcards(select);
        level.relations = relations;
        self.conditions.extend(select.selection.as_ref().map(std::ptr::from_ref));
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> Flow {
        if let (Dialect::Postgres, Some(level)) = (self.dialect, self.levels.last()) {
            repair::grouping(select, &level.relations, &self.text);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> Flow {
        let is_replaced =
            |name: &ObjectName| name.to_string().starts_with('\0') || name.to_string().starts_with(PREFIX);
        match factor {
            TableFactor::Table { name, args: None, .. } if !is_replaced(name) => {
                ControlFlow::Break(Refusal::new("a table cannot be scoped here", "move it into a subquery").at(name))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        self.entered += usize::from(self.conditions.last() == Some(&std::ptr::from_ref(expr)));
        let scopes: Vec<_> = self.levels.iter().rev().map(|level| &level.relations).collect();
        self.derived_columns.extend(flow(repair::column(self.dialect, expr, &scopes))?);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        self.entered -= usize::from(self.conditions.pop_if(|last| std::ptr::eq(*last, expr)).is_some());
        ControlFlow::Continue(())
    }
}

impl<'a> Resolver<'a> {
    fn tables(&mut self, tables: &mut TableWithJoins, relations: &mut Relations<'a>) -> Result<(), Refusal> {
        self.factor(&mut tables.relation, relations)?;
        tables.joins.iter_mut().try_for_each(|join| {
            let constraint = shape::constraint(&join.join_operator);
            relations.shares_names |= !matches!(constraint, Some(JoinConstraint::On(_) | JoinConstraint::None));
            self.factor(&mut join.relation, relations)
        })
    }

    fn factor(&mut self, factor: &mut TableFactor, relations: &mut Relations<'a>) -> Result<(), Refusal> {
        let (name, alias) = match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => return self.tables(table_with_joins, relations),
            TableFactor::Table { name, alias, args: None, .. } => (name, alias),
            other => {
                relations.others.extend(unscoped(other));
                return Ok(());
            }
        };
        let (common, last) = (self.common_table(name), shape::last_name(name));
        let alias = alias.get_or_insert(TableAlias { explicit: true, name: last, columns: Vec::new(), at: None });
        if let Some(common) = common {
            *name = vec![common].into();
            relations.others.push(Other { name: alias.name.clone(), columns: None });
            return Ok(());
        }
        if !alias.columns.is_empty() {
            return Err(Refusal::new("a table's columns cannot be renamed here", "rename them with AS").at(alias));
        }
        let (of, source) = (find(self.model, self.dialect, name)?, self.sources.len());
        *name = vec![Ident::new(Gap::Source(source).to_string())].into();
        relations.tables.push(Relation { of, source, name: alias.name.clone() });
        let (record, is_returned) = (of.record.name.clone(), self.entered == 0);
        self.sources.push(Source { record, is_returned, tests: Vec::new(), links: Vec::new(), is_located: false });
        Ok(())
    }

    fn common_table(&self, name: &ObjectName) -> Option<Ident> {
        let [name] = &*name.0 else { return None };
        let mut visible = self.levels.iter().rev().flat_map(|level| level.common.iter().take(level.visible));
        let name = name.as_ident()?;
        visible.find(|(known, _)| is_same(self.dialect, known, name)).map(|(_, renamed)| renamed.clone())
    }
}

/// The record type whose table this is.
fn find<'a>(model: &'a Model, dialect: Dialect, name: &ObjectName) -> Result<Backed<'a>, Refusal> {
    let spelling = |name: &Ident| if dialect == Dialect::Postgres { fold(dialect, name) } else { name.value.clone() };
    let parts: Option<Vec<_>> = name.0.iter().map(|part| part.as_ident().map(spelling)).collect();
    let table = model.catalog().and_then(|catalog| match parts.as_deref()? {
        [table] => catalog.table(None, table),
        [schema, table] => catalog.table(Some(schema), table),
        _ => None,
    });
    let refusal = match table {
        Some(table) => match model.record_of(table).and_then(Backed::of) {
            Some(of) => return Ok(of),
            None => Refusal::new(
                format!("the table `{table}` is not declared"),
                format!("add a record type with table = \"{table}\", and say in the policy who may read it"),
            ),
        },
        None => {
            let tables = model.records().filter_map(|record| Some(record.table.as_ref()?.to_string()));
            Refusal::new(format!("the database has no table `{name}`"), respell(&shape::last_name(name).value, tables))
        }
    };
    Err(refusal.at(name))
}

/// An item of `FROM` that is not a table.
fn unscoped(factor: &TableFactor) -> Option<Other> {
    let (function, alias) = match factor {
        TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
            (Some(shape::last_name(name)), alias)
        }
        TableFactor::UNNEST { alias, .. } => (Some(Ident::new("unnest")), alias),
        TableFactor::Derived { alias, .. } | TableFactor::JsonTable { alias, .. } => (None, alias),
        _ => return None,
    };
    let given = alias.iter().flat_map(|alias| &alias.columns).map(|column| column.name.clone());
    let columns = function.is_some().then(|| given.collect());
    Some(Other { name: alias.as_ref().map(|alias| alias.name.clone()).or(function)?, columns })
}

fn flow<T>(result: Result<T, Refusal>) -> ControlFlow<Refusal, T> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}
