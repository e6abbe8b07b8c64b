//! Inserts on MySQL, which tells the key of one new row at most. So it is given one row at a time.

use perpro_db::{ErrorKind, Type, Value};
use perpro_policy::action;

use super::{
    Conflict, Done, Insert, Piece, Set,
    audit::{Foreign, Stage},
    change::change,
    steps::Steps,
    within_limit,
};
use crate::{
    Error, Lock, MAX_CHANGED, Query, Scope, Session, Shape,
    catalog::Column,
    key::Key,
    query::Gap,
    writer::{Cell, FALSE, Writer, all, columns, flag, list},
};

/// One value of the row to insert.
#[derive(Clone)]
enum Given {
    Written(Piece),
    Fetched(Value),
}

/// A row to insert.
struct Row<'a> {
    insert: &'a Insert,
    values: Vec<Given>,
}

impl Steps<'_> {
    pub async fn insert_each(&self, insert: &Insert, session: &mut impl Session) -> Result<Done, Error> {
        let rows: Vec<Vec<_>> = match &insert.listed {
            Some(rows) => rows.iter().map(|row| row.iter().cloned().map(Given::Written).collect()).collect(),
            None => {
                let rows = session.run(&self.source(insert)?).await?.rows;
                rows.into_iter().map(|row| row.into_iter().map(Given::Fetched).collect()).collect()
            }
        };
        let (mut done, mut created) = (Done::default(), Vec::new());
        for values in within_limit(rows)? {
            let row = self.settle(Row { insert, values }, session).await?;
            let (set, in_the_way) = match &insert.conflict {
                Conflict::Update { set, .. } => (Some(set), session.run(&self.in_the_way(&row)?).await?.rows),
                _ => (None, Vec::new()),
            };
            match (set, in_the_way.first().and_then(|found| found.split_first())) {
                (Some(set), Some((Value::Integer(1), key))) => {
                    done.keys.push(key.to_vec());
                    self.update_one(&row, set, key.to_vec(), session).await?;
                }
                (_, Some(_hidden)) => {}
                (_, None) => created.push(self.insert_one(&row, session).await?),
            }
        }
        self.audit_after(&created, Stage::Created, &Foreign::new(), session).await?;
        done.keys.extend(created);
        Ok(done)
    }

    pub fn explain_each(&self, insert: &Insert, keys: &[Key]) -> Result<Vec<Query>, Error> {
        let (mut queries, values) = match insert.listed.as_ref().and_then(|rows| rows.first()) {
            Some(row) => (Vec::new(), row.iter().cloned().map(Given::Written).collect()),
            None => (vec![self.source(insert)?], vec![Given::Fetched(Value::Null); insert.columns.len()]),
        };
        let row = Row { insert, values };
        if let Conflict::Update { set, .. } = &insert.conflict {
            queries.extend([self.in_the_way(&row)?, self.row_update(&row, set, keys)?]);
        }
        queries.push(self.row_insert(&row)?);
        Ok(queries)
    }

    /// Computes the values that identify the row, so that each use of them gives the same.
    async fn settle<'r>(&self, mut row: Row<'r>, session: &mut impl Session) -> Result<Row<'r>, Error> {
        if row.values.len() != row.insert.columns.len() {
            return Err(Error::database(ErrorKind::Statement, "the insert does not give one value for each column"));
        }
        for (name, given) in row.insert.columns.iter().zip(&mut row.values) {
            let identifies = self.of.table.indexes.iter().any(|index| index.unique && index.columns.contains(name));
            if let (Given::Written(Piece::Computed(sql)), true) = (&*given, identifies) {
                let value = session.run(&self.changing(|_| Ok(format!("SELECT {sql}")))?).await?.rows.concat().pop();
                *given = Given::Fetched(value.unwrap_or_default());
            }
            // An instant is read with its zone, which is UTC, and MySQL takes none.
            let is_time = self
                .of
                .table
                .column(name)
                .is_some_and(|it| matches!(it.ty, Type::Date | Type::Timestamp | Type::TimestampTz));
            if let (Given::Fetched(Value::Text(time)), true) = (given, is_time) {
                time.truncate(time.trim_end_matches('Z').len());
            }
        }
        Ok(row)
    }

    async fn insert_one(&self, row: &Row<'_>, session: &mut impl Session) -> Result<Key, Error> {
        let number = change(session, &self.row_insert(row)?).await?.last_insert_id.filter(|number| *number != 0);
        let find = self.changing(|writer| {
            let equal = self.of.key("")?.into_iter().map(|cell| {
                let value = match number.filter(|_| cell.column.auto_increment) {
                    Some(number) => Some(writer.bind(Value::Decimal(number.to_string()))),
                    None => row.stored(writer, cell.column),
                };
                format!("{cell} = {}", value.unwrap_or_else(|| format!("DEFAULT({cell})")))
            });
            let equal = all(equal.collect::<Vec<_>>());
            Ok(format!("SELECT {} FROM {} WHERE {equal}", columns(self.key_columns("")?), self.of.name()))
        })?;
        <[_; 1]>::try_from(session.run(&find).await?.rows).map(|[key]| key).map_err(|_| Error::OutOfScope)
    }

    async fn update_one(&self, row: &Row<'_>, set: &Set, key: Key, session: &mut impl Session) -> Result<(), Error> {
        let keys = [key];
        let foreign = self.audit(&keys, Stage::Found(&set.unmasks), session).await?;
        change(session, &self.row_update(row, set, &keys)?).await?;
        self.audit_after(&keys, Stage::Updated(set), &foreign, session).await
    }

    fn source(&self, insert: &Insert) -> Result<Query, Error> {
        self.changing(|_| {
            Ok(format!(
                "({}) UNION ALL (SELECT {} LIMIT 0) LIMIT {}",
                insert.rows,
                list(insert.columns.iter().map(|_| "NULL")),
                MAX_CHANGED + 1
            ))
        })
    }

    /// Selects whether the caller can read it, and the key, of a row that has one of this row's unique values.
    fn in_the_way(&self, row: &Row<'_>) -> Result<Query, Error> {
        self.changing(|writer| {
            let (alias, filter) = (writer.alias(), self.scope.filter(&self.write.target, action::READ, false)?);
            let visible = flag(&writer.condition(self.of, &alias, &filter, Shape::Probe)?);
            let mut collisions = vec![FALSE.to_owned()];
            for index in self.of.table.indexes.iter().filter(|index| index.unique) {
                let equal = |name: &String| {
                    let cell = Cell::of(self.of.table, &alias, name).ok()?;
                    Some(format!("{cell} = {}", row.stored(writer, cell.column)?))
                };
                collisions.extend(index.columns.iter().map(equal).collect::<Option<Vec<_>>>().map(all));
            }
            let selected = columns([visible].into_iter().chain(self.key_columns(&alias)?));
            let (collides, lock) = (collisions.join(" OR "), writer.lock(Lock::Update, &alias));
            Ok(format!("SELECT {selected} FROM {} {alias} WHERE {collides} LIMIT 1{lock}", self.of.name()))
        })
    }

    fn row_insert(&self, row: &Row<'_>) -> Result<Query, Error> {
        self.changing(|writer| {
            let values = list(row.insert.columns.iter().map(|name| row.sql(writer, name).unwrap_or("DEFAULT".into())));
            Ok(format!("INSERT INTO {}{} VALUES ({values})", self.of.name(), self.column_list(row.insert)))
        })
    }

    fn row_update(&self, row: &Row<'_>, set: &Set, keys: &[Key]) -> Result<Query, Error> {
        self.changing(|writer| {
            let assignments = Gap::fill(&set.sql, |gap| {
                let Gap::Given(index) = gap else { return Ok::<_, Error>(None) };
                let name = self.of.table.columns.get(index).map_or("", |column| &column.name);
                let default = || format!("DEFAULT({})", self.statement.dialect.quote(name));
                Ok(Some(row.sql(writer, name).unwrap_or_else(default)))
            })?;
            Ok(format!(
                "UPDATE {} SET {assignments} WHERE {}",
                self.target(),
                self.among(writer, &self.write.alias, keys)?
            ))
        })
    }
}

impl Row<'_> {
    /// The value as the column would hold it. Compared with a number, the text `042-a` is 42.
    fn stored(&self, writer: &mut Writer<'_>, column: &Column) -> Option<String> {
        let value = self.sql(writer, &column.name)?;
        Some(match column.ty {
            Type::Text | Type::Bytes => format!("CONCAT({value})"),
            Type::Date => format!("CAST({value} AS date)"),
            _ => value,
        })
    }

    /// The value for this column, unless it is to take its default.
    fn sql(&self, writer: &mut Writer<'_>, column: &str) -> Option<String> {
        match self.insert.columns.iter().zip(&self.values).find(|(name, _)| *name == column)?.1 {
            Given::Written(Piece::Constant(sql) | Piece::Computed(sql)) => Some(format!("({sql})")),
            Given::Written(Piece::Default) => None,
            Given::Fetched(value) => Some(writer.bind(value.clone())),
        }
    }
}
