//! Jobs and receipts, which report what has become of accepted writes.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    errors::WriteError,
    history::{Erased, Sample},
    ids::{DocumentId, ImportId, IndexId, JobId, KeyId, ReceiptId},
    upkeep::Progress,
};

/// Whether a write or a job is still under way, is searchable or has failed.
// Programs wait on these three, so there is never a fourth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Pending,
    Complete,
    Failed,
}

/// What an accepted write did to the stored document. A `stale` write changed nothing, because its
/// `_version` was lower than the stored one.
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

/// The state of one write to one document.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Receipt {
    pub id: ReceiptId,
    pub document_id: Option<DocumentId>,
    pub status: Status,
    /// What the write did. It is null when the write was refused and stored nothing.
    pub result: Option<WriteResult>,
    pub errors: Vec<WriteError>,
    pub links: ReceiptLinks,
}

/// The paths at which a receipt and its document can be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct ReceiptLinks {
    #[serde(rename = "self")]
    pub this: String,
    pub document: Option<String>,
}

/// A page of receipts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Receipts {
    pub receipts: Vec<Receipt>,
    pub next: Option<String>,
}

/// How many of a job's writes have each status.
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

    /// The status of a job with these counts.
    pub fn status(&self) -> Status {
        match self {
            Self { pending: 1.., .. } => Status::Pending,
            Self { failed: 1.., .. } => Status::Failed,
            _ => Status::Complete,
        }
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        let Self { total, pending, failed, .. } = *self;
        *self = Self::new(total + other.total, pending + other.pending, failed + other.failed);
    }
}

/// The work that one accepted request asked for: its writes, or a pass over a whole index.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Job {
    pub job_id: JobId,
    pub index_id: IndexId,
    /// What it does: `upsert`, `patch`, `delete`, `replay`, `reindex`, `audit`, `sync`, `refresh`,
    /// `delete_by_filter`, `update_by_filter`, `undo`, `restore`, `erase`, `sleep`, `wake`, `move`, which
    /// takes the index to another cluster, or `rule`, which applies a change to a synonym or a curation.
    pub kind: String,
    pub status: Status,
    pub counts: Counts,
    pub results: Results,
    /// How far it has come. Only a job that passes over a whole index, such as a reindex, has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// Why a job that passes over a whole index failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<WriteError>,
    /// Whether it only finds out what it would do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Some of the documents that an undo or a restore changes, or leaves alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
    /// What an erasure has removed so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased: Option<Erased>,
    /// The key that asked for it, if it writes documents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<KeyId>,
    /// What it is a part of, and can be undone with: a run of `penstock import`, a sync, or an import on
    /// Typesense's routes that takes several jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import_id: Option<ImportId>,
    /// The `Idempotency-Key` of its request, by which a program knows its own jobs. Only a list has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    pub created_at: DateTime<Utc>,
    pub links: JobLinks,
}

/// A page of jobs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Jobs {
    pub jobs: Vec<Job>,
    pub next: Option<String>,
}

/// How many of a job's writes had each result.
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

/// The paths at which a job and its receipts can be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct JobLinks {
    #[serde(rename = "self")]
    pub this: String,
    pub receipts: String,
}

/// The answer to an accepted write: its job, and the first page of its receipts.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Accepted {
    #[serde(flatten)]
    pub job: Job,
    #[serde(flatten)]
    pub page: Receipts,
}
