//! No text makes the reader of configs panic, or give a mistake that does not say where it is.

use std::fs;

use perpro_server::Config;
use tempfile::TempDir;

/// Gives whether the text is a config.
pub fn check(text: &str) -> bool {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("perpro.toml");
    fs::write(&file, text).unwrap();
    // Only read, never loaded: a config can name programs to start and hosts to reach.
    let read = Config::read(&file);
    let mistake = match &read {
        Ok(config) => config.mistake_within(&["tools", "find", "sql"], text.len() / 2, "wrong").to_string(),
        Err(mistakes) => mistakes.to_string(),
    };
    assert!(mistake.contains("perpro.toml"), "{mistake:?} does not name the file, for: {text:?}");
    read.is_ok()
}
