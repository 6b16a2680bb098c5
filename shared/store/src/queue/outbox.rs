//! The outbox: the writes whose receipts are pending.
//!
//! A request has one row, which lists its pending positions. A write that has to be retried or wait
//! for a vector moves to a deferred row of its own. No write leaves without an outcome, because its
//! receipt would then read `complete`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_domain::{
    plan::WritePlan,
    queue::{Lane, QueuedWrite, Settlement, TaskOutcome},
};
use penstock_wire::{DocumentId, FailureCode, IndexId, JobId, KeyId, ReceiptId, WriteError};

use crate::{
    db::{One, Statement, input_row, statements},
    ingest::receipts::{self, FailedReceipt},
};

/// How many writes of a deleted index are failed at once.
const FAILED_AT_ONCE: usize = 10_000;

/// Whether the write that stored the document `d` is still pending.
pub(crate) const IS_PENDING: &str = "(SELECT pending FROM pending_state(d.job_id, d.position))";

/// When the oldest write of the index `s` was queued: of those that are `ready` to be sent, and of
/// those `waiting` for a vector. Only the retry lane is not in that order, and it is short.
pub(crate) const OLDEST_WRITES: &str = "
    SELECT min(head) FILTER (WHERE each_lane <> 'waiting') AS ready,
           min(head) FILTER (WHERE each_lane = 'waiting') AS waiting
    FROM unnest(enum_range(NULL::lane)) AS each_lane, LATERAL (
        SELECT CASE WHEN each_lane = 'retry'
            THEN (SELECT min(queued_at) FROM outbox WHERE index_id = s.index_id AND lane = each_lane)
            ELSE (SELECT due_at FROM outbox WHERE index_id = s.index_id AND lane = each_lane
                  ORDER BY due_at LIMIT 1) END AS head OFFSET 0
    ) heads";

input_row! {
    struct Deferred<'a> {
        job_id: JobId,
        position: i32,
        document_id: &'a DocumentId,
        queued_at: DateTime<Utc>,
        attempts: i16,
        awaited_by: Option<KeyId>,
        /// `None` for a write that waits for a vector.
        pause: Option<Duration>,
    }
}

statements! {
    fn insert(
        index: IndexId, job: JobId, lane: Lane, positions: Vec<i32>, ids: Vec<&DocumentId>,
        awaited_by: Option<KeyId>,
    ) = "SELECT enqueue({index}, {job}, {lane}, {positions}, {ids}, {awaited_by})";

    pub(crate) fn change_counts(index: IndexId, documents: i64, backlog: i64) =
        "SELECT change_counts({index}, {documents}, {backlog})";

    pub(crate) fn count_documents(index: IndexId) -> One<i64> = "SELECT documents FROM counts_of({index})";

    /// The order makes it use the primary key, even for a job that seems to fill the table.
    pub(crate) fn find_pending(job: JobId) -> Option<()> =
        "SELECT FROM outbox WHERE job_id = {job} ORDER BY deferred DESC, first_position DESC LIMIT 1";

    pub(crate) fn remove(jobs: Vec<JobId>, deferred: Vec<bool>, first_positions: Vec<i32>, positions: Vec<i32>) =
        "SELECT remove_from_outbox({jobs}, {deferred}, {first_positions}, {positions})";

    /// A waiting write is dated as it was queued, so that it returns to its place in line.
    fn defer(index: IndexId, writes: Vec<Deferred>) = "
        INSERT INTO outbox (index_id, job_id, deferred, first_position, positions, document_ids,
                            queued_at, attempts, lane, due_at, awaited_by)
        SELECT {index}, job_id, true, position, ARRAY[position], ARRAY[document_id], queued_at, attempts,
               CASE WHEN pause IS NULL THEN 'waiting' ELSE 'retry' END::lane,
               coalesce(clock() + pause, queued_at), awaited_by
        FROM {writes}";

    /// Puts the waiting writes of these documents back in line: in the small lane if they are `urgent`.
    pub(crate) fn resume_waiting(index: IndexId, ids: Vec<&DocumentId>, urgent: Vec<&DocumentId>) = "
        UPDATE outbox SET lane = CASE WHEN document_ids[1] = ANY ({urgent}) THEN 'small' ELSE 'bulk' END::lane
        WHERE index_id = {index} AND lane = 'waiting' AND document_ids[1] = ANY ({ids})";

    /// Returns whether it reached its limit.
    fn fail_writes(index: IndexId, errors: &[WriteError], limit: usize) -> One<bool> =
        "SELECT fail_pending_writes({index}, {errors}, {limit})";
}

/// Queues the writes of a plan that need the worker. The caller counts them, and requests a turn.
pub(crate) fn enqueue(
    index: IndexId,
    first: ReceiptId,
    lane: Lane,
    awaited_by: Option<KeyId>,
    plan: &WritePlan,
) -> Option<Statement> {
    let queued = plan.queued().map(|(place, id)| (first.position + place as i32, id));
    let (positions, ids): (Vec<_>, Vec<_>) = queued.unzip();
    (!positions.is_empty()).then(|| insert(index, first.job, lane, positions, ids, awaited_by))
}

/// Gives each write of a settled batch its outcome: it leaves the outbox, fails, or is deferred.
pub(super) fn settle(index: IndexId, settlement: &Settlement) -> Vec<Statement> {
    let (mut leaving, mut deferred, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (task, outcome) in &settlement.tasks {
        let Some(write) = task.write() else { continue };
        let (QueuedWrite { first_position, queued_at, awaited_by, .. }, document_id) =
            (*write, &task.document);
        let ReceiptId { job: job_id, position } = write.receipt;
        match *outcome {
            TaskOutcome::Kept => continue,
            TaskOutcome::Done => {}
            TaskOutcome::Failed(errors) => {
                failed.push(FailedReceipt {
                    job_id,
                    position,
                    document_id: Some(document_id),
                    errors,
                });
            }
            TaskOutcome::Requeued { pause, failed_attempts: attempts, .. } => {
                deferred.push(Deferred {
                    job_id,
                    position,
                    document_id,
                    queued_at,
                    attempts,
                    awaited_by,
                    pause,
                });
            }
        }
        leaving.push((job_id, write.deferred, first_position, position));
    }
    let (jobs, are_deferred, first_positions, positions): (Vec<_>, _, _, _) =
        leaving.into_iter().collect();
    let statements = [
        (!jobs.is_empty()).then(|| remove(jobs, are_deferred, first_positions, positions)),
        (!deferred.is_empty()).then(|| defer(index, deferred)),
        (!failed.is_empty()).then(|| receipts::insert_failed(failed)),
    ];
    statements.into_iter().flatten().collect()
}

/// Fails a bounded number of a deleted index's pending writes. Returns whether more may be left.
pub(crate) fn fail_some_writes(index: IndexId) -> Statement<One<bool>> {
    let message = "the index was deleted before this write was searchable";
    fail_writes(index, &[WriteError::new(FailureCode::IndexDeleted, message)], FAILED_AT_ONCE)
}
