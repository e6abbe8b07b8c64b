//! The part of JSONPath (RFC 9535) that `returns` and `keep` take.

use serde_json::Value as Json;

/// One way from a value to values inside it.
#[derive(Clone, PartialEq)]
pub enum Step {
    Name(String),
    Index(u8),
    /// Every item of a list, or every field of an object.
    Each,
    /// Those of them that have a field of this name with this value.
    Where(String, Json),
}

/// What one `.` or one pair of brackets selects.
pub struct Segment {
    pub steps: Vec<Step>,
    /// Whether it is `.*`, which people write for an object.
    pub is_for_object: bool,
}

type Parsed<'a, T> = Result<(T, &'a str), &'static str>;

const SUPPORTED: &str =
    "a path is `$` and then any of `.name`, `['name']`, `.*`, `[*]`, `[0]` and `[?@.name == 'value']`";
const DESCENT: &str = "`..` would take whatever has that name for a record: write out each path";
const POSITION: &str = "an index is from 0 to 255, and slices are not supported: use `[*]`";
const FILTER: &str = "a filter compares one field with a string, an integer or a boolean: `[?@.name == 'value']`";

pub fn parse(path: &str) -> Result<Vec<Segment>, &'static str> {
    let (mut rest, mut segments) = (path.strip_prefix('$').ok_or(SUPPORTED)?, Vec::new());
    while !rest.is_empty() {
        let is_for_object = rest.starts_with(".*");
        let (steps, after) = segment(rest)?;
        segments.push(Segment { steps, is_for_object });
        rest = after;
    }
    Ok(segments)
}

fn segment(path: &str) -> Parsed<'_, Vec<Step>> {
    if path.starts_with("..") {
        return Err(DESCENT);
    } else if let Some(rest) = path.strip_prefix(".*") {
        return Ok((vec![Step::Each], rest));
    } else if let Some((name, rest)) = path.strip_prefix('.').and_then(word) {
        return Ok((vec![Step::Name(name.into())], rest));
    }
    let (mut rest, mut steps) = (path.strip_prefix('[').ok_or(SUPPORTED)?, Vec::new());
    loop {
        let (step, after) = selector(rest.trim_start())?;
        let unexpected = match step {
            Step::Index(_) => POSITION,
            Step::Where(..) => FILTER,
            _ => SUPPORTED,
        };
        steps.push(step);
        match sign(after, "]") {
            Some(after) => return Ok((steps, after)),
            None => rest = sign(after, ",").ok_or(unexpected)?,
        }
    }
}

fn selector(path: &str) -> Parsed<'_, Step> {
    if let Some(rest) = path.strip_prefix('*') {
        Ok((Step::Each, rest))
    } else if let Some(rest) = path.strip_prefix('?') {
        let bracketed = || filter(sign(rest, "(")?).and_then(|(step, rest)| Some((step, sign(rest, ")")?)));
        bracketed().or_else(|| filter(rest)).ok_or(FILTER)
    } else if path.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '-' | ':')) {
        word(path).and_then(|(digits, rest)| Some((Step::Index(digits.parse().ok()?), rest))).ok_or(POSITION)
    } else {
        quoted(path).map(|(name, rest)| (Step::Name(name), rest)).ok_or(SUPPORTED)
    }
}

fn filter(path: &str) -> Option<(Step, &str)> {
    let (steps, rest) = segment(sign(path, "@")?).ok()?;
    let [Step::Name(field)] = <[Step; 1]>::try_from(steps).ok()? else { return None };
    let rest = sign(rest, "==")?.trim_start();
    let bare = || word(rest).and_then(|(word, rest)| Some((word.parse::<Json>().ok()?, rest)));
    let (value, rest) = quoted(rest).map(|(text, rest)| (text.into(), rest)).or_else(bare)?;
    (value.is_string() || value.is_i64() || value.is_boolean()).then_some((Step::Where(field, value), rest))
}

fn sign<'a>(path: &'a str, sign: &str) -> Option<&'a str> {
    path.trim_start().strip_prefix(sign)
}

fn word(path: &str) -> Option<(&str, &str)> {
    let end = path.find(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-'));
    Some(path.split_at(end.unwrap_or(path.len()))).filter(|(word, _)| !word.is_empty())
}

/// A string in either kind of quotes, with JSON's escapes.
fn quoted(path: &str) -> Option<(String, &str)> {
    let (mut letters, mut json) = (path.chars(), String::from('"'));
    let quote = letters.next().filter(|quote| matches!(quote, '\'' | '"'))?;
    loop {
        match letters.next()? {
            letter if letter == quote => return Some((serde_json::from_str(&(json + "\"")).ok()?, letters.as_str())),
            '"' => json.push_str("\\\""),
            '\\' => match letters.next()? {
                '\'' => json.push('\''),
                escaped => json.extend(['\\', escaped]),
            },
            letter => json.push(letter),
        }
    }
}
