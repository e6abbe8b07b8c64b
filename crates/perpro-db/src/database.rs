//! A pool of connections to one database.

use std::{
    fmt,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;

use crate::{
    Description, Dialect, Error, ErrorKind, Field, Isolation, Limit, Options, Result, Rows, Transaction, Value,
    convoy::Convoys,
    driver::{Access, Query, Visitor},
    pool::{Pool, State},
};

/// A database. Clones share its connections.
///
/// Parameters are `$1`, `$2` and so on, whatever the dialect. Any future may be dropped at any point: its statement
/// is cancelled and its transaction is rolled back.
#[derive(Clone)]
pub struct Database {
    dialect: Dialect,
    mariadb: bool,
    file: Option<Arc<PathBuf>>,
    readers: Arc<Pool>,
    /// On a server, the same pool as `readers`.
    writers: Arc<Pool>,
    convoys: Option<Arc<Convoys>>,
}

impl Database {
    /// Connects to a `postgres://`, `mysql://` or `sqlite:` URL. Text with no scheme is the path of a SQLite file.
    pub async fn open(url: &str, options: Options) -> Result<Self> {
        let url = url.trim();
        let mut database: Self = match url.split_once(':') {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                Self::server(Dialect::Postgres, crate::postgres::Postgres::new(url, &options)?, &options)
            }
            #[cfg(feature = "mysql")]
            Some(("mysql" | "mariadb", rest)) => {
                Self::server(Dialect::MySql, crate::mysql::MySql::new(&format!("mysql:{rest}"), &options)?, &options)
            }
            #[cfg(feature = "sqlite")]
            Some(("sqlite", path)) => Self::sqlite(path.strip_prefix("//").unwrap_or(path), &options)?,
            // Anything that could hold a password is kept out of the message for a missing file.
            #[cfg(feature = "sqlite")]
            _ if !url.contains("://") && !url.contains(['=', '@']) => Self::sqlite(url, &options)?,
            _ => Err(Error::configuration(
                "the database URL must start with postgres://, mysql:// or sqlite:, and that driver must be built in",
            ))?,
        };
        database.writers.lease().await?;
        if database.dialect == Dialect::MySql {
            let version = database.query("select version()", &[]).await?;
            database.mariadb = version.first().is_some_and(|row| row.get(0).is_ok_and(|v: &str| v.contains("MariaDB")));
        }
        Ok(database)
    }

    /// The kind of database.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Whether this is MariaDB, whose SQL differs from MySQL's in places.
    pub fn is_mariadb(&self) -> bool {
        self.mariadb
    }

    /// The canonical path of a SQLite database.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref().map(PathBuf::as_path)
    }

    /// Runs one statement, which the database does not allow to write.
    pub async fn query(&self, sql: &str, parameters: &[Value]) -> Result<Rows> {
        self.query_up_to(sql, parameters, Limit::NONE).await
    }

    /// Like [`query`](Self::query), but stops reading at the limit.
    pub async fn query_up_to(&self, sql: &str, parameters: &[Value], limit: Limit) -> Result<Rows> {
        let query = Query { sql, parameters, limit, visitor: None };
        if let Some(convoys) = &self.convoys
            && let Some(rows) = convoys.join(query).await
        {
            return rows;
        }
        loop {
            if let Some(rows) = self.try_read(query).await? {
                return Ok(rows);
            }
        }
    }

    /// Like [`query`](Self::query), but lends each row to `step` as it comes, until that breaks. No row is kept, so
    /// this suits a long scan.
    pub async fn fold<S: Send + 'static>(
        &self,
        sql: &str,
        parameters: &[Value],
        start: impl Fn() -> S,
        step: fn(&mut S, &[Field<'_>]) -> ControlFlow<()>,
    ) -> Result<S> {
        loop {
            let state = Arc::new(Mutex::new(Some(start())));
            let lent = state.clone();
            let visitor: Visitor =
                Arc::new(move |row| lent.lock().as_mut().map_or(ControlFlow::Break(()), |state| step(state, row)));
            if self.try_read(Query { sql, parameters, limit: Limit::NONE, visitor: Some(&visitor) }).await?.is_some() {
                return state.lock().take().ok_or_else(|| Error::new(ErrorKind::Other, "no result"));
            }
        }
    }

    /// Has the database check a statement, without running it.
    pub async fn describe(&self, sql: &str) -> Result<Description> {
        let mut snapshot = self.snapshot().await?;
        let description = snapshot.describe(sql).await;
        snapshot.rollback().await;
        description
    }

    /// Starts a transaction that only reads, and sees the data as of one moment.
    pub async fn snapshot(&self) -> Result<Transaction> {
        self.transaction(&self.readers, Access::Read, Isolation::RepeatableRead).await
    }

    /// Starts a transaction that may write, at [`Isolation::ReadCommitted`].
    pub async fn begin(&self) -> Result<Transaction> {
        self.begin_with(Isolation::ReadCommitted).await
    }

    /// Starts a transaction that may write. On SQLite these run one at a time, in order of arrival.
    pub async fn begin_with(&self, isolation: Isolation) -> Result<Transaction> {
        self.transaction(&self.writers, Access::Write, isolation).await
    }

    /// Runs one write in a transaction of its own, and gives the number of rows that it matched.
    pub async fn execute(&self, sql: &str, parameters: &[Value]) -> Result<u64> {
        let mut transaction = self.begin().await?;
        let changed = transaction.execute(sql, parameters).await?;
        transaction.commit().await?;
        Ok(changed)
    }

    /// Runs [`Transaction::script`] in a transaction of its own.
    pub async fn script(&self, sql: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.script(sql).await?;
        transaction.commit().await
    }

    /// Reads on a connection of its own. Gives nothing if that had died while it was idle.
    async fn try_read(&self, query: Query<'_>) -> Result<Option<Rows>> {
        let mut lease = self.readers.lease().await?;
        let start = Instant::now();
        let rows = lease.start()?.read(query).await;
        if let (Some(convoys), None, Ok(Rows { truncated: false, .. })) = (&self.convoys, query.visitor, &rows) {
            convoys.note(query.sql, start.elapsed());
        }
        lease.finish(&rows, State::Clean);
        if lease.was_stale(&rows) { Ok(None) } else { rows.map(Some) }
    }

    async fn transaction(&self, pool: &Arc<Pool>, access: Access, isolation: Isolation) -> Result<Transaction> {
        loop {
            let mut lease = pool.lease().await?;
            let begun = lease.start()?.begin(access, isolation).await;
            lease.finish(&begun, State::InTransaction);
            if !lease.was_stale(&begun) {
                return begun.map(|()| Transaction::new(lease, self.dialect));
            }
        }
    }

    #[cfg(any(feature = "postgres", feature = "mysql"))]
    fn server(dialect: Dialect, connector: impl crate::driver::Connector + 'static, options: &Options) -> Self {
        let pool = Pool::new(connector, options.connections, options.connect_timeout);
        let convoys = (dialect == Dialect::Postgres).then(|| Convoys::new(pool.clone()));
        Self { dialect, mariadb: false, file: None, readers: pool.clone(), writers: pool, convoys }
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(path: &str, options: &Options) -> Result<Self> {
        let file = Arc::new(crate::sqlite::locate(path, options)?);
        let pool = |access, size| {
            let connector = crate::sqlite::Sqlite { file: file.clone(), access, options: options.clone() };
            Pool::new(connector, size, options.connect_timeout)
        };
        let (readers, writers) = (pool(Access::Read, options.connections), pool(Access::Write, 1));
        Ok(Self { dialect: Dialect::Sqlite, mariadb: false, file: Some(file), readers, writers, convoys: None })
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("dialect", &self.dialect).finish_non_exhaustive()
    }
}
