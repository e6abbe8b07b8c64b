//! `perpro init`.

mod database;
mod names;
mod next;
mod owners;
mod roles;
mod secrets;
mod tools;
mod upstream;
mod written;

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;

use crate::{context::Context, output};

const POLICY_FILE: &str = "policy.cedar";
/// Stands in the config for a URL that may hold a secret.
const DATABASE_URL: &str = "DATABASE_URL";

#[derive(clap::Args)]
pub struct Args {
    /// A database (sqlite:PATH, postgres://..., mysql://...) or an MCP server (https://...). The default is
    /// $DATABASE_URL.
    url: Option<String>,
    /// The table of the people whom agents act for.
    #[arg(long, value_name = "TABLE")]
    principal: Option<String>,
    /// The column of that table that a token's subject is matched against, such as email.
    #[arg(long, value_name = "COLUMN")]
    subject: Option<String>,
    /// The command that starts an MCP server, in place of a URL.
    #[arg(last = true, conflicts_with_all = ["url", "principal", "subject"])]
    command: Vec<String>,
}

/// The files to write, and what to say about them.
#[derive(Default, Serialize)]
struct Draft {
    #[serde(skip)]
    config: String,
    #[serde(skip)]
    policy: String,
    /// The tables or tools that callers can reach.
    open: Vec<String>,
    /// Those that they cannot.
    closed: Vec<String>,
    /// The variable that must hold the URL, if the config does not.
    variable: Option<&'static str>,
    /// The variables that must hold the secrets in an upstream's command.
    secrets: Vec<String>,
    /// A tool to try first.
    #[serde(skip)]
    tool: Option<String>,
    /// What a token's subject is, such as "EMAIL".
    #[serde(skip)]
    subject: String,
}

impl Draft {
    /// Each variable that the config reads, and a word for what it holds.
    fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let secrets = self.secrets.iter().map(|name| (name.as_str(), "SECRET"));
        self.variable.map(|name| (name, "URL")).into_iter().chain(secrets)
    }

    /// What to write in the config for a URL that is left to the environment.
    fn read_from(&mut self, variable: &'static str) -> String {
        format!("\"${{{}}}\"", self.variable.insert(variable))
    }
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let config_file = std::path::absolute(&context.config_file)?;
    let folder = config_file.parent().context("--config names no file")?;
    let files = [context.config_file.clone(), context.config_file.with_file_name(POLICY_FILE)];
    for file in &files {
        let is_free = file.symlink_metadata().is_err();
        ensure!(is_free, "{} exists, and init never overwrites: move it, or work in another folder", file.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let draft = match &args.url {
        None if !args.command.is_empty() => upstream::of_command(&args.command, folder).await?,
        Some(url) if url.starts_with("http://") || url.starts_with("https://") => {
            ensure!(args.principal.is_none() && args.subject.is_none(), "--principal and --subject need a database");
            upstream::of_url(url, folder).await?
        }
        Some(url) => database::draft(url, &args, folder).await?,
        None => {
            let usage = "name a database, as in `perpro init sqlite:app.db`, or a server: `perpro init -- COMMAND`";
            database::draft(&env::var(DATABASE_URL).ok().context(usage)?, &args, folder).await?
        }
    };
    create(&files, [&draft.config, &draft.policy])?;

    let steps = next::Steps::new(&draft, &files, &config_file);
    if context.json { output::json(&steps) } else { output::text(steps) }?;
    Ok(ExitCode::SUCCESS)
}

/// Makes both files or neither.
fn create(files: &[PathBuf; 2], texts: [&str; 2]) -> Result<()> {
    let mut made: Vec<&Path> = Vec::new();
    for (path, text) in files.iter().zip(texts) {
        let file = fs::File::create_new(path).inspect(|_| made.push(path));
        if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            made.iter().for_each(|path| drop(fs::remove_file(path)));
            return Err(error).with_context(|| format!("cannot write {}", path.display()));
        }
    }
    Ok(())
}
