//! Takes a write apart. Each part is put into a `SELECT` from the target, and scoped as any read is.

mod insert;
mod set;

use perpro_db::Dialect;
use sqlparser::{
    ast::{
        self, BinaryOperator, Expr, FromTable, LimitClause, OrderBy, OrderByExpr, OrderByKind, Query, SelectItem,
        SetExpr, Spanned, SqliteOnConflict, TableFactor, TableWithJoins, UpdateTableFromKind, With,
    },
    dialect::GenericDialect,
    parser::Parser,
};

use super::{Conflict, Form, Joined, Targeted, Write};
use crate::{
    catalog::{Change, TableKind},
    model::Model,
    syntax::Refusal,
    template::{Relation, Resolved, Template, shape},
    writer::{Backed, TRUE, list},
};

/// What every part of one write shares.
struct Parts<'a> {
    model: &'a Model,
    dialect: Dialect,
    with: Option<With>,
    target: TableWithJoins,
}

/// The clauses that choose the rows of an update or a delete.
struct Choice {
    others: Vec<TableWithJoins>,
    selection: Option<Expr>,
    order_by: Vec<OrderByExpr>,
    limit: Option<Expr>,
}

impl Write {
    /// Whether this is a write that begins with `WITH`.
    pub fn is_in(query: &Query) -> bool {
        matches!(*query.body, SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_))
    }

    pub fn new(model: &Model, dialect: Dialect, statement: ast::Statement) -> Result<Self, Refusal> {
        let (with, statement) = match statement {
            ast::Statement::Query(query) => match *query.body {
                SetExpr::Insert(inner) | SetExpr::Update(inner) | SetExpr::Delete(inner)
                    if query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none() =>
                {
                    (query.with, inner)
                }
                _ => return Err(unsupported("this form of write", "simplify it")),
            },
            other => (None, other),
        };
        let parts = |target| Parts { model, dialect, with, target };
        let write = match statement {
            ast::Statement::Insert(insert) => parts(insert::target(&insert)?).insert(insert),
            ast::Statement::Update(update) => parts(update.table.clone()).update(update),
            ast::Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
                let ([target], []) = (&**tables, &*delete.tables) else { return Err(several_tables()) };
                parts(target.clone()).delete(delete)
            }
            _ => Err(unsupported("this kind of statement", "write one SELECT, INSERT, UPDATE or DELETE")),
        }?;
        write.check_target(model, Backed::find(model, &write.target)?)?;
        Ok(write)
    }

    fn check_target(&self, model: &Model, of: Backed<'_>) -> Result<(), Refusal> {
        let (table, name) = (of.table, &of.record.name);
        if table.kind != TableKind::Table {
            let message = format!("`{table}` is not a table whose rows can be locked and whose changes can be undone");
            return Err(Refusal::new(message, "write to an ordinary table"));
        }
        if !of.has_unique_key() {
            let message = format!("the id of `{name}` is not unique, so the rows changed cannot be told apart");
            return Err(Refusal::new(message, format!("give `{table}` a primary key")));
        }
        // The rows written could not be left out of it, so they could earn their own permission.
        let sets = model.records().flat_map(|record| record.sets.values()).map(|set| &*set.table);
        let links = model.records().flat_map(|record| record.shape.links.values());
        let mut followed = sets.chain(links.filter_map(|link| model.record(&link.to)?.table.as_deref()));
        if !matches!(self.form, Form::Delete { .. })
            && let Some(other) = followed.find(|other| model.catalog().is_some_and(|it| it.shows_in(table, other)))
        {
            let message = format!("rows of `{table}` may show in `{other}`, which a link or a set follows");
            return Err(Refusal::new(message, format!("have that link or set use `{table}` itself")));
        }
        let changes = match &self.form {
            Form::Insert(super::Insert { conflict: Conflict::Update { set, .. }, .. }) => {
                vec![Change::Insert, Change::Update(&set.columns)]
            }
            Form::Insert(_) => vec![Change::Insert],
            Form::Update { set, .. } => vec![Change::Update(&set.columns)],
            Form::Delete { .. } => vec![Change::Delete],
        };
        let effects = |change| model.catalog().map(|catalog| catalog.side_effects(table, change)).unwrap_or_default();
        let effects: Vec<_> = changes.into_iter().flat_map(effects).collect();
        if effects.is_empty() || of.record.side_effects.is_some() {
            return Ok(());
        }
        Err(Refusal::new(
            format!("this write can set off {}, which no policy checks", effects.join(" and ")),
            format!("if that is safe, add side_effects = \"why it is\" to [records.{name}]"),
        ))
    }
}

impl<'a> Parts<'a> {
    fn update(self, update: ast::Update) -> Result<Write, Refusal> {
        let ast::Update { assignments, from, selection, returning, or, order_by, limit, .. } = update;
        let is_plain = update.optimizer_hints.is_empty() && update.on_cluster.is_none() && update.output.is_none();
        require(is_plain && update.settings.is_none(), "a clause of this UPDATE", "remove it")?;
        require(matches!(or, None | Some(SqliteOnConflict::Abort)), "UPDATE OR ...", "write a plain UPDATE")?;
        let others = from.map(|(UpdateTableFromKind::AfterSet(from) | UpdateTableFromKind::BeforeSet(from))| from);
        let others = others.unwrap_or_default();

        // Only with other tables does the update itself need the condition, to pair their rows with the target's.
        let condition = selection.clone().filter(|_| !others.is_empty());
        let query = self.query(set::values(&assignments), others.clone(), condition)?;
        let (resolved, target) = self.resolve(query, Resolved::in_change)?;
        let set = set::read(&assignments, &resolved, &target, self.dialect != Dialect::MySql)?;
        let joined = (!others.is_empty()).then(|| joined(&resolved)).flatten();
        let find = self.find(Choice { others, selection, order_by, limit })?;
        self.finish(resolved, &target, Form::Update { find, set, joined }, returning)
    }

    fn delete(self, delete: ast::Delete) -> Result<Write, Refusal> {
        let ast::Delete { using, selection, returning, order_by, limit, .. } = delete;
        let is_plain = delete.optimizer_hints.is_empty() && delete.on_cluster.is_none() && delete.output.is_none();
        require(is_plain && delete.settings.is_none(), "a clause of this DELETE", "remove it")?;
        if using.is_some() && self.dialect == Dialect::MySql {
            return Err(several_tables());
        }
        let (resolved, target) = self.resolve(self.query(Vec::new(), Vec::new(), None)?, Resolved::in_change)?;
        let find = self.find(Choice { others: using.unwrap_or_default(), selection, order_by, limit })?;
        self.finish(resolved, &target, Form::Delete { find }, returning)
    }

    fn find(&self, Choice { others, selection, order_by, limit }: Choice) -> Result<Targeted, Refusal> {
        let mut query = self.query(Vec::new(), others, selection)?;
        query.order_by = ordered(order_by);
        query.limit_clause =
            limit.map(|limit| LimitClause::LimitOffset { limit: Some(limit), offset: None, limit_by: Vec::new() });
        let (mut resolved, target) = self.resolve(query, Resolved::new)?;
        resolved.select_key(&target)?;
        Ok(Targeted { template: resolved.template(), source: target.source })
    }

    fn finish(
        &self,
        resolved: Resolved<'_>,
        target: &Relation<'_>,
        form: Form,
        returning: Option<Vec<SelectItem>>,
    ) -> Result<Write, Refusal> {
        let read = |items| {
            let (mut resolved, target) = self.resolve(self.query(items, Vec::new(), None)?, Resolved::new)?;
            let key = target.of.record.shape.key.iter().map(|name| target.column(name));
            resolved.query.order_by =
                ordered(key.map(|expr| OrderByExpr { expr, options: Default::default(), with_fill: None }).collect());
            Ok::<_, Refusal>(Targeted { template: resolved.template(), source: target.source })
        };
        let text = resolved.query.with.as_ref().map(|with| format!("{with} ")).unwrap_or_default();
        Ok(Write {
            target: target.of.record.name.clone(),
            alias: target.name.to_string(),
            pieces: Template { text, ..resolved.template() },
            form,
            returned_columns: returning
                .as_deref()
                .filter(|_| self.dialect == Dialect::Postgres)
                .and_then(|items| plain_columns(items, target)),
            returning: returning.map(read).transpose()?,
        })
    }

    /// `SELECT items FROM target, others WHERE selection`
    fn query(
        &self,
        items: Vec<SelectItem>,
        others: Vec<TableWithJoins>,
        selection: Option<Expr>,
    ) -> Result<Query, Refusal> {
        let blank = Parser::new(&GenericDialect).try_with_sql("SELECT 1").and_then(|mut parser| parser.parse_query());
        let mut query = *blank.map_err(|_| unsupported("this write", "simplify it"))?;
        query.with.clone_from(&self.with);
        if let Some(select) = shape::select_mut(&mut query) {
            (select.projection, select.selection) = (items, selection);
            select.from = [self.target.clone()].into_iter().chain(others).collect();
        }
        Ok(query)
    }

    fn resolve(
        &self,
        query: Query,
        resolve: fn(&'a Model, Dialect, Query) -> Result<Resolved<'a>, Refusal>,
    ) -> Result<(Resolved<'a>, Relation<'a>), Refusal> {
        let (TableFactor::Table { name, alias, args: None, .. }, []) = (&self.target.relation, &*self.target.joins)
        else {
            return Err(several_tables());
        };
        let resolved = resolve(self.model, self.dialect, query)?;
        let written = alias.as_ref().map_or_else(|| shape::last_name(name), |alias| alias.name.clone());
        let target = resolved.outermost.first().filter(|first| first.name == written).cloned();
        let shadowed =
            || Refusal::new(format!("`{name}` is the name of a common table"), "rename that").within(name.span());
        Ok((resolved, target.ok_or_else(shadowed)?))
    }
}

/// The items as a list of the target's columns, if they are all that, and none has a mask.
fn plain_columns(items: &[SelectItem], target: &Relation<'_>) -> Option<String> {
    let column = |expr: &Expr| target.unmasked(expr).map(|column| target.column(&column.name));
    let plain = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) => column(expr).map(|column| column.to_string()),
        SelectItem::ExprWithAlias { expr, alias } => column(expr).map(|column| format!("{column} AS {alias}")),
        // The database's own `*` would show a column that was added after the load.
        _ if item.to_string() == "*" && target.of.record.masks.is_empty() => {
            Some(list(target.of.table.columns.iter().map(|column| target.column(&column.name))))
        }
        _ => None,
    };
    items.iter().map(plain).collect::<Option<Vec<_>>>().map(list)
}

fn joined(resolved: &Resolved<'_>) -> Option<Joined> {
    let select = resolved.query.body.as_select()?;
    let is_column = |expr: &Expr| resolved.outermost.iter().any(|relation| relation.compares_safely(expr));
    let is_equality = |expr: &&Expr| matches!(expr, Expr::BinaryOp { left, op: BinaryOperator::Eq, right } if is_column(left) && is_column(right));
    Some(Joined {
        tables: list(select.from.iter().skip(1)),
        condition: select.selection.as_ref().map_or(TRUE.to_owned(), ToString::to_string),
        equalities: select
            .selection
            .iter()
            .flat_map(shape::conjuncts)
            .filter(is_equality)
            .map(ToString::to_string)
            .collect(),
    })
}

fn ordered(orders: Vec<OrderByExpr>) -> Option<OrderBy> {
    (!orders.is_empty()).then_some(OrderBy { kind: OrderByKind::Expressions(orders), interpolate: None })
}

fn require(holds: bool, what: &str, fix: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(unsupported(what, fix)) }
}

fn unsupported(what: &str, fix: &str) -> Refusal {
    Refusal::new(format!("{what} is not supported"), fix)
}

fn several_tables() -> Refusal {
    unsupported("a write to a join, or to several tables,", "name one table, and reach the others with a subquery")
}
