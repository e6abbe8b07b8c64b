//! Reads a row in the very form that Perpro writes, which takes half the time of reading any JSON.
//!
//! It expects each field in its place and gives up at anything else, so it never accepts what Serde would read otherwise.

use std::str::FromStr;

use serde::{Deserialize, de::IgnoredAny};

use super::{Header, Personal, Text};

/// What is left of an object's text.
struct Rest<'a>(&'a str);

pub(super) fn header(text: &str) -> Option<Header<'_>> {
    let mut rest = Rest(text.strip_prefix(r#"{"kind":"#)?);
    let kind = rest.word()?;
    let id = rest.field(r#","id":"#, Rest::text)?;
    rest.field(r#","parent":"#, Rest::text)?;
    let begin = rest.field(r#","begin":"#, Rest::value)?.unwrap_or_default();
    let begun_at = rest.field(r#","begun_at":"#, Rest::value)?;
    let tool = rest.field(r#","tool":"#, Rest::text)?;
    rest.field(r#","action":"#, Rest::text)?;
    let outcome = rest.field(r#","outcome":"#, Rest::word)?;
    let rule = rest.field(r#","rule":"#, Rest::text)?;
    rest.field(r#","policy":"#, Rest::text)?;
    rest.skip(r#","delegations":"#)?;
    rest.skip(r#","approval":"#)?;
    let partial = rest.field(r#","partial":"#, Rest::value)?.unwrap_or_default();
    (rest.0 == "}").then_some(Header { kind, id, begin, begun_at, tool, outcome, rule, partial, notice: None })
}

pub(super) fn personal(text: &str) -> Option<Personal<'_>> {
    let mut rest = Rest(text.strip_prefix(r#"{"salt":"#)?);
    rest.text()?;
    let principal = rest.field(r#","principal":"#, Rest::text)?;
    let agent = rest.field(r#","agent":"#, Rest::text)?;
    let records = rest.field(r#","records":"#, Rest::value)?.unwrap_or_default();
    let tool = rest.field(r#","tool":"#, Rest::text)?;
    rest.skip(r#","arguments":"#)?;
    rest.skip(r#","facts":"#)?;
    rest.skip(r#","metadata":"#)?;
    rest.skip(r#","cause":"#)?;
    (rest.0 == "}").then_some(Personal { principal, agent, tool, records })
}

impl<'a> Rest<'a> {
    /// Reads the field that starts like this, if it comes next.
    #[inline(always)]
    fn field<T>(&mut self, start: &str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        let Some(rest) = self.0.strip_prefix(start) else { return Some(None) };
        self.0 = rest;
        read(self).map(Some)
    }

    #[inline(always)]
    fn skip(&mut self, start: &str) -> Option<()> {
        self.field(start, Self::value::<IgnoredAny>).map(drop)
    }

    /// A string with no escapes.
    #[inline(always)]
    fn text(&mut self) -> Option<Text<'a>> {
        let rest = self.0.strip_prefix('"')?;
        let (text, rest) =
            rest.split_at_checked(rest.bytes().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))?)?;
        self.0 = rest.strip_prefix('"')?;
        Some(Text(text.into()))
    }

    fn word<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    fn value<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = self.0.get(values.byte_offset()..)?;
        Some(value)
    }
}
