//! Guesses what a foreign key means from its name.

use super::names::{singular, words};

/// Words for whatever last touched a row, or is picked out of many.
const TRACES: &[&str] = &[
    "last", "latest", "current", "default", "previous", "former", "old", "updated", "updater", "modified", "modifier",
    "edited", "editor", "changed", "deleted", "deleter", "approved",
];
const OTHERS: &[&str] = &["target", "subject", "suspect", "reviewee"];
const AUTHORS: &[&str] = &["author", "reporter", "reviewer"];
const PARTIES: &[&str] =
    &["owner", "assignee", "assigned", "sender", "recipient", "receiver", "from", "to", "buyer", "seller", "requester"];

/// What the record at the end of a key is to the row that has the key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The key has only its table's name: `user_id`.
    Plain,
    /// `owner_id`, `sender_id`, `recipient_id`.
    Party,
    /// `author_id`. Beside it, a plain key names whom the row is about.
    Author,
    /// `created_by`. A catalogue has one too, so it says little.
    Creator,
    /// `updated_by`, `last_order_id`. It says nothing of whose the row is.
    Trace,
    /// `flagged_by`. Beside it, a plain key names whom the row is about, and they may not be meant to learn who.
    Actor,
    /// `blocked_id`. The row may be meant to be kept from them.
    Bystander,
    /// `support_rep_id`.
    Unknown,
}

impl Role {
    /// The role of `column`, which leads to `table`.
    pub fn of(column: &str, table: &str) -> Self {
        let mut name = words(column);
        name.pop_if(|last| ["id", "uuid"].contains(&&**last));
        let stems = |words: &[String]| words.iter().map(|word| singular(word)).collect::<Vec<_>>();
        let has = |listed: &[&str]| name.iter().any(|word| listed.contains(&&**word));
        let is_participle = |word: &String| word.ends_with("ed") && word != "assigned";
        match () {
            () if !name.is_empty() && stems(&words(table)).ends_with(&stems(&name)) => Self::Plain,
            () if has(TRACES) => Self::Trace,
            () if has(&["owned"]) => Self::Party,
            () if has(&["creator"]) || has(&["created"]) && has(&["by"]) => Self::Creator,
            () if has(&["by"]) => Self::Actor,
            () if has(OTHERS) || name.iter().any(is_participle) => Self::Bystander,
            () if has(AUTHORS) => Self::Author,
            () if has(PARTIES) => Self::Party,
            () => Self::Unknown,
        }
    }
}
