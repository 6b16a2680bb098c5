//! The state of an erasure. It holds none of the ids, which are in a table until the run ends.

use penstock_wire::{CollectionId, Erased, JobId};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::cursor::Cursor;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EraseState {
    #[serde(flatten)]
    pub cursor: Cursor<EraseStage>,
    /// The collections that may still hold the documents, the live one first.
    pub collections: Vec<CollectionId>,
    /// How many of the ids have been deleted from the first of those.
    pub ids_deleted: i32,
    /// The last job that has lost the ids.
    pub after_job: Option<JobId>,
    /// The key of the last vector that has been looked at, in hex.
    pub after_vector: String,
    pub erased: Erased,
}

impl EraseState {
    pub fn new(ids: usize, collections: Vec<CollectionId>, erased: Erased) -> Self {
        let cursor = Cursor::new(EraseStage::Delete, ids as i64);
        Self {
            cursor,
            collections,
            ids_deleted: 0,
            after_job: None,
            after_vector: String::new(),
            erased,
        }
    }

    /// Goes on from the first of the collections, which no longer holds the documents.
    pub fn leave_collection(&mut self) {
        self.collections = self.collections.iter().skip(1).copied().collect();
        self.ids_deleted = 0;
    }
}

/// The request has removed the documents and their failures from PostgreSQL. These stages remove the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EraseStage {
    /// Deletes the documents from the collections that are in use.
    Delete,
    /// Removes their earlier states, their texts, and their ids in syncs.
    History,
    /// Takes their ids out of the stored curations.
    Curations,
    /// Gives the collections those curations.
    Rules,
    /// Drops the collections that a reindex has retired.
    Retired,
    /// Waits until no unanswered import of the documents is still being watched for.
    LateImports,
    /// Takes their ids out of jobs, receipts and runs.
    Jobs,
    /// Removes the vectors that no document uses.
    Vectors,
    /// Removes the list of ids itself.
    Finish,
    Done,
}
