//! What to tell the person who ran `init`.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use perpro_server::mcp::ServerSettings;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Draft, written::word};
use crate::output::safe;

/// How many names to show before a count of the rest.
const SHOWN: usize = 12;

#[derive(Serialize)]
pub struct Steps<'a> {
    config: String,
    policy: String,
    #[serde(flatten)]
    draft: &'a Draft,
    next: String,
    serve: String,
    token: String,
    url: String,
    http_client: Json,
    stdio_client: Json,
}

impl<'a> Steps<'a> {
    pub fn new(draft: &'a Draft, files: &[PathBuf; 2], absolute_config: &Path) -> Self {
        let [config, policy] = files.each_ref().map(|file| file.display().to_string());
        let option = if config == "perpro.toml" { String::new() } else { format!(" --config {}", word(&config)) };
        let subject = draft.subject.to_uppercase();
        let who = format!("--principal {subject} --agent assistant");
        let next = match &draft.tool {
            Some(tool) => format!("perpro call {} {who}{option}", word(tool)),
            None => format!("perpro inventory{option}"),
        };
        let url = format!("http://{}/mcp", ServerSettings::default().listen);
        let http = json!({ "type": "http", "url": url, "headers": { "Authorization": "Bearer TOKEN" } });

        let file = absolute_config.display().to_string();
        let args = ["serve", "--stdio", "--config", &file, "--principal", &subject, "--agent", "assistant"];
        // A desktop client seldom has the shell's PATH.
        let program = std::env::current_exe().map_or("perpro".into(), |path| path.display().to_string());
        let mut stdio = vec![("command", json!(program)), ("args", json!(args))];
        stdio.extend(draft.variables().next().map(|_| ("env", draft.variables().collect())));
        Self {
            next,
            serve: format!("perpro serve{option}"),
            token: format!("perpro token {who}{option}"),
            http_client: json!({ "mcpServers": { "perpro": http } }),
            stdio_client: json!({ "mcpServers": { "perpro": Json::from_iter(stdio) } }),
            config,
            policy,
            draft,
            url,
        }
    }
}

impl fmt::Display for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { config, policy, draft, next, serve, token, url, http_client, stdio_client } = self;
        writeln!(f, "Wrote {config} and {policy}. They are guesses from names and keys, so read them.")?;
        writeln!(f, "  open, to each principal for their own: {}", summary(&draft.open))?;
        writeln!(f, "  closed: {}", summary(&draft.closed))?;
        writeln!(f, "\nNext:")?;
        for (name, _) in draft.variables() {
            writeln!(f, "  export {name}=...    (the config keeps no password)")?;
        }
        writeln!(
            f,
            "  {next}

For an agent that has a shell (Claude Code, Cursor, Codex), use HTTP, and run Perpro as another user. Over stdio
that agent could read the config, the keys and the database itself.
  {serve}
  {token}
  claude mcp add --transport http perpro {url} --header \"Authorization: Bearer TOKEN\"
  or, in the client's JSON: {http_client}

For a client that has no shell (Claude Desktop):
  {stdio_client}"
        )
    }
}

fn summary(names: &[String]) -> String {
    let shown = names.iter().take(SHOWN).map(safe).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "nothing".into(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}
