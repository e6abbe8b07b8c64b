//! Where rewritten SQL runs.

use perpro_db::{Database, Limit, Result, Rows, Transaction, Value};

use crate::{Query, key::Key};

/// A connection, together with the arguments of the statement being run. For a write it is in a transaction.
pub trait Session: Send {
    /// Rows as the tool wants them.
    type Rows: Send;

    /// Runs one of the rewriter's own steps, and gives all of its rows.
    fn run(&mut self, query: &Query) -> impl Future<Output = Result<Ran>> + Send;

    /// Runs the step that makes a write's changes. On MySQL, an insert has one for each row.
    fn change(&mut self, query: &Query) -> impl Future<Output = Result<Ran>> + Send {
        self.run(query)
    }

    /// Like [`change`](Self::change), for a step that reaches one row by its key, and no other.
    fn change_one_row(&mut self, query: &Query) -> impl Future<Output = Result<Ran>> + Send {
        self.change(query)
    }

    /// Runs a change that returns a key in its first `width` columns, and after them what is for the tool. A session
    /// that cannot part the two runs nothing, and gives `None`.
    fn change_and_fetch(
        &mut self,
        _query: &Query,
        _width: usize,
    ) -> impl Future<Output = Result<Option<Parted<Self::Rows>>>> + Send {
        async { Ok(None) }
    }

    /// Runs a query whose rows are for the tool.
    fn fetch(&mut self, query: &Query) -> impl Future<Output = Result<Self::Rows>> + Send;
}

/// The keys of the rows changed, and the rows for the tool.
type Parted<R> = (Vec<Key>, R);

/// The result of [`Session::run`].
#[derive(Clone, Debug, Default)]
pub struct Ran {
    /// The rows returned.
    pub rows: Vec<Vec<Value>>,
    /// How many rows a write matched.
    pub changed: u64,
    /// The auto-increment value of an inserted row, where the database tells it.
    pub last_insert_id: Option<u64>,
}

/// A transaction with a statement's arguments, and the limit on its result.
pub(crate) struct Call<'a> {
    pub transaction: &'a mut Transaction,
    pub arguments: &'a [Value],
    pub limit: Limit,
}

impl Session for Call<'_> {
    type Rows = Rows;

    async fn run(&mut self, query: &Query) -> Result<Ran> {
        self.transaction.query(&query.sql, &query.values(self.arguments)?).await.map(Ran::from)
    }

    async fn change_one_row(&mut self, query: &Query) -> Result<Ran> {
        self.transaction.query_one_row(&query.sql, &query.values(self.arguments)?).await.map(Ran::from)
    }

    async fn change_and_fetch(&mut self, query: &Query, width: usize) -> Result<Option<Parted<Rows>>> {
        // A row that is past the limit has been changed all the same, so its key is needed.
        self.transaction.query(&query.sql, &query.values(self.arguments)?).await?.split(width, self.limit).map(Some)
    }

    async fn fetch(&mut self, query: &Query) -> Result<Rows> {
        self.transaction.query_up_to(&query.sql, &query.values(self.arguments)?, self.limit).await
    }
}

/// For queries with no parameters of their own.
impl Session for Transaction {
    type Rows = Rows;

    async fn run(&mut self, query: &Query) -> Result<Ran> {
        self.fetch(query).await.map(Ran::from)
    }

    async fn fetch(&mut self, query: &Query) -> Result<Rows> {
        self.query(&query.sql, &query.values(&[])?).await
    }
}

/// For reads with no parameters of their own.
impl Session for &Database {
    type Rows = Rows;

    async fn run(&mut self, query: &Query) -> Result<Ran> {
        self.fetch(query).await.map(Ran::from)
    }

    async fn fetch(&mut self, query: &Query) -> Result<Rows> {
        self.query(&query.sql, &query.values(&[])?).await
    }
}

impl From<Rows> for Ran {
    fn from(rows: Rows) -> Self {
        let values = rows.iter().map(|row| row.values().to_vec()).collect();
        Self { rows: values, changed: rows.changed, last_insert_id: rows.last_insert_id }
    }
}
