//! The state and the stages of each kind of run.
//!
//! These are stored as JSON, so a later release may add a field with a default, and may rename none.
//! Users see the stages' names in a job's progress.

use penstock_wire::{CollectionId, FailureCode, Findings, MoveId, Results, WriteError};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::cursor::Cursor;
use crate::schema::Schema;

/// A reindex builds a new collection from PostgreSQL, and then makes it the live one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReindexState {
    #[serde(flatten)]
    pub cursor: Cursor<ReindexStage>,
    pub collection: CollectionId,
    /// Switch even if some documents violate the new schema.
    pub force: bool,
    /// Only check the documents against the new schema.
    pub dry_run: bool,
    pub findings: Findings,
    /// How many times it has had to start over with another new collection.
    #[serde(default)]
    pub restarts: i16,
    #[serde(default)]
    pub purpose: Purpose,
}

/// Why a collection is built.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// To change the schema or the layout, or to replace a collection that is lost or flawed.
    #[default]
    Reindex,
    /// To make an index that is asleep searchable again.
    Wake,
    /// To take the index to another cluster, as part of its organization's move.
    Move(MoveId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ReindexStage {
    /// Finds the types of the fields that the stored documents bring.
    Types,
    /// Sends every stored document to the new collection.
    Copy,
    /// Looks for each stored document in the new collection.
    Compare,
    /// Looks for each of the new collection's documents in PostgreSQL.
    Sweep,
    /// Sends what has changed meanwhile, and then makes the new collection live.
    Switch,
    /// The same for a move that has caught up once, and waits for its organization's other indexes.
    Standby,
    /// Queues the documents that the new collection rejected, so that each gets a failed receipt.
    Report,
    /// Waits for those writes.
    Wait,
    Done,
}

impl ReindexStage {
    /// The stage at which a collection with this schema starts to be built.
    pub fn first(schema: &Schema) -> Self {
        if schema.can_change_with_documents() { Self::Types } else { Self::Copy }
    }
}

/// An audit compares the live collection with PostgreSQL, and repairs the differences.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditState {
    #[serde(flatten)]
    pub cursor: Cursor<AuditStage>,
    /// Go ahead however many documents it removes.
    pub force: bool,
    pub findings: Findings,
    /// The collection that the cursor and the count below refer to.
    pub audited: Option<CollectionId>,
    /// The strays that the survey has counted, less those that the sweep has removed.
    #[serde(default)]
    pub surveyed_strays: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AuditStage {
    /// Counts the strays, which are documents that only Typesense has, and changes nothing.
    Survey,
    /// Compares the synonyms and curations, and has those that differ sent again.
    Rules,
    /// Looks for each stored document in Typesense.
    Compare,
    /// Removes the strays.
    Sweep,
    /// Waits for the writes that the audit has queued.
    Wait,
    Done,
}

/// A sleep takes an index out of Typesense's memory.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SleepState {
    #[serde(flatten)]
    pub cursor: Cursor<SleepStage>,
    /// The plan has asked for it, so it is called off if the index has been searched meanwhile.
    pub only_if_idle: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SleepStage {
    /// Marks the live collection as asleep, so that no new search reads it.
    Mark,
    /// Drops it from Typesense.
    Drop,
    Done,
}

/// A committed sync deletes the documents that no write has named since it opened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SyncState {
    #[serde(flatten)]
    pub cursor: Cursor<SyncStage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SyncStage {
    /// Deletes those documents.
    Prune,
    /// Waits for the deletes to reach Typesense.
    Wait,
    Done,
}

/// A refresh follows the addition of text fields. Typesense indexes the values that it already
/// holds under those names, but exact filters also need Penstock's digests of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RefreshState {
    #[serde(flatten)]
    pub cursor: Cursor<RefreshStage>,
    pub fields: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RefreshStage {
    /// Queues the documents that have one of the fields.
    Refresh,
    /// Waits for those writes.
    Wait,
    Done,
}

/// A change to a synonym or a curation waits in a run of its own until the live collection has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RuleState {
    #[serde(flatten)]
    pub cursor: Cursor<RuleStage>,
}

impl RuleState {
    pub fn at(stage: RuleStage) -> Self {
        Self { cursor: Cursor::new(stage, 0) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RuleStage {
    Apply,
    Done,
}

/// A delete or an update by filter. Its request makes the writes, a batch at a time, so that every
/// write which follows its answer also follows them. The worker only waits for those.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ByFilterState {
    #[serde(flatten)]
    pub cursor: Cursor<ByFilterStage>,
    pub findings: Findings,
    pub results: Results,
    /// How many of the documents could not take the patch.
    pub failed: i64,
    #[serde(default)]
    pub dry_run: bool,
}

impl ByFilterState {
    /// The error of a job whose request did not get to its end.
    pub fn interruption() -> WriteError {
        let message =
            "its request ended early: some of the documents have been written, and not all";
        WriteError::new(FailureCode::Interrupted, message)
    }
}

/// How many documents that cannot take a patch get a receipt. A wrong one fails on all, free of charge.
pub const MOST_FAILED_RECEIPTS: i64 = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ByFilterStage {
    /// The request is at work. The run falls due in this stage only if that has been cut off.
    Write,
    /// Waits for the writes to reach Typesense.
    Wait,
    Done,
}

/// Whether an audit has to be forced: it would remove over a fifth of the collection. A single
/// stray is ordinary drift, however small the collection.
pub fn audit_removes_too_much(strays: u64, documents: u64) -> bool {
    strays > 1 && strays * 5 > documents
}

/// Whether a sync's commit or a delete by filter has to be forced: it would delete over a fifth of the index.
pub fn sync_deletes_too_much(deletes: i64, documents: i64) -> bool {
    deletes * 5 > documents
}
