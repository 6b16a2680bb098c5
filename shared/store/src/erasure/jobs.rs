//! Takes erased ids out of an index's jobs, with their receipts, pending writes and runs, a slice at a time.
//!
//! In each statement, `erased` is a set that is hashed once, since a list of ids would be searched for each row.

use penstock_wire::{DocumentId, FailureCode, IndexId, JobId, WriteError};
use uuid::Uuid;

use crate::{
    db::{One, Statement, Transaction, result_row, statements},
    error::Result,
    queue::outbox,
    webhooks::events,
};

/// The size of a slice, in jobs and in their writes.
const JOBS_A_STEP: usize = 5_000;
const WRITES_A_STEP: usize = 200_000;

result_row! {
    struct SizedJob { id: JobId, writes: usize }
}

result_row! {
    struct PendingWrite { job_id: JobId, deferred: bool, first_position: i32, position: i32 }
}

/// A slice of jobs that has lost the ids, once its last statements are committed.
pub(super) struct ErasedSlice {
    pub last_job: Option<JobId>,
    /// It is not full. A job that is added later cannot have the ids.
    pub is_last: bool,
    pub receipts: i64,
    pub statements: Vec<Statement>,
}

statements! {
    fn jobs_after(index: IndexId, after: Uuid) -> Vec<SizedJob> = "
        SELECT id, writes FROM (
            SELECT *, sum(writes) OVER (ORDER BY id) - writes AS writes_before
            FROM (SELECT id, cardinality(results)::bigint AS writes FROM jobs
                  WHERE index_id = {index} AND id > {after} ORDER BY id LIMIT {JOBS_A_STEP}) slice
        ) measured WHERE writes_before < {WRITES_A_STEP} ORDER BY id";

    /// Returns how many receipts had one of the ids. An idempotency key that holds one gives way to its digest.
    fn erase_ids(jobs: Vec<&JobId>, erased: Vec<&DocumentId>) -> One<i64> = "
        WITH found AS MATERIALIZED (
            SELECT j.id, count(*) AS receipts, bool_or(strpos(j.idempotency_key, named) > 0) AS is_in_key
            FROM jobs j, unnest(j.document_ids) AS named
            WHERE j.id = ANY ({jobs}) AND (named IN (SELECT unnest({erased}))) IS TRUE GROUP BY j.id
        ), changed AS (
            UPDATE jobs j SET
                document_ids = ARRAY(SELECT CASE WHEN named NOT IN (SELECT unnest({erased})) THEN named END
                                     FROM unnest(j.document_ids) WITH ORDINALITY AS listed (named, place) ORDER BY place),
                idempotency_key = CASE WHEN is_in_key AND idempotency_key NOT LIKE '…%' THEN erased_key(idempotency_key)
                                       ELSE idempotency_key END
            FROM found WHERE j.id = found.id AND j.id = ANY (ARRAY(SELECT id FROM found))
        )
        SELECT coalesce(sum(receipts), 0)::bigint FROM found";

    /// A write by filter lists no ids, so any of them in its key counts.
    fn erase_keys_of_filters(jobs: Vec<&JobId>, erased: Vec<&DocumentId>) = "
        UPDATE jobs SET idempotency_key = erased_key(idempotency_key)
        WHERE id = ANY ({jobs}) AND kind IN ('delete_by_filter', 'update_by_filter') AND idempotency_key NOT LIKE '…%'
          AND (SELECT true FROM unnest({erased}) AS named WHERE strpos(idempotency_key, named) > 0 LIMIT 1)";

    fn erase_failed_receipts(jobs: Vec<&JobId>, erased: Vec<&DocumentId>, errors: &[WriteError]) = "
        UPDATE failed_receipts SET document_id = NULL, errors = {errors}
        WHERE job_id = ANY ({jobs}) AND (document_id IN (SELECT unnest({erased}))) IS TRUE";

    fn list_pending(jobs: Vec<&JobId>, erased: Vec<&DocumentId>) -> Vec<PendingWrite> = "
        SELECT job_id, deferred, first_position, position FROM outbox, unnest(positions, document_ids) AS w (position, named)
        WHERE job_id = ANY ({jobs}) AND (named IN (SELECT unnest({erased}))) IS TRUE";

    /// A cursor that stands at an erased id moves back to the document before it, which skips none.
    fn erase_cursors(index: IndexId, jobs: Vec<&JobId>, erased: Vec<&DocumentId>) = "
        UPDATE runs SET state = jsonb_set(state::jsonb, '{{after}}', to_jsonb(coalesce((
            SELECT id FROM documents WHERE index_id = {index} AND id < state::jsonb ->> 'after' ORDER BY id DESC LIMIT 1
        ), '')))::text
        WHERE job_id = ANY ({jobs}) AND (state::jsonb ->> 'after' IN (SELECT unnest({erased}))) IS TRUE";

    fn erase_samples(jobs: Vec<&JobId>, erased: Vec<&DocumentId>) = "
        UPDATE runs SET state = jsonb_set(state::jsonb, '{{samples}}', (
            SELECT coalesce(jsonb_agg(sample), '[]') FROM jsonb_array_elements(state::jsonb -> 'samples') AS sample
            WHERE sample ->> 'id' NOT IN (SELECT unnest({erased}))))::text
        WHERE job_id = ANY ({jobs}) AND kind IN ('undo', 'restore')";
}

/// Takes the ids out of the jobs that follow `after`. The caller holds the index's lease.
pub(super) async fn erase_slice(
    transaction: &Transaction,
    index: IndexId,
    after: Option<JobId>,
    ids: &[&DocumentId],
) -> Result<ErasedSlice> {
    let slice = transaction.run(jobs_after(index, after.map_or(Uuid::nil(), |job| job.0))).await?;
    let (jobs, ids) = (|| Vec::from_iter(slice.iter().map(|job| &job.id)), || ids.to_vec());
    let errors = [WriteError::new(
        FailureCode::Erased,
        "the write failed, and its document has been erased",
    )];
    let others = vec![
        erase_failed_receipts(jobs(), ids(), &errors),
        erase_keys_of_filters(jobs(), ids()),
        erase_cursors(index, jobs(), ids()),
        erase_samples(jobs(), ids()),
    ];
    let (receipts, pending, ()) =
        transaction.run((erase_ids(jobs(), ids()), list_pending(jobs(), ids()), others)).await?;

    // The erasure has won over these writes, and Typesense holds its outcome. So they are complete.
    let mut statements = Vec::new();
    if !pending.is_empty() {
        let leaving =
            pending.iter().map(|it| (it.job_id, it.deferred, it.first_position, it.position));
        let (jobs, deferred, first_positions, positions): (Vec<_>, _, _, _) = leaving.collect();
        statements.push(outbox::remove(jobs.clone(), deferred, first_positions, positions));
        statements.push(outbox::change_counts(index, 0, -(pending.len() as i64)));
        statements.push(events::announce_if_ended(index, jobs));
    }
    let is_last = slice.len() < JOBS_A_STEP
        && slice.iter().map(|job| job.writes).sum::<usize>() < WRITES_A_STEP;
    Ok(ErasedSlice { last_job: slice.last().map(|job| job.id), is_last, receipts, statements })
}
