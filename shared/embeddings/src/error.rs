use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_wire::clip;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

/// A longer `Retry-After` is more likely a mistake than a plan.
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);

/// Sorted by what a caller may conclude. Tenants see these texts, so none names a host or quotes
/// the provider, whose messages can tell of the operator's key, account and budget.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Nothing to do with the texts.
    #[error("the embeddings provider is unavailable: {reason}")]
    Outage { reason: String, retry_after: Option<Duration> },
    /// It broke or ran out of time, perhaps because of one text or of how many there were.
    #[error("the embeddings provider gave no usable answer: {0}")]
    CallFailed(String),
    /// It does not take one of the texts, or so many, or any at all.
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

    pub(crate) fn from_answer(model: &str, status: StatusCode, headers: &HeaderMap) -> Self {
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

/// The provider's own words, for the log, without the key if it repeats that.
///
/// OpenAI, Ollama and vLLM nest the message. Text Embeddings Inference and older vLLM do not.
pub(crate) fn message(body: &[u8], key: Option<&str>) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = [&body["error"]["message"], &body["message"], &body["error"], &body["detail"]];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or("no reason");
    let message = key.map_or(message.to_owned(), |key| message.replace(key, "[key]"));
    clip(&message, 200).replace(char::is_control, " ")
}

/// Seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?.trim();
    let pause = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok()?,
    };
    Some(pause.min(LONGEST_PAUSE))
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
