//! Forgets what has expired, a bounded batch at a time. Pending work is never touched.

use std::time::Duration;

use crate::{Result, Store, statement::sql, syncs};

/// A job's failures go with it. One that failed late keeps its job for a full term from then.
/// An open failure also keeps its job for as long as Typesense does not hold the stored document.
const EXPIRED_JOBS: &str = "
    DELETE FROM jobs WHERE id IN (
        SELECT id FROM jobs j
        WHERE created_at < clock() - $1 * interval '1 second'
          AND (SELECT true FROM outbox WHERE job_id = j.id LIMIT 1) IS NULL
          AND (SELECT true FROM failures
               WHERE job_id = j.id AND failed_at >= clock() - $1 * interval '1 second' LIMIT 1) IS NULL
          AND (SELECT true FROM failures f
               WHERE job_id = j.id AND open AND (
                   SELECT rejected FROM documents WHERE index_id = f.index_id AND id = f.document_id)
               LIMIT 1) IS NULL
          AND (SELECT true FROM runs WHERE job_id = j.id
               AND coalesce(ended_at, clock()) >= clock() - $1 * interval '1 second') IS NULL
        ORDER BY created_at LIMIT 200 FOR UPDATE SKIP LOCKED)
    RETURNING true";

/// A key lasts a full term, and beyond it while the job or the sync that it names is kept.
const EXPIRED_IDEMPOTENCY_KEYS: &str = "
    DELETE FROM idempotency_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM idempotency_keys k
        WHERE created_at < clock() - $1 * interval '1 second'
          AND (SELECT true FROM jobs WHERE id = k.subject) IS NULL
          AND (SELECT true FROM syncs WHERE id = k.subject) IS NULL
        ORDER BY created_at LIMIT 5000 FOR UPDATE SKIP LOCKED))
    RETURNING true";

/// With no row, a later delete is complete at once. So the row stays until its own delete has landed.
const FORGETTABLE_DOCUMENTS: &str = "
    DELETE FROM documents WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM documents d
        WHERE forgettable_at < clock() - $1 * interval '1 second' AND NOT rejected
          AND (SELECT true FROM outbox WHERE job_id = d.job_id AND position = d.position) IS NULL
        ORDER BY forgettable_at LIMIT 5000 FOR UPDATE SKIP LOCKED))
    RETURNING true";

const IDS_OF_ENDED_SYNCS: &str = "
    WITH gone AS (
        DELETE FROM sync_ids WHERE ctid = ANY (ARRAY(
            SELECT ids.ctid FROM syncs s,
            LATERAL (SELECT ctid FROM sync_ids WHERE sync_id = s.id LIMIT 20000) ids
            WHERE s.ended_at IS NOT NULL LIMIT 20000))
        RETURNING true)
    SELECT FROM gone LIMIT 1";

const ENDED_SYNCS: &str = "
    DELETE FROM syncs WHERE id IN (
        SELECT id FROM syncs s
        WHERE (ended_at < clock() - $1 * interval '1 second'
               OR NOT EXISTS (SELECT FROM indexes WHERE id = s.index_id))
          AND (SELECT true FROM sync_ids WHERE sync_id = s.id LIMIT 1) IS NULL
        LIMIT 200 FOR UPDATE SKIP LOCKED)
    RETURNING true";

const BUCKETS_OF_REVOKED_KEYS: &str = "
    DELETE FROM rate_buckets WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM rate_buckets b WHERE NOT EXISTS (SELECT FROM api_keys WHERE id = b.key_id)
        LIMIT 5000 FOR UPDATE SKIP LOCKED))
    RETURNING true";

const EMPTIED_ORGANIZATIONS: &str = "
    SELECT id FROM organizations o
    WHERE deleted_at IS NOT NULL AND NOT EXISTS (SELECT FROM indexes WHERE organization_id = o.id)";

impl Store {
    /// One round of every chore. True if it removed anything, so that more may be left.
    pub async fn purge(&self, retention: Duration) -> Result<bool> {
        let mut busy = self.delete_orphaned_indexes().await?;
        busy |= self.purge_vectors(retention).await?;
        let chores = [
            sql(EXPIRED_JOBS).bind(retention.as_secs_f64()),
            sql(FORGETTABLE_DOCUMENTS).bind(retention.as_secs_f64()),
            sql(syncs::END_EXPIRED),
            sql(IDS_OF_ENDED_SYNCS),
            sql(BUCKETS_OF_REVOKED_KEYS),
            sql(ENDED_SYNCS).bind(retention.as_secs_f64()),
            sql(EXPIRED_IDEMPOTENCY_KEYS).bind(retention.as_secs_f64()),
            sql(format!(
                "DELETE FROM jobs WHERE id IN (
                     SELECT id FROM jobs WHERE organization_id IN ({EMPTIED_ORGANIZATIONS})
                     LIMIT 200 FOR UPDATE SKIP LOCKED)
                 RETURNING true"
            )),
            sql(format!(
                "DELETE FROM organizations WHERE id IN (
                     {EMPTIED_ORGANIZATIONS}
                     AND NOT EXISTS (SELECT FROM vectors WHERE organization_id = o.id)
                     AND NOT EXISTS (SELECT FROM jobs WHERE organization_id = o.id) LIMIT 20)
                 RETURNING true"
            )),
        ];
        for chore in chores {
            busy |= !self.query(chore).await?.is_empty();
        }
        Ok(busy)
    }
}
