//! A condition with the principal and context filled in.

use super::{
    condition::{Condition, Root, Scalar, Time},
    members,
};
use crate::{Comparison, Filter, Name, Path, PatternPart, Question, Record, Term, Value, filter::check::like};

const DAY: i64 = 86_400_000;

impl Condition {
    /// The records on which this comes out as `wanted`. One on which it fails is in neither answer.
    pub fn is(&self, wanted: bool, question: &Question<'_>) -> Filter {
        match self {
            Self::Constant(holds) => (*holds == wanted).into(),
            Self::Not(condition) => condition.is(!wanted, question),
            Self::And { left, right, .. } if wanted => provided(left.is(true, question), || right.is(true, question)),
            Self::And { left, right, left_can_fail } => match left.is(false, question) {
                Filter::All => Filter::All,
                early if *left_can_fail => early.or(provided(left.is(true, question), || right.is(false, question))),
                early => early.or(right.is(false, question)),
            },
            Self::If(parts) => {
                let [test, then, otherwise] = &**parts;
                let branch = |taken, branch: &Self| provided(test.is(taken, question), || branch.is(wanted, question));
                branch(true, then).or(branch(false, otherwise))
            }
            Self::Compare(left, comparison, right) => match (left.term(question), right.term(question)) {
                (Some(left), Some(right)) => {
                    let comparable = comparable(&left, *comparison, &right);
                    compare(left, if wanted { *comparison } else { comparison.negated() }, right).and(comparable)
                }
                _ => Filter::None,
            },
            Self::Like(text, pattern) => match text.term(question) {
                Some(Term::Value(Value::String(text))) => (like(&text, pattern) == wanted).into(),
                None | Some(Term::Value(_)) => Filter::None,
                Some(text) => at_owner(text, |text| match wanted {
                    true => Filter::Like(text, pattern.clone()),
                    false => Filter::Present(text.clone()).and(!Filter::Like(text, pattern.clone())),
                }),
            },
            Self::Has(Root::Principal, path) => (principal_field(question, path).is_some() == wanted).into(),
            Self::Has(Root::Resource, path) if wanted => present(Term::Field(path.clone())),
            Self::Has(Root::Resource, path) => !through(&path.links, !Filter::Null(path.name.clone())),
            Self::Exists(root, links) if !wanted => !exists(*root, links, question),
            Self::Reaches(..) if !wanted => Filter::None,
            Self::Exists(root, links) | Self::Reaches(root, links) => exists(*root, links, question),
            Self::Sets(left, relation, right) => members::relate(left, *relation, right, wanted, question),
        }
    }
}

impl Scalar {
    /// `None` if it fails whatever the record.
    pub fn term(&self, question: &Question<'_>) -> Option<Term> {
        Some(Term::Value(match self {
            Self::Value(value) => value.clone(),
            Self::Field(Root::Principal, path) => principal_field(question, path)?.into_owned(),
            Self::Field(Root::Resource, path) => return Some(Term::Field(path.clone())),
            Self::Agent => question.agent.to_owned().into(),
            Self::Now => Value::Datetime(question.now),
            Self::After => question.after.into(),
            Self::Arithmetic(left, operation, right) => match (left.term(question)?, right.term(question)?) {
                (Term::Value(Value::Long(left)), Term::Value(Value::Long(right))) => {
                    operation.apply(left, right)?.into()
                }
                (left, right) => return Some(Term::Arithmetic(left.into(), *operation, right.into())),
            },
            Self::Time(method, operands) => {
                let millis = operands.iter().map(|operand| match operand.term(question)? {
                    Term::Value(Value::Datetime(millis) | Value::Long(millis)) => Some(millis),
                    _ => None,
                });
                method.apply(&millis.collect::<Option<Vec<_>>>()?)?
            }
        }))
    }
}

impl Time {
    fn apply(self, millis: &[i64]) -> Option<Value<'static>> {
        match (self, millis) {
            (Self::Offset, [time, duration]) => time.checked_add(*duration).map(Value::Datetime),
            (Self::DurationSince, [end, start]) => end.checked_sub(*start).map(Value::Long),
            (Self::ToDate, [time]) => time.checked_sub(time.rem_euclid(DAY)).map(Value::Datetime),
            (Self::SinceMidnight, [time]) => Some(Value::Long(time.rem_euclid(DAY))),
            (Self::InUnits(unit), [duration]) => Some(Value::Long(duration / unit)),
            _ => None,
        }
    }
}

pub(super) fn compare(left: Term, comparison: Comparison, right: Term) -> Filter {
    match (left, right) {
        (Term::Value(left), Term::Value(right)) => comparison.holds(&left, &right).into(),
        (left @ Term::Value(_), right) => compare(right, comparison.swapped(), left),
        (left, right @ Term::Value(_)) => at_owner(left, |left| Filter::Compare(left, comparison, right)),
        (left, right) => Filter::Compare(left, comparison, right),
    }
}

/// Cedar never orders text. Here text stands for a number or time that does not fit its kind, and two would compare.
fn comparable(left: &Term, comparison: Comparison, right: &Term) -> Filter {
    match (left, right) {
        _ if comparison == Comparison::Eq => Filter::All,
        (Term::Value(Value::String(_)), _) | (_, Term::Value(Value::String(_))) => Filter::None,
        (Term::Field(_), Term::Field(_)) => !Filter::Like(left.clone(), vec![PatternPart::Wildcard]),
        _ => Filter::All,
    }
}

pub(super) fn present(term: Term) -> Filter {
    if matches!(term, Term::Value(_)) { Filter::All } else { at_owner(term, Filter::Present) }
}

/// Puts the test of a linked record's field under [`Filter::Link`], where a database can start from that record.
pub(super) fn at_owner(term: Term, test: impl FnOnce(Term) -> Filter) -> Filter {
    match term {
        Term::Field(Path { links, name }) => through(&links, test(Term::Field(name.into()))),
        term => test(term),
    }
}

pub(super) fn through(links: &[Name], filter: Filter) -> Filter {
    links.iter().rev().fold(filter, |filter, link| Filter::link(link.clone(), filter))
}

/// Both filters, following a shared link once, and without the `has` tests that the second makes needless.
pub(super) fn both(first: Filter, second: Filter) -> Filter {
    match (first, second) {
        (first, second) if implies(&second, &first) => second,
        (Filter::Link(link, first), Filter::Link(same, second)) if link == same => {
            Filter::link(link, both(*first, *second))
        }
        (Filter::And(mut parts), second) => {
            let last = parts.pop().unwrap_or(Filter::All);
            Filter::all(parts).and(both(last, second))
        }
        (first, second) => first.and(second),
    }
}

fn provided(first: Filter, second: impl FnOnce() -> Filter) -> Filter {
    if first.is_none() { Filter::None } else { both(first, second()) }
}

fn implies(filter: &Filter, consequence: &Filter) -> bool {
    match (filter, consequence) {
        (_, Filter::All) => true,
        (Filter::And(parts), _) => parts.iter().any(|part| implies(part, consequence)),
        (Filter::Or(parts), _) => parts.iter().all(|part| implies(part, consequence)),
        (Filter::Link(link, filter), Filter::Link(same, consequence)) => link == same && implies(filter, consequence),
        (Filter::Compare(left, _, right), Filter::Present(term)) => left == term || right == term,
        (Filter::In(tested, _) | Filter::Like(tested, _) | Filter::Present(tested), Filter::Present(term)) => {
            tested == term
        }
        _ => false,
    }
}

fn exists(root: Root, links: &[Name], question: &Question<'_>) -> Filter {
    let linked = through(links, Filter::All);
    match root {
        Root::Principal => linked.matches(question.principal).into(),
        Root::Resource => linked,
    }
}

fn principal_field<'a>(question: &Question<'a>, path: &Path) -> Option<Value<'a>> {
    Record::field(path.owner(question.principal)?, &path.name)
}
