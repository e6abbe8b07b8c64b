//! What every command is given, and the options that several share.

use std::path::PathBuf;

use anyhow::Result;
use perpro::Caller;
use perpro_server::{Config, Site};
use serde_json::Value as Json;

#[derive(clap::Args)]
pub struct Context {
    /// The config file.
    #[arg(long = "config", global = true, default_value = "perpro.toml", value_name = "FILE")]
    pub config_file: PathBuf,
    /// Print JSON: one object, or one a line for a list.
    #[arg(long, global = true)]
    pub json: bool,
}

/// Who a command acts as.
#[derive(clap::Args)]
pub struct Who {
    /// Whom the agent acts for: the subject of their token.
    #[arg(long)]
    pub principal: String,
    /// The agent's identifier.
    #[arg(long)]
    pub agent: String,
    /// A claim about the principal. The value is JSON, or else text.
    #[arg(long = "claim", value_name = "NAME=VALUE", value_parser = claim)]
    pub claims: Vec<(String, String)>,
}

impl Context {
    pub fn config(&self) -> Result<Config> {
        Ok(Config::read(&self.config_file)?)
    }

    /// Loads the whole site, and prints its warnings.
    pub async fn site(&self) -> Result<Site> {
        let site = Site::load(self.config()?).await?;
        site.warnings().iter().for_each(crate::output::warn);
        Ok(site)
    }
}

impl Who {
    pub fn caller(&self, config: &Config) -> Caller {
        self.claims.iter().fold(Caller::new(&*self.principal, &*self.agent), |caller, (name, text)| {
            // `org=42` is text where the config says that `org` is.
            let is_text = config.identity.claims.get(name).is_some_and(|kind| kind == "String");
            let json = serde_json::from_str::<Json>(text).ok().filter(|_| !is_text);
            caller.with_claim(name, json.unwrap_or_else(|| text.as_str().into()))
        })
    }
}

/// Closes a site whose work is on record. All that can fail is its checkpoint, which must not pass for that work.
pub async fn close(site: &Site) {
    if let Err(error) = site.close().await {
        crate::output::warn(error);
    }
}

pub fn claim(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}
