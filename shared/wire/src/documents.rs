//! Stored documents, and the failed writes that are kept for a replay.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    errors::WriteError,
    ids::{DocumentId, JobId, ReceiptId},
    jobs::Status,
};

/// A document as PostgreSQL holds it, whether or not it is searchable yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct DocumentState {
    #[cfg_attr(feature = "openapi", schemars(with = "crate::openapi::Document"))]
    pub document: Box<RawValue>,
    /// Whether this stored state is searchable.
    pub status: Status,
    /// The source's `_version`, if one was ever sent.
    pub version: Option<i64>,
    /// The errors of the latest failed write, unless a newer write has replaced it.
    pub errors: Vec<WriteError>,
    /// The job that last changed the document.
    pub job_id: Option<JobId>,
    pub updated_at: DateTime<Utc>,
}

/// A page of stored documents.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Documents {
    #[cfg_attr(feature = "openapi", schemars(with = "Vec<crate::openapi::Document>"))]
    pub documents: Vec<Box<RawValue>>,
    pub next: Option<String>,
}

/// A failed write that no newer write to its document has replaced.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Failure {
    /// The receipt of the failed write.
    pub id: ReceiptId,
    pub job_id: JobId,
    pub document_id: Option<DocumentId>,
    pub errors: Vec<WriteError>,
    /// The write as it was sent. It is given as text, since it may be JSON that parsers refuse.
    pub payload: Option<String>,
    pub replayable: bool,
    pub failed_at: DateTime<Utc>,
}

/// A page of failures.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Failures {
    pub failures: Vec<Failure>,
    pub next: Option<String>,
}

/// A request to drop refused writes from the list of failures, with their payloads.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Dismiss {
    /// The ids of the failures.
    #[cfg_attr(feature = "openapi", schemars(length(max = crate::limits::REQUEST_DOCUMENTS)))]
    pub ids: Vec<ReceiptId>,
}

/// The answer to a request to dismiss failures.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Dismissed {
    /// How many were dropped. A stored document that Typesense has rejected stays listed.
    pub dismissed: i64,
}

/// A request to delete the stored documents that match a filter.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DeleteByFilter {
    pub filter_by: String,
    /// Only count the documents that match.
    #[serde(default, rename = "dryRun")]
    pub dry_run: bool,
    /// Go ahead even if it deletes over a fifth of the index.
    #[serde(default)]
    pub force: bool,
}

/// A request to patch the stored documents that match a filter.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UpdateByFilter {
    pub filter_by: String,
    /// The JSON merge patch to apply to each. It has no `id`.
    #[cfg_attr(feature = "openapi", schemars(with = "serde_json::Map<String, serde_json::Value>"))]
    pub patch: Box<RawValue>,
    /// Only count the documents that match.
    #[serde(default, rename = "dryRun")]
    pub dry_run: bool,
    /// It has no effect here, since only a delete is ever held.
    #[serde(default)]
    pub force: bool,
}

impl DeleteByFilter {
    pub fn new(filter_by: impl Into<String>) -> Self {
        Self { filter_by: filter_by.into(), ..Self::default() }
    }
}

impl UpdateByFilter {
    pub fn new(filter_by: impl Into<String>, patch: Box<RawValue>) -> Self {
        Self { filter_by: filter_by.into(), patch, dry_run: false, force: false }
    }
}
