//! Reindexes, audits, full syncs and connectors.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    fields::Field,
    ids::{IndexId, JobId, KeyId, SyncId},
    options::{CollectionSummary, IndexOptions},
};

/// A request to build an index anew, with the same schema or another.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Reindex {
    /// The whole new schema. Without it, the index keeps its own.
    pub fields: Option<Vec<Field>>,
    /// The options to change. The index keeps any other.
    #[serde(flatten)]
    pub options: IndexOptions,
    #[doc(hidden)]
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    pub summary: CollectionSummary,
    /// Return to the schema from before the last change of schema.
    pub rollback: bool,
    /// Switch even if some documents do not fit. They leave search, and are listed as failures.
    pub force: bool,
    /// Only list the documents that do not fit.
    pub dry_run: bool,
}

/// A request to compare Typesense with the stored documents, and repair what differs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Audit {
    /// Go ahead even if it removes over a fifth of what Typesense holds.
    pub force: bool,
}

/// A request to change an index without rebuilding it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewFields {
    /// Optional fields to add. Those that the index already has are ignored.
    #[serde(default)]
    pub fields: Vec<Field>,
    /// The key whose whole number is to order a document's writes. Empty for none.
    #[serde(default, alias = "version_field", skip_serializing_if = "Option::is_none")]
    pub version_field: Option<String>,
    /// For how many seconds documents' earlier states are to be kept. Null for as long as jobs are.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schemars(range(min = 0, max = crate::limits::HISTORY_SECONDS)))]
    pub history_seconds: Option<Option<i64>>,
}

/// Tells a null from a key that is left out.
fn given<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<Option<i64>>, D::Error> {
    Option::deserialize(source).map(Some)
}

/// How far a job that passes over a whole index has come.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing, for people to read. A job that runs to its end reaches `done`.
    pub stage: String,
    /// How many documents this stage has processed.
    pub done: i64,
    /// About how many documents this stage has to process.
    pub total: i64,
    #[serde(flatten)]
    pub findings: Findings,
}

impl Progress {
    pub fn new(stage: &str, done: i64, total: i64, findings: Findings) -> Self {
        Self { stage: stage.to_owned(), done, total, findings }
    }
}

/// What a job that passes over a whole index has found so far.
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
    /// Documents that do not fit a reindex's schema, or whose earlier state does not fit today's.
    pub misfits: i64,
    /// Synonyms and curations that Typesense lacked, held with other content, or had alone.
    pub rules: i64,
    /// Whether an audit found that the collection had to be built anew.
    pub rebuilt: bool,
    /// Documents that match the filter of a delete or an update.
    pub matched: i64,
    /// Documents that an undo or a restore leaves alone, because they have been changed since.
    pub skipped: i64,
}

/// A full sync: a connector sends every document, and the commit deletes those that it did not send.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct FullSync {
    pub sync_id: SyncId,
    pub index_id: IndexId,
    /// Whether it still accepts documents and a commit.
    pub open: bool,
    /// How many documents a commit would delete now.
    pub would_delete: i64,
    /// How many documents the index has.
    pub documents: i64,
    pub created_at: DateTime<Utc>,
    /// When it ends unless it is committed. Each write to the sync postpones this.
    pub expires_at: DateTime<Utc>,
    /// The job that deletes the documents, once the sync is committed.
    pub job_id: Option<JobId>,
}

/// A request to commit a full sync.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Commit {
    /// Go ahead even if it deletes over a fifth of the index.
    pub force: bool,
}

/// A connector's report that it is alive.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Heartbeat {
    /// The connector's own version, up to 100 bytes.
    pub version: Option<String>,
    /// How often the connector reports: 3,600 unless given.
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
    /// Whether it has missed three heartbeats in a row.
    pub silent: bool,
}
