//! `${NAME}` in the config's strings.

use std::cmp::Reverse;

use toml::{Spanned, de::DeValue};

use super::{Mistake, Source};

/// Expands strings, and remembers what it read so that errors do not repeat it.
#[derive(Clone, Default)]
pub struct Environment {
    read: Vec<(String, String)>,
}

impl Environment {
    /// Expands every string under `value`. One that cannot be expanded is left as it is.
    pub fn expand(&mut self, source: &Source, value: &mut Spanned<DeValue<'_>>, mistakes: &mut Vec<Mistake>) {
        let offset = value.span().start;
        match value.get_mut() {
            DeValue::String(text) => match self.expand_text(source, text, offset) {
                Ok(expanded) => *text = expanded.into(),
                Err(mistake) => mistakes.push(mistake),
            },
            DeValue::Array(items) => items.iter_mut().for_each(|item| self.expand(source, item, mistakes)),
            DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| self.expand(source, item, mistakes)),
            _ => {}
        }
    }

    /// Puts each variable's name back in place of its value, which may be a secret.
    pub fn conceal(&self, message: &str) -> String {
        let mut read: Vec<_> = self.read.iter().filter(|(_, value)| value.len() > 3).collect();
        // A URL may hold the value of another variable, and would no longer be found once that was replaced.
        read.sort_by_key(|(_, value)| Reverse(value.len()));
        read.into_iter()
            .fold(message.to_owned(), |message, (name, value)| message.replace(value, &format!("${{{name}}}")))
    }

    fn expand_text(&mut self, source: &Source, mut rest: &str, offset: usize) -> Result<String, Mistake> {
        let mistake = |message: String| source.mistake(Some(offset), message);
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or_else(|| mistake("`${` is never closed".into()).fix("write `${NAME}`, or `$${` for the text"))?;
            let value = std::env::var(name).map_err(|_| {
                mistake(format!("the environment variable {name} is not set")).fix(format!("run `export {name}=...`"))
            })?;
            expanded.extend([before, &value]);
            self.read.push((name.into(), value));
            rest = after;
        }
        Ok(expanded + rest)
    }
}

impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.read.iter().map(|(name, _)| name)).finish()
    }
}
