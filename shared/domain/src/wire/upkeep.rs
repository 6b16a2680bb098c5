//! Reindexes, audits, full syncs and connectors.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    ids::{IndexId, JobId, KeyId, SyncId},
    schema::Field,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Reindex {
    /// The whole new schema. Without it, the index keeps its own.
    pub fields: Option<Vec<Field>>,
    /// Return to the schema from before the last change of schema.
    pub rollback: bool,
    /// Switch even if some documents do not fit. They leave search, and are listed as failures.
    pub force: bool,
    /// Only list the documents that do not fit.
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Audit {
    /// Go ahead even if it removes over a fifth of what Typesense holds.
    pub force: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewFields {
    /// Optional fields to add. Those that the index has already are passed over.
    pub fields: Vec<Field>,
}

/// How far a job that works through a whole index has come.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing, for people to read. The last stage is `done`.
    pub stage: String,
    /// Documents gone through in this stage.
    pub done: i64,
    /// About how many there are to go through.
    pub total: i64,
    #[serde(flatten)]
    pub findings: Findings,
}

impl Progress {
    pub fn new(stage: &str, done: i64, total: i64, findings: Findings) -> Self {
        Self { stage: stage.to_owned(), done, total, findings }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Findings {
    /// Documents that Typesense lacked.
    pub missing: i64,
    /// Documents that Typesense held with other content.
    pub outdated: i64,
    /// Documents that only Typesense had.
    pub stray: i64,
    /// Documents that do not fit a reindex's schema.
    pub misfits: i64,
    /// An audit found that the collection had to be built anew.
    pub rebuilt: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct FullSync {
    pub sync_id: SyncId,
    pub index_id: IndexId,
    /// It still takes pages and a commit.
    pub open: bool,
    /// What a commit would delete now.
    pub would_delete: i64,
    /// The size of the index.
    pub documents: i64,
    pub created_at: DateTime<Utc>,
    /// Each page puts this off.
    pub expires_at: DateTime<Utc>,
    /// The commit's job.
    pub job_id: Option<JobId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Commit {
    /// Go ahead even if it deletes over a fifth of the index.
    pub force: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Heartbeat {
    /// The connector's own version, up to 100 bytes.
    pub version: Option<String>,
    /// How often it reports: 3,600 unless given. It is silent once it has missed three.
    pub interval_seconds: Option<i32>,
}

/// A key that has sent a heartbeat for an index, or finished a sync of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Connector {
    pub key_id: KeyId,
    /// The key's name.
    pub name: String,
    pub version: Option<String>,
    pub last_heartbeat_at: Option<DateTime<Utc>>,
    pub last_sync_at: Option<DateTime<Utc>>,
    pub silent: bool,
}
