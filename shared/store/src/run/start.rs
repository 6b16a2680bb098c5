//! Starting and cancelling runs. Each holds all of the index's document locks while it does.

use std::time::Duration;

use penstock_domain::schema::Schema;
use penstock_wire::{Audit, CollectionId, FailureCode, IndexId, JobId, Reindex, WriteError};

use super::{RunState, Stage};
use crate::{
    Caller, Error, Idempotency, NewJob, OpenIndex, Result, Store,
    collections::retire_building,
    gate::{self, Entry, lock_documents},
    idempotency, jobs,
    statement::{Statement, sql},
};

impl Store {
    pub async fn reindex(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
        options: Reindex,
    ) -> Result<JobId> {
        if options.rollback && options.fields.is_some() {
            return Err(Error::Invalid("give either fields or rollback, not both".to_owned()));
        }
        let schema = options.fields.map(Schema::new).transpose();
        let schema = schema.map_err(|error| Error::Invalid(error.to_string()))?;
        let job = NewJob::for_run(index, "reindex", idempotency);
        let look = sql("
            SELECT c.fields, i.previous_fields, t.documents,
                   (SELECT r.job_id FROM runs r JOIN collections b ON b.id = r.collection_id
                    WHERE r.index_id = $1 AND r.ended_at IS NULL AND b.state = 'building') AS running
            FROM indexes i
            JOIN collections c ON c.index_id = i.id AND c.state = 'live'
            JOIN tallies t ON t.index_id = i.id WHERE i.id = $1");
        let (transaction, now) = match self.enter(&job, look.bind(index.id.0)).await? {
            Entry::New(transaction, now) => (transaction, now),
            Entry::Repeated(job) => return Ok(job),
        };
        if let Some(running) = now.get("running") {
            return transaction.refuse(Error::ReindexRunning(JobId(running))).await;
        }
        let fields = match (schema, options.rollback) {
            (Some(schema), _) => Some(serde_json::to_string(&schema)?),
            (None, true) => now.get("previous_fields"),
            (None, false) => now.get("fields"),
        };
        let Some(fields) = fields else {
            let reason = "the index has had no other schema to roll back to".to_owned();
            return transaction.refuse(Error::Invalid(reason)).await;
        };

        let (id, collection) = (JobId::generate(), CollectionId::generate());
        let mut state = RunState::new(Stage::Copy, now.get("documents"));
        (state.force, state.dry_run) = (options.force, options.dry_run);
        let create = sql("
            INSERT INTO collections (id, index_id, version, state, fields)
            SELECT $1, $2, max(version) + 1, 'building', $3 FROM collections WHERE index_id = $2");
        let mut statements = vec![create.bind(collection.0).bind(index.id.0).bind(fields)];
        statements.extend(insert(id, &job, Some(collection), &state)?);
        transaction.commit(statements).await?;
        Ok(id)
    }

    /// Builds the index anew with its own schema, unless a reindex is under way already.
    pub async fn rebuild(&self, index: &OpenIndex) -> Result<JobId> {
        let mut options = Reindex::default();
        options.force = true;
        match self.reindex(index, None, options).await {
            Err(Error::ReindexRunning(job)) => Ok(job),
            started => started,
        }
    }

    /// Of every organization. Returns how many indexes there are.
    pub async fn rebuild_all(&self) -> Result<usize> {
        let (mut after, mut count) = (uuid::Uuid::nil(), 0);
        loop {
            let page = sql(
                "SELECT * FROM open_indexes
                            WHERE deleted_at IS NULL AND index_id > $1 ORDER BY index_id LIMIT 100",
            );
            let page = self.query(page.bind(after)).await?;
            if page.is_empty() {
                return Ok(count);
            }
            for row in &page {
                let index = OpenIndex::read(row)?;
                after = index.id.0;
                count += usize::from(unless_deleted(self.rebuild(&index).await)?);
            }
        }
    }

    /// An audit that is under way starts over, since the drift may lie behind it.
    pub async fn audit(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
        options: Audit,
    ) -> Result<JobId> {
        let job = NewJob::for_run(index, "audit", idempotency);
        let look = sql("
            SELECT t.documents, r.job_id, r.state FROM tallies t
            LEFT JOIN runs r ON r.index_id = $1 AND r.kind = 'audit' AND r.ended_at IS NULL
            WHERE t.index_id = $1");
        let (transaction, now) = match self.enter(&job, look.bind(index.id.0)).await? {
            Entry::New(transaction, now) => (transaction, now),
            Entry::Repeated(job) => return Ok(job),
        };
        let mut state = RunState::new(Stage::Survey, now.get("documents"));
        (state.force, state.audited) = (options.force, Some(index.live.id));
        let mut statements =
            vec![sql("UPDATE indexes SET audited_at = clock() WHERE id = $1").bind(index.id.0)];
        let running = now.get::<_, Option<_>>("job_id").map(JobId);
        let id = running.unwrap_or_else(JobId::generate);
        if running.is_some() {
            let so_far: RunState = serde_json::from_str(now.get("state"))?;
            state.findings = so_far.findings;
            state.force |= so_far.force;
            let restart = sql("
                UPDATE runs SET state = $2, revision = revision + 1, ended_at = NULL, error = NULL,
                                due_at = clock()
                WHERE job_id = $1");
            statements.push(restart.bind(id.0).bind(serde_json::to_string(&state)?));
            statements.extend(idempotency::record(index.organization, idempotency.as_ref(), id.0));
            statements.push(gate::call_worker(index.id));
        } else {
            statements.extend(insert(id, &job, None, &state)?);
        }
        transaction.commit(statements).await?;
        Ok(id)
    }

    /// For an index whose collection a read has missed: an audit will find out whether it is lost.
    /// Until then, no write is complete without the worker.
    pub async fn suspect(&self, index: &OpenIndex) -> Result<()> {
        self.ensure_audit(index).await?;
        let mark = sql("
            UPDATE runs SET suspects_loss = true
            WHERE index_id = $1 AND kind = 'audit' AND ended_at IS NULL AND NOT suspects_loss");
        self.query(mark.bind(index.id.0)).await.map(drop)
    }

    /// Starts an audit, unless one is under way.
    async fn ensure_audit(&self, index: &OpenIndex) -> Result<()> {
        let running =
            sql("SELECT FROM runs WHERE index_id = $1 AND kind = 'audit' AND ended_at IS NULL");
        if self.query(running.bind(index.id.0)).await?.is_empty() {
            unless_deleted(self.audit(index, None, Audit::default()).await)?;
        }
        Ok(())
    }

    /// Starts some of the audits that are due. True if there were any.
    pub async fn start_due_audits(&self, interval: Duration) -> Result<bool> {
        let due = sql("WITH due AS (
                 UPDATE indexes SET audited_at = clock() WHERE id IN (
                     SELECT id FROM indexes
                     WHERE deleted_at IS NULL AND audited_at <= clock() - $1 * interval '1 second'
                     LIMIT 20 FOR NO KEY UPDATE SKIP LOCKED)
                 RETURNING id)
             SELECT i.* FROM open_indexes i JOIN due ON due.id = i.index_id");
        let due = self.query(due.bind(interval.as_secs_f64())).await?;
        for row in &due {
            self.ensure_audit(&OpenIndex::read(row)?).await?;
        }
        Ok(!due.is_empty())
    }

    /// Writes that the run has queued still go through.
    pub async fn cancel(&self, caller: &Caller, id: JobId) -> Result<()> {
        let job = self.job(caller, id).await?;
        if job.error.is_some_and(|error| error.code == FailureCode::Cancelled) {
            return Ok(());
        }
        let look = sql("
            SELECT c.id FROM runs r LEFT JOIN collections c ON c.id = r.collection_id
            WHERE r.job_id = $1 AND r.ended_at IS NULL
              AND (r.kind IN ('audit', 'sync') OR c.state = 'building')
            FOR UPDATE OF r");
        let first = vec![lock_documents(job.index), look.bind(id.0)];
        let (transaction, mut replies) = self.begin(first).await?;
        let Some(run) = replies.pop().and_then(|mut rows| rows.pop()) else {
            return transaction.refuse(Error::NotCancellable).await;
        };
        let error = WriteError::new(FailureCode::Cancelled, "the job was cancelled");
        let mut statements = Vec::from(end_runs(job.index, Some(id), &error)?);
        statements.extend(run.get::<_, Option<_>>(0).map(CollectionId).map(retire_building));
        statements.push(gate::call_worker(job.index));
        transaction.commit(statements).await.map(drop)
    }
}

fn unless_deleted(started: Result<JobId>) -> Result<bool> {
    match started {
        Err(Error::NotFound(_)) => Ok(false),
        started => started.map(|_| true),
    }
}

pub(crate) fn insert<'a>(
    id: JobId,
    job: &'a NewJob,
    collection: Option<CollectionId>,
    state: &RunState,
) -> Result<[Statement<'a>; 3]> {
    let run = sql("INSERT INTO runs (job_id, index_id, kind, collection_id, state)
                   VALUES ($1, $2, $3, $4, $5)")
    .bind(id.0)
    .bind(job.index.id.0)
    .bind(job.kind)
    .bind(collection.map(|collection| collection.0))
    .bind(serde_json::to_string(state)?);
    Ok([jobs::insert(id, job, &[]), run, gate::call_worker(job.index.id)])
}

/// Fails one run of an index, or all of them with any open sync.
pub(crate) fn end_runs<'a>(
    index: IndexId,
    only: Option<JobId>,
    error: &WriteError,
) -> Result<[Statement<'a>; 2]> {
    let which = "index_id = $1 AND ended_at IS NULL AND ($2 IS NULL OR job_id = $2)";
    let end = |text: String| sql(text).bind(index.0).bind(only.map(|job| job.0));
    Ok([
        end(format!(
            "UPDATE runs SET ended_at = clock(), error = $3, revision = revision + 1 WHERE {which}"
        ))
        .bind(serde_json::to_string(error)?),
        end(format!("UPDATE syncs SET ended_at = clock() WHERE {which}")),
    ])
}
