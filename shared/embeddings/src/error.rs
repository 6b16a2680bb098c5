use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_wire::clip;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

/// The longest `Retry-After` that is honoured. A longer one is most likely a mistake.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3_600);

/// Why a call failed. Tenants see these messages, so none names a host or quotes the provider,
/// whose own messages can reveal the operator's key, account and budget.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The provider serves no calls at present, whatever their texts.
    #[error("the embeddings provider is unavailable: {reason}")]
    Outage { reason: String, retry_after: Option<Duration> },
    /// The call broke or timed out, perhaps because of one text or of how many there were.
    #[error("the embeddings provider gave no usable answer: {0}")]
    CallFailed(String),
    /// The provider rejected one of the texts, their number, or the request as a whole.
    #[error("the embeddings provider refused the text, which may be too long ({0})")]
    Refused(u16),
    #[error("this deployment does not offer the model {model:?}: use {offered}")]
    NotOffered { model: String, offered: String },
    #[error("the model {model:?} gives vectors of {got} numbers, and numDim is {wanted}")]
    WrongDimensions { model: String, got: usize, wanted: usize },
    #[error("this deployment has no embeddings provider: its operator has to set EMBEDDINGS_URL")]
    NotConfigured,
    #[error("{0}")]
    Settings(String),
}

impl Error {
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Outage { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// Whether the provider did the work, and so charges for it.
    pub fn was_embedded(&self) -> bool {
        matches!(self, Self::WrongDimensions { .. })
    }

    pub(crate) fn outage(reason: &str) -> Self {
        Self::Outage { reason: reason.to_owned(), retry_after: None }
    }

    pub(crate) fn from_response(model: &str, status: StatusCode, headers: &HeaderMap) -> Self {
        let (code, retry_after) = (status.as_u16(), retry_after(headers));
        let reason = match code {
            400 | 413 | 422 => return Self::Refused(code),
            408 | 424 | 500 | 502 | 504 if retry_after.is_none() => {
                return Self::CallFailed(status.to_string());
            }
            401 | 403 => format!("it does not accept the key for the model {model:?} ({code})"),
            404 => format!("it has no model {model:?}, or EMBEDDINGS_URL is wrong ({code})"),
            429 => format!("its rate limit or quota is used up ({code})"),
            _ => status.to_string(),
        };
        Self::Outage { reason, retry_after }
    }
}

/// Extracts the provider's error message for the log, with the key redacted. OpenAI, Ollama and
/// vLLM nest the message in an object. Text Embeddings Inference and older vLLM do not.
pub(crate) fn message(body: &[u8], key: Option<&str>) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = [&body["error"]["message"], &body["message"], &body["error"], &body["detail"]];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or("no reason");
    let message = key.map_or(message.to_owned(), |key| message.replace(key, "[key]"));
    clip(&message, 200).replace(char::is_control, " ")
}

/// Parses `Retry-After`, which is either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?.trim();
    let pause = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok()?,
    };
    Some(pause.min(MAX_RETRY_AFTER))
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let unsent = error.is_connect() || error.is_builder();
        let cause = penstock_runtime::error_chain(&error.without_url());
        tracing::warn!(cause, "a call to the embeddings provider failed");
        match unsent {
            true => Self::outage("it cannot be reached"),
            false => Self::CallFailed("the connection broke".to_owned()),
        }
    }
}
