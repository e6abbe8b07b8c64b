//! SQLite, through rusqlite.

mod session;
mod statement;
mod watch;

use std::{fs, io, path::PathBuf, sync::Arc, thread};

use rusqlite::{ErrorCode, OpenFlags, config::DbConfig, ffi, limits::Limit};

use self::{session::Session, watch::Watch};
use crate::{
    Error, ErrorKind, Options, Result,
    driver::{Access, Connection, Connector, Pending, STATEMENT_CACHE},
};

/// The longest text or blob. SQLite works in this process's memory, and one expression can ask for a gigabyte.
const MAX_VALUE_BYTES: i32 = 64 << 20;

#[derive(Clone)]
pub(crate) struct Sqlite {
    pub file: Arc<PathBuf>,
    pub access: Access,
    pub options: Options,
}

/// The canonical path of the database, which is created only if it is Perpro's own.
pub(crate) fn locate(path: &str, options: &Options) -> Result<PathBuf> {
    if path.is_empty() || path.starts_with(":memory:") {
        return Err(Error::configuration("a SQLite database must be a file: write sqlite:PATH"));
    }
    let path = options.folder.join(path);
    let failed = |error| Error::configuration(format!("cannot open the SQLite database {}: {error}", path.display()));
    if options.owned {
        // Only a new file is opened here: closing a descriptor drops every lock that this process has on its file.
        let mut file = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
        if let Err(error) = file.write(true).create_new(true).open(&path)
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(failed(error));
        }
    }
    path.canonicalize().map_err(failed)
}

impl Connector for Sqlite {
    fn connect(&self) -> Pending<'_, Box<dyn Connection>> {
        let this = self.clone();
        Box::pin(blocking(move || {
            let session = this.open().map_err(|error| {
                Error::new(error.kind(), format!("cannot open the SQLite database {}: {error}", this.file.display()))
            })?;
            Ok(Box::new(session) as Box<dyn Connection>)
        }))
    }

    /// Most reads end sooner than a connection opens, so a burst would leave many that it never needed.
    fn at_once(&self) -> usize {
        1
    }
}

impl Sqlite {
    fn open(&self) -> Result<Session> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = rusqlite::Connection::open_with_flags(&*self.file, flags)?;
        let watch = Watch::install(&mut connection)?;
        watch.allow(self.options.connect_timeout, true);
        connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE);
        // Otherwise SQLite lets plans depend on parameters, and compiles many statements again on every run.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        // VACUUM, which an erasure from the store needs, attaches a database of its own.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, self.options.owned.into())?;
        connection.execute_batch("PRAGMA foreign_keys = ON; SELECT 1 FROM sqlite_schema")?;
        if self.options.owned {
            // The store is appended to and scanned, and gains little from SQLite's two megabytes for each connection.
            connection.execute_batch("PRAGMA cache_size = -512")?;
        }
        match self.access {
            Access::Read => connection.execute_batch("PRAGMA query_only = ON")?,
            Access::Write if self.options.owned => {
                // A change of journal mode that meets another one fails without calling the busy handler.
                while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
                    if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || watch.is_over() {
                        return Err(error.into());
                    }
                    thread::sleep(watch::PAUSE);
                }
                connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
                // Every call waits while the log is copied to the file, which takes 5 ms with SQLite's 1,000 pages.
                connection.execute_batch("PRAGMA wal_autocheckpoint = 250")?;
            }
            Access::Write => {}
        }
        Ok(Session::new(connection, watch, self.access, self.options.statement_timeout))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(ErrorKind::Other, error.to_string()))?
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let (failure, message) = match error {
            rusqlite::Error::SqliteFailure(failure, message) => (failure, message.unwrap_or(failure.to_string())),
            rusqlite::Error::SqlInputError { error, msg, .. } => (error, msg),
            other => return Self::new(ErrorKind::Statement, other.to_string()),
        };
        let kind = match (failure.code, failure.extended_code) {
            (ErrorCode::OperationInterrupted, _) => return Self::timeout(),
            (_, ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => ErrorKind::Unique,
            (_, ffi::SQLITE_CONSTRAINT_FOREIGNKEY) => ErrorKind::ForeignKey,
            (ErrorCode::ConstraintViolation, _) => ErrorKind::Constraint,
            (ErrorCode::DatabaseBusy, _) => ErrorKind::Timeout,
            (ErrorCode::ReadOnly, _) => ErrorKind::ReadOnly,
            (ErrorCode::TooBig | ErrorCode::TypeMismatch, _) => ErrorKind::Data,
            (ErrorCode::CannotOpen | ErrorCode::NotADatabase, _) => ErrorKind::Configuration,
            (ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::OutOfMemory, _) => ErrorKind::Unavailable,
            (_, ffi::SQLITE_ERROR) => ErrorKind::Statement,
            _ => ErrorKind::Other,
        };
        Self::new(kind, message)
    }
}
