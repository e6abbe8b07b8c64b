//! How a tool's body can end, short of a result.

use std::{error::Error, fmt, sync::Arc};

use perpro_db::ErrorKind;
use perpro_policy::Name;

/// A tool failed. Any error converts to this, so `?` works in a body.
///
/// The error's text may hold data or secrets, so neither the agent nor the ledger gets it. The host does, as the
/// [`Refusal`](crate::Refusal)'s source.
#[derive(Clone)]
pub struct Failure {
    pub(crate) cause: Arc<dyn Error + Send + Sync>,
    pub(crate) summary: Option<&'static str>,
    pub(crate) may_have_happened: bool,
}

/// The call is denied. Whatever its body does next, it is rolled back and its result is dropped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("denied: {rule}")]
pub struct Denied {
    pub(crate) rule: Name,
}

impl Failure {
    /// Says that the effect may have happened all the same, as when a request was sent and no answer came. The
    /// outcome is then `unknown`, and a budget stays spent.
    #[must_use]
    pub fn may_have_happened(self) -> Self {
        Self { may_have_happened: true, ..self }
    }

    /// Adds a sentence that the agent and the ledger may see.
    #[must_use]
    pub fn summary(self, summary: &'static str) -> Self {
        Self { summary: Some(summary), ..self }
    }

    /// A failure that is nothing but such a sentence.
    pub(crate) fn told(summary: &'static str) -> Self {
        Self::from(summary).summary(summary)
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let cause: Arc<dyn Error + Send + Sync> = error.into().into();
        let kind = cause.downcast_ref::<perpro_db::Error>().map(perpro_db::Error::kind);
        Self { cause, summary: kind.and_then(summary), may_have_happened: kind == Some(ErrorKind::CommitUnknown) }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Denied {
    /// The rule that denied it.
    pub fn rule(&self) -> &str {
        &self.rule
    }
}

fn summary(kind: ErrorKind) -> Option<&'static str> {
    match kind {
        ErrorKind::Unavailable => Some("The database is not available. Try again later."),
        ErrorKind::Timeout => Some("It took too long. Ask for less."),
        ErrorKind::Conflict => Some("It met another change to the same records. Try again."),
        ErrorKind::Data | ErrorKind::Unique | ErrorKind::Constraint => {
            Some("The database did not accept these values.")
        }
        _ => None,
    }
}
