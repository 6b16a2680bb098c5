//! The bodies of the HTTP API, shared by the server and the client.
//!
//! docs/client.md promises that they can grow. So a type that the client exports is
//! `non_exhaustive`, a new field of an answer has a default, and one of a request is left out
//! while it is unset.

mod newer;
mod tenancy;
mod upkeep;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
pub use tenancy::*;
pub use upkeep::*;

use crate::{
    code::WriteError,
    ids::{DocumentId, IndexId, JobId, ReceiptId, Slug},
    schema::Field,
};

// Programs wait on these three, so there is never a fourth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Complete,
    Failed,
}

/// What an accepted write did to the stored document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum WriteResult {
    Created,
    Updated,
    Deleted,
    Unchanged,
    Stale,
    /// A result from a server newer than this program.
    #[serde(other)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Receipt {
    pub id: ReceiptId,
    pub document_id: Option<DocumentId>,
    pub status: Status,
    /// Absent when the write was refused and stored nothing.
    pub result: Option<WriteResult>,
    pub errors: Vec<WriteError>,
    pub links: ReceiptLinks,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct ReceiptLinks {
    #[serde(rename = "self")]
    pub this: String,
    pub document: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Receipts {
    pub receipts: Vec<Receipt>,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Counts {
    pub total: i64,
    pub pending: i64,
    pub complete: i64,
    pub failed: i64,
}

impl Counts {
    pub fn new(total: i64, pending: i64, failed: i64) -> Self {
        Self { total, pending, complete: total - pending - failed, failed }
    }

    pub fn status(&self) -> Status {
        match self {
            Self { pending: 1.., .. } => Status::Pending,
            Self { failed: 1.., .. } => Status::Failed,
            _ => Status::Complete,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Job {
    pub job_id: JobId,
    pub index_id: IndexId,
    /// Such as `upsert`, `patch`, `delete`, `replay`, `reindex`, `audit` or `sync`.
    pub kind: String,
    pub status: Status,
    pub counts: Counts,
    /// How many of its writes had each result.
    pub results: Results,
    /// Only for a job that works through a whole index, such as a reindex.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// Why such a job failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<WriteError>,
    pub created_at: DateTime<Utc>,
    pub links: JobLinks,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Jobs {
    pub jobs: Vec<Job>,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Results {
    pub created: i64,
    pub updated: i64,
    pub deleted: i64,
    pub unchanged: i64,
    pub stale: i64,
}

impl std::ops::AddAssign for Results {
    fn add_assign(&mut self, other: Self) {
        self.created += other.created;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.unchanged += other.unchanged;
        self.stale += other.stale;
    }
}

impl FromIterator<WriteResult> for Results {
    fn from_iter<I: IntoIterator<Item = WriteResult>>(results: I) -> Self {
        let mut counts = Self::default();
        for result in results {
            *match result {
                WriteResult::Created => &mut counts.created,
                WriteResult::Updated => &mut counts.updated,
                WriteResult::Deleted => &mut counts.deleted,
                WriteResult::Unchanged => &mut counts.unchanged,
                WriteResult::Stale => &mut counts.stale,
                WriteResult::Unknown => continue,
            } += 1;
        }
        counts
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct JobLinks {
    #[serde(rename = "self")]
    pub this: String,
    pub receipts: String,
}

/// The body of a 202.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Accepted {
    #[serde(flatten)]
    pub job: Job,
    #[serde(flatten)]
    pub page: Receipts,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewIndex {
    pub slug: Slug,
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Index {
    pub id: IndexId,
    pub slug: Slug,
    pub alias: String,
    #[serde(deserialize_with = "newer::fields")]
    pub fields: Vec<Field>,
    pub created_at: DateTime<Utc>,
    pub documents: i64,
    /// Accepted writes that are not yet searchable.
    pub backlog: i64,
    /// The age of the oldest of them.
    pub lag_seconds: f64,
    /// Failed writes that nothing has replaced.
    pub failures: i64,
    /// Why the worker's last turn at this index went wrong, until one goes right.
    pub last_error: Option<String>,
    /// Rises with each reindex.
    pub version: i32,
    /// False while it is being rebuilt because Typesense has lost it.
    pub available: bool,
    /// The last audit changed nothing, since it would have removed over a fifth of the documents.
    #[serde(default)]
    pub audit_held: bool,
    /// The reindex that is under way.
    pub reindex_job_id: Option<JobId>,
    pub connectors: Vec<Connector>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Indexes {
    pub indexes: Vec<Index>,
    pub next: Option<String>,
}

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
    /// From the latest failed write that nothing has replaced.
    pub errors: Vec<WriteError>,
    /// The job that last changed it.
    pub job_id: Option<JobId>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Documents {
    #[cfg_attr(feature = "openapi", schemars(with = "Vec<crate::openapi::Document>"))]
    pub documents: Vec<Box<RawValue>>,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Failure {
    /// The failed receipt.
    pub id: ReceiptId,
    pub job_id: JobId,
    pub document_id: Option<DocumentId>,
    pub errors: Vec<WriteError>,
    /// The write as it was sent, as text, since it may be JSON that parsers refuse.
    pub payload: Option<String>,
    pub replayable: bool,
    pub failed_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Failures {
    pub failures: Vec<Failure>,
    pub next: Option<String>,
}

/// An RFC 9457 problem document.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    #[cfg_attr(feature = "openapi", schemars(with = "crate::code::Refusal"))]
    pub code: String,
    pub detail: String,
    #[serde(flatten)]
    pub extensions: serde_json::Map<String, serde_json::Value>,
}
