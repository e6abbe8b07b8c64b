//! A server's own list of names, checked against the guards and exemptions.

use std::{collections::BTreeMap, fmt};

use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use crate::{Call, Caller, Failure, Perpro, Refusal};

/// How each name that a server answers to is covered. It holds no argument, principal or record, so it is safe to
/// print. As JSON it is `{"complete": .., "tools": [{"name", "coverage", "reason"?}]}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    names: BTreeMap<String, Coverage>,
    /// The lists that the server failed to give.
    unread: Vec<&'static str>,
}

/// How one name is covered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "coverage", content = "reason", rename_all = "snake_case")]
pub enum Coverage {
    /// It goes through Perpro, under a guard.
    Guarded,
    /// It goes through Perpro with no guard, so it is refused or run with a warning.
    Unguarded,
    /// The server runs it without Perpro: nothing is decided or recorded.
    Bypassing,
    /// It is let through on purpose, for this reason.
    Exempt(String),
    /// It has a guard or an exemption, but the server has no such name.
    Unregistered,
}

/// An inventory has a gap, or no names at all. It prints as the whole report.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct Incomplete(pub Inventory);

impl Perpro {
    /// Checks a server's own list of names against the guards and exemptions.
    pub fn inventory(&self, registered: impl IntoIterator<Item: Into<String>>) -> Inventory {
        let coverage = |name: &str| match self.0.exemptions.get(name) {
            Some(reason) => Coverage::Exempt(reason.clone()),
            None if self.guard(name).is_some() => Coverage::Guarded,
            None => Coverage::Unguarded,
        };
        let declared = self.0.tools.keys().map(|name| (name.to_string(), Coverage::Unregistered));
        let registered = registered.into_iter().map(Into::into).map(|name: String| (name.clone(), coverage(&name)));
        let mut names: BTreeMap<_, _> = declared.collect();
        names.extend(registered);
        Inventory { names, unread: Vec::new() }
    }

    /// Like [`invoke`](Self::invoke), for a name that an agent chose. One that is not registered in `inventory` is
    /// refused with `unbound_tool`, whatever becomes of unguarded tools.
    pub async fn dispatch<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        inventory: &Inventory,
        caller: &Caller,
        tool: &str,
        arguments: Json,
        body: impl FnOnce(Call) -> F,
    ) -> Result<T, Refusal> {
        match inventory.coverage(tool) {
            None | Some(Coverage::Unregistered) => Err(self.refuse(caller, tool, arguments).await),
            Some(_) => self.invoke(caller, tool, arguments, body).await,
        }
    }
}

impl Inventory {
    /// Every name, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Coverage)> {
        self.names.iter().map(|(name, coverage)| (name.as_str(), coverage))
    }

    /// How this name is covered, if it is listed.
    pub fn coverage(&self, name: &str) -> Option<&Coverage> {
        self.names.get(name)
    }

    /// The names that the server answers to.
    pub fn registered(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|(_, coverage)| **coverage != Coverage::Unregistered).map(|(name, _)| name)
    }

    /// Says that the server sends only these names through Perpro. The others bypass it, unless they are exempt.
    #[must_use]
    pub fn routing_only(mut self, routed: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let routed: Vec<_> = routed.into_iter().collect();
        for (name, coverage) in &mut self.names {
            let is_routed = routed.iter().any(|routed| routed.as_ref() == name);
            if !is_routed && matches!(coverage, Coverage::Guarded | Coverage::Unguarded) {
                *coverage = Coverage::Bypassing;
            }
        }
        self
    }

    #[cfg(feature = "rmcp")]
    pub(crate) fn lacking(self, unread: Vec<&'static str>) -> Self {
        Self { unread, ..self }
    }

    /// Whether the server gave all of its lists, there is a registered name, and each is guarded or exempt.
    pub fn is_complete(&self) -> bool {
        let is_gap = |coverage: &Coverage| matches!(coverage, Coverage::Unguarded | Coverage::Bypassing);
        self.unread.is_empty() && self.registered().next().is_some() && !self.names.values().any(is_gap)
    }

    /// Fails unless the inventory [is complete](Self::is_complete). Call it at boot.
    pub fn verify(&self) -> Result<(), Incomplete> {
        if self.is_complete() { Ok(()) } else { Err(Incomplete(self.clone())) }
    }
}

impl<N: Into<String>> FromIterator<(N, Coverage)> for Inventory {
    fn from_iter<I: IntoIterator<Item = (N, Coverage)>>(names: I) -> Self {
        Self { names: names.into_iter().map(|(name, coverage)| (name.into(), coverage)).collect(), unread: Vec::new() }
    }
}

impl Coverage {
    /// One word for it, as in JSON.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Guarded => "guarded",
            Self::Unguarded => "unguarded",
            Self::Bypassing => "bypassing",
            Self::Exempt(_) => "exempt",
            Self::Unregistered => "unregistered",
        }
    }

    /// What to do about it, or why it is exempt.
    pub fn note(&self) -> Option<&str> {
        match self {
            Self::Guarded => None,
            Self::Unguarded => Some("give it a guard, or exempt it with a reason"),
            Self::Bypassing => Some("dispatch it through Perpro, or exempt it with a reason"),
            Self::Exempt(reason) => Some(reason),
            Self::Unregistered => Some("the server has no such name: correct it or remove it"),
        }
    }
}

/// The counts, and then each name that is not simply guarded.
impl fmt::Display for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |word| format!("{} {word}", self.names.values().filter(|other| other.word() == word).count());
        let counts = ["guarded", "unguarded", "bypassing", "exempt"].map(count).join(", ");
        writeln!(f, "{} registered: {counts}", self.registered().count())?;
        for (name, coverage) in self.iter() {
            // An upstream server chooses its own names, and may put terminal escapes in them.
            if let Some(note) = coverage.note() {
                writeln!(f, "  {:<12} {}: {note}", coverage.word(), name.escape_debug())?;
            }
        }
        for list in &self.unread {
            writeln!(f, "The server failed to list its {list}.")?;
        }
        f.write_str(if self.is_complete() { "Coverage is complete." } else { "Coverage is incomplete." })
    }
}

impl Serialize for Inventory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Report<'a> {
            complete: bool,
            tools: Vec<Line<'a>>,
        }
        #[derive(Serialize)]
        struct Line<'a> {
            name: &'a str,
            #[serde(flatten)]
            coverage: &'a Coverage,
        }
        let tools = self.iter().map(|(name, coverage)| Line { name, coverage }).collect();
        Report { complete: self.is_complete(), tools }.serialize(serializer)
    }
}

/// The report too, since that is how `main` prints an error.
impl fmt::Debug for Incomplete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
