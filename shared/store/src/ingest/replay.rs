//! Lists an index's failures, and chooses those that a replay submits again.

use chrono::{DateTime, Utc};
use penstock_domain::{
    format::{DirtyValues, Format},
    write::{Operation, Submitted},
};
use penstock_wire::{DocumentId, Failure, IndexId, JobId, ReceiptId, WriteError, limits};
use uuid::Uuid;

use super::Ingest;
use crate::{
    db::{Statement, result_row, statements},
    error::Result,
};

result_row! {
    struct FailureRow {
        receipt: ReceiptId,
        document_id: Option<DocumentId>,
        errors: Vec<WriteError>,
        payload: Option<String>,
        operation: Option<Operation>,
        failed_at: DateTime<Utc>,
    }
}

result_row! {
    pub(super) struct Replayed {
        document_id: DocumentId,
        operation: Operation,
        payload: Option<String>,
        dirty_values: Option<DirtyValues>,
    }
}

statements! {
    /// The page ends one row after its payloads pass `bytes`. That row's id continues the list.
    fn list(index: IndexId, job: Uuid, position: i32, limit: usize, bytes: usize) -> Vec<FailureRow> = "
        SELECT * FROM (
            SELECT *, sum(octet_length(payload)) OVER (
                ORDER BY job_id, position ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS bytes
            FROM (
                SELECT * FROM listed_failures
                WHERE index_id = {index} AND (job_id, position) >= ({job}, {position})
                ORDER BY job_id, position LIMIT {limit}
            ) page
        ) measured
        WHERE coalesce(bytes, 0) <= {bytes}";

    /// The oldest replayable failures, up to about one request's worth. A document's failures are
    /// only ever taken together and in order, so a failed patch lands on the failed write before it.
    fn oldest_replayable(
        index: IndexId, documents: Option<Vec<&String>>, jobs: Vec<JobId>, positions: Vec<i32>,
        rows: usize, bytes: usize,
    ) -> Vec<Replayed> = "
        WITH named AS (
            SELECT (SELECT document_id FROM listed_failures
                    WHERE index_id = {index} AND job_id = r.job AND position = r.place LIMIT 1) AS id
            FROM unnest({jobs}, {positions}) AS r (job, place)
            UNION SELECT unnest({documents})
            UNION (SELECT document_id FROM listed_failures
                   WHERE {documents} IS NULL AND index_id = {index} AND operation IS NOT NULL
                   ORDER BY job_id, position LIMIT {rows})
        ), candidates AS (
            SELECT id AS document_id, own.* FROM named, LATERAL (
                SELECT min(failed_at) AS first, min(position) AS place, count(*) AS writes,
                       coalesce(sum(octet_length(payload)), 0) AS bytes
                FROM listed_failures
                WHERE index_id = {index} AND document_id = named.id AND operation IS NOT NULL
            ) own
            WHERE writes > 0
        ), chosen AS (
            SELECT document_id, row_number() OVER so_far AS number,
                   sum(writes) OVER so_far <= {rows} AND sum(bytes) OVER so_far <= {bytes} AS fits
            FROM candidates
            WINDOW so_far AS (ORDER BY first, place, document_id ROWS UNBOUNDED PRECEDING)
        )
        SELECT f.* FROM chosen, LATERAL (
            SELECT document_id, operation, payload, dirty_values, failed_at, position FROM listed_failures
            WHERE index_id = {index} AND document_id = chosen.document_id AND operation IS NOT NULL
            OFFSET 0
        ) f
        WHERE fits OR number = 1
        ORDER BY number, failed_at, position";
}

impl Ingest {
    /// A page of an index's failures, oldest job first, starting at `from`.
    pub async fn failures(
        &self,
        index: IndexId,
        from: Option<ReceiptId>,
        limit: usize,
    ) -> Result<Vec<Failure>> {
        let (job, position) = from.map(|from| (from.job.0, from.position)).unwrap_or_default();
        let rows =
            self.db.transact(list(index, job, position, limit, limits::RESPONSE_BYTES)).await?;
        let failure = |row: FailureRow| Failure {
            id: row.receipt,
            job_id: row.receipt.job,
            document_id: row.document_id,
            errors: row.errors,
            payload: row.payload,
            replayable: row.operation.is_some(),
            failed_at: row.failed_at,
        };
        Ok(rows.into_iter().map(failure).collect())
    }
}

/// Chooses the failures to replay: any, or `only` those with these receipt ids or document ids.
pub(super) fn choose(index: IndexId, only: Option<Vec<String>>) -> Statement<Vec<Replayed>> {
    let receipts = only.iter().flatten().filter_map(|id| id.parse::<ReceiptId>().ok());
    let (jobs, positions) = receipts.map(|receipt| (receipt.job, receipt.position)).unzip();
    let documents = only.as_ref().map(|ids| ids.iter().filter(|id| !id.contains('\0')).collect());
    let (rows, bytes) = (limits::REQUEST_DOCUMENTS, limits::INFLATED_BYTES / 2);
    oldest_replayable(index, documents, jobs, positions, rows, bytes)
}

impl From<Replayed> for Submitted<'_> {
    fn from(Replayed { document_id, operation, payload, dirty_values }: Replayed) -> Self {
        let mut write = Self::new(operation, Some(document_id), payload.unwrap_or_default());
        write.format = dirty_values.map_or(Format::Native, Format::Typesense);
        write
    }
}
