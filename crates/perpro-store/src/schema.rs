//! The store's tables, and who may do what to them.

use perpro_db::{Database, Dialect, ErrorKind, Rows};

use crate::{Error, Result, Settings, authority, file};

/// The statements of one version. MySQL cannot undo them, so each must be safe to run again.
type Migration = fn(Dialect) -> Vec<String>;

const PARTS: [(&str, &[Migration]); 2] = [("ledger", &[ledger]), ("authority", authority::MIGRATIONS)];

const GRANTS: &[(&str, &str)] = &[
    ("perpro_schema", "SELECT"),
    ("perpro_ledger", "SELECT, INSERT"),
    ("perpro_head", "SELECT, UPDATE"),
    ("perpro_segment", "SELECT, INSERT"),
    ("perpro_index", "SELECT, INSERT"),
    ("perpro_checkpoint", "SELECT, INSERT"),
    ("perpro_claim", "SELECT, INSERT, DELETE"),
];

const VERSIONS: &str = "SELECT part, max(version) FROM perpro_schema GROUP BY part";

/// Creates or upgrades the tables, and lets the `serving` role use them without changing the ledger's past.
pub async fn migrate(settings: &Settings, serving: Option<&str>) -> Result<()> {
    let database = open(settings).await?;
    match (serving, database.dialect()) {
        (None, _) => Ok(()),
        (Some(_), Dialect::Sqlite) => Err(Error::Invalid("SQLite has no roles to grant anything to".into())),
        (Some(role), dialect) => Ok(database.script(&grants(dialect, role).join(";\n")).await?),
    }
}

/// The statements that give a role what serving needs and no more. On MySQL the role is `USER` or `USER@HOST`.
pub fn grants(dialect: Dialect, role: &str) -> Vec<String> {
    let role = match role.rsplit_once('@').filter(|_| dialect == Dialect::MySql) {
        Some((user, host)) => format!("{}@{}", dialect.quote(user), dialect.quote(host)),
        None => dialect.quote(role),
    };
    GRANTS.iter().chain(authority::GRANTS).map(|(table, may)| format!("GRANT {may} ON {table} TO {role}")).collect()
}

/// Connects for writing, and brings the tables up to date.
pub(crate) async fn open(settings: &Settings) -> Result<Database> {
    if settings.store.url.is_none() {
        file::create_folder(&settings.folder).map_err(|error| Error::file(&settings.folder, error))?;
    }
    let database = settings.connect(true).await?;
    let versions = versions(&database).await?;
    if !due(&versions)?.is_empty() {
        upgrade(&database).await.map_err(|error| match error {
            Error::Database(error) if error.kind() == ErrorKind::Statement => Error::Invalid(format!(
                "cannot set up the store's tables: {error}. Run `perpro ledger migrate` as a role that may"
            )),
            other => other,
        })?;
    }
    Ok(database)
}

/// The version of each part. There are none if the tables were never made.
pub(crate) async fn versions(database: &Database) -> Result<Rows> {
    let versions = match database.query(VERSIONS, &[]).await {
        Err(error) if error.kind() == ErrorKind::Statement => Rows::default(),
        other => other?,
    };
    due(&versions).map(|_| versions)
}

async fn upgrade(database: &Database) -> Result<()> {
    let (dialect, mut transaction) = (database.dialect(), database.begin().await?);
    match dialect {
        Dialect::Postgres => transaction.script("SELECT pg_advisory_xact_lock(hashtext('perpro_schema'))").await?,
        Dialect::MySql => transaction.script("DO get_lock(sha2(concat('perpro_schema', database()), 224), 25)").await?,
        Dialect::Sqlite => {
            let others = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'perpro_*' \
                AND name NOT GLOB 'sqlite_*'";
            if !transaction.query(others, &[]).await?.is_empty() {
                let fix = "the store cannot share a SQLite file with other tables: give `[store] url` its own file";
                return Err(Error::Invalid(fix.into()));
            }
        }
    }
    let columns = "part varchar(32) NOT NULL, version bigint NOT NULL, PRIMARY KEY (part, version)";
    transaction.script(&table(dialect, "perpro_schema", columns)).await?;
    for (part, version, migration) in due(&transaction.query(VERSIONS, &[]).await?)? {
        for statement in migration(dialect) {
            transaction.script(&statement).await?;
        }
        transaction.execute("INSERT INTO perpro_schema VALUES ($1, $2)", &[part.into(), version.into()]).await?;
    }
    if dialect == Dialect::MySql {
        transaction.script("COMMIT; DO release_lock(sha2(concat('perpro_schema', database()), 224))").await?;
    }
    Ok(transaction.commit().await?)
}

fn due(versions: &Rows) -> Result<Vec<(&'static str, u32, Migration)>> {
    let mut due = Vec::new();
    for (part, migrations) in PARTS {
        let row = versions.iter().find(|row| row.get(0).is_ok_and(|name: &str| name == part));
        let done = row.map_or(Ok(0), |row| row.get::<u32>(1))? as usize;
        if done > migrations.len() {
            return Err(Error::Invalid("the store was set up by a newer Perpro: upgrade this one".into()));
        }
        due.extend((1..).zip(migrations).skip(done).map(|(version, migration)| (part, version, *migration)));
    }
    Ok(due)
}

fn ledger(dialect: Dialect) -> Vec<String> {
    // Only a key of type `integer` is SQLite's row id.
    let (key, bytes) = match dialect {
        Dialect::Sqlite => ("integer PRIMARY KEY", "blob"),
        Dialect::Postgres => ("bigint PRIMARY KEY", "bytea"),
        Dialect::MySql => ("bigint PRIMARY KEY", "longblob"),
    };
    let index = if dialect == Dialect::MySql { ", KEY perpro_ledger_begun (begun)" } else { "" };
    let entry = format!("header {bytes} NOT NULL, personal {bytes}, digest {bytes} NOT NULL, mac {bytes} NOT NULL");
    let head = format!("peaks {bytes} NOT NULL, state {bytes} NOT NULL, mac {bytes} NOT NULL");
    let span = "last_seq bigint NOT NULL, earliest bigint NOT NULL, latest bigint NOT NULL";
    let tables = [
        ("perpro_ledger", format!("seq {key}, time bigint NOT NULL, begun bigint, {entry}{index}")),
        ("perpro_head", format!("id {key}, size bigint NOT NULL, {head}")),
        ("perpro_segment", format!("first_seq {key}, {span}, counts {bytes} NOT NULL")),
        ("perpro_index", format!("id {key}, postings {bytes} NOT NULL")),
        ("perpro_checkpoint", format!("size {key}, time bigint NOT NULL, note {bytes} NOT NULL")),
        ("perpro_claim", "name varchar(128) PRIMARY KEY, expires bigint NOT NULL".into()),
    ];
    let mut statements: Vec<_> = tables.iter().map(|(name, columns)| table(dialect, name, columns)).collect();
    if dialect != Dialect::MySql {
        statements.push("CREATE INDEX perpro_ledger_begun ON perpro_ledger (begun) WHERE begun IS NOT NULL".into());
    }
    statements.push(insert_once(dialect, "perpro_head VALUES (1, 0, '', '', '')"));
    statements
}

/// An insert that does nothing if the key is taken.
pub(crate) fn insert_once(dialect: Dialect, rest: &str) -> String {
    match dialect {
        Dialect::MySql => format!("INSERT IGNORE INTO {rest}"),
        Dialect::Sqlite | Dialect::Postgres => format!("INSERT INTO {rest} ON CONFLICT DO NOTHING"),
    }
}

fn table(dialect: Dialect, name: &str, columns: &str) -> String {
    let options = if dialect == Dialect::MySql { " ENGINE = InnoDB COLLATE = utf8mb4_bin" } else { "" };
    format!("CREATE TABLE IF NOT EXISTS {name} ({columns}){options}")
}
