//! A draft from the tools that an MCP server lists.

use std::{fmt::Write as _, io::Write as _, path::Path};

use anyhow::{Result, anyhow, ensure};
use perpro_server::{Config, Mistakes, gateway::Gateway};
use perpro_sql::Model;

use super::{
    Draft,
    secrets::{address_holds_secret, before_secret},
    written::{CONFIG, POLICY, key, string, strings},
};
use crate::output::safe;

/// How much of a tool's description to quote.
const SUMMARY: usize = 110;

const CLOSED: &str = "
# Every tool is closed, because nothing tells whose records it returns. To open one, uncomment it, and either say
# where its result has records (`returns`, with [records.NAME] and a rule in policy.cedar), or replace `returns`
# with `unscoped = \"why anyone may see all of it\"`. If the server keeps its data in a path, `{principal}` in that
# path gives each principal a server of their own.
";

pub async fn of_command(command: &[String], folder: &Path) -> Result<Draft> {
    let mut secrets = Vec::new();
    let conceal = |(previous, word): (&str, &String)| {
        let Some(before) = before_secret(previous, word) else { return string(word) };
        let variable = format!("UPSTREAM_SECRET_{}", secrets.len() + 1);
        let concealed = format!("\"{before}${{{variable}}}\"");
        secrets.push(variable);
        concealed
    };
    let previous = [""].into_iter().chain(command.iter().map(String::as_str));
    let concealed: Vec<_> = previous.zip(command).map(conceal).collect();
    // Only the config counts, since a variable could be set to something that all principals share.
    let is_personal = concealed.iter().any(|word| word.contains("{principal}"));
    let address = format!("command = {}", strings(command));
    let draft = draft(&address, is_personal, folder).await?;
    let config = draft.config.replace(&address, &format!("command = [{}]", concealed.join(", ")));
    Ok(Draft { config, secrets, ..draft })
}

pub async fn of_url(url: &str, folder: &Path) -> Result<Draft> {
    let written = string(url);
    let mut draft = draft(&format!("url = {written}"), false, folder).await?;
    if address_holds_secret(url) {
        let variable = draft.read_from("UPSTREAM_URL");
        draft.config = draft.config.replace(&written, &variable);
    }
    Ok(draft)
}

async fn draft(address: &str, is_personal: bool, folder: &Path) -> Result<Draft> {
    let config = format!("{CONFIG}\n[upstreams.server]\n{address}\n");
    let gateway = connect(&config, folder).await?;
    let tools: Vec<_> = gateway.tools().cloned().collect();
    gateway.close().await;
    ensure!(!tools.is_empty(), "the server lists no tools");

    let mut draft = Draft { config, policy: POLICY.into(), subject: "name".into(), ..Draft::default() };
    let (hash, result, names) = if is_personal {
        ("", r#"unscoped = "each principal has a server of their own""#, &mut draft.open)
    } else {
        draft.config += CLOSED;
        ("# ", r#"returns = { "$.items[*]" = "Item" }"#, &mut draft.closed)
    };
    draft.config += "\n# A tool's action is `read` only where the server says that it changes nothing. Check each.\n";
    for tool in tools {
        let reads = tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
        let action = if reads { "read" } else { "write" };
        draft.config.push('\n');
        if let Some(line) = tool.description.as_deref().and_then(|text| text.trim().lines().next()) {
            writeln!(draft.config, "## {}", safe(line.chars().take(SUMMARY).collect::<String>()))?;
        }
        writeln!(draft.config, "{hash}[tools.{}]\n{hash}upstream = \"server\"", key(&tool.name))?;
        writeln!(draft.config, "{hash}action = \"{action}\"\n{hash}{result}")?;
        let needs_arguments = tool.input_schema.get("required").is_some_and(|names| names.get(0).is_some());
        if is_personal && reads && !needs_arguments {
            draft.tool.get_or_insert_with(|| tool.name.to_string());
        }
        names.push(tool.name.into());
    }
    Ok(draft)
}

/// Goes through a file beside the config to be, so that the server starts just as it will later.
async fn connect(config: &str, folder: &Path) -> Result<Gateway> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(config.as_bytes())?;
    let without_places = |Mistakes(all)| anyhow!(all.into_iter().map(|it| it.message).collect::<Vec<_>>().join("\n"));
    let config = Config::read(file.path()).map_err(without_places)?;
    Gateway::load(&config, &Model::default(), None).await.map_err(without_places)
}
