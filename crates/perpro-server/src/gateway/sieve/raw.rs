//! JSON that is known to be valid, handled as text.
//!
//! A parser would check it again, and would fail on some that is valid, such as `1e999` or half a surrogate pair. One
//! record could then keep the others from being read.

use std::borrow::Cow;

/// A place in valid JSON.
#[derive(Clone)]
pub struct Cursor<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(json: &'a str) -> Self {
        Self { json, at: 0 }
    }

    /// The first byte of what comes next.
    pub fn peek(&mut self) -> Option<u8> {
        while self.byte()?.is_ascii_whitespace() {
            self.at += 1;
        }
        self.byte()
    }

    /// Where the next thing begins.
    pub fn mark(&mut self) -> usize {
        self.peek();
        self.at
    }

    /// All that has been passed since a mark.
    pub fn since(&self, mark: usize) -> &'a str {
        self.json.get(mark..self.at).unwrap_or_default()
    }

    /// Steps into the list or object that comes next.
    pub fn enter(&mut self) {
        self.at = self.mark() + 1;
    }

    /// Steps to the next item or field, or out of the list or object if it has no more.
    pub fn has_more(&mut self) -> bool {
        let next = self.peek();
        self.at += usize::from(matches!(next, Some(b',' | b']' | b'}')));
        !matches!(next, None | Some(b']' | b'}'))
    }

    /// Passes a field's name. It is borrowed only if it has no escapes, and `None` if it is not Unicode.
    pub fn name(&mut self) -> Option<Cow<'a, str>> {
        let start = self.mark();
        let has_escapes = self.pass_string();
        let name = unquote(self.since(start), has_escapes);
        self.at = self.mark() + 1;
        name
    }

    /// Passes a value.
    pub fn value(&mut self) -> &'a str {
        let start = self.mark();
        match self.byte() {
            Some(b'"') => drop(self.pass_string()),
            Some(b'[' | b'{') => self.pass_nested(),
            _ => {
                self.at += 1;
                while self.byte().is_some_and(|byte| !matches!(byte, b',' | b']' | b'}' | ..=b' ')) {
                    self.at += 1;
                }
            }
        }
        self.since(start)
    }

    /// The rest of the fields that it is among.
    pub fn fields(mut self) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
        let fields = std::iter::from_fn(move || self.has_more().then(|| (self.name(), self.value())));
        fields.filter_map(|(name, value)| Some((name?, value)))
    }

    fn pass_nested(&mut self) {
        let mut depth = 0_usize;
        while let Some(mark) = self.next_mark() {
            match mark {
                b'[' | b'{' => depth += 1,
                b']' | b'}' if depth <= 1 => return,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
    }

    /// Passes the next byte that is outside any string.
    fn next_mark(&mut self) -> Option<u8> {
        while self.byte()? == b'"' {
            self.pass_string();
        }
        self.byte().inspect(|_| self.at += 1)
    }

    /// Says whether the string has escapes.
    fn pass_string(&mut self) -> bool {
        let (bytes, mut has_escapes) = (self.json.as_bytes(), false);
        self.at += 1;
        while let Some(found) = bytes.get(self.at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            self.at += found + 1;
            if bytes.get(self.at - 1) == Some(&b'"') {
                break;
            }
            has_escapes = true;
            self.at += 1;
        }
        has_escapes
    }

    fn byte(&self) -> Option<u8> {
        self.json.as_bytes().get(self.at).copied()
    }
}

/// The text of a value, if it is a string.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    unquote(json, json.contains('\\'))
}

/// Whether a value is, or holds, an object.
pub fn has_object(json: &str) -> bool {
    let mut cursor = Cursor::new(json);
    json.starts_with(['{', '[']) && std::iter::from_fn(|| cursor.next_mark()).any(|mark| mark == b'{')
}

/// Appends JSON without the white space between its parts.
pub fn compact(json: &str, out: &mut String) {
    let (mut cursor, mut from) = (Cursor::new(json), 0);
    while let Some(mark) = cursor.next_mark() {
        if mark.is_ascii_whitespace() {
            out.push_str(json.get(from..cursor.at - 1).unwrap_or_default());
            from = cursor.mark();
        }
    }
    out.push_str(json.get(from..).unwrap_or_default());
}

fn unquote(json: &str, has_escapes: bool) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if has_escapes { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inner.into()) }
}
