//! How a request to an upstream or an endpoint can fail.

use http::StatusCode;
use perpro::Failure;

/// No variant holds anything that the other side wrote in answer to a call.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("every child is in use")]
    Busy,
    #[error("it no longer knows the session")]
    SessionEnded,
    #[error("the connection ended before it answered")]
    Lost,
    #[error("it did not answer in time")]
    Timeout,
    #[error("its answer is too large")]
    TooLarge,
    #[error("{0}")]
    Malformed(&'static str),
    #[error("it answered with JSON-RPC error {0}")]
    Rpc(i64),
    #[error("it answered with HTTP status {0}")]
    Status(StatusCode),
    #[error("its tool reported an error")]
    Tool,
}

pub const MISSHAPEN: Fault = Fault::Malformed("its answer does not have the form that MCP gives it");
pub const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;

impl Fault {
    /// Whether the other side answered, so that the fault may say something about a record.
    pub fn is_answer(&self) -> bool {
        matches!(self, Self::TooLarge | Self::Malformed(_) | Self::Rpc(_) | Self::Status(_) | Self::Tool)
    }

    /// Without what a child wrote as it failed to start, which is only for whoever starts Perpro.
    pub fn for_log(&self) -> String {
        self.to_string().lines().take(1).collect()
    }

    pub fn into_failure(self, has_effects: bool) -> Failure {
        let (summary, unsure) = (self.summary(), has_effects && !self.surely_failed());
        let failure = Failure::from(self).summary(summary);
        if unsure { failure.may_have_happened() } else { failure }
    }

    pub fn surely_failed(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Busy | Self::SessionEnded | Self::Tool => true,
            Self::Rpc(code) => matches!(*code, INVALID_REQUEST | METHOD_NOT_FOUND | INVALID_PARAMS),
            Self::Status(status) => status.is_client_error(),
            Self::Lost | Self::Timeout | Self::TooLarge | Self::Malformed(_) => false,
        }
    }

    fn summary(&self) -> &'static str {
        match self {
            Self::Unreachable(_) | Self::Busy | Self::SessionEnded | Self::Status(StatusCode::TOO_MANY_REQUESTS) => {
                "The service behind this tool is not available. Try again later."
            }
            Self::Lost | Self::Timeout => "The service behind this tool did not answer.",
            Self::TooLarge => "The result is too large. Ask for less.",
            Self::Malformed(_) => "The service behind this tool gave an answer that cannot be used.",
            Self::Rpc(INVALID_PARAMS) | Self::Status(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) => {
                "The service behind this tool did not accept these values."
            }
            Self::Rpc(_) | Self::Status(_) | Self::Tool => "The service behind this tool reported an error.",
        }
    }
}
