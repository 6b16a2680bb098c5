//! Indexes, as they are created and shown.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    fields::Field,
    ids::{IndexId, JobId, Slug},
    options::{CollectionSummary, IndexOptions},
    upkeep::Connector,
};

/// A request to create an index. What Typesense shows for a collection is one too.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewIndex {
    /// Typesense's `name` is taken in its place.
    #[cfg_attr(feature = "openapi", schemars(required))]
    pub slug: Option<Slug>,
    pub fields: Vec<Field>,
    /// For how many seconds documents' earlier states are kept. Without it, for as long as jobs are.
    #[serde(default, rename = "historySeconds", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schemars(range(min = 0, max = crate::limits::HISTORY_SECONDS)))]
    pub history_seconds: Option<i64>,
    #[serde(flatten)]
    pub options: IndexOptions,
    #[serde(flatten, skip_serializing)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    pub summary: CollectionSummary,
}

/// A set of documents with one schema, and how far search is behind its writes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Index {
    pub id: IndexId,
    pub slug: Slug,
    /// Its name on Typesense's routes. That is the slug, unless it was made there with another.
    #[serde(default)]
    pub name: String,
    /// The name under which the index can be read in Typesense directly.
    pub alias: String,
    #[serde(deserialize_with = "crate::fields::deserialize_with_unknown_types")]
    pub fields: Vec<Field>,
    /// The fields that documents have brought, inside objects or under a pattern, with their types.
    #[serde(default, deserialize_with = "crate::fields::deserialize_with_unknown_types")]
    pub found_fields: Vec<Field>,
    #[serde(flatten)]
    pub options: IndexOptions,
    /// What has been set and is not in effect, such as an option that this Typesense lacks.
    #[serde(default)]
    pub warnings: Vec<String>,
    pub created_at: DateTime<Utc>,
    pub documents: i64,
    /// How many accepted writes are not yet searchable.
    pub backlog: i64,
    /// The age of the oldest write in the backlog.
    pub lag_seconds: f64,
    /// How many writes have failed and have not been replaced by a newer one.
    pub failures: i64,
    /// Why the worker's last attempt at this index failed. A successful attempt clears it.
    pub last_error: Option<String>,
    /// A number that rises with each reindex.
    pub version: i32,
    /// Whether it can be searched. It cannot while it is rebuilt because Typesense has lost it.
    pub available: bool,
    /// Whether it has left Typesense's memory. It takes writes, and a search wakes it.
    #[serde(default)]
    pub asleep: bool,
    /// Whether the operator has paused its writes. They are accepted, and wait.
    #[serde(default)]
    pub paused: bool,
    /// Set while the API or the worker reaches another Typesense than the one that holds the index.
    #[serde(default)]
    pub cluster_error: Option<String>,
    /// Whether the last audit stopped because it would have removed over a fifth of the documents.
    #[serde(default)]
    pub audit_held: bool,
    /// For how many seconds documents' earlier states are kept. Null for as long as jobs are.
    #[serde(default)]
    pub history_seconds: Option<i64>,
    /// The earliest time to which it can be restored.
    #[serde(default)]
    pub history_from: DateTime<Utc>,
    /// The job of the reindex that is under way.
    pub reindex_job_id: Option<JobId>,
    pub connectors: Vec<Connector>,
}

/// A page of indexes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Indexes {
    pub indexes: Vec<Index>,
    pub next: Option<String>,
}
