//! What a run does when its step fails: it backs off by itself, and in the end fails with the reason.
//!
//! An empty write to the live collection tells whose fault it is. If Typesense does not serve that
//! either, the whole index backs off and the run spends no attempt.

use std::time::{Duration, Instant};

use penstock_domain::retry;
use penstock_store::{Error as StoreError, Release, Setback, Stage};
use penstock_typesense::Error;
use penstock_wire::{FailureCode, WriteError};

use super::RunTurn;
use crate::turn::{Interruption, Step, as_found, outage, target};

/// Tenants read a run's reason, and PostgreSQL's own words are for the operator.
const DATABASE_ERROR: &str = "a database error, which is in the log";

impl RunTurn<'_> {
    pub(super) async fn set_back(self, interruption: Interruption) -> Step {
        let Self { worker, lease, run, .. } = self;
        let (attempts, reason) = (run.state.attempts, interruption.to_string());
        let (setback, release) = match &interruption {
            Interruption::Store(StoreError::LeaseLost | StoreError::RunChanged) => {
                return Err(interruption);
            }
            // Giving up in these stages would leave documents that seem to be in order, and are not.
            Interruption::Store(_) if matches!(run.state.stage, Stage::Report | Stage::Refresh) => {
                let attempts = attempts.min(retry::MAX_ATTEMPTS - 2);
                (after_fault(attempts, DATABASE_ERROR), as_found(lease))
            }
            Interruption::Store(_) => (after_fault(attempts, DATABASE_ERROR), as_found(lease)),
            Interruption::Typesense(error) if self.typesense_is_down().await => {
                let pause = Duration::ZERO;
                (Setback::Retry { attempts, pause, reason: reason.clone() }, outage(lease, error))
            }
            Interruption::Typesense(_) => (after_fault(attempts, &reason), Release::default()),
        };
        tracing::warn!(job_id = %run.job, error = reason, "a run's step failed");
        // The step may have halved the batch, to find a document that breaks its imports.
        let release = Release { row_limit: self.next.release.row_limit, ..release };
        let unsettled = matches!(interruption, Interruption::Store(_));
        Ok(worker.store.set_back(lease, run, &setback, &release, unsettled).await?)
    }

    async fn typesense_is_down(&self) -> bool {
        let Self { worker, lease, .. } = *self;
        let deadline = Instant::now() + worker.settings.import_timeout / 3;
        let answer = worker.typesense.probe(target(lease, &lease.index.live), deadline).await;
        // To say that the collection is missing is to answer.
        !matches!(answer, Ok(()) | Err(Error::NotFound))
    }
}

/// For a failure that is the run's own.
fn after_fault(earlier_attempts: i16, reason: &str) -> Setback {
    let attempts = earlier_attempts + 1;
    if attempts < retry::MAX_ATTEMPTS {
        let pause = retry::row_backoff(attempts);
        return Setback::Retry { attempts, pause, reason: reason.to_owned() };
    }
    let message = format!("it gave up after {attempts} attempts: {reason}");
    Setback::GiveUp(WriteError::new(FailureCode::RetriesExhausted, message))
}
