//! Ends a run's turn after its step has failed. The run waits or gives up, and writes go on.

use std::time::Duration;

use penstock_wire::{JobId, WriteError};

use super::{Run, RunState, end_runs};
use crate::{
    Lease, Release, Result, Store,
    collections::retire_building,
    gate::lock_documents,
    outbox,
    settle::{give_back, hold},
    statement::sql,
};

/// What becomes of a run whose step has failed.
#[derive(Debug)]
pub enum Setback {
    /// It takes the same step again after a pause.
    Retry { attempts: i16, pause: Duration, reason: String },
    /// Its job fails, and a collection that it was building is retired.
    GiveUp(WriteError),
}

impl Store {
    /// Changes nothing, and returns `RunChanged`, if the run was cancelled or restarted meanwhile.
    ///
    /// With `unsettled`, the step broke off before it could record what became of the documents
    /// that it sent, so those are queued as repairs.
    pub async fn set_back(
        &self,
        lease: &Lease,
        run: &Run,
        setback: &Setback,
        release: &Release,
        unsettled: bool,
    ) -> Result<()> {
        let index = lease.index.id;
        let mut statements = Vec::new();
        statements.extend(matches!(setback, Setback::GiveUp(_)).then(|| lock_documents(index)));
        statements.extend([hold(lease), run.hold()]);
        match setback {
            Setback::Retry { attempts, pause, reason } => {
                let state = RunState { attempts: *attempts, ..run.state.clone() };
                let postpone = sql("
                    UPDATE runs
                    SET state = $2, last_error = $3, due_at = clock() + $4 * interval '1 second'
                    WHERE job_id = $1")
                .bind(run.job.0)
                .bind(serde_json::to_string(&state)?)
                .bind(reason.as_str())
                .bind(pause.as_secs_f64());
                statements.push(postpone);
            }
            Setback::GiveUp(error) => {
                statements.extend(end_runs(index, Some(run.job), error)?);
                statements.extend(run.collection.map(retire_building));
            }
        }
        if unsettled {
            let repair = sql("SELECT queue_repairs($1, $2, in_flight, $3) FROM leases
                              WHERE index_id = $1 AND in_flight <> '{}'")
            .bind(index.0)
            .bind(JobId::generate().0)
            .bind(outbox::first_repair_pause().as_secs_f64());
            statements.push(repair);
        }
        statements.extend(give_back(index, release));
        self.atomically(statements).await.map(drop)
    }
}
