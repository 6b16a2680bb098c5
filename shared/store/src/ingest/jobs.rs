//! Jobs. Each request that writes or starts a run is one job.

use std::collections::HashSet;

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_domain::{
    plan::WritePlan,
    run::{MOST_FAILED_RECEIPTS, RunState},
};
use penstock_wire::{
    Counts, DocumentId, Erased, ImportId, IndexId, JobId, KeyId, OrganizationId, Progress, Results,
    Sample, Status, WriteError,
};
use uuid::Uuid;

use super::{
    Ingest,
    gate::NewJob,
    receipts::{ReceiptRecord, decode_result, encode_result},
};
use crate::{
    db::{Database, Statement, result_row, statements},
    error::{Error, Result},
    tenancy::{access::Caller, binding::Binding},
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
    /// Set for the job of a run.
    pub progress: Option<Progress>,
    /// Why its run failed.
    pub error: Option<WriteError>,
    /// Set for a job that has been read back, if its request had a key.
    pub idempotency_key: Option<String>,
    pub key: Option<KeyId>,
    pub import: Option<ImportId>,
    /// The state of its run, if it has one.
    pub run: Option<RunState>,
}

result_row! {
    struct JobRow {
        id: JobId,
        index_id: IndexId,
        kind: String,
        idempotency_key: Option<String>,
        key_id: Option<KeyId>,
        import_id: Option<ImportId>,
        created_at: DateTime<Utc>,
        results: Vec<i16>,
        pending: i64,
        failed: i64,
        run: Option<RunRow>,
    }
}

result_row! {
    struct RunRow {
        state: RunState,
        ended: bool,
        error: Option<WriteError>,
        /// How many writes the run has queued.
        queued: i32,
    }
}

/// Every job, as a [`JobRow`].
const JOBS: &str = "
    SELECT j.id, j.index_id, j.kind, j.idempotency_key, j.key_id, j.import_id, j.created_at, j.results,
           r.state, r.error, r.queued, r.ended_at IS NOT NULL AS ended,
           (SELECT coalesce(sum(cardinality(positions)), 0) FROM outbox WHERE job_id = j.id) AS pending,
           (SELECT count(*) FROM failed_receipts WHERE job_id = j.id) AS failed
    FROM jobs j LEFT JOIN runs r ON r.job_id = j.id";

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn insert(
        id: JobId, at: DateTime<Utc>, organization: OrganizationId, index: IndexId, kind: &str, key: Option<&str>,
        fingerprint: Option<&[u8]>, author: Option<KeyId>, import: Option<ImportId>,
        request_started_at: Option<DateTime<Utc>>, next_part_within: Option<Duration>,
        documents: Vec<Option<&DocumentId>>, results: Vec<i16>,
    ) = "
        SELECT insert_job({id}, {at}, {organization}, {index}, {kind}, {key}, {fingerprint}, {author}, {import},
                          {request_started_at}, {next_part_within}, {documents}, {results})";

    /// Notes the time of a run's latest change to a document, by which a restore knows whether it cuts the run.
    pub(crate) fn set_wrote_until(id: JobId, at: DateTime<Utc>) = "UPDATE jobs SET wrote_until = {at} WHERE id = {id}";

    fn find(organization: OrganizationId, binding: Binding, id: JobId) -> Option<JobRow> = "
        {JOBS} WHERE j.id = {id} AND j.organization_id = {organization}
                 AND j.index_id = coalesce({binding}, j.index_id)";

    fn list(index: IndexId, from: Uuid, limit: usize) -> Vec<JobRow> =
        "{JOBS} WHERE j.index_id = {index} AND j.id <= {from} ORDER BY j.id DESC LIMIT {limit}";

    /// A run's job is pending until the run ends, and any other until its writes have left the outbox.
    fn select_pending(jobs: Vec<JobId>) -> Vec<JobId> = "
        SELECT id FROM unnest({jobs}) AS id
        WHERE coalesce(
            (SELECT ended_at IS NULL FROM runs WHERE job_id = id),
            (SELECT true FROM outbox WHERE job_id = id ORDER BY deferred DESC, first_position DESC LIMIT 1))";
}

/// Stores a job with the ids and results of its plan.
pub(super) fn insert_job(
    id: JobId,
    at: DateTime<Utc>,
    job: &NewJob,
    kind: &str,
    plan: &WritePlan,
) -> Statement {
    let documents = plan.writes.iter().map(|write| write.id.as_ref()).collect();
    let results = plan.writes.iter().map(|write| encode_result(write.outcome.result())).collect();
    let (key, fingerprint) =
        job.idempotency.as_ref().map(|it| (it.key, &it.fingerprint[..])).unzip();
    let part = job.author.and_then(|author| author.part);
    let (owner, index) = (job.index.organization, job.index.id);
    insert(
        id,
        at,
        owner,
        index,
        kind,
        key,
        fingerprint,
        job.key(),
        job.import(),
        part.map(|part| part.started_at.unwrap_or(at)),
        part.and_then(|part| part.next_within),
        documents,
        results,
    )
}

pub(crate) async fn find_job(db: &Database, caller: &Caller, id: JobId) -> Result<JobRecord> {
    let found = db.query(find(caller.organization, caller.binding, id)).await?;
    found.map(JobRecord::from).ok_or(Error::NotFound("job"))
}

impl Ingest {
    pub async fn job(&self, caller: &Caller, id: JobId) -> Result<JobRecord> {
        find_job(&self.db, caller, id).await
    }

    /// Whether a job is still pending, which is far cheaper to learn than its counts. An organization's
    /// polls that come together share one query.
    pub async fn is_pending(&self, organization: OrganizationId, job: JobId) -> Result<bool> {
        let db = self.db.clone();
        let call = async move |jobs: Vec<JobId>| {
            let pending = db.query(select_pending(jobs.clone())).await.map(HashSet::<_>::from_iter);
            let is_pending = |job| Ok(pending.as_ref().map_err(Error::clone)?.contains(job));
            jobs.iter().map(is_pending).collect()
        };
        self.job_polls.join(organization, job, call).await
    }

    /// A page of an index's jobs, newest first, starting at `from`.
    pub async fn jobs(
        &self,
        index: IndexId,
        from: Option<JobId>,
        limit: usize,
    ) -> Result<Vec<JobRecord>> {
        let rows =
            self.db.transact(list(index, from.map_or(Uuid::max(), |job| job.0), limit)).await?;
        Ok(rows.into_iter().map(JobRecord::from).collect())
    }
}

impl JobRecord {
    /// The job of a request that has just been accepted.
    pub(super) fn accepted(
        id: JobId,
        index: IndexId,
        kind: &str,
        created_at: DateTime<Utc>,
        receipts: &[ReceiptRecord],
    ) -> Self {
        let count = |status| receipts.iter().filter(|it| it.status == status).count() as i64;
        let counts =
            Counts::new(receipts.len() as i64, count(Status::Pending), count(Status::Failed));
        let results = receipts.iter().filter_map(|receipt| receipt.result).collect();
        let (kind, status) = (kind.to_owned(), counts.status());
        Self {
            id,
            index,
            kind,
            created_at,
            status,
            counts,
            results,
            progress: None,
            error: None,
            idempotency_key: None,
            key: None,
            import: None,
            run: None,
        }
    }

    /// A run's status is that of the run itself, and its counts are of the documents that it goes through.
    fn with_run(mut self, RunRow { state, ended, error, queued }: RunRow) -> Self {
        self.status = match (ended, &error) {
            (false, _) => Status::Pending,
            (true, None) => Status::Complete,
            (true, Some(_)) => Status::Failed,
        };
        let (progress, Counts { pending, failed, .. }) = (state.progress(), self.counts);
        let pending = if ended { pending } else { pending.max(progress.total - progress.done) };
        let total = if error.is_some() { progress.done } else { progress.total };
        self.counts = Counts::new(total.max(pending + failed), pending, failed);
        match &state {
            RunState::Sync(_) => self.results.deleted = queued.into(),
            RunState::Erase(erase) => self.results.deleted = erase.erased.documents,
            RunState::DeleteByFilter(it) | RunState::UpdateByFilter(it) => {
                self.results = it.results;
                self.count_refused(it.failed);
            }
            RunState::Undo(it) | RunState::Restore(it) => {
                self.results = it.results;
                self.count_refused(if it.dry_run { 0 } else { it.findings.misfits });
            }
            _ => {}
        }
        Self { progress: Some(progress), error, run: Some(state), ..self }
    }

    /// Makes a run's job fail with its writes. Not every write that was `refused` has a receipt.
    fn count_refused(&mut self, refused: i64) {
        let Counts { total, pending, failed, .. } = self.counts;
        self.counts = Counts::new(total, pending, failed + (refused - MOST_FAILED_RECEIPTS).max(0));
        if self.status == Status::Complete {
            self.status = self.counts.status();
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.run.as_ref().is_some_and(RunState::is_dry_run)
    }

    /// The documents that it names, if it is an undo or a restore.
    pub fn samples(&self) -> &[Sample] {
        self.run.as_ref().and_then(RunState::as_revert).map_or(&[], |it| &it.samples)
    }

    /// What it has removed, if it is an erasure.
    pub fn erased(&self) -> Option<Erased> {
        if let Some(RunState::Erase(erase)) = &self.run { Some(erase.erased) } else { None }
    }
}

impl From<JobRow> for JobRecord {
    fn from(row: JobRow) -> Self {
        let counts = Counts::new(row.results.len() as i64, row.pending, row.failed);
        let job = Self {
            id: row.id,
            index: row.index_id,
            kind: row.kind,
            created_at: row.created_at,
            status: counts.status(),
            counts,
            results: row.results.into_iter().filter_map(decode_result).collect(),
            progress: None,
            error: None,
            idempotency_key: row.idempotency_key,
            key: row.key_id,
            import: row.import_id,
            run: None,
        };
        row.run.into_iter().fold(job, Self::with_run)
    }
}
