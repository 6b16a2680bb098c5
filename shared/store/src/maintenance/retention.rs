//! Deletes what has expired, a bounded batch at a time. Pending work is never touched.
//!
//! Each statement here returns a row if it deleted anything. Each runs with the planner's settings for
//! reading one page: by itself, the planner would check and sort every expired row to delete 200.

use std::time::Duration;

use chrono::{DateTime, Utc};
use strum::{EnumIter, IntoEnumIterator};

use super::Maintenance;
use crate::{
    catalog::deletion, db::statements, error::Result, history, ingest::syncs,
    queue::outbox::IS_PENDING, webhooks,
};

/// The deleted organizations that have no index left.
const EMPTIED_ORGANIZATIONS: &str = "
    SELECT id FROM organizations o
    WHERE deleted_at IS NOT NULL AND NOT EXISTS (SELECT FROM indexes WHERE organization_id = o.id)";

statements! {
    /// A job is kept for a full term after its last write has failed or its run has ended, and for as
    /// long as a rejection is listed under it or an undo needs it. Its failed receipts and refused writes go with it.
    ///
    /// Returns when the last one was created. The next batch starts `from` there, and so does not read
    /// the jobs that are kept again.
    fn delete_jobs(term: Duration, from: DateTime<Utc>) -> Option<DateTime<Utc>> = "
        WITH expired AS (
            DELETE FROM jobs WHERE id = ANY (ARRAY(
                SELECT id FROM jobs j
                WHERE created_at >= {from} AND created_at < least(clock() - {term}, (SELECT expired_before FROM retention_horizon))
                  AND created_at < coalesce(history_needed_from(index_id), 'infinity')
                  AND (SELECT true FROM outbox WHERE job_id = j.id LIMIT 1) IS NULL
                  AND (SELECT true FROM failed_receipts
                       WHERE job_id = j.id AND failed_at >= clock() - {term} LIMIT 1) IS NULL
                  AND (SELECT true FROM dead_letters WHERE index_id = j.index_id AND job_id = j.id
                         AND collection_id IS NOT NULL LIMIT 1) IS NULL
                  AND (SELECT true FROM runs
                       WHERE job_id = j.id AND coalesce(ended_at, clock()) >= clock() - {term}) IS NULL
                ORDER BY created_at LIMIT 200 FOR UPDATE SKIP LOCKED))
            RETURNING index_id, id, created_at
        ), refused_writes AS (
            DELETE FROM dead_letters WHERE ctid = ANY (ARRAY(
                SELECT found.ctid FROM expired, LATERAL (
                    SELECT ctid FROM dead_letters
                    WHERE index_id = expired.index_id AND job_id = expired.id OFFSET 0) found))
        )
        SELECT created_at FROM expired ORDER BY created_at DESC LIMIT 1";

    /// With no row, a later delete of the id is complete at once. So a deleted document's row stays
    /// until its delete has reached Typesense. It also stays as long as its history, which is found by it.
    fn delete_tombstones(term: Duration) -> Option<()> = "
        DELETE FROM documents WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM documents d
            WHERE forgettable_at < clock() - {term} AND NOT {IS_PENDING}
              AND (SELECT true FROM history WHERE index_id = d.index_id AND document_id = d.id LIMIT 1) IS NULL
              AND (SELECT true FROM dead_letters WHERE index_id = d.index_id AND document_id = d.id
                     AND collection_id IS NOT NULL LIMIT 1) IS NULL
            ORDER BY forgettable_at LIMIT 5000 FOR UPDATE SKIP LOCKED))
        RETURNING true";

    /// A key lasts a full term, and beyond it while the job or the sync that it names is kept.
    fn delete_idempotency_keys(term: Duration) -> Option<()> = "
        DELETE FROM idempotency_keys WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM idempotency_keys k
            WHERE created_at < clock() - {term}
              AND (SELECT true FROM jobs WHERE id = k.subject) IS NULL
              AND (SELECT true FROM syncs WHERE id = k.subject) IS NULL
            ORDER BY created_at LIMIT 5000 FOR UPDATE SKIP LOCKED))
        RETURNING true";

    fn delete_ids_of_ended_syncs() -> Option<()> = "
        WITH gone AS (
            DELETE FROM sync_ids WHERE ctid = ANY (ARRAY(
                SELECT ids.ctid FROM syncs s,
                LATERAL (SELECT ctid FROM sync_ids WHERE sync_id = s.id LIMIT 20000) ids
                WHERE s.ended_at IS NOT NULL LIMIT 20000))
            RETURNING true
        )
        SELECT FROM gone LIMIT 1";

    fn delete_syncs(term: Duration) -> Option<()> = "
        DELETE FROM syncs WHERE id IN (
            SELECT id FROM syncs s
            WHERE (ended_at < clock() - {term} OR NOT EXISTS (SELECT FROM indexes WHERE id = s.index_id))
              AND (SELECT true FROM sync_ids WHERE sync_id = s.id LIMIT 1) IS NULL
            LIMIT 200 FOR UPDATE SKIP LOCKED)
        RETURNING true";

    fn delete_moves(term: Duration) -> Option<()> = "
        DELETE FROM moves WHERE id = ANY (ARRAY(
            SELECT id FROM moves WHERE ended_at < clock() - greatest({term}, interval '1 day')
            LIMIT 5000 FOR UPDATE SKIP LOCKED))
        RETURNING true";

    fn delete_rate_buckets_of_revoked_keys() -> Option<()> = "
        DELETE FROM rate_buckets WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM rate_buckets b WHERE NOT EXISTS (SELECT FROM api_keys WHERE id = b.key_id)
            LIMIT 5000 FOR UPDATE SKIP LOCKED))
        RETURNING true";

    fn delete_jobs_of_deleted_organizations() -> Option<()> = "
        DELETE FROM jobs WHERE id IN (
            SELECT id FROM jobs WHERE organization_id IN ({EMPTIED_ORGANIZATIONS})
            LIMIT 200 FOR UPDATE SKIP LOCKED)
        RETURNING true";

    fn delete_organizations() -> Option<()> = "
        DELETE FROM organizations WHERE id IN (
            {EMPTIED_ORGANIZATIONS}
            AND NOT EXISTS (SELECT FROM vectors WHERE organization_id = o.id)
            AND NOT EXISTS (SELECT FROM webhooks WHERE organization_id = o.id)
            AND NOT EXISTS (SELECT FROM jobs WHERE organization_id = o.id) LIMIT 20)
        RETURNING true";
}

/// A kind of row that expires.
#[derive(Clone, Copy, EnumIter)]
enum Kind {
    IndexesOfDeletedOrganizations,
    Vectors,
    History,
    Deliveries,
    Jobs,
    Tombstones,
    IdsOfEndedSyncs,
    Syncs,
    IdempotencyKeys,
    Moves,
    RateBuckets,
    JobsOfDeletedOrganizations,
    Organizations,
}

/// The deletion of all that has outlived a term.
pub struct Expiry<'a> {
    maintenance: &'a Maintenance,
    term: Duration,
    /// The kinds that may have more. A batch of one kind so costs nothing for the others.
    unfinished: Vec<Kind>,
    jobs_from: DateTime<Utc>,
    has_begun: bool,
}

impl Maintenance {
    pub fn expiry(&self, term: Duration) -> Expiry<'_> {
        Expiry {
            maintenance: self,
            term,
            unfinished: Vec::new(),
            jobs_from: DateTime::UNIX_EPOCH,
            has_begun: false,
        }
    }
}

impl Expiry<'_> {
    /// Deletes one batch of each kind of row. Returns whether more may be left.
    pub async fn delete_some(&mut self) -> Result<bool> {
        // Deleting one kind lets others go, so only a pass over them all can show that it is done.
        let is_full_pass = self.unfinished.is_empty();
        if is_full_pass {
            self.unfinished.extend(Kind::iter());
            self.maintenance.db.query(syncs::end_expired(None)).await?;
            if !std::mem::replace(&mut self.has_begun, true) {
                history::expiry::advance(&self.maintenance.db, self.term).await?;
            }
        }
        for kind in std::mem::take(&mut self.unfinished) {
            if self.delete_batch(kind).await? {
                self.unfinished.push(kind);
            }
        }
        Ok(!(is_full_pass && self.unfinished.is_empty()))
    }

    async fn delete_batch(&mut self, kind: Kind) -> Result<bool> {
        let Self { maintenance: maintenance @ Maintenance { db, .. }, term, .. } = *self;
        let batch = match kind {
            Kind::IndexesOfDeletedOrganizations => {
                return deletion::delete_indexes_of_deleted_organizations(db).await;
            }
            Kind::Vectors => return maintenance.delete_unused_vectors(term).await,
            Kind::History => return history::expiry::delete_some(db).await,
            Kind::Deliveries => return webhooks::expiry::delete_some(db, term).await,
            Kind::Jobs => {
                let last = db.transact(delete_jobs(term, self.jobs_from)).await?;
                self.jobs_from = last.unwrap_or(self.jobs_from);
                return Ok(last.is_some());
            }
            Kind::Tombstones => delete_tombstones(term),
            Kind::IdsOfEndedSyncs => delete_ids_of_ended_syncs(),
            Kind::Syncs => delete_syncs(term),
            Kind::IdempotencyKeys => delete_idempotency_keys(term),
            Kind::Moves => delete_moves(term),
            Kind::RateBuckets => delete_rate_buckets_of_revoked_keys(),
            Kind::JobsOfDeletedOrganizations => delete_jobs_of_deleted_organizations(),
            Kind::Organizations => delete_organizations(),
        };
        Ok(db.transact(batch).await?.is_some())
    }
}
