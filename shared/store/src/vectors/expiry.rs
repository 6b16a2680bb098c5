//! Forgets vectors that no document uses, a bounded batch at a time.

use std::time::Duration;

use crate::{Result, Store, statement::sql};

const ROWS_A_STEP: i64 = 5_000;

/// A dropped collection uses nothing. Its queue goes last, once its own turns have freed whatever
/// waited in it.
const OF_DROPPED_COLLECTIONS: &str = "
    WITH dropped AS (
        SELECT collection_id, field FROM text_queues q
        WHERE due_at IS NULL AND NOT EXISTS (SELECT FROM collections WHERE id = q.collection_id)
        LIMIT 1 FOR UPDATE SKIP LOCKED
    ), uses AS (
        DELETE FROM vector_uses WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM vector_uses
            WHERE collection_id = (SELECT collection_id FROM dropped) LIMIT $1))
        RETURNING true
    ), refusals AS (
        DELETE FROM texts WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM texts
            WHERE collection_id = (SELECT collection_id FROM dropped) AND lane = 'refused' LIMIT $1))
        RETURNING true
    ), queue AS (
        DELETE FROM text_queues WHERE (collection_id, field) IN (SELECT * FROM dropped)
          AND NOT EXISTS (SELECT FROM uses) AND NOT EXISTS (SELECT FROM refusals)
    )
    SELECT EXISTS (SELECT FROM dropped)";

const OF_DELETED_ORGANIZATIONS: &str = "
    WITH gone AS (
        DELETE FROM vectors WHERE key = ANY (ARRAY(
            SELECT v.key FROM organizations o,
            LATERAL (SELECT key FROM vectors WHERE organization_id = o.id LIMIT $1) v
            WHERE o.deleted_at IS NOT NULL LIMIT $1))
        RETURNING true)
    SELECT count(*) = $1 FROM gone";

/// It takes two checks in a row, so that a rollback or a reload soon after still finds its vectors.
const UNUSED: &str = "
    WITH due AS (
        SELECT key, idle, (SELECT true FROM vector_uses WHERE key = v.key LIMIT 1) IS NULL AS unused
        FROM vectors v WHERE checked_at < clock() - $2 * interval '1 second'
        ORDER BY checked_at LIMIT $1 FOR UPDATE SKIP LOCKED
    ), gone AS (
        DELETE FROM vectors WHERE key = ANY (ARRAY(SELECT key FROM due WHERE idle AND unused))
    ), kept AS (
        UPDATE vectors SET checked_at = clock(), idle = key IN (SELECT key FROM due WHERE unused)
        WHERE key = ANY (ARRAY(SELECT key FROM due WHERE NOT (idle AND unused)))
    )
    SELECT count(*) = $1 FROM due";

impl Store {
    /// True if more may be left.
    pub(crate) async fn purge_vectors(&self, retention: Duration) -> Result<bool> {
        let chores = vec![
            sql(OF_DROPPED_COLLECTIONS).bind(ROWS_A_STEP),
            sql(OF_DELETED_ORGANIZATIONS).bind(ROWS_A_STEP),
            sql(UNUSED).bind(ROWS_A_STEP).bind(retention.as_secs_f64()),
        ];
        let mut more = false;
        for chore in chores {
            more |= self.page(chore).await?.iter().any(|row| row.get(0));
        }
        Ok(more)
    }
}
