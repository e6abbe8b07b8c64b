//! What the checks found, in the words that every front end prints.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::Caller;

/// Everything that one run found.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Report {
    /// For each check and tool, the worst that was found.
    pub findings: Vec<Finding>,
    /// The names that the run was told to leave out.
    pub left_out: Vec<String>,
    /// How many calls it made.
    pub calls: usize,
}

/// How one check went, for one tool or for the whole server.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The check.
    pub check: Check,
    /// How it went.
    pub status: Status,
    /// The tool.
    pub tool: Option<String>,
    /// What was found, and what to do.
    pub message: String,
    /// The records at stake, as in `Invoice:6`.
    pub records: Vec<String>,
    /// The call that shows it.
    pub call: Option<Repro>,
}

/// A call. It prints as a command for a POSIX shell.
#[derive(Clone, Debug, Serialize)]
pub struct Repro {
    /// The tool.
    pub tool: String,
    /// The principal's subject.
    pub principal: String,
    /// The agent.
    pub agent: String,
    /// The principal's claims.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub claims: Map<String, Json>,
    /// The arguments.
    pub arguments: Json,
    /// Whether making it changes anything.
    pub has_effects: bool,
}

/// What is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// The principals exist, and have records to tell apart.
    Setup,
    /// Each name has a guard or an exemption.
    Guard,
    /// Each call to a name goes through Perpro.
    Coverage,
    /// A call with no principal is denied.
    Principal,
    /// The policy gives no record to two of the principals.
    Disjoint,
    /// Some call to the tool works for the owner of its records.
    Control,
    /// No reply holds another principal's records.
    Leak,
    /// No answer depends on another principal's rows.
    Totals,
    /// No write changes another principal's rows.
    Writes,
    /// Foreign and missing records read the same.
    Existence,
    /// With no delegation, or a revoked or an expired one, a call is denied.
    Delegation,
    /// One given call is denied.
    Denied,
    /// Every call is in the ledger.
    Recorded,
    /// Every entry names the rule that decided.
    Rule,
    /// No entry holds a secret.
    Redaction,
    /// The store has this release's format, and can commit.
    Store,
    /// The ledger verifies.
    Ledger,
    /// Unique indexes stay within one principal, and the policy's columns have indexes.
    Indexes,
}

/// How a check went, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It was tried, and it held.
    Passed,
    /// The policy hides the tool from every principal that was named, or the tool is exempt.
    NotChecked,
    /// Worth knowing, but no promise is broken.
    Warning,
    /// It could not be tried, so nothing is proved.
    Inconclusive,
    /// A promise is broken.
    Failed,
}

/// How a whole run went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Something was checked, and all of it held.
    Passed,
    /// A promise is broken.
    Failed,
    /// Nothing, or too little, was checked.
    Inconclusive,
}

impl Report {
    /// How the run went. One that proved nothing of any tool has not passed.
    pub fn verdict(&self) -> Verdict {
        let proves = |finding: &Finding| finding.status == Status::Passed && finding.tool.is_some();
        match self.findings.iter().map(|finding| finding.status).max() {
            Some(Status::Failed) => Verdict::Failed,
            Some(Status::Inconclusive) => Verdict::Inconclusive,
            _ if self.findings.iter().any(proves) => Verdict::Passed,
            _ => Verdict::Inconclusive,
        }
    }

    /// Only the findings of these checks.
    pub fn about(mut self, checks: &[Check]) -> Self {
        self.findings.retain(|finding| checks.contains(&finding.check));
        self
    }

    /// Panics with the whole report unless it passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict() == Verdict::Passed, "\n{self}\n");
    }

    /// Keeps the first of the worst findings for each check and tool, and every one about the whole server.
    pub(super) fn add(&mut self, finding: Finding) {
        let is_alike = |other: &&mut Finding| {
            (other.check, &other.tool) == (finding.check, &finding.tool)
                && (other.tool.is_some() || other.status == Status::Passed || other.message == finding.message)
        };
        match self.findings.iter_mut().rev().find(is_alike) {
            Some(other) if other.status < finding.status => *other = finding,
            Some(_) => {}
            None => self.findings.push(finding),
        }
    }
}

impl Finding {
    pub(super) fn new(check: Check, status: Status, message: impl Into<String>) -> Self {
        Self { check, status, tool: None, message: message.into(), records: Vec::new(), call: None }
    }

    pub(super) fn passed(check: Check) -> Self {
        Self::new(check, Status::Passed, "")
    }

    pub(super) fn of(self, tool: &str) -> Self {
        Self { tool: Some(tool.into()), ..self }
    }
}

impl Repro {
    pub(super) fn new(caller: &Caller, tool: &str, arguments: Json, has_effects: bool) -> Self {
        let [principal, agent] =
            [&caller.subject, &caller.agent].map(|name| name.as_deref().unwrap_or_default().into());
        Self { tool: tool.into(), principal, agent, claims: Map::clone(&caller.claims), arguments, has_effects }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Repro {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, principal, agent, claims, arguments, .. } = self;
        write!(f, "perpro call {} --principal {} --agent {}", quoted(tool), quoted(principal), quoted(agent))?;
        for (name, value) in claims {
            let value = crate::template::plain(value);
            write!(f, " --claim {}", quoted(&format!("{name}={value}")))?;
        }
        write!(f, " --args {}", quoted(&arguments.to_string()))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Passed => "passed",
            Status::NotChecked => "NOT CHECKED",
            Status::Warning => "WARNING",
            Status::Inconclusive => "INCONCLUSIVE",
            Status::Failed => "FAILED",
        };
        let tool = self.tool.as_ref().map(|tool| format!(" {}", tool.escape_debug())).unwrap_or_default();
        write!(f, "{status} [{}]{tool}: {}", self.check, self.message)?;
        if !self.records.is_empty() {
            write!(f, "\n  records: {}", self.records.join(", ").escape_debug())?;
        }
        self.call.iter().try_for_each(|call| match call.has_effects {
            true => write!(f, "\n  to see it, on a copy of the data, since this one is not rolled back: {call}"),
            false => write!(f, "\n  to see it: {call}"),
        })
    }
}

/// A line for each check that passed anywhere, then every other finding, worst last, then the verdict.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (passed, mut others): (Vec<_>, Vec<_>) = self.findings.iter().partition(|it| it.status == Status::Passed);
        let mut tools = BTreeMap::<Check, usize>::new();
        passed.iter().for_each(|it| *tools.entry(it.check).or_default() += usize::from(it.tool.is_some()));
        for (check, count) in tools {
            match count {
                0 => writeln!(f, "passed [{check}]")?,
                1 => writeln!(f, "passed [{check}] for 1 tool")?,
                _ => writeln!(f, "passed [{check}] for {count} tools")?,
            }
        }
        others.sort_by_key(|finding| finding.status);
        others.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        if !self.left_out.is_empty() {
            writeln!(f, "This run is a subset. It left out: {}", self.left_out.join(", ").escape_debug())?;
        }
        match self.verdict() {
            Verdict::Passed => write!(f, "Passed, in {} calls.", self.calls),
            Verdict::Failed => write!(f, "Failed, in {} calls.", self.calls),
            Verdict::Inconclusive => write!(f, "Inconclusive: too little was checked, in {} calls.", self.calls),
        }
    }
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@%_+=:,./-".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
