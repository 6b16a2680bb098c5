//! Error codes and the bodies that carry them. Programs match on the codes, so none is ever renamed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a whole request was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    InvalidRequest,
    Unauthorized,
    QuotaExceeded,
    Forbidden,
    NotFound,
    DocumentNotFound,
    MethodNotAllowed,
    SearchTimedOut,
    IndexExists,
    AlreadyExists,
    IdempotencyConflict,
    ReindexRunning,
    NeedsReindex,
    NotCancellable,
    SyncUnderWay,
    SyncClosed,
    SyncHeld,
    NotUndoable,
    HistoryExpired,
    /// It cannot be done in the state that an index, a cluster or a move is in.
    Conflict,
    PayloadTooLarge,
    RateLimited,
    BacklogFull,
    TooBusy,
    Internal,
    Unavailable,
}

impl Refusal {
    /// The stable name that a problem document gives as its `code`.
    pub fn code(self) -> &'static str {
        self.into()
    }

    /// The HTTP status of the answer.
    pub fn status(self) -> u16 {
        match self {
            Self::InvalidRequest => 400,
            Self::Unauthorized => 401,
            Self::QuotaExceeded => 402,
            Self::Forbidden => 403,
            Self::NotFound | Self::DocumentNotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::SearchTimedOut => 408,
            Self::IndexExists
            | Self::AlreadyExists
            | Self::IdempotencyConflict
            | Self::ReindexRunning
            | Self::NeedsReindex
            | Self::NotCancellable
            | Self::SyncUnderWay
            | Self::SyncClosed
            | Self::SyncHeld
            | Self::NotUndoable
            | Self::HistoryExpired
            | Self::Conflict => 409,
            Self::PayloadTooLarge => 413,
            Self::RateLimited | Self::BacklogFull | Self::TooBusy => 429,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }

    /// RFC 9110's phrase for the status, which a problem document gives as its `title`.
    pub fn title(self) -> &'static str {
        match self.status() {
            400 => "Bad Request",
            401 => "Unauthorized",
            402 => "Payment Required",
            403 => "Forbidden",
            404 => "Not Found",
            405 => "Method Not Allowed",
            408 => "Request Timeout",
            409 => "Conflict",
            413 => "Content Too Large",
            429 => "Too Many Requests",
            503 => "Service Unavailable",
            _ => "Internal Server Error",
        }
    }
}

/// The body of a refusal: an RFC 9457 problem document.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    #[cfg_attr(feature = "openapi", schemars(with = "Refusal"))]
    pub code: String,
    pub detail: String,
    #[serde(flatten)]
    pub extensions: serde_json::Map<String, serde_json::Value>,
}

/// Why one write, or a job such as a reindex, failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FailureCode {
    InvalidDocument,
    InvalidId,
    InvalidVersion,
    InvalidKey,
    DuplicateKey,
    MissingField,
    InvalidType,
    InvalidValue,
    OutOfRange,
    DocumentTooLarge,
    DocumentTooDeep,
    DocumentNotFound,
    DocumentExists,
    Rejected,
    RetriesExhausted,
    EmbeddingFailed,
    IndexDeleted,
    Cancelled,
    Interrupted,
    DocumentsDoNotFit,
    AuditHeld,
    QuotaExceeded,
    Erased,
    /// A code from a server newer than this program.
    #[serde(other)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    Unknown,
}

/// One reason why a write or a job failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct WriteError {
    pub code: FailureCode,
    pub field: Option<String>,
    pub message: String,
}

impl WriteError {
    pub fn new(code: FailureCode, message: impl AsRef<str>) -> Self {
        Self { code, field: None, message: clip(message.as_ref(), 300) }
    }

    /// Names the field of the document that the error is about.
    pub fn at(self, field: &str) -> Self {
        Self { field: Some(clip(field, 200)), ..self }
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = self.field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default();
        write!(f, "{field}{} ({})", self.message, self.code)
    }
}

/// Shortens text that came from a caller, so that an error is never as large as its cause.
pub fn clip(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
