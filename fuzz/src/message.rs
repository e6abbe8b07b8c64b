//! No request body breaks the server, draws out a foreign record, or is answered differently by the two paths.

use std::{fs, time::Duration};

use perpro::{
    Caller,
    db::{Database, Options},
};
use perpro_server::{Config, Site, auth, ops::Server};
use serde_json::Value as Json;
use tempfile::TempDir;
use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
};

const NOTES: &str = "
    create table note (id integer primary key, owner text not null, body text);
    insert into note values (1, 'alice', 'own'), (2, 'bob', 'for' || 'eign-body')";

const CONFIG: &str = "
    database.url = 'sqlite:notes.db'
    delegation.exempt = ['read']
    records.Note.table = 'note'
    [tools.find]
    description = 'Notes from an id on.'
    params = { id = 'integer', like = 'string' }
    sql = 'select id, body from note where id >= :id and body like :like'";

const POLICY: &str = r#"
    permit (principal, action == Action::"call", resource);
    permit (principal, action == Action::"read", resource is Note) when { resource.owner == principal.id };"#;

/// The short path leaves an `Accept` with a quoted parameter to rmcp.
const ACCEPTS: [&str; 2] = ["application/json, text/event-stream", "application/json, text/event-stream, a/b;c=\"d\""];

/// A server on loopback, and a client of it.
pub struct Endpoint {
    url: String,
    token: String,
    client: reqwest::Client,
    runtime: Runtime,
    _folder: TempDir,
}

impl Default for Endpoint {
    fn default() -> Self {
        let (folder, runtime) = (TempDir::new().unwrap(), Builder::new_current_thread().enable_all().build().unwrap());
        fs::write(folder.path().join("perpro.toml"), CONFIG).unwrap();
        fs::write(folder.path().join("policy.cedar"), POLICY).unwrap();
        let config = Config::read(&folder.path().join("perpro.toml")).unwrap();
        let token = auth::issue(&config, &Caller::new("alice", "fuzz"), Duration::from_secs(30 * 86_400)).unwrap();
        let url = runtime.block_on(async {
            let options = Options { owned: true, folder: folder.path().into(), ..Options::default() };
            Database::open("notes.db", options).await.unwrap().script(NOTES).await.unwrap();
            let server = Server::new(Site::load(config).await.unwrap()).unwrap();
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}/mcp", listener.local_addr().unwrap());
            tokio::spawn(async move { server.serve_http(listener).await });
            url
        });
        let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(60)).build().unwrap();
        Self { url, token, client, runtime, _folder: folder }
    }
}

impl Endpoint {
    /// Gives whether the body was a call that got data.
    pub fn check(&self, body: &[u8]) -> bool {
        let [short, long] = ACCEPTS.map(|accept| self.runtime.block_on(self.post(accept, body)));
        assert_eq!(short, long, "{}", body.escape_ascii());
        short.1.pointer("/result/structuredContent").is_some()
    }

    async fn post(&self, accept: &str, body: &[u8]) -> (u16, Json) {
        let request = self.client.post(&self.url).bearer_auth(&self.token).header("accept", accept);
        let response = request.header("content-type", "application/json").body(body.to_vec()).send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        let is_echo = body.windows(9).any(|bytes| bytes == b"eign-body");
        assert!(status < 500 && (is_echo || !text.contains("foreign-body")), "{}: {text}", body.escape_ascii());
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }
}
