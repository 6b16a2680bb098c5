//! Pauses and resumes the writes of an organization or of a cluster.
//!
//! A worker that finds its index paused gives the lease back with a long backoff, which resuming ends.

use penstock_wire::{ClusterId, IndexId, OrganizationId};

use super::{Queue, schedule};
use crate::{
    db::{Database, Statement, statements},
    error::{Error, Result},
};

statements! {
    fn set_for_organization(id: OrganizationId, is_paused: bool) -> Option<()> =
        "UPDATE organizations SET is_paused = {is_paused} WHERE id = {id} AND deleted_at IS NULL RETURNING id";

    fn set_for_cluster(id: ClusterId, is_paused: bool) =
        "UPDATE clusters SET is_paused = {is_paused} WHERE id = {id}";

    fn backing_off_in_organization(id: OrganizationId) -> Vec<IndexId> = "
        SELECT i.id FROM indexes i JOIN leases l ON l.index_id = i.id
        WHERE i.organization_id = {id} AND l.token IS NULL AND l.available_at > clock()";

    fn backing_off_on_cluster(id: ClusterId) -> Vec<IndexId> = "
        SELECT DISTINCT c.index_id FROM collections c JOIN leases l USING (index_id)
        WHERE c.cluster_id = {id} AND l.token IS NULL AND l.available_at > clock()";

    /// Ends an index's backoff, unless a worker has claimed it meanwhile.
    pub(crate) fn end_backoff(index: IndexId) =
        "UPDATE leases SET available_at = clock() WHERE index_id = {index} AND token IS NULL";
}

impl Queue {
    pub async fn set_organization_paused(&self, id: OrganizationId, is_paused: bool) -> Result<()> {
        let found = self.db.query(set_for_organization(id, is_paused)).await?;
        found.ok_or(Error::NotFound("organization"))?;
        if is_paused { Ok(()) } else { self.resume(backing_off_in_organization(id)).await }
    }

    pub async fn set_cluster_paused(&self, id: ClusterId, is_paused: bool) -> Result<()> {
        self.db.query(set_for_cluster(id, is_paused)).await?;
        if is_paused { Ok(()) } else { self.resume(backing_off_on_cluster(id)).await }
    }

    async fn resume(&self, indexes: Statement<Vec<IndexId>>) -> Result<()> {
        give_turns_now(&self.db, self.db.query(indexes).await?).await
    }
}

/// Ends the backoffs of these indexes. Each has a transaction of its own, since one holds only so many locks.
pub(crate) async fn give_turns_now(db: &Database, indexes: Vec<IndexId>) -> Result<()> {
    for index in indexes {
        db.transact(vec![end_backoff(index), schedule::request_turn(index)]).await?;
    }
    Ok(())
}
