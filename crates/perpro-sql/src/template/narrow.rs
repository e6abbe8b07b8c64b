//! Finds the comparisons of a `SELECT` that can be repeated behind a table's fence.
//!
//! Each cannot fail, is never true of NULL, and must hold of the table's rows in the result. So repeating it changes
//! no answer, under outer joins too.

use perpro_db::{Dialect, Type};
use perpro_policy::Name;
use sqlparser::ast::{
    BinaryOperator, Expr, InTarget, JoinConstraint, JoinOperator, Select, TableFactor, UnaryOperator,
};

use super::{
    Against, Source, Test,
    relation::{Field, Relations, column_name},
    risk, shape,
};
use crate::catalog::Column;

pub(super) struct Narrower<'a, 'r> {
    pub dialect: Dialect,
    /// Whether comparing anything but an integer can fail.
    pub is_strict: bool,
    pub own: &'r Relations<'a>,
    /// Those of the queries around it, nearest first.
    pub outer: Vec<&'r Relations<'a>>,
}

/// A condition, and where it was found.
struct Conjunct<'e> {
    expr: &'e Expr,
    /// An `ON` sees only some of the tables, so a bare name in it may belong to none of them.
    is_on: bool,
    /// The right side of a left join, which is all that its condition removes rows from.
    only: Option<&'e TableFactor>,
}

impl<'a, 'r> Narrower<'a, 'r> {
    pub fn narrow(&self, select: &Select, sources: &mut [Source]) {
        let mut joins = Vec::new();
        for conjunct in conjuncts(select) {
            for (field, against) in self.comparisons(&conjunct) {
                match (against, sources.get_mut(field.relation.source)) {
                    (Against::Join(other, column), Some(source)) => {
                        source.links.extend(self.link(field, other, &column).map(|link| (link, other)));
                        joins.push((field, other, column));
                    }
                    (against, Some(source)) => add(source, field, against),
                    _ => {}
                }
            }
        }
        // A source is only ever joined to one that was located before it, so the tests form no cycle.
        let is_located = |sources: &[Source], index: usize| sources.get(index).is_some_and(|it| it.is_located);
        while let Some(next) = (joins.iter())
            .position(|(field, other, _)| is_located(sources, *other) && !is_located(sources, field.relation.source))
        {
            let (field, other, column) = joins.swap_remove(next);
            if let Some(source) = sources.get_mut(field.relation.source) {
                add(source, field, Against::Join(other, column));
            }
        }
    }

    fn comparisons(&self, conjunct: &Conjunct<'_>) -> Vec<(Field<'a, 'r>, Against)> {
        let one = |column: &Expr, against: Option<Against>| self.field(conjunct, column).zip(against);
        let found = match conjunct.expr {
            Expr::BinaryOp { left, op, right } => {
                let Some(swapped) = swapped(op) else { return Vec::new() };
                let test = |column, op, other| {
                    let field = self.field(conjunct, column)?;
                    Some((field, self.against(conjunct, field, op, other)?))
                };
                vec![test(left, op, right), test(right, &swapped, left)]
            }
            Expr::In { expr, target: InTarget::List(list), negated: false, .. } if list.iter().all(is_value) => {
                vec![one(expr, Some(Against::Values(format!("IN ({})", crate::writer::list(list)))))]
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } if is_value(right) => {
                vec![one(left, Some(Against::Values(format!("= ANY ({right})"))))]
            }
            Expr::Between { expr, negated: false, low, high } if is_value(low) && is_value(high) => {
                vec![one(expr, Some(Against::Range(format!("BETWEEN {low} AND {high}"))))]
            }
            _ => Vec::new(),
        };
        let is_narrowed = |field: &Field<'_, '_>| match conjunct.only {
            Some(TableFactor::Table { alias: Some(alias), .. }) => alias.name == field.relation.name,
            only => only.is_none(),
        };
        found.into_iter().flatten().filter(|(field, _)| is_narrowed(field)).collect()
    }

    fn against(
        &self,
        conjunct: &Conjunct<'_>,
        field: Field<'a, 'r>,
        op: &BinaryOperator,
        other: &Expr,
    ) -> Option<Against> {
        let is_equality = *op == BinaryOperator::Eq;
        let is_alike = |other: &Field<'_, '_>| {
            (other.column.ty, &other.column.collation) == (field.column.ty, &field.column.collation)
        };
        if let Some(joined) = self.field(conjunct, other) {
            let is_join = is_equality && is_alike(&joined) && joined.relation.source != field.relation.source;
            return is_join.then(|| Against::Join(joined.relation.source, joined.column.name.clone()));
        }
        let rest = format!("{op} {other}");
        let is_constant = is_value(other) || self.outer_field(other).is_some_and(|outer| is_alike(&outer));
        is_constant.then_some(if is_equality { Against::Value(rest) } else { Against::Range(rest) })
    }

    /// The link that this join follows, if `=` matches its columns byte for byte.
    fn link(&self, field: Field<'a, 'r>, source: usize, column: &str) -> Option<Name> {
        let to = self.own.tables.iter().find(|relation| relation.source == source)?.of;
        let is_exact = |column: &Column| {
            column.exact || column.ty == Type::Integer || (self.dialect, column.ty) == (Dialect::Postgres, Type::Uuid)
        };
        let mut links = field.relation.of.record.shape.links.iter();
        let (name, _) = links.find(|(_, link)| {
            (&*link.field, &link.to, &*link.references) == (&*field.column.name, &to.record.name, column)
        })?;
        (is_exact(field.column) && is_exact(to.table.column(column)?)).then(|| name.clone())
    }

    /// A column of one of this `SELECT`'s tables that is safe to compare.
    fn field(&self, conjunct: &Conjunct<'_>, expr: &Expr) -> Option<Field<'a, 'r>> {
        let field = self.own.field(self.dialect, expr)?;
        let is_safe = !field.is_masked()
            && risk::compares_safely(self.dialect, field.column)
            && (!self.is_strict || field.column.ty == Type::Integer);
        (is_safe && (!conjunct.is_on || column_name(expr)?.0.is_some())).then_some(field)
    }

    /// A column of a table in a query around this one. MySQL lets no subquery in `FROM` name one.
    fn outer_field(&self, expr: &Expr) -> Option<Field<'a, 'r>> {
        let table =
            column_name(expr)?.0.filter(|name| self.dialect != Dialect::MySql && !self.own.has(self.dialect, name))?;
        self.outer.iter().find(|relations| relations.has(self.dialect, table))?.field(self.dialect, expr)
    }
}

fn add(source: &mut Source, field: Field<'_, '_>, against: Against) {
    source.tests.push(Test { column: field.column.name.clone(), against });
    source.is_located = field.relation.of.table.is_unique(&source.fixed());
}

fn conjuncts(select: &Select) -> Vec<Conjunct<'_>> {
    use JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter};
    let joins = || select.from.iter().flat_map(|tables| &tables.joins);
    let is_left = |join: &JoinOperator| matches!(join, Left(_) | LeftOuter(_));
    let is_simple =
        joins().all(|it| matches!(it.join_operator, Join(_) | Inner(_) | CrossJoin(_)) || is_left(&it.join_operator));
    let ons = joins().filter(|_| is_simple).filter_map(|join| match shape::constraint(&join.join_operator)? {
        JoinConstraint::On(on) => Some((on, true, is_left(&join.join_operator).then_some(&join.relation))),
        _ => None,
    });
    let conditions = select.selection.iter().map(|condition| (condition, false, None)).chain(ons);
    let split = |(condition, is_on, only)| {
        shape::conjuncts(condition).into_iter().map(move |expr| Conjunct { expr, is_on, only })
    };
    conditions.flat_map(split).collect()
}

fn swapped(comparison: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    [(Eq, Eq), (NotEq, NotEq), (Lt, Gt), (LtEq, GtEq), (Gt, Lt), (GtEq, LtEq)]
        .into_iter()
        .find_map(|(operator, swapped)| (operator == *comparison).then_some(swapped))
}

/// Whether this is a literal or a parameter.
pub(super) fn is_value(expr: &Expr) -> bool {
    use sqlparser::ast::Value::Number;
    match expr {
        Expr::Value(_) | Expr::TypedString(_) => true,
        Expr::Nested(inner) => is_value(inner),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            matches!(&**expr, Expr::Value(it) if matches!(it.value, Number(..)))
        }
        _ => false,
    }
}
