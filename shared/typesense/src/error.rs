use penstock_runtime::limit::Busy;
use penstock_wire::clip;
use reqwest::StatusCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Tenants see these messages, so none names a host.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The request was not applied and never will be, for a reason other than its content.
    #[error("Typesense is unavailable: {0}")]
    Outage(String),
    /// The outcome is unknown: the request may have been applied, or may still be.
    #[error("Typesense gave no full answer: {0}")]
    Unanswered(String),
    /// Like `Unanswered`, where the time for the answer has run out, here or in a proxy.
    #[error("Typesense did not answer in time: {0}")]
    TimedOut(String),
    #[error("Typesense refused the request: {0}")]
    BadRequest(String),
    /// A node that works has given up on one search, so there is no point in asking another.
    #[error("Typesense could not finish the search: {0}")]
    SearchFailed(String),
    #[error("the search had found nothing when its search_cutoff_ms ran out")]
    CutOff,
    #[error("Typesense's answer is too large")]
    AnswerTooLarge,
    /// There is no memory to spare for the answer.
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error("the collection is missing from Typesense")]
    NotFound,
    #[error("Typesense has it already")]
    AlreadyExists,
    /// The Typesense that has answered is not the cluster that the call was meant for.
    #[error("{0}")]
    Mismatch(String),
    #[error("{0}")]
    Settings(String),
}

impl Error {
    /// Whether the request may have been applied, or may still be.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Unanswered(_) | Self::TimedOut(_))
    }

    /// Whether another node might do better.
    pub(crate) fn is_failure_of_node(&self) -> bool {
        self.is_unanswered() || matches!(self, Self::Outage(_))
    }

    pub(crate) fn from_response(status: StatusCode, body: &[u8]) -> Self {
        let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let message = body["message"].as_str();
        let text = format!("{} ({})", clip(message.unwrap_or("no reason"), 200), status.as_u16());
        match status.as_u16() {
            400 | 413 => Self::BadRequest(text),
            // A 404 without a message came from a proxy in front of Typesense.
            404 if message.is_some() => Self::NotFound,
            409 => Self::AlreadyExists,
            // A follower or a load balancer that gives up may already have forwarded the request.
            408 | 504 => Self::TimedOut(text),
            500..=502 | 505.. => Self::Unanswered(text),
            _ => Self::Outage(text),
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let variant = match &error {
            error if error.is_connect() || error.is_builder() => Self::Outage,
            error if error.is_timeout() => Self::TimedOut,
            _ => Self::Unanswered,
        };
        variant(penstock_runtime::error_chain(&error.without_url()))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unanswered(format!("unreadable JSON: {error}"))
    }
}
