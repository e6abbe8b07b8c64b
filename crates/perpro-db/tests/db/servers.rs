//! TLS, restarts and PgBouncer, on servers of the tests' own.

#![cfg(unix)]

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::{Child, Command},
    time::Duration,
};

use futures_util::future::join_all;
use perpro_db::{Database, ErrorKind, Options, Result, Value};
use tempfile::TempDir;

use crate::{cancellation::cancel_at_every_await, crowds::assert_own_answers, kind, names, scalar, seed};

struct Server {
    kind: &'static str,
    port: u16,
    options: Vec<String>,
    folder: TempDir,
    process: Option<Child>,
}

impl Server {
    async fn new(kind: &'static str, options: &[String]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let mut server = Self { kind, port, options: options.into(), folder, process: None };
        server.start().await;
        server
    }

    async fn start(&mut self) {
        let log = self.folder.path().join("log");
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/server"));
        command.arg(self.kind).arg(self.folder.path()).arg(self.port.to_string()).args(&self.options);
        self.process = Some(command.stderr(fs::File::create(&log).unwrap()).spawn().unwrap());
        let settings = if self.kind == "pgbouncer" { "pgbouncer=true" } else { "" };
        for tries in 0.. {
            let Err(error) = self.open("127.0.0.1", settings).await else { return };
            let is_running = self.process.as_mut().unwrap().try_wait().unwrap().is_none();
            assert!(is_running && tries < 1200, "{error}\n{}", fs::read_to_string(&log).unwrap());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Killing PostgreSQL outright would leave its children running.
            let signal = if self.kind == "postgres" { "QUIT" } else { "KILL" };
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", process.id())]).status().unwrap();
            process.wait().unwrap();
        }
    }

    async fn open(&self, host: &str, settings: &str) -> Result<Database> {
        let url = match self.kind {
            "mariadb" => format!("mysql://root@{host}:{}/mysql?{settings}", self.port),
            _ => format!("postgres://postgres@{host}:{}/postgres?{settings}", self.port),
        };
        let options = Options { folder: self.folder.path().into(), connections: 2, ..Options::default() };
        Database::open(url.trim_end_matches('?'), options).await
    }

    /// Whether the connection is encrypted, or `None` if it is refused.
    async fn encrypts(&self, host: &str, settings: &str) -> Option<bool> {
        let sql = match self.kind {
            "mariadb" => {
                "select variable_value <> '' from information_schema.session_status where variable_name = 'SSL_CIPHER'"
            }
            _ => "select ssl from pg_stat_ssl where pid = pg_backend_pid()",
        };
        scalar(&self.open(host, settings).await.ok()?, sql, &[]).await.as_bool()
    }

    async fn survives_a_crash(&mut self) {
        let db = self.open("127.0.0.1", "").await.unwrap();
        seed(&db).await;
        let mut transaction = db.begin().await.unwrap();
        transaction.execute("delete from item", &[]).await.unwrap();
        assert_eq!(names(&db).await, ["one", "two"]);
        self.stop();
        assert_eq!(kind(transaction.commit().await), ErrorKind::CommitUnknown);
        self.start().await;
        // The connection that was idle through the restart is replaced without a failure.
        assert_eq!(names(&db).await, ["one", "two"]);

        self.stop();
        assert_eq!(kind(db.query("select 1", &[]).await), ErrorKind::Unavailable);
        assert_eq!(kind(db.begin().await), ErrorKind::Unavailable);
        self.start().await;
        assert_eq!(db.execute("delete from item", &[]).await.unwrap(), 2);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's programs"]
async fn postgres_over_tls_and_through_a_crash() {
    let mut server = Server::new("postgres", &[]).await;
    for (host, settings, expected) in [
        ("127.0.0.1", "", Some(true)),
        ("127.0.0.1", "sslmode=disable", Some(false)),
        ("127.0.0.1", "sslmode=require", Some(true)),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=authority.pem", Some(true)),
        ("localhost", "sslmode=verify-full&sslrootcert=authority.pem", Some(true)),
        // The wrong name, and then the wrong authorities.
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=authority.pem", None),
        ("localhost", "sslmode=verify-full", None),
        ("localhost", "sslmode=require&sslrootcert=server.pem", None),
    ] {
        assert_eq!(server.encrypts(host, settings).await, expected, "{host} {settings}");
    }
    server.survives_a_crash().await;

    server.stop();
    server.options.push("--ssl=off".into());
    server.start().await;
    assert_eq!(server.encrypts("127.0.0.1", "").await, Some(false));
    assert_eq!(server.encrypts("127.0.0.1", "sslmode=require").await, None);
}

#[tokio::test]
#[ignore = "needs MariaDB's programs"]
async fn mariadb_over_tls_and_through_a_crash() {
    let mut server = Server::new("mariadb", &[]).await;
    for (host, settings, expected) in [
        ("127.0.0.1", "", Some(true)),
        ("127.0.0.1", "ssl-mode=DISABLED", Some(false)),
        ("127.0.0.1", "ssl-mode=REQUIRED", Some(true)),
        ("localhost", "ssl-mode=VERIFY_IDENTITY&ssl-ca=authority.pem", Some(true)),
        ("127.0.0.1", "ssl-mode=VERIFY_IDENTITY&ssl-ca=authority.pem", None),
        ("localhost", "ssl-mode=VERIFY_IDENTITY", None),
        ("localhost", "ssl-mode=VERIFY_CA&ssl-ca=server.pem", None),
    ] {
        assert_eq!(server.encrypts(host, settings).await, expected, "{host} {settings}");
    }
    server.survives_a_crash().await;
}

#[tokio::test]
#[ignore = "needs the programs of PostgreSQL and PgBouncer"]
async fn behind_pgbouncer_in_transaction_mode() {
    let postgres = Server::new("postgres", &[]).await;
    let pooler = Server::new("pgbouncer", &[postgres.port.to_string(), "1".into()]).await;
    let error = pooler.open("127.0.0.1", "").await.unwrap_err();
    assert!(error.to_string().contains("add pgbouncer=true"), "{error}");

    let open = async || pooler.open("127.0.0.1", "pgbouncer=true").await.unwrap();
    let clients = [open().await, open().await, open().await];
    seed(&clients[0]).await;
    clients[0].script("create type mood as enum ('sad', 'glad')").await.unwrap();
    let calls = (0..30).zip(clients.iter().cycle()).map(|(number, db)| async move {
        let sql = format!("select $1::integer + {}, 'glad'::mood", number % 7);
        assert_eq!(scalar(db, &sql, &[number.into()]).await, Value::from(number + number % 7));
        assert_eq!(db.execute("update item set name = name where id = $1", &[1.into()]).await.unwrap(), 1);
        assert_eq!(kind(db.query("delete from item", &[]).await), ErrorKind::ReadOnly);
    });
    join_all(calls).await;
    assert_own_answers(&clients[0]).await;
    assert_eq!(scalar(&clients[0], "show statement_timeout", &[]).await, "30s".into());
    cancel_at_every_await(&clients[0], &postgres.open("127.0.0.1", "").await.unwrap()).await;

    // Each transaction may get a session that has none of the statements prepared before.
    clients[0].script("create type size as enum ('small'); create table shirt (mood mood, size size)").await.unwrap();
    let db = open().await;
    for (label, name) in [("glad", "mood"), ("small", "size")] {
        db.script("deallocate all").await.unwrap();
        let rows = db.begin().await.unwrap().query(&format!("select $1::{name}"), &[label.into()]).await.unwrap();
        assert_eq!(rows.first().unwrap()[0], label.into());
    }
}
