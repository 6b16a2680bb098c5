//! Records a run's step: that it has begun, and then its result or its failure.
//!
//! Each of these changes nothing, and fails with `LeaseLost` or `RunChanged`, if the lease has been
//! taken over or the run has been cancelled or restarted.

use std::time::Duration;

use penstock_domain::{
    collection::Health,
    retry,
    run::{EraseStage, Run, RunState, Setback},
};
use penstock_wire::{ClusterId, CollectionId, DocumentId, JobId, ReceiptId, WriteError};

use super::{Runs, ending, own_writes::OwnWrites, reindex, sleep};
use crate::{
    db::{One, statements},
    erasure::traces,
    error::Result,
    history::reversals::{self, Reversal},
    ingest::{gate, syncs},
    queue::{lease::Lease, outbox, repairs},
};

/// What a step has decided, beside the run's new state.
#[derive(Debug, Default)]
pub struct StepResult {
    pub effect: Option<Effect>,
    /// How long until the run's next step. The index's writes go on meanwhile.
    pub pause: Duration,
    /// Whether that pause only paces the run, which could go on at once.
    pub is_rest: bool,
    /// Why the run has failed, if it is now done.
    pub error: Option<WriteError>,
}

/// A change that is committed together with a run's new state.
#[derive(Debug)]
pub enum Effect {
    /// Queue a write under the run's job that sends each of these to the live collection again.
    Resend(Vec<DocumentId>),
    /// Delete those of these documents that no write has named since the run's sync was opened.
    DeleteUnsynced(Vec<DocumentId>),
    FinishSync,
    /// Queue catch-up repairs of these documents for the collection being built.
    CatchUp(Vec<DocumentId>),
    /// Make this collection the live one.
    Switch(CollectionId),
    /// Retire this collection unused, and report the documents that it rejected on the run's job.
    Abandon(CollectionId),
    /// Retire a collection that cannot be built further, and add an empty one in its place.
    StartOver {
        retired: CollectionId,
        replacement: CollectionId,
        cluster: ClusterId,
    },
    /// Mark the live collection as asleep.
    Sleep,
    /// Record whether an audit's survey has stopped the audit. Users see a hold on the index.
    SurveyEnded {
        held: bool,
    },
    /// End these runs of rules, whose changes the live collection has been given.
    EndRuleRuns(Vec<JobId>),
    /// Put back the earlier states of those of these documents that have not been changed since they were read.
    Revert(Vec<Reversal>),
    /// Remove the next part of what an erasure's stage removes from PostgreSQL.
    EraseTraces,
}

impl Effect {
    /// An erasure's ids are barred, so it need not hold up the index's other writes, unless it
    /// changes rules or lifts the bar.
    fn needs_document_locks(&self, state: &RunState) -> bool {
        match (self, state) {
            (Self::EraseTraces, RunState::Erase(erase)) => {
                matches!(erase.cursor.stage, EraseStage::Curations | EraseStage::Finish)
            }
            _ => true,
        }
    }
}

impl StepResult {
    /// A step that can only wait.
    pub fn pause(pause: Duration) -> Self {
        Self { pause, ..Self::default() }
    }

    /// A step with an effect on some documents, or with none if there are no documents.
    pub fn for_each(ids: Vec<DocumentId>, effect: fn(Vec<DocumentId>) -> Effect) -> Self {
        Self { effect: (!ids.is_empty()).then(|| effect(ids)), ..Self::default() }
    }
}

impl From<Effect> for StepResult {
    fn from(effect: Effect) -> Self {
        Self { effect: Some(effect), ..Self::default() }
    }
}

statements! {
    fn lock_run(job: JobId, revision: i32) -> One<i32> = "SELECT lock_run({job}, {revision})";

    fn count_attempt(job: JobId) =
        "UPDATE runs SET attempts = attempts + 1, due_at = clock() WHERE job_id = {job}";

    fn save_state(job: JobId, state: &RunState, done: bool, error: Option<&WriteError>, pause: Duration) = "
        UPDATE runs SET state = {state}, ended_at = CASE WHEN {done} THEN clock() END, error = {error},
                        due_at = clock() + {pause}, attempts = 0, last_error = NULL, suspects_loss = false
        WHERE job_id = {job}";

    fn postpone(job: JobId, attempts: i16, reason: &str, pause: Duration) = "
        UPDATE runs SET attempts = {attempts}, last_error = {reason}, due_at = clock() + {pause}
        WHERE job_id = {job}";

    /// Ends runs in a final state. Those that a warning names fail with it, and so may `saved`, whose
    /// own end has just been saved.
    fn end_with_warnings(jobs: Vec<JobId>, state: &RunState, live: CollectionId, saved: JobId) = "
        UPDATE runs SET state = {state}, ended_at = clock(), error = (
            SELECT json_build_object('code', 'rejected', 'message', message) FROM warnings w
            WHERE collection_id = {live} AND w.job_id = runs.job_id LIMIT 1)
        WHERE job_id = ANY ({jobs}) AND (ended_at IS NULL OR job_id = {saved})";

    fn set_audit_held(live: CollectionId, held: bool) =
        "UPDATE collections SET audit_held = {held}, passed_survey = NOT {held} WHERE id = {live}";
}

impl Runs {
    /// Counts an attempt before the step is taken, so that a step which kills its worker is not
    /// tried for ever.
    pub async fn begin_step(&self, lease: &Lease, run: &Run) -> Result<()> {
        let begin =
            (lease.lock_or_abort(), lock_run(run.job, run.revision), count_attempt(run.job));
        self.db.transact(begin).await.map(drop)
    }

    /// Saves a run's new state together with its step's effect. Some effects add what they find to the state.
    pub async fn save_step(
        &self,
        lease: &Lease,
        run: &Run,
        state: &mut RunState,
        result: &StepResult,
    ) -> Result<()> {
        let (index, job) = (lease.index.id, run.job);
        let needs_locks = result.effect.as_ref().is_some_and(|it| it.needs_document_locks(state));
        let documents = needs_locks.then(|| gate::lock_all_documents(index));
        let locks = (documents, lease.lock_or_abort(), lock_run(job, run.revision));
        let (transaction, (_, _, position)) = self.db.begin(locks).await?;
        let own_writes = || OwnWrites::begin(&transaction, lease, ReceiptId { job, position });
        let effect = match &result.effect {
            None => Vec::new(),
            Some(Effect::Resend(ids)) => own_writes().await?.resend(ids).await?,
            Some(Effect::DeleteUnsynced(ids)) => own_writes().await?.delete_unsynced(ids).await?,
            Some(Effect::Revert(found)) => match state {
                RunState::Undo(state) | RunState::Restore(state) => {
                    reversals::write(own_writes().await?, state, found).await?
                }
                _ => Vec::new(),
            },
            Some(Effect::EraseTraces) => match state {
                RunState::Erase(state) => {
                    traces::erase_some(&transaction, lease, job, state).await?
                }
                _ => Vec::new(),
            },
            Some(Effect::FinishSync) => vec![syncs::finish(job)],
            Some(Effect::CatchUp(ids)) => {
                vec![repairs::queue_catch_up(index, ids.iter().collect())]
            }
            Some(Effect::Switch(built)) => {
                let mut switch = vec![
                    reindex::retire_live(index, *built),
                    reindex::make_live(*built),
                    reindex::hasten_retries(index),
                ];
                // It has to stay awake until the search that was told to come back has done so.
                let time = retry::time_to_wake(lease.documents);
                switch.extend(
                    (lease.index.live.health == Health::Asleep)
                        .then(|| sleep::keep_awake(index, time)),
                );
                switch
            }
            Some(Effect::Sleep) => vec![sleep::set_asleep(lease.index.live.id)],
            Some(Effect::Abandon(built)) => {
                vec![reindex::report_rejections(job, *built), reindex::retire(*built)]
            }
            Some(Effect::StartOver { retired, replacement, cluster }) => {
                vec![
                    reindex::retire(*retired),
                    reindex::insert_replacement(*retired, *replacement, *cluster),
                ]
            }
            Some(Effect::SurveyEnded { held }) => vec![set_audit_held(lease.index.live.id, *held)],
            Some(Effect::EndRuleRuns(jobs)) => {
                vec![end_with_warnings(jobs.clone(), state, lease.index.live.id, job)]
            }
        };
        let save = save_state(job, state, state.is_done(), result.error.as_ref(), result.pause);
        transaction.commit((save, effect)).await.map(drop)
    }

    /// Records that a run's step has failed. The run keeps the state that it had before the step.
    pub async fn save_setback(&self, lease: &Lease, run: &Run, setback: &Setback) -> Result<()> {
        let index = lease.index.id;
        let (documents, change) = match setback {
            Setback::Retry { attempts, pause, reason } => {
                (None, vec![postpone(run.job, *attempts, reason, *pause)])
            }
            Setback::GiveUp(error) => {
                (Some(gate::lock_all_documents(index)), ending::fail_run(index, run, error))
            }
        };
        self.db
            .transact((documents, lease.lock_or_abort(), lock_run(run.job, run.revision), change))
            .await
            .map(drop)
    }

    /// Whether any write that a run has queued is still pending.
    pub async fn has_pending_writes(&self, job: JobId) -> Result<bool> {
        Ok(self.db.query(outbox::find_pending(job)).await?.is_some())
    }
}
