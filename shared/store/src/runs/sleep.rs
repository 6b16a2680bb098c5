//! Starts the runs that put an index to sleep and that wake it.
//!
//! An index that is asleep keeps its live collection's row, and with it its schema, failures and vectors.
//! Waking is a rebuild. A write that is stored before that starts is copied by it, and a later one is
//! queued, and becomes a catch-up as in any reindex.

use std::time::Duration;

use penstock_domain::{
    collection::Health,
    run::{Cursor, Purpose, ReindexStage, ReindexState, Run, RunState, SleepStage, SleepState},
};
use penstock_wire::{CollectionId, FailureCode, Findings, IndexId, JobId, WriteError};

use super::{
    Runs, Urgency, ending,
    start::{self, Build},
};
use crate::{
    catalog::{fields::collections_in_use, indexes::IndexRecord},
    db::{One, result_row, statements},
    error::{Error, Result},
    ingest::{
        gate::{self, NewJob},
        idempotency::{self, Attempt, Idempotency},
    },
    queue::outbox,
};

/// Whether the index `i` has gone unsearched for as long as the plan `p` allows. The seconds beyond that
/// are for a search that has yet to be recorded.
pub(crate) const IS_IDLE: &str =
    "i.searched_until < clock() - (p.sleep_after + 2) * interval '1 second'";

result_row! {
    /// An index that a search has found asleep.
    pub struct Waking {
        pub documents: i64,
        /// Its rebuild was under way or over already, so no worker has to be woken.
        pub had_begun: bool,
    }
}

statements! {
    fn read_waking(index: IndexId) -> One<Waking> = "
        SELECT documents, EXISTS (SELECT FROM collections WHERE index_id = {index}
                                    AND state <> 'retired' AND health <> 'asleep') AS had_begun
        FROM counts_of({index})";

    fn find_idle(index: IndexId) -> Option<()> = "
        SELECT FROM indexes i JOIN organizations o ON o.id = i.organization_id JOIN plans p ON p.name = o.plan
        WHERE i.id = {index} AND {IS_IDLE}";

    fn find_held_audit(live: CollectionId) -> Option<()> =
        "SELECT FROM collections WHERE id = {live} AND audit_held";

    pub(super) fn set_asleep(live: CollectionId) =
        "UPDATE collections SET health = 'asleep', batch_limit = NULL WHERE id = {live}";

    /// Counts an index as searched for a time from now.
    pub(super) fn keep_awake(index: IndexId, time: Duration) =
        "UPDATE indexes SET searched_until = greatest(searched_until, clock() + {time}) WHERE id = {index}";

    fn end_now(job: JobId) = "UPDATE runs SET ended_at = clock() WHERE job_id = {job}";
}

impl Runs {
    /// Starts to put an index to sleep. The plan's asking for it is a chore, and a request is not.
    pub async fn start_sleep(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
        urgency: Urgency,
    ) -> Result<JobId> {
        let job = NewJob::for_run(index, idempotency);
        let (transaction, _, runs) =
            match gate::enter(&self.db, &job, start::unfinished(index.id)).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(JobId(job)),
            };
        let only_if_idle = urgency == Urgency::Chore;
        let state =
            RunState::Sleep(SleepState { cursor: Cursor::new(SleepStage::Mark, 0), only_if_idle });
        let (id, save) = match runs.iter().find(is_about_to_sleep) {
            Some(run) if only_if_idle => return transaction.rollback(Ok(run.job)).await,
            Some(run) => {
                let key = idempotency::record(index.organization, idempotency, run.job.0);
                (run.job, (start::restart(run.job, &state), key))
            }
            None => {
                let id = JobId::generate();
                (id, (start::insert_run(id, &job, &state), None))
            }
        };
        transaction.commit((save, urgency.request_turn(index.id, id))).await.map(|_| id)
    }

    /// Starts to wake an index, and calls off a sleep that has yet to begin. The job of an index that is
    /// awake is complete at once.
    pub async fn start_wake(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<JobId> {
        let job = NewJob::for_run(index, idempotency);
        let reads = (
            start::unfinished(index.id),
            collections_in_use(index.id),
            outbox::count_documents(index.id),
        );
        let (transaction, _, (runs, in_use, documents)) =
            match gate::enter(&self.db, &job, reads).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(JobId(job)),
            };
        let live = in_use.first().ok_or(Error::NotFound("index"))?;
        let building = runs.iter().find(|run| run.state.building().is_some());
        let (id, start) = match (live.health, building) {
            (Health::Asleep, None) => {
                Build { force: true, ..Build::like(live, documents, Purpose::Wake)? }
                    .start(&job, Urgency::Awaited)
            }
            (
                Health::Asleep,
                Some(Run {
                    job, state: RunState::Reindex(ReindexState { dry_run: true, .. }), ..
                }),
            ) => {
                return transaction.rollback(Err(Error::ReindexRunning(*job))).await;
            }
            (Health::Asleep, Some(run)) => (
                run.job,
                Vec::from_iter(idempotency::record(index.organization, idempotency, run.job.0)),
            ),
            _ => {
                let id = JobId::generate();
                (id, vec![start::insert_run(id, &job, &awake_already(live.id)), end_now(id)])
            }
        };
        let woken = WriteError::new(FailureCode::Cancelled, "the index was woken");
        let sleeps = runs.iter().filter(is_about_to_sleep);
        let call_off =
            Vec::from_iter(sleeps.map(|run| ending::fail_runs(index.id, Some(run.job), &woken)));
        transaction
            .commit((call_off, keep_awake(index.id, Duration::ZERO), start))
            .await
            .map(|_| id)
    }

    /// Wakes an index for a search. If it is waking already, this takes no lock.
    pub async fn wake_for_search(&self, index: &IndexRecord) -> Result<Waking> {
        let waking = self.db.query(read_waking(index.id)).await?;
        if !waking.had_begun {
            match self.start_wake(index, None).await {
                // A deleted index is searched through an alias whose target has yet to catch up.
                Ok(_) | Err(Error::ReindexRunning(_) | Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(waking)
    }

    /// Whether an index has gone unsearched for as long as its plan allows.
    pub async fn is_idle(&self, index: IndexId) -> Result<bool> {
        Ok(self.db.query(find_idle(index)).await?.is_some())
    }

    pub async fn is_audit_held(&self, live: CollectionId) -> Result<bool> {
        Ok(self.db.query(find_held_audit(live)).await?.is_some())
    }
}

fn is_about_to_sleep(run: &&Run) -> bool {
    matches!(&run.state, RunState::Sleep(sleep) if sleep.cursor.stage == SleepStage::Mark)
}

/// The state of a wake that had nothing to do.
fn awake_already(collection: CollectionId) -> RunState {
    RunState::Reindex(ReindexState {
        cursor: Cursor::new(ReindexStage::Done, 0),
        collection,
        force: false,
        dry_run: false,
        findings: Findings::default(),
        restarts: 0,
        purpose: Purpose::Wake,
    })
}
