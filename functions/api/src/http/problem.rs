//! The error type of every handler, and how other errors and each dialect's format map to it.

use aide::OperationOutput;
use axum::{
    Json,
    http::{HeaderValue, StatusCode, header, response::Parts},
    response::{IntoResponse, Response},
};
use penstock_domain::request_body::InvalidBody;
use penstock_runtime::limit;
use penstock_wire::{self as wire, Refusal, clip};
use serde::Serialize;
use serde_json::{Map, Value, json};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// What to tell a caller whose search has too large an answer.
pub(crate) const SEARCH_SIZE_ADVICE: &str =
    "lower per_page, or name the fields that you need in include_fields";

/// The refusal of a whole request. Its response is an RFC 9457 problem document, and carries it as
/// an extension, for the request log and for [`ErrorFormat`].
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

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(Refusal::Forbidden, detail)
    }

    pub fn internal(detail: &str) -> Self {
        Self::new(Refusal::Internal, detail)
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(Refusal::Unavailable, detail).retry_after(2)
    }

    /// `advice` says how to ask for less.
    pub fn answer_too_large(advice: &str) -> Self {
        Self::invalid(format!("the answer is over 4 MiB: {advice}"))
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// Adds a member to the problem document, beside the standard ones.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.extensions.insert(name.to_owned(), json!(value));
        self
    }

    pub fn document(&self) -> wire::Problem {
        wire::Problem {
            kind: "about:blank".to_owned(),
            title: self.refusal.title().to_owned(),
            status: self.refusal.status(),
            code: self.refusal.code().to_owned(),
            detail: self.detail.clone(),
            extensions: self.extensions.clone(),
        }
    }

    /// Turns a response into this error. Its other headers stay, as in [`ErrorFormat::replace`].
    pub fn in_place_of(self, response: Response) -> Response {
        let response = ErrorFormat::PROBLEM_DOCUMENT.replace(response.into_parts().0, &self);
        (axum::Extension(self), response).into_response()
    }

    /// Builds a response with this problem's status and headers, and any JSON body.
    pub fn response_with(&self, body: impl Serialize) -> Response {
        let status = StatusCode::from_u16(self.refusal.status()).unwrap_or_default();
        let mut response = (status, Json(body)).into_response();
        let headers = response.headers_mut();
        headers.extend(self.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if self.refusal == Refusal::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let response = ErrorFormat::PROBLEM_DOCUMENT.0(&self);
        (axum::Extension(self), response).into_response()
    }
}

impl OperationOutput for Problem {
    type Inner = ();
}

/// How a dialect presents a [`Problem`] to its clients.
#[derive(Clone, Copy)]
pub(crate) struct ErrorFormat(pub fn(&Problem) -> Response);

impl ErrorFormat {
    pub const PROBLEM_DOCUMENT: Self = Self(|problem| {
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        (content_type, problem.response_with(problem.document())).into_response()
    });

    /// Rewrites a response in this format if it is an error. Any other response takes the format
    /// along as an extension, since it may yet prove too large for Lambda.
    pub fn apply(self, response: Response) -> Response {
        match response.extensions().get::<Problem>().cloned() {
            Some(problem) => self.replace(response.into_parts().0, &problem),
            None => (axum::Extension(self), response).into_response(),
        }
    }

    /// Turns a response into an error. Its other headers stay, since a browser may read nothing
    /// without those of CORS.
    pub fn replace(self, mut response: Parts, problem: &Problem) -> Response {
        let (error, body) = self.0(problem).into_parts();
        response.status = error.status;
        response.headers.remove(header::CONTENT_LENGTH);
        response.headers.extend(error.headers);
        Response::from_parts(response, body)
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
            NotUndoable => Refusal::NotUndoable,
            HistoryExpired { history_from, .. } => {
                return Self::new(Refusal::HistoryExpired, error).with("historyFrom", history_from);
            }
            Invalid(_) => Refusal::InvalidRequest,
            Conflict(_) => Refusal::Conflict,
            QuotaExceeded(_) => Refusal::QuotaExceeded,
            BacklogFull(_) => return Self::new(Refusal::BacklogFull, error).retry_after(5),
            TooMuchToPatch(_) => Refusal::PayloadTooLarge,
            Busy(busy) => return busy.into(),
            // The remaining errors may name hosts, so their text goes to the log only.
            Unavailable(_) => {
                tracing::error!(%error, "the database is unavailable");
                return Self::unavailable("the database is unavailable");
            }
            Incompatible(_) | Settings(_) => {
                tracing::error!(%error, "the database cannot be used");
                return Self::unavailable("the database is unavailable");
            }
            LeaseLost | RunChanged | SchemaChanged | Statement(_) | Corrupt(_) => {
                tracing::error!(%error, "a request failed");
                return Self::internal("the cause is in the server's log");
            }
        };
        Self::new(refusal, error)
    }
}

impl From<penstock_typesense::Error> for Problem {
    fn from(error: penstock_typesense::Error) -> Self {
        use penstock_typesense::Error::*;
        match error {
            BadRequest(reason) => Self::invalid(reason),
            CutOff => Self::new(Refusal::SearchTimedOut, error),
            AnswerTooLarge => Self::answer_too_large(SEARCH_SIZE_ADVICE),
            Busy(busy) => busy.into(),
            Mismatch(reason) => Self::unavailable(reason),
            error => {
                tracing::warn!(%error, "a search failed");
                Self::unavailable("search is unavailable; writes are still accepted")
            }
        }
    }
}

impl From<limit::Busy> for Problem {
    fn from(busy: limit::Busy) -> Self {
        match busy {
            limit::Busy::Tenant(_) => Self::new(Refusal::TooBusy, busy).retry_after(1),
            limit::Busy::Server(_) => {
                tracing::warn!(error = %busy, "the server is overloaded");
                Self::unavailable(busy)
            }
        }
    }
}

impl From<penstock_typesense::InvalidSearch> for Problem {
    fn from(error: penstock_typesense::InvalidSearch) -> Self {
        Self::invalid(error)
    }
}

impl From<InvalidBody> for Problem {
    fn from(error: InvalidBody) -> Self {
        match error {
            InvalidBody::Syntax { line, column, .. } => {
                Self::invalid(error).with("line", line).with("column", column)
            }
            InvalidBody::TooMany => Self::new(Refusal::PayloadTooLarge, error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: ErrorFormat = ErrorFormat(|problem| problem.response_with(&problem.detail));

    #[tokio::test]
    async fn a_format_changes_the_body_and_keeps_the_status_the_headers_and_the_problem() {
        let response = ([("vary", "origin")], Problem::unavailable("down")).into_response();
        let (parts, body) = PLAIN.apply(response).into_parts();
        assert_eq!(parts.status, 503);
        let headers = ["vary", "retry-after", "content-type"].map(|name| &parts.headers[name]);
        assert_eq!(headers, ["origin", "2", "application/json"]);
        assert!(parts.extensions.get::<Problem>().is_some());
        assert_eq!(axum::body::to_bytes(body, 100).await.expect("a short body"), "\"down\"");
    }
}
