//! Deletes an index. The request only marks it, and workers then remove it in bounded steps.

use penstock_wire::{FailureCode, IndexId, WriteError};

use super::{Catalog, aliases::KEPT_FOR_ALIASES, indexes::IndexRecord};
use crate::{
    db::{Database, Pipeline, statements},
    error::Result,
    ingest::{
        gate,
        idempotency::{self, Attempt, Idempotency},
    },
    queue::{lease, outbox, schedule},
    runs::ending,
};

statements! {
    fn set_deleted_at(index: IndexId) = "
        UPDATE indexes SET deleted_at = coalesce(deleted_at, clock()), kept_until = {KEPT_FOR_ALIASES}
        WHERE id = {index}";

    fn indexes_of_deleted_organizations() -> Vec<IndexId> = "
        SELECT i.id FROM indexes i JOIN organizations o ON o.id = i.organization_id
        WHERE o.deleted_at IS NOT NULL AND i.deleted_at IS NULL LIMIT 20";
}

impl Catalog {
    /// Deletes an index. The idempotency key keeps a late retry from deleting a newer index that has
    /// the same slug.
    pub async fn delete_index(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<()> {
        let attempt = idempotency::begin(&self.db, index.organization, idempotency).await?;
        let Attempt::First(transaction) = attempt else { return Ok(()) };
        let key = idempotency::record(index.organization, idempotency, index.id.0);
        transaction.commit((mark_deleted(index.id), key)).await.map(drop)
    }
}

/// Frees an index's slug, ends its runs, and starts to fail its pending writes.
pub(super) fn mark_deleted(index: IndexId) -> impl Pipeline {
    let error = WriteError::new(FailureCode::IndexDeleted, "the index was deleted");
    let marks = vec![
        gate::lock_all_documents(index),
        lease::revoke(index),
        set_deleted_at(index),
        ending::fail_runs(index, None, &error),
        ending::end_syncs(index, None),
    ];
    (marks, outbox::fail_some_writes(index), schedule::request_turn(index))
}

/// Deletes some of the indexes that deleted organizations still have. Returns false if there are none.
pub(crate) async fn delete_indexes_of_deleted_organizations(db: &Database) -> Result<bool> {
    let indexes = db.query(indexes_of_deleted_organizations()).await?;
    for index in &indexes {
        db.transact(mark_deleted(*index)).await?;
    }
    Ok(!indexes.is_empty())
}
