//! Receipts. A receipt has no row of its own: it is a position in a job.
//!
//! It is pending while the outbox holds that position, failed if `failed_receipts` does, and
//! otherwise complete. One statement always reads both tables, since a write moves between them.

use std::collections::HashMap;

use penstock_domain::{
    plan::{Outcome, PlannedWrite, WritePlan},
    run::MOST_FAILED_RECEIPTS,
};
use penstock_wire::{
    DocumentId, IndexId, JobId, OrganizationId, ReceiptId, Status, WriteError, WriteResult,
};

use super::Ingest;
use crate::{
    db::{Statement, decode_fields, input_row, result_row, statements},
    error::Result,
    tenancy::{access::Caller, binding::Binding},
};

#[derive(Debug, Clone)]
pub struct ReceiptRecord {
    pub id: ReceiptId,
    pub index: IndexId,
    pub document: Option<DocumentId>,
    pub status: Status,
    pub result: Option<WriteResult>,
    pub errors: Vec<WriteError>,
}

decode_fields!(ReceiptId { job: job_id, position });

result_row! {
    struct ReceiptRow {
        id: ReceiptId,
        index_id: IndexId,
        document_id: Option<DocumentId>,
        result: i16,
        pending: bool,
        errors: Option<Vec<WriteError>>,
    }
}

input_row! {
    pub(crate) struct FailedReceipt<'a> {
        job_id: JobId,
        position: i32,
        document_id: Option<&'a DocumentId>,
        errors: &'a [WriteError],
    }
}

/// `jobs.results` stores each write's result as its place in this list.
const RESULTS: [Option<WriteResult>; 6] = [
    None,
    Some(WriteResult::Created),
    Some(WriteResult::Updated),
    Some(WriteResult::Deleted),
    Some(WriteResult::Unchanged),
    Some(WriteResult::Stale),
];

/// The receipts of the job `j`: those at the positions `asked.places`, or all if that is null. A run
/// has receipts only for the writes of its that failed.
///
/// OFFSET 0 makes the planner hash the job's pending positions once, instead of reading them again
/// for each receipt.
const RECEIPTS: &str = "LATERAL (
    SELECT w.document_id, w.result, (w.number - 1)::int AS position,
           (w.number - 1)::int IN (SELECT unnest(positions) FROM outbox WHERE job_id = j.id) AS pending,
           (SELECT errors FROM failed_receipts
            WHERE job_id = j.id AND position = (w.number - 1)::int) AS errors
    FROM unnest(j.document_ids, j.results) WITH ORDINALITY AS w (document_id, result, number)
    WHERE coalesce((w.number - 1)::int = ANY (asked.places), true)
    UNION ALL
    SELECT document_id, 0::smallint, position, false, errors FROM failed_receipts
    WHERE job_id = j.id AND cardinality(j.results) = 0 AND coalesce(position = ANY (asked.places), true)
    OFFSET 0
) r";

statements! {
    pub(crate) fn insert_failed(receipts: Vec<FailedReceipt>) =
        "INSERT INTO failed_receipts (job_id, position, document_id, errors) SELECT * FROM {receipts}";

    fn list(
        organization: OrganizationId, binding: Binding, job: JobId, from: i32,
        pending: Option<bool>, failed: Option<bool>, limit: usize,
    ) -> Vec<ReceiptRow> = "
        SELECT j.id AS job_id, j.index_id, r.* FROM (SELECT NULL::int[] AS places) asked, jobs j, {RECEIPTS}
        WHERE j.id = {job} AND organization_id = {organization}
          AND index_id = coalesce({binding}, index_id) AND position >= {from}
          AND ({pending} IS NULL OR pending = {pending})
          AND ({failed} IS NULL OR (errors IS NOT NULL) = {failed})
        ORDER BY position LIMIT {limit}";

    fn find(
        organization: OrganizationId, binding: Binding, jobs: Vec<JobId>, positions: Vec<i32>,
    ) -> Vec<ReceiptRow> = "
        SELECT j.id AS job_id, j.index_id, r.*
        FROM (SELECT job, array_agg(place) AS places
              FROM unnest({jobs}, {positions}) AS id (job, place) GROUP BY job) asked,
             LATERAL (SELECT * FROM jobs WHERE id = asked.job LIMIT 1) j, {RECEIPTS}
        WHERE organization_id = {organization} AND index_id = coalesce({binding}, index_id)";
}

impl Ingest {
    /// A page of a job's receipts in the order of its writes, starting at `from`.
    pub async fn receipts(
        &self,
        caller: &Caller,
        from: ReceiptId,
        status: Option<Status>,
        limit: usize,
    ) -> Result<Vec<ReceiptRecord>> {
        let [pending, failed] =
            [Status::Pending, Status::Failed].map(|it| status.map(|status| status == it));
        let list = list(
            caller.organization,
            caller.binding,
            from.job,
            from.position,
            pending,
            failed,
            limit,
        );
        Ok(self.db.transact(list).await?.into_iter().map(ReceiptRecord::from).collect())
    }

    /// Those of these receipts that the caller may see, in the order given.
    pub async fn find_receipts(
        &self,
        caller: &Caller,
        ids: &[ReceiptId],
    ) -> Result<Vec<ReceiptRecord>> {
        let (jobs, positions) = ids.iter().map(|id| (id.job, id.position)).unzip();
        let rows =
            self.db.transact(find(caller.organization, caller.binding, jobs, positions)).await?;
        let found: HashMap<_, ReceiptRecord> =
            rows.into_iter().map(|row| (row.id, row.into())).collect();
        Ok(ids.iter().filter_map(|id| found.get(id).cloned()).collect())
    }
}

/// Fails the receipts of the writes that a plan refuses.
pub(super) fn record_refused_writes(job: JobId, plan: &WritePlan) -> Option<Statement> {
    record_refused(ReceiptId { job, position: 0 }, plan, usize::MAX)
}

/// The same for one batch of a run, which has refused `earlier` writes. Only a run's first few get receipts.
pub(crate) fn record_refused_writes_of_run(
    first: ReceiptId,
    plan: &WritePlan,
    earlier: i64,
) -> Option<Statement> {
    record_refused(first, plan, (MOST_FAILED_RECEIPTS - earlier).max(0) as usize)
}

fn record_refused(first: ReceiptId, plan: &WritePlan, most: usize) -> Option<Statement> {
    let failed = (first.position..).zip(&plan.writes).filter_map(|(position, write)| {
        let Outcome::Failed { errors, .. } = &write.outcome else { return None };
        Some(FailedReceipt { job_id: first.job, position, document_id: write.id.as_ref(), errors })
    });
    let failed: Vec<_> = failed.take(most).collect();
    (!failed.is_empty()).then(|| insert_failed(failed))
}

pub(super) fn encode_result(result: Option<WriteResult>) -> i16 {
    RESULTS.iter().position(|known| *known == result).unwrap_or(0) as i16
}

pub(super) fn decode_result(stored: i16) -> Option<WriteResult> {
    RESULTS.get(stored as usize).copied().flatten()
}

impl ReceiptRecord {
    /// The receipts of a plan that has just been stored.
    pub(super) fn of_plan(job: JobId, index: IndexId, plan: WritePlan) -> Vec<Self> {
        let receipt = |(position, PlannedWrite { id, outcome })| {
            let result = Outcome::result(&outcome);
            let (status, errors) = match outcome {
                Outcome::Queued(_) => (Status::Pending, Vec::new()),
                Outcome::Complete(_) => (Status::Complete, Vec::new()),
                Outcome::Failed { errors, .. } => (Status::Failed, errors),
            };
            Self { id: ReceiptId { job, position }, index, document: id, status, result, errors }
        };
        (0..).zip(plan.writes).map(receipt).collect()
    }
}

impl From<ReceiptRow> for ReceiptRecord {
    fn from(row: ReceiptRow) -> Self {
        Self {
            id: row.id,
            index: row.index_id,
            document: row.document_id,
            status: match (row.pending, &row.errors) {
                (true, _) => Status::Pending,
                (false, Some(_)) => Status::Failed,
                (false, None) => Status::Complete,
            },
            result: decode_result(row.result),
            errors: row.errors.unwrap_or_default(),
        }
    }
}
