//! Deletes the vectors that no document uses, a bounded batch at a time.
//!
//! Each statement here returns whether more may be left.

use std::time::Duration;

use super::Maintenance;
use crate::{
    db::{One, statements},
    error::Result,
};

const ROWS_A_STEP: usize = 5_000;

statements! {
    /// A dropped collection uses no vectors. Its text queue goes last, once turns at that queue have
    /// resumed whatever waited for it.
    fn delete_uses_of_dropped_collections() -> One<bool> = "
        WITH dropped AS (
            SELECT collection_id, field FROM text_queues q
            WHERE due_at IS NULL AND NOT EXISTS (SELECT FROM collections WHERE id = q.collection_id)
            LIMIT 1 FOR UPDATE SKIP LOCKED
        ), uses AS (
            DELETE FROM vector_uses WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM vector_uses
                WHERE collection_id = (SELECT collection_id FROM dropped) LIMIT {ROWS_A_STEP}))
            RETURNING true
        ), refusals AS (
            DELETE FROM texts WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM texts WHERE collection_id = (SELECT collection_id FROM dropped)
                  AND lane = 'refused' LIMIT {ROWS_A_STEP}))
            RETURNING true
        ), queue AS (
            DELETE FROM text_queues WHERE (collection_id, field) IN (SELECT * FROM dropped)
              AND NOT EXISTS (SELECT FROM uses) AND NOT EXISTS (SELECT FROM refusals)
        )
        SELECT EXISTS (SELECT FROM dropped)";

    fn delete_vectors_of_deleted_organizations() -> One<bool> = "
        WITH gone AS (
            DELETE FROM vectors WHERE key = ANY (ARRAY(
                SELECT v.key FROM organizations o,
                LATERAL (SELECT key FROM vectors WHERE organization_id = o.id LIMIT {ROWS_A_STEP}) v
                WHERE o.deleted_at IS NOT NULL LIMIT {ROWS_A_STEP}))
            RETURNING true
        )
        SELECT count(*) = {ROWS_A_STEP} FROM gone";

    /// A vector goes when two checks, a term apart, both find it unused. So a rollback or a reload
    /// soon after still finds its vectors.
    fn delete_idle_vectors(term: Duration) -> One<bool> = "
        WITH due AS (
            SELECT key, idle, (SELECT true FROM vector_uses WHERE key = v.key LIMIT 1) IS NULL AS unused
            FROM vectors v WHERE checked_at < clock() - {term}
            ORDER BY checked_at LIMIT {ROWS_A_STEP} FOR UPDATE SKIP LOCKED
        ), gone AS (
            DELETE FROM vectors WHERE key = ANY (ARRAY(SELECT key FROM due WHERE idle AND unused))
        ), kept AS (
            UPDATE vectors SET checked_at = clock(), idle = key IN (SELECT key FROM due WHERE unused)
            WHERE key = ANY (ARRAY(SELECT key FROM due WHERE NOT (idle AND unused)))
        )
        SELECT count(*) = {ROWS_A_STEP} FROM due";
}

impl Maintenance {
    pub(super) async fn delete_unused_vectors(&self, term: Duration) -> Result<bool> {
        let mut more = self.db.transact(delete_uses_of_dropped_collections()).await?;
        more |= self.db.transact(delete_vectors_of_deleted_organizations()).await?;
        Ok(more | self.db.transact(delete_idle_vectors(term)).await?)
    }
}
