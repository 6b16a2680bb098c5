//! Starts undos and restores, unless history no longer covers what they need.

use chrono::{DateTime, Utc};
use penstock_domain::run::{RevertState, Reverted, Run, RunState};
use penstock_wire::{ImportId, IndexId, JobId, OrganizationId, Restore, Undo, limits};

use super::{History, coverage};
use crate::{
    db::{Transaction, result_row, statements},
    error::{Error, Result},
    ingest::{
        JobRecord,
        gate::{self, NewJob},
        idempotency::Attempt,
    },
    queue::schedule,
    runs::start::{insert_run, unfinished},
    tenancy::{access::Caller, binding::Binding},
};

result_row! {
    struct CutJob { id: JobId, started_at: DateTime<Utc> }
}

statements! {
    fn indexes_of_import(organization: OrganizationId, binding: Binding, import: ImportId) -> Vec<IndexId> = "
        SELECT DISTINCT index_id FROM jobs
        WHERE import_id = {import} AND organization_id = {organization} AND index_id = coalesce({binding}, index_id)
        LIMIT 2";

    /// A sync may have had pages before the index's history starts, whose jobs name no import.
    fn import_started_at(index: IndexId, import: ImportId) -> Option<DateTime<Utc>> = "
        SELECT least(import_started_at, (SELECT created_at FROM syncs WHERE id = {import} AND index_id = {index}))
        FROM jobs WHERE import_id = {import} AND index_id = {index} LIMIT 1";

    /// Finds a request that has a further job to store, in this import if one is given.
    fn find_open_request(index: IndexId, now: DateTime<Utc>, import: Option<ImportId>) -> Option<()> = "
        SELECT FROM jobs WHERE index_id = {index} AND wrote_until > {now} AND import_id = coalesce({import}, import_id)
          AND request_started_at IS NOT NULL
        LIMIT 1";

    /// The jobs of the requests that had begun at a time and wrote after it, or are `still_writing`. Such
    /// a request is one run, or several jobs of one import.
    fn list_cut_jobs(index: IndexId, time: DateTime<Utc>, still_writing: Vec<&JobId>) -> Vec<CutJob> = "
        WITH later AS MATERIALIZED (
            SELECT id, created_at, import_id, request_started_at FROM jobs
            WHERE index_id = {index} AND wrote_until > {time}
            UNION
            SELECT id, created_at, NULL, NULL FROM jobs WHERE id = ANY ({still_writing})
        )
        SELECT id, created_at AS started_at FROM later WHERE request_started_at IS NULL AND created_at <= {time}
        UNION ALL
        SELECT part.id, request_started_at
        FROM (SELECT DISTINCT import_id, request_started_at FROM later WHERE request_started_at <= {time}) cut,
             LATERAL (SELECT id FROM jobs WHERE import_id = cut.import_id AND index_id = {index}
                        AND request_started_at = cut.request_started_at OFFSET 0) part";
}

/// A request for an undo or a restore, which holds all of its index's document locks.
struct Start<'a> {
    transaction: Transaction,
    job: &'a NewJob<'a>,
    now: DateTime<Utc>,
    history_from: DateTime<Utc>,
    runs: Vec<Run>,
}

impl History {
    /// The index that an import has written to.
    pub async fn index_of_import(&self, caller: &Caller, import: ImportId) -> Result<IndexId> {
        match self
            .db
            .transact(indexes_of_import(caller.organization, caller.binding, import))
            .await?[..]
        {
            [] => Err(Error::NotFound("import")),
            [index] => Ok(index),
            _ => Err(Error::invalid(
                "this import has written to several indexes: use a key that is bound to one",
            )),
        }
    }

    /// Starts to undo a job. A sync's commit stands for the whole sync.
    pub async fn undo_job(
        &self,
        job: &NewJob<'_>,
        undone: &JobRecord,
        options: Undo,
    ) -> Result<JobId> {
        let reverted = match (&undone.run, undone.import) {
            (None, _) => Reverted::Request(undone.id),
            (Some(RunState::Sync(_)), Some(sync)) => {
                return self.undo_import(job, sync, options).await;
            }
            (Some(run), _) if run.changes_documents() => Reverted::Run(undone.id),
            (Some(_), _) => return Err(Error::NotUndoable),
        };
        match self.enter(job).await? {
            Attempt::First(start) => {
                start.commit(reverted, undone.created_at, options.dry_run).await
            }
            Attempt::Repeated(job) => Ok(JobId(job)),
        }
    }

    /// Starts to undo all the jobs of an import.
    pub async fn undo_import(
        &self,
        job: &NewJob<'_>,
        import: ImportId,
        options: Undo,
    ) -> Result<JobId> {
        let start = match self.enter(job).await? {
            Attempt::First(start) => start,
            Attempt::Repeated(job) => return Ok(JobId(job)),
        };
        match start.transaction.run(import_started_at(job.index.id, import)).await? {
            Some(since) => start.commit(Reverted::Import(import), since, options.dry_run).await,
            None => start.transaction.rollback(Err(Error::NotFound("import"))).await,
        }
    }

    /// Starts to restore an index's documents to a time.
    pub async fn restore(
        &self,
        job: &NewJob<'_>,
        Restore { to: time, dry_run, .. }: Restore,
    ) -> Result<JobId> {
        let start = match self.enter(job).await? {
            Attempt::First(start) => start,
            Attempt::Repeated(job) => return Ok(JobId(job)),
        };
        if time > start.now {
            return start.transaction.rollback(Err(Error::invalid("`to` is in the future"))).await;
        }
        // An earlier time is refused in any case, and PostgreSQL may not be able to hold it.
        let cut = list_cut_jobs(
            job.index.id,
            time.max(start.history_from),
            start.still_writing().collect(),
        );
        let cut = start.transaction.run(cut).await?;
        let since = cut.iter().map(|job| job.started_at).fold(time, DateTime::min);
        let cut_jobs = cut.iter().map(|job| job.id).collect();
        let reverted = Reverted::After { time, cut_jobs, requested_at: start.now };
        start.commit(reverted, since, dry_run).await
    }

    async fn enter<'a>(&self, job: &'a NewJob<'a>) -> Result<Attempt<Start<'a>>> {
        let reads = (coverage::hold_start(job.index.id), unfinished(job.index.id));
        Ok(match gate::enter(&self.db, job, reads).await? {
            Attempt::First((transaction, gate, (((), history_from), runs))) => {
                let (now, history_from) = (gate.now, history_from.unwrap_or(gate.now));
                Attempt::First(Start { transaction, job, now, history_from, runs })
            }
            Attempt::Repeated(job) => Attempt::Repeated(job),
        })
    }
}

impl Start<'_> {
    fn still_writing(&self) -> impl Iterator<Item = &JobId> {
        self.runs.iter().filter(|run| run.state.is_writing()).map(|run| &run.job)
    }

    async fn commit(
        self,
        reverted: Reverted,
        since: DateTime<Utc>,
        dry_run: bool,
    ) -> Result<JobId> {
        let under_way = self.runs.iter().filter_map(|run| run.state.as_revert()).count();
        let open_request = |import| find_open_request(self.job.index.id, self.now, import);
        let open_request = match reverted {
            Reverted::After { .. } => Some(open_request(None)),
            Reverted::Import(import) => Some(open_request(Some(import))),
            Reverted::Request(_) | Reverted::Run(_) => None,
        };
        let refusal = if since < self.history_from {
            Error::HistoryExpired { needed: since, history_from: self.history_from }
        } else if self.transaction.run(open_request).await?.flatten().is_some() {
            Error::Conflict(
                "an import is still being stored, and would be left half in: try again once it has ended".to_owned(),
            )
        } else if under_way >= limits::REVERTS {
            Error::Conflict(format!(
                "{under_way} undos or restores of this index are under way: let one end"
            ))
        } else {
            let is_restore = matches!(reverted, Reverted::After { .. });
            let state =
                RevertState::new(reverted, since, self.still_writing().copied().collect(), dry_run);
            let state = if is_restore { RunState::Restore(state) } else { RunState::Undo(state) };
            let id = JobId::generate();
            let start =
                vec![insert_run(id, self.job, &state), schedule::request_turn(self.job.index.id)];
            return self.transaction.commit(start).await.map(|()| id);
        };
        self.transaction.rollback(Err(refusal)).await
    }
}
