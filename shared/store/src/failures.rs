//! Failed writes, kept for reading and for replay.
//!
//! A failure is open until a newer write to its document is accepted. Both happen under the
//! document's lock, which is why a replay can never bring back an older value.

use std::borrow::Cow;

use penstock_domain::{
    allowance::{self, Payloads},
    plan::Outcome,
    write::{Operation, Submitted},
};
use penstock_wire::{DocumentId, Failure, IndexId, JobId, ReceiptId, SyncId, WriteError, limits};
use tokio_postgres::Row;

use crate::{
    Result, Store,
    statement::{Statement, sliced, sql},
};

const OPERATIONS: [(Operation, &str); 5] = [
    (Operation::Upsert, "upsert"),
    (Operation::Patch, "patch"),
    (Operation::PatchOrCreate, "patch_or_create"),
    (Operation::Delete, "delete"),
    (Operation::Reproject, "reproject"),
];

pub(crate) struct NewFailure<'a> {
    pub receipt: ReceiptId,
    pub document: Option<&'a DocumentId>,
    pub errors: &'a [WriteError],
    pub open: bool,
    pub version: Option<i64>,
    pub replay: Option<Operation>,
    pub payload: Option<&'a str>,
}

pub(crate) fn insert<'a>(index: IndexId, rows: &[NewFailure<'a>]) -> Result<Vec<Statement<'a>>> {
    sliced(rows, |row| row.payload.map_or(0, str::len), |rows| insert_slice(index, rows))
}

fn insert_slice<'a>(index: IndexId, rows: &[NewFailure<'a>]) -> Result<Statement<'a>> {
    let errors = rows.iter().map(|row| serde_json::to_string(row.errors));
    let name =
        |operation| OPERATIONS.iter().find(|known| known.0 == operation).map(|known| known.1);
    Ok(sql("INSERT INTO failures
                 (index_id, job_id, position, document_id, errors, open, source_version, operation,
                  payload)
             SELECT $1, * FROM unnest($2, $3, $4, $5, $6, $7, $8, $9)")
    .bind(index.0)
    .column(rows, |row| row.receipt.job.0)
    .column(rows, |row| row.receipt.position)
    .column(rows, |row| row.document.map(DocumentId::as_str))
    .bind(errors.collect::<Result<Vec<_>, _>>()?)
    .column(rows, |row| row.open)
    .column(rows, |row| row.version)
    .column(rows, |row| row.replay.and_then(name))
    .column(rows, |row| row.payload.filter(|_| row.open)))
}

/// The writes of a request that failed before they were stored.
pub(crate) fn insert_refused<'a>(
    index: IndexId,
    job: JobId,
    submitted: &'a [Submitted],
    outcomes: &'a [(Option<DocumentId>, Outcome)],
    payloads: Payloads,
) -> Result<Vec<Statement<'a>>> {
    let rows = (0..).zip(submitted.iter().zip(outcomes)).filter_map(|(position, (write, fate))| {
        let (document, Outcome::Failed { errors, open, version }) = fate else { return None };
        let payload = allowance::payload(write).filter(|_| payloads == Payloads::Kept);
        Some(NewFailure {
            receipt: ReceiptId { job, position },
            document: document.as_ref(),
            errors,
            open: *open,
            version: *version,
            replay: payload.and(document.as_ref()).map(|_| write.operation),
            payload,
        })
    });
    insert(index, &rows.collect::<Vec<_>>())
}

/// Each document's failures up to a version, and those with none.
/// One probe an id: given a long list of them, the planner scans the table.
pub(crate) fn close<'a>(index: IndexId, ids: &[(&'a DocumentId, i64)]) -> Statement<'a> {
    sql("UPDATE failures SET open = false, payload = NULL
         WHERE ctid = ANY (ARRAY(
             SELECT f.ctid FROM unnest($2, $3) AS w (id, up_to), LATERAL (
                 SELECT ctid FROM failures
                 WHERE index_id = $1 AND document_id = w.id AND open
                   AND coalesce(source_version <= w.up_to, true) OFFSET 0
             ) f))")
    .bind(index.0)
    .column(ids, |(id, _)| id.as_str())
    .column(ids, |(_, up_to)| *up_to)
}

/// For documents that are about to be sent again, and will fail anew if they must.
pub(crate) fn close_reprojections(index: IndexId, ids: &[DocumentId]) -> Statement<'_> {
    sql("UPDATE failures SET open = false
         WHERE index_id = $1 AND document_id = ANY ($2) AND open AND operation = 'reproject'")
    .bind(index.0)
    .column(ids, DocumentId::as_str)
}

/// For a sync that is being committed: the refused writes of the ids that it leaves out. A replay
/// would bring back a document that the source no longer has.
pub(crate) fn close_left_out<'a>(index: IndexId, sync: SyncId) -> Statement<'a> {
    sql("UPDATE failures f SET open = false, payload = NULL
         WHERE index_id = $1 AND open AND document_id IS NOT NULL
           AND operation IS DISTINCT FROM 'reproject'
           AND (SELECT true FROM sync_ids
                WHERE sync_id = $2 AND document_id = f.document_id) IS NULL")
    .bind(index.0)
    .bind(sync.0)
}

/// The oldest open failures, up to about one request's worth. A document's failures are only ever
/// taken together and in order, so that a failed patch lands on top of the failed write before it.
pub(crate) fn to_replay<'a>(index: IndexId, only: Option<Vec<String>>) -> Statement<'a> {
    let receipts: Vec<ReceiptId> = only.iter().flatten().filter_map(|id| id.parse().ok()).collect();
    let documents = only.map(|ids| ids.into_iter().filter(|id| !id.contains('\0')).collect());
    sql("
        WITH named AS (
            SELECT (SELECT document_id FROM failures
                    WHERE job_id = r.job AND position = r.place AND index_id = $1 AND open) AS id
            FROM unnest($3, $4) AS r (job, place)
            UNION SELECT unnest($2)
            UNION (SELECT document_id FROM failures
                   WHERE $2 IS NULL AND index_id = $1 AND open AND operation IS NOT NULL
                   ORDER BY job_id, position LIMIT $5)
        ), candidates AS (
            SELECT id AS document_id, own.* FROM named, LATERAL (
                SELECT min(failed_at) AS first, min(position) AS place, count(*) AS writes,
                       coalesce(sum(octet_length(payload)), 0) AS bytes
                FROM failures
                WHERE index_id = $1 AND document_id = named.id AND open AND operation IS NOT NULL
            ) own
            WHERE writes > 0
        ), chosen AS (
            SELECT document_id, row_number() OVER so_far AS turn,
                   sum(writes) OVER so_far <= $5 AND sum(bytes) OVER so_far <= $6 AS fits
            FROM candidates
            WINDOW so_far AS (ORDER BY first, place, document_id ROWS UNBOUNDED PRECEDING)
        )
        SELECT f.* FROM chosen, LATERAL (
            SELECT document_id, operation, payload, failed_at, position FROM failures
            WHERE index_id = $1 AND document_id = chosen.document_id AND open
              AND operation IS NOT NULL OFFSET 0
        ) f
        WHERE fits OR turn = 1
        ORDER BY turn, failed_at, position")
    .bind(index.0)
    .bind::<Option<Vec<String>>>(documents)
    .column(&receipts, |id| id.job.0)
    .column(&receipts, |id| id.position)
    .bind(limits::REQUEST_DOCUMENTS as i64)
    .bind(limits::INFLATED_BYTES as i64 / 2)
}

pub(crate) fn resubmit<'a>(row: &Row) -> Submitted<'a> {
    let name: &str = row.get("operation");
    let known = OPERATIONS.iter().find(|known| known.1 == name);
    Submitted {
        operation: known.map_or(Operation::Reproject, |known| known.0),
        id: Some(DocumentId::trusted(row.get("document_id"))),
        json: Cow::Owned(row.get::<_, Option<String>>("payload").unwrap_or_default()),
    }
}

impl Store {
    /// Open failures from `from` on, oldest job first. Past a response's worth of payloads, the
    /// page ends with one more failure, whose id continues it.
    pub async fn failures(
        &self,
        index: IndexId,
        from: Option<ReceiptId>,
        limit: usize,
    ) -> Result<Vec<Failure>> {
        let statement = sql("
            SELECT * FROM (
                SELECT *, sum(octet_length(payload)) OVER earlier AS bytes,
                          lag(coalesce(octet_length(payload), 0)) OVER earlier AS last_bytes
                FROM (
                    SELECT * FROM failures
                    WHERE index_id = $1 AND open AND (job_id, position) >= ($2, $3)
                    ORDER BY job_id, position LIMIT $4
                ) page
                WINDOW earlier AS (ORDER BY job_id, position
                                   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
            ) measured
            WHERE coalesce(bytes - last_bytes, 0) <= $5")
        .bind(index.0)
        .bind(from.map(|id| id.job.0).unwrap_or_default())
        .bind(from.map_or(0, |id| id.position))
        .bind(limit as i64)
        .bind(limits::RESPONSE_BYTES as i64);
        let read = |row: &Row| {
            let job = JobId(row.get("job_id"));
            Ok(Failure {
                id: ReceiptId { job, position: row.get("position") },
                job_id: job,
                document_id: row.get::<_, Option<_>>("document_id").map(DocumentId::trusted),
                errors: serde_json::from_str(row.get("errors"))?,
                payload: row.get("payload"),
                replayable: row.get::<_, Option<&str>>("operation").is_some(),
                failed_at: row.get("failed_at"),
            })
        };
        self.page(statement).await?.iter().map(read).collect()
    }
}
