//! Guesses from names: what to call a table's records.

use std::collections::BTreeSet;

/// Names that mean something else in a policy.
const RESERVED: &[&str] = &["Action", "Bool", "Call", "Long", "Set", "String"];
/// Many clients refuse a tool whose name has over 64 characters.
const MAX_NOUN: usize = 48;

/// The name of one record of a table, in ASCII: `order_line`.
pub struct Noun(String);

/// Gives each table a noun of its own.
#[derive(Default)]
pub struct Nouns(BTreeSet<String>);

impl Nouns {
    pub fn of(&mut self, table: &str) -> Noun {
        let stem: String = singular(&identifier(table, "record")).chars().take(MAX_NOUN).collect();
        let stem = stem.trim_end_matches('_');
        let mut noun = Noun(stem.into());
        for number in 2.. {
            if RESERVED.contains(&&*noun.record_type()) {
                noun.0 += "_record";
            }
            if !self.0.contains(&noun.plural()) && self.0.insert(noun.record_type()) {
                break;
            }
            noun = Noun(format!("{stem}_{number}"));
        }
        self.0.insert(noun.plural());
        noun
    }
}

impl Noun {
    pub fn singular(&self) -> &str {
        &self.0
    }

    pub fn plural(&self) -> String {
        match self.0.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "ch", "sh"].iter().any(|end| self.0.ends_with(end)) => format!("{}es", self.0),
            _ => format!("{}s", self.0),
        }
    }

    pub fn record_type(&self) -> String {
        let capitalized = |word: &str| word.get(..1).unwrap_or("").to_uppercase() + word.get(1..).unwrap_or("");
        self.0.split('_').map(capitalized).collect()
    }
}

/// `name` in ASCII snake case. It starts with `fallback` if it would not start with a letter.
pub fn identifier(name: &str, fallback: &str) -> String {
    let mut words = words(name);
    if !words.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) {
        words.insert(0, fallback.into());
    }
    words.join("_")
}

/// The ASCII words of a name, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, character) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        if before.is_ascii_lowercase() && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(Into::into).collect()
}

/// An English noun without its plural ending.
pub fn singular(word: &str) -> String {
    let endings = [("ies", "y"), ("sses", "ss"), ("xes", "x"), ("ches", "ch"), ("shes", "sh"), ("tuses", "tus")];
    let endings = endings.into_iter().chain(["ss", "us", "is", "_s", "news"].map(|end| (end, end))).chain([("s", "")]);
    let mut stems = endings.filter_map(|(plural, singular)| Some(format!("{}{singular}", word.strip_suffix(plural)?)));
    stems.next().filter(|stem| !stem.is_empty()).unwrap_or_else(|| word.into())
}
