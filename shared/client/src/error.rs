//! The errors of a whole call. A write that fails by itself is not an error of the call:
//! see [`Submission::failures`].

use std::time::Duration;

use crate::{Problem, Submission};

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument cannot be sent.
    #[error("{0}")]
    Invalid(String),

    /// No whole answer arrived. A write may have been accepted all the same.
    #[error("no answer from {url}")]
    #[non_exhaustive]
    Unreachable { url: String, source: Cause },

    /// Penstock refused the request.
    #[error("{} ({})", problem.detail, problem.code)]
    #[non_exhaustive]
    Refused { problem: Box<Problem>, retry_after: Option<Duration> },

    /// One of Typesense's routes refused the request. Its errors have a message and no code.
    #[error("{message}")]
    #[non_exhaustive]
    Declined { status: u16, message: String, retry_after: Option<Duration> },

    /// Something else answered, such as a gateway, or the answer has another shape than was asked for.
    #[error("unexpected answer with HTTP status {status}: {detail}")]
    #[non_exhaustive]
    Unexpected { status: u16, detail: String, retry_after: Option<Duration> },

    /// The time ran out. What was accepted stays accepted, and can be waited for again.
    #[error("timed out with {} writes known to be accepted, {} of them not searchable yet",
        accepted.counts().total, accepted.counts().pending)]
    #[non_exhaustive]
    Timeout { accepted: Box<Submission> },

    /// A call went wrong after its first writes were accepted.
    #[error("stopped after {} writes were accepted", accepted.counts().total)]
    #[non_exhaustive]
    Interrupted { accepted: Box<Submission>, source: Box<Error> },
}

impl Error {
    /// The stable code of Penstock's refusal, such as `not_found`.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Refused { problem, .. } => Some(&problem.code),
            Self::Interrupted { source, .. } => source.code(),
            _ => None,
        }
    }

    /// Whether the same request may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        let is_transient = |status| matches!(status, 408 | 429 | 500 | 502..=504);
        match self {
            Self::Unreachable { .. } => true,
            Self::Refused { problem, .. } => is_transient(problem.status),
            Self::Declined { status, .. } | Self::Unexpected { status, .. } => {
                is_transient(*status)
            }
            _ => false,
        }
    }

    /// Whether the server may have done what was asked, and only its answer was lost.
    pub(crate) fn may_have_taken_effect(&self) -> bool {
        match self {
            Self::Unreachable { source, .. } => {
                !source.downcast_ref().is_some_and(reqwest::Error::is_connect)
            }
            Self::Refused { problem, .. } => problem.status >= 500,
            Self::Declined { status, .. } | Self::Unexpected { status, .. } => *status >= 500,
            _ => false,
        }
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. }
            | Self::Declined { retry_after, .. }
            | Self::Unexpected { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}

/// Ends a call of several requests. If it failed midway, the error keeps what was accepted.
pub(crate) fn finish_call(accepted: Submission, outcome: Result<()>) -> Result<Submission> {
    match outcome {
        Ok(()) => Ok(accepted),
        Err(error) if accepted.parts.is_empty() => Err(error),
        Err(error) => Err(Error::Interrupted { accepted: accepted.into(), source: error.into() }),
    }
}
