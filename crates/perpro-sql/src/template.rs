//! A statement with a gap for each table, and what fills the gaps for one caller.

mod narrow;
mod relation;
mod repair;
mod resolve;
mod risk;
pub(crate) mod shape;

use perpro_db::{Dialect, Type};
use perpro_policy::{Filter, Name, action};

pub(crate) use relation::Relation;
pub(crate) use resolve::Resolved;

use crate::{
    Error, Lock, Scope, Shape,
    condition::normal,
    query::Gap,
    writer::{Backed, Cell, TRUE, Writer, all, list},
};

/// SQL with a gap for each table.
pub(crate) struct Template {
    pub text: String,
    pub sources: Vec<Source>,
    /// Whether the database must filter each table before it evaluates anything of the statement's.
    pub is_fenced: bool,
}

/// One reference to a table.
pub(crate) struct Source {
    pub record: Name,
    /// Whether its values can reach the result, which they cannot from within a `WHERE`.
    pub is_returned: bool,
    /// Comparisons that cannot fail, and that each of its rows in the result passes.
    tests: Vec<Test>,
    /// Its links that the statement joins on, each with the source that it leads to.
    links: Vec<(Name, usize)>,
    /// Whether the tests fix a unique key.
    is_located: bool,
}

struct Test {
    column: String,
    against: Against,
}

enum Against {
    /// The rest of a comparison that one value passes.
    Value(String),
    /// The rest of a comparison that few values pass.
    Values(String),
    /// The rest of any other comparison.
    Range(String),
    /// A column of a located source.
    Join(usize, String),
}

/// What a statement is to reach.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    pub scope: &'a dyn Scope,
    /// An action that must be permitted on what is returned.
    pub action: Option<&'a str>,
    /// How to lock every table.
    pub lock: Lock,
    pub target: Option<Target<'a>>,
}

/// The source that a write changes.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub source: usize,
    /// A list of the only keys to read.
    pub keys: Option<&'a str>,
    pub lock: Lock,
    /// Whether to wait for rows that others have locked. If not, those are left out, and so are any that changed after
    /// the statement began.
    pub waits: bool,
}

impl<'a> Reach<'a> {
    pub fn new(scope: &'a dyn Scope) -> Self {
        Self { scope, action: None, lock: Lock::None, target: None }
    }
}

impl Template {
    pub fn types(&self) -> impl Iterator<Item = &Name> {
        self.sources.iter().map(|source| &source.record)
    }

    pub fn returned(&self) -> impl Iterator<Item = &Name> + Clone {
        self.sources.iter().filter(|source| source.is_returned).map(|source| &source.record)
    }

    pub fn is_located(&self, source: usize) -> bool {
        self.sources.get(source).is_some_and(|source| source.is_located)
    }

    /// Whether it reads only this table, and at most one row of it.
    pub fn is_of_one_row(&self, of: Backed<'_>) -> bool {
        let [source] = &*self.sources else { return false };
        let fixing = source.tests.iter().filter(|test| matches!(test.against, Against::Value(_)));
        of.table.is_unique(&fixing.map(|test| &test.column).collect::<Vec<_>>())
    }

    pub fn render(&self, writer: &mut Writer<'_>, reach: &Reach<'_>) -> Result<String, Error> {
        self.fill(&self.text, writer, reach)
    }

    /// Fills the gaps in any piece of the statement.
    pub fn fill(&self, text: &str, writer: &mut Writer<'_>, reach: &Reach<'_>) -> Result<String, Error> {
        Gap::fill(text, |gap| match gap {
            Gap::Source(index) => self.table(index, writer, reach).map(Some),
            _ => Ok(None),
        })
    }

    /// The table as the caller sees it.
    fn table(&self, index: usize, writer: &mut Writer<'_>, reach: &Reach<'_>) -> Result<String, Error> {
        let (source, of) = self.source(index, writer)?;
        let alias = writer.alias();
        let target = reach.target.filter(|target| target.source == index);
        let (keys, lock) = target.map_or((None, reach.lock), |target| (target.keys, target.lock));
        let waits = target.is_none_or(|target| target.waits);
        let lock = writer.lock(lock, &alias) + if waits { "" } else { " SKIP LOCKED" };

        let mut filter = source.filter(reach)?;
        // With nothing to fence, a join to a filtered table does part of the filtering.
        for (link, other) in source.links.iter().filter(|_| !self.is_fenced && lock.is_empty()) {
            filter = normal::given(&filter, link, &self.source(*other, writer)?.0.filter(reach)?);
        }
        let shape = if keys.is_some() { Shape::Probe } else { source.shape(of, &filter) };
        let visible = writer.condition(of, &alias, &filter, shape)?;
        let is_fenced = self.is_fenced && (visible != TRUE || keys.is_some()) || !lock.is_empty();
        let mut conditions: Vec<_> =
            keys.map(|keys| writer.key_in(of, &alias, keys)).into_iter().collect::<Result<_, _>>()?;
        if is_fenced {
            conditions.extend(self.tests(source, of, &alias, writer, reach)?);
        }
        conditions.push(visible);
        if !waits {
            conditions.push(is_unchanged(writer, of, &alias)?);
        }

        let columns = of.table.columns.iter().map(|column| {
            let cell = Cell::of(of.table, &alias, &column.name)?;
            let masks = of.record.masking(&column.name).map(|action| reach.scope.filter(&source.record, action, false));
            let shown =
                Filter::all(masks.map(|mask| mask.map(|mask| Filter::clone(&mask))).collect::<Result<Vec<_>, _>>()?);
            let value = match writer.condition(of, &alias, &shown, Shape::Probe)? {
                shown if shown != TRUE => masked(writer.dialect, &cell, &shown),
                _ if is_fenced => without_statistics(writer.dialect, &cell),
                _ => cell.sql,
            };
            Ok(format!("{value} AS {}", writer.dialect.quote(&column.name)))
        });
        let columns = list(columns.collect::<Result<Vec<_>, Error>>()?);
        // No database moves a condition into a subquery that has a limit, or merges that with the query around it.
        let fence = match writer.dialect {
            _ if !is_fenced => "",
            Dialect::Sqlite => " LIMIT -1 OFFSET 0",
            Dialect::Postgres => " OFFSET 0",
            Dialect::MySql => " LIMIT 9223372036854775807",
        };
        Ok(format!("(SELECT {columns} FROM {} {alias} WHERE {}{fence}{lock})", of.name(), all(conditions)))
    }

    /// The source's tests, which let an index work behind the fence.
    fn tests<'w>(
        &self,
        source: &Source,
        of: Backed<'w>,
        alias: &str,
        writer: &mut Writer<'w>,
        reach: &Reach<'_>,
    ) -> Result<Vec<String>, Error> {
        let test = |Test { column, against }: &Test| {
            let cell = Cell::of(of.table, alias, column)?;
            let (index, column) = match against {
                Against::Value(rest) | Against::Values(rest) | Against::Range(rest) => {
                    return Ok(format!("{cell} {rest}"));
                }
                Against::Join(index, column) => (*index, column),
            };
            // The other table is filtered too, or a hidden row of it would choose the rows that an error comes from.
            let ((other, of), alias) = (self.source(index, writer)?, writer.alias());
            let mut conditions = self.tests(other, of, &alias, writer, reach)?;
            conditions.push(writer.condition(of, &alias, &other.filter(reach)?, Shape::Probe)?);
            let column = Cell::of(of.table, &alias, column)?;
            Ok(format!("{cell} IN (SELECT {column} FROM {} {alias} WHERE {})", of.name(), all(conditions)))
        };
        source.tests.iter().map(test).collect()
    }

    fn source<'w>(&self, index: usize, writer: &Writer<'w>) -> Result<(&Source, Backed<'w>), Error> {
        let source = self.sources.get(index).ok_or_else(|| Error::policy("a table of the statement is unknown"))?;
        Ok((source, Backed::find(writer.model, &source.record)?))
    }
}

impl Source {
    fn filter(&self, reach: &Reach<'_>) -> Result<Filter, Error> {
        let actions = [action::READ].into_iter().chain(reach.action.filter(|_| self.is_returned));
        let filters = actions.map(|action| Ok(Filter::clone(&*reach.scope.filter(&self.record, action, false)?)));
        filters.collect::<Result<Vec<_>, Error>>().map(Filter::all)
    }

    /// Testing a few rows costs less than listing all that the caller has.
    fn shape(&self, of: Backed<'_>, filter: &Filter) -> Shape {
        let followed = filter.selection().links;
        let mut fields = followed.keys().filter_map(|link| of.record.shape.links.get(link)).map(|link| &*link.field);
        if self.is_located || fields.any(|field| self.fixed().contains(&field)) { Shape::Probe } else { Shape::Set }
    }

    /// The columns that its tests hold to a few values.
    fn fixed(&self) -> Vec<&str> {
        let fixing = self.tests.iter().filter(|test| !matches!(test.against, Against::Range(_)));
        fixing.map(|test| &*test.column).collect()
    }
}

/// PostgreSQL locks the newest version of a row, and tests that again. A subquery still sees the version that was
/// current when the statement began.
fn is_unchanged(writer: &mut Writer<'_>, of: Backed<'_>, alias: &str) -> Result<String, Error> {
    let seen = writer.alias();
    let same = of.key(&seen)?.into_iter().zip(of.key(alias)?).map(|(seen, locked)| format!("{seen} = {locked}"));
    Ok(format!("{alias}.ctid = (SELECT {seen}.ctid FROM {} {seen} WHERE {})", of.name(), all(same)))
}

fn masked(dialect: Dialect, cell: &Cell<'_>, shown: &str) -> String {
    match (dialect, &cell.column.collation) {
        // Unlike CASE, a subquery keeps the column's type and affinity.
        (Dialect::Sqlite, None) => format!("(SELECT {cell} WHERE {shown})"),
        (Dialect::Sqlite, Some(name)) => format!("(SELECT {cell} WHERE {shown}) COLLATE {}", dialect.quote(name)),
        _ => format!("CASE WHEN {shown} THEN {cell} END"),
    }
}

/// PostgreSQL's planner sees through the fence to a plain column, and tries the statement's operators on its sample
/// of that column, hidden rows included. No operator fails on the types that are left plain.
fn without_statistics(dialect: Dialect, cell: &Cell<'_>) -> String {
    use Type::{Bool, Date, Enum, Integer, Timestamp, TimestampTz, Uuid};
    let is_plain = matches!(cell.column.ty, Bool | Integer | Uuid | Enum | Date | Timestamp | TimestampTz);
    if dialect == Dialect::Postgres && !is_plain { format!("COALESCE({cell}, {cell})") } else { cell.sql.clone() }
}
