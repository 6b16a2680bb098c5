//! Ends runs before their work is done. Writes that a run has queued still go through.

use penstock_domain::run::Run;
use penstock_wire::{FailureCode, IndexId, JobId, WriteError};

use super::{Runs, reindex};
use crate::{
    db::{Statement, statements},
    error::{Error, Result},
    ingest::{gate, jobs},
    queue::schedule,
    tenancy::access::Caller,
};

statements! {
    fn lock_unfinished(job: JobId) -> Option<Run> =
        "SELECT * FROM runs WHERE job_id = {job} AND ended_at IS NULL FOR UPDATE";

    /// Fails one run of an index, or all of them.
    pub(crate) fn fail_runs(index: IndexId, only: Option<JobId>, error: &WriteError) = "
        UPDATE runs SET ended_at = clock(), error = {error}, revision = revision + 1
        WHERE index_id = {index} AND ended_at IS NULL AND ({only} IS NULL OR job_id = {only})";

    /// Ends the sync that one job commits, or any sync of the index.
    pub(crate) fn end_syncs(index: IndexId, only: Option<JobId>) = "
        UPDATE syncs SET ended_at = clock()
        WHERE index_id = {index} AND ended_at IS NULL AND ({only} IS NULL OR job_id = {only})";
}

/// Fails a run, and gives up the sync or the unfinished collection that belongs to it. The caller
/// holds all of the index's document locks.
pub(super) fn fail_run(index: IndexId, run: &Run, error: &WriteError) -> Vec<Statement> {
    let mut statements =
        vec![fail_runs(index, Some(run.job), error), end_syncs(index, Some(run.job))];
    statements.extend(run.state.building().map(reindex::retire));
    statements
}

impl Runs {
    /// Cancels a job's run. Cancelling it again changes nothing.
    pub async fn cancel(&self, caller: &Caller, id: JobId) -> Result<()> {
        let job = jobs::find_job(&self.db, caller, id).await?;
        if job.error.is_some_and(|error| error.code == FailureCode::Cancelled) {
            return Ok(());
        }
        let locks = (gate::lock_all_documents(job.index), lock_unfinished(id));
        let (transaction, ((), run)) = self.db.begin(locks).await?;
        let Some(run) = run.filter(|run| run.state.is_cancellable()) else {
            return transaction.rollback(Err(Error::NotCancellable)).await;
        };
        let error = WriteError::new(FailureCode::Cancelled, "the job was cancelled");
        // If this was the rebuild of a lost collection, the next turn starts another.
        let next_turn = schedule::request_turn(job.index);
        transaction.commit((fail_run(job.index, &run, &error), next_turn)).await.map(drop)
    }
}
