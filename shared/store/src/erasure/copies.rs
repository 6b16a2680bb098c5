//! What an erasure's run has to know about the documents' copies in Typesense.

use std::time::Duration;

use penstock_domain::collection::Collection;
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId};

use super::Erasure;
use crate::{
    catalog::collections::COLLECTION,
    db::{result_row, statements},
    error::Result,
};

/// How long a retired collection is left for the searches that have just read its name.
const RETIRED_GRACE: Duration = Duration::from_secs(3);

result_row! {
    /// One of the ids that an erasure removes.
    pub struct ListedId { pub position: i32, pub document_id: DocumentId }
}

result_row! {
    /// A retired collection, which may still hold erased documents.
    pub struct Retired { pub collection: Collection, pub can_be_dropped: bool }
}

statements! {
    pub(super) fn ids_after(job: JobId, position: i32) -> Vec<ListedId> =
        "SELECT position, document_id FROM erasures WHERE job_id = {job} AND position > {position} ORDER BY position";

    fn list_in_use(index: IndexId) -> Vec<Collection> =
        "SELECT {COLLECTION} FROM collections WHERE index_id = {index} AND state <> 'retired'";

    fn hasten_drops(index: IndexId, grace: Duration) -> Vec<Retired> = "
        UPDATE collections SET drop_at = least(drop_at, clock() + {grace})
        WHERE index_id = {index} AND state = 'retired' RETURNING {COLLECTION}, drop_at <= clock() AS can_be_dropped";

    fn find_late_import(index: IndexId, job: JobId) -> Option<CollectionId> = "
        SELECT c.id FROM collections c, erasures e, LATERAL (
            SELECT FROM repairs WHERE collection_id = c.id AND document_id = e.document_id AND reason = 'late_import'
            LIMIT 1) r
        WHERE c.index_id = {index} AND e.job_id = {job} LIMIT 1";
}

impl Erasure {
    /// An erasure's ids that follow a position.
    pub async fn ids_after(&self, job: JobId, position: i32) -> Result<Vec<ListedId>> {
        self.db.transact(ids_after(job, position)).await
    }

    /// An index's live collection, and any that is being built.
    pub async fn collections_in_use(&self, index: IndexId) -> Result<Vec<Collection>> {
        self.db.transact(list_in_use(index)).await
    }

    /// An index's retired collections. From now on each is kept for only a few seconds.
    pub async fn hasten_retired(&self, index: IndexId) -> Result<Vec<Retired>> {
        self.db.transact(hasten_drops(index, RETIRED_GRACE)).await
    }

    /// Whether an import of one of the documents has gone unanswered, and is still being repaired.
    pub async fn awaits_late_import(&self, index: IndexId, job: JobId) -> Result<bool> {
        Ok(self.db.transact(find_late_import(index, job)).await?.is_some())
    }
}
