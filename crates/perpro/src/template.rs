//! Text in which `{name}` stands for an argument, as in a resource's URI.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value as Json};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// How many layers of percent-encoding a server is assumed to take off, at most.
const DECODINGS: usize = 4;

/// Text with variables. In a URI, `{name}` is one segment and `{+name}` is several. Any other brace is fixed text.
#[derive(Clone, Debug)]
pub struct Template {
    start: String,
    variables: Vec<Variable>,
}

#[derive(Clone, Debug)]
struct Variable {
    name: String,
    spans_segments: bool,
    /// The fixed text that follows it.
    after: String,
}

impl Template {
    /// Finds the variables in `text`.
    pub fn new(text: &str) -> Self {
        let mut pieces = text.split('{');
        let Self { mut start, mut variables } = Self::fixed(pieces.next().unwrap_or_default());
        for piece in pieces {
            match Variable::new(piece) {
                Some(variable) => variables.push(variable),
                None => variables.last_mut().map_or(&mut start, |last| &mut last.after).extend(["{", piece]),
            }
        }
        Self { start, variables }
    }

    /// Text with no variables, whatever braces it has.
    pub fn fixed(text: &str) -> Self {
        Self { start: text.into(), variables: Vec::new() }
    }

    /// The names of its variables.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| variable.name.as_str())
    }

    /// The variable's name, if the text is nothing else.
    pub fn only_name(&self) -> Option<&str> {
        self.names().next().filter(|_| self.variables.len() == 1 && self.fixed_length() == 0)
    }

    /// How much of it is fixed text.
    pub fn fixed_length(&self) -> usize {
        self.start.len() + self.variables.iter().map(|variable| variable.after.len()).sum::<usize>()
    }

    /// The text with each argument as `write` spells it, or `None` if one is absent.
    pub fn fill(&self, arguments: &Json, write: fn(&Json) -> String) -> Option<String> {
        self.variables.iter().try_fold(self.start.clone(), |text, variable| {
            Some(text + &variable.write(given(arguments, &variable.name)?, write) + &variable.after)
        })
    }

    /// The arguments that make this URI, decoded. Each ends where the text after it first appears, and none may lead
    /// out of its place in the path.
    pub fn read(&self, uri: &str) -> Option<Map<String, Json>> {
        let (mut rest, mut arguments) = (uri.strip_prefix(&self.start)?, Map::new());
        for (at, variable @ Variable { name, after, .. }) in (1..).zip(&self.variables) {
            let is_last = at == self.variables.len();
            let (value, next) = if is_last { (rest.strip_suffix(after)?, "") } else { rest.split_once(after)? };
            let before = uri.strip_suffix(rest)?;
            // A server that joins it to a folder would start again from the root.
            if before.ends_with('/') && before != "file://" && decoded(value).starts_with('/') {
                return None;
            }
            arguments.insert(name.clone(), variable.read(value)?.into());
            rest = next;
        }
        rest.is_empty().then_some(arguments)
    }

    /// Whether a server could take `uri` for one of these, if it ignores encoding, case or spare slashes, and
    /// wherever it ends each variable.
    pub fn resembles(&self, uri: &str) -> bool {
        let text = self.variables.iter().fold(self.start.clone(), |text, Variable { spans_segments, after, .. }| {
            text + if *spans_segments { "{+_}" } else { "{_}" } + after
        });
        let fits = |text: &str| Self::new(&loosely(text)).can_make(&loosely(uri));
        // An expression such as `{?query}` is not read here, so it may stand for anything.
        let is_unread = |(at, _): &(usize, _)| text.get(at + 1..).and_then(Variable::new).is_none();
        match text.match_indices('{').find(is_unread).and_then(|(at, _)| text.get(..at)) {
            Some(start) => fits(start) || fits(&format!("{start}{{+_}}")),
            None => fits(&text),
        }
    }

    fn can_make(&self, text: &str) -> bool {
        let starts = text.starts_with(&self.start).then_some(self.start.len()).into_iter().collect();
        self.variables.iter().fold(starts, |starts, variable| variable.ends(text, &starts)).contains(&text.len())
    }
}

impl Variable {
    /// `piece` is what follows an opening brace.
    fn new(piece: &str) -> Option<Self> {
        let (inside, after) = piece.split_once('}')?;
        let name = inside.strip_prefix('+').unwrap_or(inside);
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
        is_name.then(|| Self { name: name.into(), spans_segments: name != inside, after: after.into() })
    }

    fn write(&self, value: &Json, write: fn(&Json) -> String) -> String {
        match self.spans_segments {
            true => plain(value).split('/').map(|segment| write(&segment.into())).collect::<Vec<_>>().join("/"),
            false => write(value),
        }
    }

    fn read(&self, written: &str) -> Option<String> {
        let value = percent_decode_str(written).decode_utf8().ok()?;
        let loose = loosely(&value);
        let strays = loose.split('/').any(|segment| matches!(segment, "." | ".."))
            || loose.contains(|c: char| c == '\\' || c.is_ascii_control())
            || value.contains('/') && !self.spans_segments;
        (!value.is_empty() && !written.contains(['?', '#']) && !strays).then(|| value.into())
    }

    /// Where in `text` a value and the fixed text after it can end, if the value begins at one of `starts`.
    fn ends(&self, text: &str, starts: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut is_in_value = false;
        let end = |(at, c): (usize, char)| {
            is_in_value = (is_in_value || starts.contains(&at)) && (self.spans_segments || c != '/');
            let next = at + c.len_utf8();
            (is_in_value && text.get(next..)?.starts_with(&self.after)).then_some(next + self.after.len())
        };
        text.char_indices().filter_map(end).collect()
    }
}

/// One spelling for all the URIs that a lenient server would take for the same.
fn loosely(uri: &str) -> String {
    let decoded = decoded(uri);
    let segments: Vec<_> = decoded.split('/').filter(|segment| !segment.is_empty()).collect();
    segments.join("/").to_lowercase()
}

fn decoded(uri: &str) -> String {
    (0..DECODINGS).fold(uri.to_owned(), |uri, _| percent_decode_str(&uri).decode_utf8_lossy().into())
}

/// An argument, unless it is absent or null.
pub fn given<'a>(arguments: &'a Json, name: &str) -> Option<&'a Json> {
    arguments.get(name).filter(|value| !value.is_null())
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// [`plain`], percent-encoded.
pub fn encoded(value: &Json) -> String {
    utf8_percent_encode(&plain(value), RESERVED).to_string()
}
