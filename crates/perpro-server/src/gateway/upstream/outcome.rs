//! The result of a request. It stays text, so its numbers stay exact, and its parts are found as its message is read.

use std::ops::Range;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::gateway::fault::{Fault, MISSHAPEN};

/// A whole message, and where in it the result has its data.
pub struct Outcome {
    message: String,
    structured_content: Option<Range<usize>>,
    content: Option<Range<usize>>,
    failure: Option<Fault>,
}

/// The parts of a result that may be filtered. All others are dropped unseen.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parts<'a> {
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    #[serde(borrow, alias = "contents")]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    is_error: Option<&'a RawValue>,
    #[serde(borrow)]
    result_type: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message<T> {
    result: T,
}

impl Outcome {
    /// `parts` are borrowed from `message`.
    pub fn new(message: &str, parts: &Parts<'_>) -> Self {
        let range = |part: &RawValue| {
            let start = part.get().as_ptr().addr() - message.as_ptr().addr();
            start..start + part.get().len()
        };
        let failure = match (parts.is_error.map(RawValue::get), parts.result_type.map(RawValue::get)) {
            (Some("true"), _) => Some(Fault::Tool),
            (None | Some("false"), None | Some(r#""complete""#)) => None,
            (None | Some("false"), _) => {
                Some(Fault::Malformed("it asked for input or began a task, which Perpro does not relay"))
            }
            _ => Some(MISSHAPEN),
        };
        let (structured_content, content) = (parts.structured_content.map(range), parts.content.map(range));
        Self { message: message.into(), structured_content, content, failure }
    }

    /// It fails if the result is an error, or is not yet the answer.
    pub fn complete(&self) -> Result<&Self, Fault> {
        self.failure.clone().map_or(Ok(self), Err)
    }

    pub fn structured_content(&self) -> Option<&str> {
        self.message.get(self.structured_content.clone()?)
    }

    pub fn content(&self) -> Option<&str> {
        self.message.get(self.content.clone()?)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_str(&self.message).map(|Message { result }| result).map_err(|_| MISSHAPEN)
    }
}
