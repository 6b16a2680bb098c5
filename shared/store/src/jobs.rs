//! Jobs, and the receipts derived from them.
//!
//! A receipt is pending while its outbox row exists, failed if it has a failure, and otherwise
//! complete. Both tables are always read in one statement, since a row moves from one to the other.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use penstock_domain::plan::Outcome;
use penstock_wire::{
    Counts, DocumentId, IndexId, JobId, Progress, ReceiptId, Results, Status, WriteError,
    WriteResult,
};
use tokio_postgres::Row;

use crate::{
    Caller, Error, NewJob, Result, RunState, Store,
    statement::{Statement, sql},
};

#[derive(Debug)]
pub struct JobRecord {
    pub id: JobId,
    pub index: IndexId,
    pub kind: String,
    pub created_at: DateTime<Utc>,
    pub status: Status,
    pub counts: Counts,
    pub results: Results,
    pub progress: Option<Progress>,
    pub error: Option<WriteError>,
}

#[derive(Debug, Clone)]
pub struct ReceiptRecord {
    pub id: ReceiptId,
    pub index: IndexId,
    pub document: Option<DocumentId>,
    pub status: Status,
    pub result: Option<WriteResult>,
    pub errors: Vec<WriteError>,
}

/// A result is stored as its place in this list.
const RESULTS: [Option<WriteResult>; 6] = [
    None,
    Some(WriteResult::Created),
    Some(WriteResult::Updated),
    Some(WriteResult::Deleted),
    Some(WriteResult::Unchanged),
    Some(WriteResult::Stale),
];

fn decode(result: i16) -> Option<WriteResult> {
    RESULTS.get(result as usize).copied().flatten()
}

const JOBS: &str = "
    SELECT j.id, j.index_id, j.kind, j.created_at, j.results,
           r.state, r.error, r.queued, r.ended_at IS NOT NULL AS ended,
           (SELECT count(*) FROM outbox WHERE job_id = j.id) AS pending,
           (SELECT count(*) FROM failures WHERE job_id = j.id) AS failed
    FROM jobs j LEFT JOIN runs r ON r.job_id = j.id";

/// A run has receipts only for its failures.
const RECEIPTS: &str = "(
    SELECT j.id AS job_id, j.organization_id, j.index_id, w.document_id, w.result,
           (w.n - 1)::int AS position,
           (SELECT true FROM outbox WHERE job_id = j.id AND position = (w.n - 1)::int) IS NOT NULL
               AS pending,
           (SELECT errors FROM failures WHERE job_id = j.id AND position = (w.n - 1)::int) AS errors
    FROM jobs j, unnest(j.document_ids, j.results) WITH ORDINALITY AS w (document_id, result, n)
    UNION ALL
    SELECT j.id, j.organization_id, j.index_id, f.document_id, 0::smallint, f.position, false, f.errors
    FROM jobs j JOIN runs r ON r.job_id = j.id JOIN failures f ON f.job_id = r.job_id
) receipts";

pub(crate) fn insert<'a>(
    id: JobId,
    job: &'a NewJob,
    outcomes: &'a [(Option<DocumentId>, Outcome)],
) -> Statement<'a> {
    sql("INSERT INTO jobs (id, organization_id, index_id, kind, idempotency_key, fingerprint,
                           document_ids, results)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING created_at")
    .bind(id.0)
    .bind(job.index.organization.0)
    .bind(job.index.id.0)
    .bind(job.kind)
    .bind(job.idempotency.as_ref().map(|idempotency| idempotency.key))
    .bind(job.idempotency.as_ref().map(|idempotency| &idempotency.fingerprint[..]))
    .column(outcomes, |(document, _)| document.as_ref().map(DocumentId::as_str))
    .column(outcomes, |(_, outcome)| {
        RESULTS.iter().position(|result| *result == outcome.result()).unwrap_or(0) as i16
    })
}

impl JobRecord {
    pub(crate) fn new(
        id: JobId,
        job: &NewJob,
        created_at: DateTime<Utc>,
        receipts: &[ReceiptRecord],
    ) -> Self {
        let count = |status| receipts.iter().filter(|r| r.status == status).count() as i64;
        let counts =
            Counts::new(receipts.len() as i64, count(Status::Pending), count(Status::Failed));
        Self {
            id,
            index: job.index.id,
            kind: job.kind.to_owned(),
            created_at,
            status: counts.status(),
            counts,
            results: receipts.iter().filter_map(|receipt| receipt.result).collect(),
            progress: None,
            error: None,
        }
    }

    fn read(row: &Row) -> Result<Self> {
        let results: Vec<i16> = row.get("results");
        let counts = Counts::new(results.len() as i64, row.get("pending"), row.get("failed"));
        let mut job = Self {
            id: JobId(row.get("id")),
            index: IndexId(row.get("index_id")),
            kind: row.get("kind"),
            created_at: row.get("created_at"),
            status: counts.status(),
            counts,
            results: results.into_iter().filter_map(decode).collect(),
            progress: None,
            error: row.get::<_, Option<_>>("error").map(serde_json::from_str).transpose()?,
        };
        if let Some(state) = row.get("state") {
            let progress = serde_json::from_str::<RunState>(state)?.progress();
            job.describe_run(progress, row.get("ended"), row.get("queued"));
        }
        Ok(job)
    }

    /// A run's status is that of its own work, and its counts are of the documents it goes through.
    fn describe_run(&mut self, progress: Progress, ended: bool, queued: i32) {
        self.status = match (ended, &self.error) {
            (false, _) => Status::Pending,
            (true, None) => Status::Complete,
            (true, Some(_)) => Status::Failed,
        };
        let Counts { pending, failed, .. } = self.counts;
        let pending = if ended { pending } else { pending.max(progress.total - progress.done) };
        let total = if self.error.is_some() { progress.done } else { progress.total };
        self.counts = Counts::new(total.max(pending + failed), pending, failed);
        if self.kind == "sync" {
            self.results.deleted = queued.into();
        }
        self.progress = Some(progress);
    }
}

impl ReceiptRecord {
    pub(crate) fn new(
        id: ReceiptId,
        index: IndexId,
        document: Option<DocumentId>,
        outcome: Outcome,
    ) -> Self {
        let result = outcome.result();
        let (status, errors) = match outcome {
            Outcome::Queued(_) => (Status::Pending, Vec::new()),
            Outcome::Complete(_) => (Status::Complete, Vec::new()),
            Outcome::Failed { errors, .. } => (Status::Failed, errors),
        };
        Self { id, index, document, status, result, errors }
    }

    fn read(row: &Row) -> Result<Self> {
        let errors: Option<&str> = row.get("errors");
        Ok(Self {
            id: ReceiptId { job: JobId(row.get("job_id")), position: row.get("position") },
            index: IndexId(row.get("index_id")),
            document: row.get::<_, Option<_>>("document_id").map(DocumentId::trusted),
            status: match (row.get("pending"), errors) {
                (true, _) => Status::Pending,
                (_, Some(_)) => Status::Failed,
                _ => Status::Complete,
            },
            result: decode(row.get("result")),
            errors: serde_json::from_str(errors.unwrap_or("[]"))?,
        })
    }
}

impl Store {
    pub async fn job(&self, caller: &Caller, id: JobId) -> Result<JobRecord> {
        let statement = sql(format!(
            "{JOBS} WHERE j.id = $2 AND j.organization_id = $1
                      AND j.index_id = coalesce($3, j.index_id)"
        ))
        .bind(caller.organization.0)
        .bind(id.0)
        .bind(caller.binding.stored_id());
        JobRecord::read(&self.query_row(statement).await?.ok_or(Error::NotFound("job"))?)
    }

    /// Far cheaper than reading the job.
    pub async fn is_pending(&self, job: &JobRecord) -> Result<bool> {
        if job.progress.is_none() {
            return self.has_pending_writes(job.id).await;
        }
        let running = sql("SELECT FROM runs WHERE job_id = $1 AND ended_at IS NULL");
        Ok(self.query_row(running.bind(job.id.0)).await?.is_some())
    }

    pub async fn has_pending_writes(&self, job: JobId) -> Result<bool> {
        // The order makes it use the index, even for a job that seems to fill the table.
        let pending = sql("SELECT FROM outbox WHERE job_id = $1 ORDER BY position DESC LIMIT 1");
        Ok(self.query_row(pending.bind(job.0)).await?.is_some())
    }

    /// An index's jobs, newest first, starting at `from`.
    pub async fn jobs(
        &self,
        index: IndexId,
        from: Option<JobId>,
        limit: usize,
    ) -> Result<Vec<JobRecord>> {
        let statement =
            sql(format!("{JOBS} WHERE j.index_id = $1 AND j.id <= $2 ORDER BY j.id DESC LIMIT $3"))
                .bind(index.0)
                .bind(from.map_or(uuid::Uuid::max(), |job| job.0))
                .bind(limit as i64);
        self.page(statement).await?.iter().map(JobRecord::read).collect()
    }

    /// A job's receipts in input order, starting at `from`.
    pub async fn receipts(
        &self,
        caller: &Caller,
        from: ReceiptId,
        status: Option<Status>,
        limit: usize,
    ) -> Result<Vec<ReceiptRecord>> {
        let wanted = match status {
            None => "true",
            Some(Status::Pending) => "pending",
            Some(Status::Failed) => "errors IS NOT NULL",
            Some(Status::Complete) => "NOT pending AND errors IS NULL",
        };
        let statement = sql(format!(
            "SELECT * FROM {RECEIPTS}
             WHERE organization_id = $1 AND job_id = $2 AND position >= $3 AND {wanted}
               AND index_id = coalesce($5, index_id)
             ORDER BY position LIMIT $4"
        ))
        .bind(caller.organization.0)
        .bind(from.job.0)
        .bind(from.position)
        .bind(limit as i64)
        .bind(caller.binding.stored_id());
        self.query(statement).await?.iter().map(ReceiptRecord::read).collect()
    }

    /// Those of `ids` that the organization has, in the order asked.
    pub async fn find_receipts(
        &self,
        caller: &Caller,
        ids: &[ReceiptId],
    ) -> Result<Vec<ReceiptRecord>> {
        let statement = sql(format!(
            "SELECT found.*
             FROM (SELECT job, array_agg(place) AS places
                   FROM unnest($2, $3) AS id (job, place) GROUP BY job) asked,
             LATERAL (SELECT * FROM {RECEIPTS}
                      WHERE organization_id = $1 AND job_id = job AND position = ANY (places)
                        AND index_id = coalesce($4, index_id)
                      OFFSET 0) found"
        ))
        .bind(caller.organization.0)
        .column(ids, |id| id.job.0)
        .column(ids, |id| id.position)
        .bind(caller.binding.stored_id());
        let rows = self.query(statement).await?;
        let found = rows.iter().map(|row| ReceiptRecord::read(row).map(|r| (r.id, r)));
        let found = found.collect::<Result<HashMap<_, _>>>()?;
        Ok(ids.iter().filter_map(|id| found.get(id).cloned()).collect())
    }
}
