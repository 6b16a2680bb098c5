//! Deletes or patches the stored documents that match a filter, as one job.
//!
//! The request does this itself, in a transaction for each batch. A batch is found without a lock, and
//! its documents are tested again under their locks, so one that no longer matches is left alone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use penstock_domain::{
    format::Format,
    plan::{self, WritePlan},
    queue::Lane,
    run::{ByFilterStage, ByFilterState, Cursor, RunState},
    selector::Selector,
    write::{Operation, Submitted, Write},
};
use penstock_wire::{DocumentId, FailureCode, Findings, JobId, ReceiptId, Results, WriteError};

use super::{
    Ingest,
    accept::WriteJob,
    apply::{self, PlanTarget},
    gate::{self, NewJob},
    idempotency::Attempt,
    jobs, receipts,
    scan::{Scan, StoredDocument},
    stored::NamedDocuments,
    syncs,
};
use crate::{
    catalog::collections,
    db::{Database, Statement, statements},
    error::{Error, Result},
    queue::schedule,
    runs::{ending, start},
    tenancy::usage::{self, Charged},
};

/// How long after its last batch a request counts as cut off, and the worker fails its job.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Gives the worker time for the last writes before it first looks whether they are done.
const PAUSE_BEFORE_WAIT: Duration = Duration::from_millis(100);

/// What is to be done to which documents.
pub struct ByFilter<'a> {
    pub selector: Arc<Selector>,
    /// The merge patch to apply, and how it is read. Without one, the documents are deleted.
    pub patch: Option<(&'a str, Format)>,
}

/// A job whose request is writing its batches.
pub struct FilterJob<'a> {
    pub id: JobId,
    pub state: ByFilterState,
    db: Database,
    request: &'a WriteJob<'a>,
    by_filter: &'a ByFilter<'a>,
    /// `None` for a dry run.
    scan: Option<Scan>,
}

/// A batch that has been committed.
#[derive(Default)]
pub struct WrittenBatch {
    /// The documents that matched, as they were before.
    pub matched: Vec<(DocumentId, String)>,
    /// How many of them have changed.
    pub changed: usize,
    pub charged: Charged,
}

statements! {
    /// Returns how many writes it has made so far, unless it has ended.
    fn lock_run(job: JobId) -> Option<i32> =
        "SELECT queued FROM runs WHERE job_id = {job} AND ended_at IS NULL FOR UPDATE";

    /// The new revision keeps a worker that has just taken the request for cut off from saying so.
    fn save(job: JobId, state: &RunState, writes: usize, pause: Duration, is_done: bool) = "
        UPDATE runs SET state = {state}, queued = queued + {writes}, due_at = clock() + {pause},
                        revision = revision + 1, ended_at = CASE WHEN {is_done} THEN clock() END
        WHERE job_id = {job} AND ended_at IS NULL";
}

impl Ingest {
    /// Starts the job, or returns the earlier one that has the request's idempotency key. For a dry
    /// run, `counted` is how many documents match.
    pub async fn start_by_filter<'a>(
        &self,
        request: &'a WriteJob<'a>,
        by_filter: &'a ByFilter<'a>,
        counted: Option<i64>,
    ) -> Result<Result<FilterJob<'a>, JobId>> {
        let index = request.job.index.id;
        let transaction = match gate::enter(&self.db, &request.job, Vec::new()).await? {
            Attempt::First((transaction, ..)) => transaction,
            Attempt::Repeated(job) => return Ok(Err(JobId(job))),
        };
        let mut findings = Findings::default();
        findings.matched = counted.unwrap_or_default();
        let cursor = Cursor::new(ByFilterStage::Write, findings.matched);
        let job = FilterJob {
            id: JobId::generate(),
            state: ByFilterState {
                cursor,
                findings,
                results: Results::default(),
                failed: 0,
                dry_run: counted.is_some(),
            },
            db: self.db.clone(),
            request,
            by_filter,
            scan: counted.is_none().then(|| self.scan(index, by_filter.selector.clone())),
        };
        let insert = start::insert_run(job.id, &request.job, &job.run_state());
        let statements = vec![insert, job.save(0, REQUEST_TIMEOUT), schedule::request_turn(index)];
        transaction.commit(statements).await?;
        Ok(Ok(job))
    }
}

impl<'a> FilterJob<'a> {
    /// Writes the next batch, or ends the job's writes and returns `None`. After an error the job has
    /// failed, and its earlier batches stay written.
    pub async fn write_next_batch(&mut self) -> Result<Option<WrittenBatch>> {
        let outcome = self.advance().await;
        if let Err(error) = &outcome {
            let error = match error {
                Error::QuotaExceeded(reason) => WriteError::new(FailureCode::QuotaExceeded, reason),
                _ => ByFilterState::interruption(),
            };
            // If this fails too, the worker ends the job.
            let index = self.request.job.index.id;
            drop(self.db.query(ending::fail_runs(index, Some(self.id), &error)).await);
        }
        outcome
    }

    async fn advance(&mut self) -> Result<Option<WrittenBatch>> {
        if let Some(scan) = &mut self.scan
            && let Some(found) = scan.next_batch().await?
        {
            return self.write(found).await.map(Some);
        }
        let has_writes = self.state.cursor.done > 0;
        let stage = if has_writes { ByFilterStage::Wait } else { ByFilterStage::Done };
        self.state.cursor.total = self.state.findings.matched;
        self.state.cursor.enter_after_passes(stage);
        let next_turn = schedule::request_turn(self.request.job.index.id);
        self.db.transact(vec![self.save(0, PAUSE_BEFORE_WAIT), next_turn]).await?;
        Ok(None)
    }

    async fn write(&mut self, found: Vec<StoredDocument>) -> Result<WrittenBatch> {
        let WriteJob { job: NewJob { index, .. }, backlog_cap, awaited_by, .. } = *self.request;
        let submitted = Vec::from_iter(found.into_iter().map(|it| self.submit(it.id)));
        let read = |schema| Vec::from_iter(submitted.iter().map(|it| Write::read(it, schema)));
        let job = NewJob::for_run(index, None);
        let named = NamedDocuments::with_bodies(submitted.iter().filter_map(|it| it.id.as_ref()));
        let reads = (named.lock_and_read(index.id), lock_run(self.id));
        let Attempt::First((transaction, gate, (rows, Some(position)))) =
            gate::enter(&self.db, &job, reads).await?
        else {
            return Err(Error::Unavailable("the job has been taken for cut off".to_owned()));
        };

        let stored = named.states(rows)?;
        let still_matching = stored.iter().filter_map(|(id, state)| {
            let body = state.body.as_ref()?;
            self.by_filter.selector.selects(id, body).ok()?.then(|| (id.clone(), body.clone()))
        });
        let mut matched = HashMap::<_, _>::from_iter(still_matching);
        let schema = gate.changed_schema.as_ref().unwrap_or(&index.live.schema);
        let mut writes = read(schema);
        writes.retain(|write| write.id().is_some_and(|id| matched.contains_key(id)));
        let noted = gate.sync_under_way.map(|sync| syncs::note_ids(sync, &job, &writes, &stored));
        let plan = plan::plan(schema, writes, stored)?;

        let first_receipt = ReceiptId { job: self.id, position };
        let mut statements = Vec::from_iter(self.count(first_receipt, &plan));
        statements.push(self.save(plan.writes.len(), REQUEST_TIMEOUT));
        statements.push(jobs::set_wrote_until(self.id, gate.now));
        statements.extend(noted);
        let queued = plan.queued().count();
        let target = PlanTarget {
            index: index.id,
            at: gate.now,
            first_receipt,
            lane: Lane::for_request(queued),
            has_dead_letters: gate.has_dead_letters,
            awaited_by,
        };
        apply::apply_plan(&transaction, &mut statements, target, &plan, &[]).await?;
        let new_schema = (plan.changed_schema.as_ref())
            .map(|schema| collections::set_schema(gate.live_collection, gate.revision, schema));
        // A tenant that is over its limits can always shrink.
        let (paid, is_checked) = (plan.paid_writes(), self.by_filter.patch.is_some());
        let charge = (queued > 0).then(|| {
            let (owner, growth) = (index.organization, plan.growth);
            usage::charge(owner, index.id, self.id, paid, growth, queued, is_checked, backlog_cap)
        });
        let (_, _, charged) = transaction.commit((statements, new_schema, charge)).await?;

        let in_order = plan.writes.iter().filter_map(|it| matched.remove_entry(it.id.as_ref()?));
        let changed = plan.documents.iter().filter(|it| it.changed_by.is_some()).count();
        Ok(WrittenBatch {
            matched: in_order.collect(),
            changed,
            charged: charged.unwrap_or_default(),
        })
    }

    fn submit(&self, id: DocumentId) -> Submitted<'a> {
        let Some((patch, format)) = self.by_filter.patch else {
            return Submitted::new(Operation::Delete, Some(id), "{}");
        };
        let mut write = Submitted::new(Operation::Patch, Some(id), patch);
        write.format = format;
        write
    }

    /// Adds a batch to the job's counts, and returns the statement that stores its failed receipts.
    fn count(&mut self, first: ReceiptId, plan: &WritePlan) -> Option<Statement> {
        let state = &mut self.state;
        let failed = receipts::record_refused_writes_of_run(first, plan, state.failed);
        state.cursor.done += plan.writes.len() as i64;
        state.findings.matched += plan.writes.len() as i64;
        state.results += plan.writes.iter().filter_map(|write| write.outcome.result()).collect();
        state.failed +=
            plan.writes.iter().filter(|write| write.outcome.result().is_none()).count() as i64;
        failed
    }

    fn save(&self, writes: usize, pause: Duration) -> Statement {
        let state = self.run_state();
        save(self.id, &state, writes, pause, state.is_done())
    }

    fn run_state(&self) -> RunState {
        match self.by_filter.patch {
            Some(_) => RunState::UpdateByFilter(self.state.clone()),
            None => RunState::DeleteByFilter(self.state.clone()),
        }
    }
}
