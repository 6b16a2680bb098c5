//! The refusal of a whole request, as an RFC 9457 problem document.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use penstock_domain::batch::InvalidBatch;
use penstock_wire::{self as wire, Refusal, clip};
use serde::Serialize;
use serde_json::{Map, Value, json};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// Also left in the response's extensions, for the log and for routes with another error shape.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub refusal: Refusal,
    pub detail: String,
    retry_after: Option<u32>,
    extensions: Map<String, Value>,
}

impl Problem {
    pub fn new(refusal: Refusal, detail: impl ToString) -> Self {
        let detail = clip(&detail.to_string(), 600);
        Self { refusal, detail, retry_after: None, extensions: Map::new() }
    }

    pub fn invalid(detail: impl ToString) -> Self {
        Self::new(Refusal::InvalidRequest, detail)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(Refusal::NotFound, format!("no such {what}"))
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(Refusal::Unavailable, detail).retry_after(2)
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.extensions.insert(name.to_owned(), json!(value));
        self
    }

    pub fn document(&self) -> wire::Problem {
        let (status, code, title) =
            (self.refusal.status(), self.refusal.code(), self.refusal.title());
        wire::Problem {
            kind: "about:blank".to_owned(),
            title: title.to_owned(),
            status,
            code: code.to_owned(),
            detail: self.detail.clone(),
            extensions: self.extensions.clone(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let document = self.document();
        let status = StatusCode::from_u16(document.status).unwrap_or_default();
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, content_type, Json(document)).into_response();
        let headers = response.headers_mut();
        headers.extend(self.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if self.refusal == Refusal::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}

impl From<penstock_store::Error> for Problem {
    fn from(error: penstock_store::Error) -> Self {
        use penstock_store::Error::*;
        let refusal = match error {
            NotFound(_) => Refusal::NotFound,
            IndexExists => Refusal::IndexExists,
            IdempotencyConflict => Refusal::IdempotencyConflict,
            ReindexRunning(job) => {
                return Self::new(Refusal::ReindexRunning, error).with("jobId", job);
            }
            NeedsReindex(_) => Refusal::NeedsReindex,
            NotCancellable => Refusal::NotCancellable,
            SyncUnderWay(id) => return Self::new(Refusal::SyncUnderWay, error).with("syncId", id),
            SyncClosed => Refusal::SyncClosed,
            SyncHeld { would_delete, documents } => {
                let problem = Self::new(Refusal::SyncHeld, error);
                return problem.with("wouldDelete", would_delete).with("documents", documents);
            }
            Invalid(_) => Refusal::InvalidRequest,
            QuotaExceeded(_) => Refusal::QuotaExceeded,
            BacklogFull(_) => return Self::new(Refusal::BacklogFull, error).retry_after(5),
            TooMuchToPatch(_) => Refusal::PayloadTooLarge,
            // What follows is the operator's business, and may name hosts.
            Unavailable(_) | Incompatible(_) | Settings(_) => {
                tracing::error!(%error, "the database cannot be used");
                return Self::unavailable("the database is unavailable");
            }
            LeaseLost | RunChanged | Statement(_) | Corrupt(_) => {
                tracing::error!(%error, "a request failed");
                return Self::new(Refusal::Internal, "the cause is in the server's log");
            }
        };
        Self::new(refusal, error)
    }
}

impl From<penstock_typesense::Error> for Problem {
    fn from(error: penstock_typesense::Error) -> Self {
        match error {
            penstock_typesense::Error::Refused(reason) => Self::invalid(reason),
            error => {
                tracing::warn!(%error, "a search failed");
                Self::unavailable("search is unavailable; writes are still accepted")
            }
        }
    }
}

impl From<penstock_typesense::InvalidSearch> for Problem {
    fn from(error: penstock_typesense::InvalidSearch) -> Self {
        Self::invalid(error)
    }
}

impl From<InvalidBatch> for Problem {
    fn from(error: InvalidBatch) -> Self {
        match error {
            InvalidBatch::Syntax { line, column, .. } => {
                Self::invalid(error).with("line", line).with("column", column)
            }
            InvalidBatch::TooMany => Self::new(Refusal::PayloadTooLarge, error),
        }
    }
}
