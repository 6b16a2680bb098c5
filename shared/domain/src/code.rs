//! The one table of error codes. Programs match on these names, so none is ever renamed.

use serde::{Deserialize, Serialize};

/// Why a whole request was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "openapi", derive(Deserialize, schemars::JsonSchema))]
#[cfg_attr(feature = "openapi", serde(rename_all = "snake_case"))]
pub enum Refusal {
    InvalidRequest,
    Unauthorized,
    QuotaExceeded,
    Forbidden,
    NotFound,
    DocumentNotFound,
    MethodNotAllowed,
    IndexExists,
    IdempotencyConflict,
    ReindexRunning,
    NeedsReindex,
    NotCancellable,
    SyncUnderWay,
    SyncClosed,
    SyncHeld,
    PayloadTooLarge,
    RateLimited,
    BacklogFull,
    Internal,
    Unavailable,
}

impl Refusal {
    /// HTTP status, code and title.
    pub fn describe(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::InvalidRequest => (400, "invalid_request", "Bad Request"),
            Self::Unauthorized => (401, "unauthorized", "Unauthorized"),
            Self::QuotaExceeded => (402, "quota_exceeded", "Payment Required"),
            Self::Forbidden => (403, "forbidden", "Forbidden"),
            Self::NotFound => (404, "not_found", "Not Found"),
            Self::DocumentNotFound => (404, "document_not_found", "Not Found"),
            Self::MethodNotAllowed => (405, "method_not_allowed", "Method Not Allowed"),
            Self::IndexExists => (409, "index_exists", "Conflict"),
            Self::IdempotencyConflict => (409, "idempotency_conflict", "Conflict"),
            Self::ReindexRunning => (409, "reindex_running", "Conflict"),
            Self::NeedsReindex => (409, "needs_reindex", "Conflict"),
            Self::NotCancellable => (409, "not_cancellable", "Conflict"),
            Self::SyncUnderWay => (409, "sync_under_way", "Conflict"),
            Self::SyncClosed => (409, "sync_closed", "Conflict"),
            Self::SyncHeld => (409, "sync_held", "Conflict"),
            Self::PayloadTooLarge => (413, "payload_too_large", "Content Too Large"),
            Self::RateLimited => (429, "rate_limited", "Too Many Requests"),
            Self::BacklogFull => (429, "backlog_full", "Too Many Requests"),
            Self::Internal => (500, "internal", "Internal Server Error"),
            Self::Unavailable => (503, "unavailable", "Service Unavailable"),
        }
    }
}

/// Why one write, or a job such as a reindex, failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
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
    Rejected,
    RetriesExhausted,
    EmbeddingFailed,
    IndexDeleted,
    Cancelled,
    DocumentsDoNotFit,
    AuditHeld,
    QuotaExceeded,
    /// A code from a server newer than this program.
    #[serde(other)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    Unknown,
}

/// One reason on a failed receipt.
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

    pub fn at(self, field: &str) -> Self {
        Self { field: Some(clip(field, 200)), ..self }
    }
}

/// Shortens text that came from a caller, so that an error is never as large as its cause.
pub fn clip(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
