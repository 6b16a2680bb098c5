//! Documents' earlier states, the undos and restores that bring them back, and erasure.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::ids::{DocumentId, JobId, KeyId};

/// The header by which requests say that they are parts of one import, so that they can be undone together.
pub const IMPORT_HEADER: &str = "Penstock-Import";

/// A page of the changes to one document, newest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct History {
    pub changes: Vec<DocumentChange>,
    pub next: Option<String>,
    /// What was replaced before this time is no longer kept.
    pub history_from: DateTime<Utc>,
}

/// One change to a document: who made it, when, and what it left.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct DocumentChange {
    pub at: DateTime<Utc>,
    pub action: ChangeAction,
    pub job_id: Option<JobId>,
    /// The job's `kind`. This and the key are null once the job has expired.
    pub job_kind: Option<String>,
    pub key_id: Option<KeyId>,
    /// Null if the key has been revoked.
    pub key_name: Option<String>,
    /// The document after the change. Null if it was deleted.
    #[cfg_attr(feature = "openapi", schemars(with = "Option<crate::openapi::Document>"))]
    pub document: Option<Box<RawValue>>,
    /// The values that an update changed.
    pub diff: Vec<FieldChange>,
    /// Whether the diff leaves out some values, because they are large or many.
    pub diff_is_partial: bool,
}

/// What a change did to its document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ChangeAction {
    Created,
    Updated,
    Deleted,
    /// It was created or updated before history starts.
    Written,
    /// A value from a server newer than this program.
    #[serde(other)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    Unknown,
}

/// A value that differs between two states of a document. Both are JSON, given as text, so that a
/// null differs from a key that is absent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct FieldChange {
    /// Its key, with dots between the keys of nested objects.
    pub field: String,
    /// Null if the key was added.
    pub before: Option<String>,
    /// Null if the key was removed.
    pub after: Option<String>,
}

/// A request to undo a job or an import.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Undo {
    /// Only count what it would change, and give samples.
    pub dry_run: bool,
}

/// A request to restore an index's documents to an earlier time.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Restore {
    /// The time, as in RFC 3339. A request that was still writing then is left out as a whole.
    pub to: DateTime<Utc>,
    /// Only count what it would change, and give samples.
    #[serde(default)]
    pub dry_run: bool,
}

impl Restore {
    pub fn new(to: DateTime<Utc>) -> Self {
        Self { to, dry_run: false }
    }
}

/// A document that an undo or a restore has come across.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Sample {
    pub id: DocumentId,
    pub action: SampleAction,
}

/// What an undo or a restore does with a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SampleAction {
    /// It had been deleted, and returns.
    Created,
    /// It gets its earlier content.
    Updated,
    /// It had been created, and goes.
    Deleted,
    /// It has been changed since, and is left alone.
    Skipped,
    /// Its earlier content does not fit today's schema, so it is left alone.
    Failed,
    /// A value from a server newer than this program.
    #[serde(other)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    Unknown,
}

/// A request to remove every trace of some documents.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Erase {
    #[cfg_attr(feature = "openapi", schemars(length(min = 1, max = crate::limits::REQUEST_DOCUMENTS)))]
    pub ids: Vec<DocumentId>,
}

/// What an erasure has removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Erased {
    /// Stored documents.
    pub documents: i64,
    /// Their earlier states.
    pub history: i64,
    /// Failures, with their payloads.
    pub failures: i64,
    /// Receipts that have lost their ids and messages.
    pub receipts: i64,
    /// Texts that were waiting to be embedded.
    pub texts: i64,
    /// Stored vectors that no document uses any more.
    pub vectors: i64,
    /// Curations that pinned or hid one of the documents.
    pub curations: i64,
    /// Not removed: the index's failures that have no id. One may hold the same data, and can be dismissed.
    pub failures_without_id: i64,
}
