//! Takes one step of a run and saves it. If the step fails, the run backs off by itself, so that the
//! index's writes go on, and in the end it fails with the reason.

use std::time::Duration;

use penstock_domain::{
    retry,
    run::{Run, RunState, Setback},
};
use penstock_store::Error as StoreError;
use penstock_typesense::Error as TypesenseError;
use penstock_wire::Progress;

use super::{audit, by_filter, refresh, reindex, rule, sync};
use crate::turn_context::{Turn, TurnEnd, TurnError, TurnResult};

/// Tenants read a run's reason, and PostgreSQL's own words are only for the operator.
const DATABASE_ERROR: &str = "a database error, which is in the log";

pub(crate) async fn take_step(turn: Turn<'_>, run: &Run) -> TurnResult<TurnEnd> {
    let (runs, lease) = (&turn.store().runs, turn.lease);
    if run.attempts >= retry::MAX_ATTEMPTS && !run.state.must_finish_stage() {
        let setback = Setback::after(run.attempts, "its worker stopped each time");
        runs.save_setback(lease, run, &setback).await?;
        return Ok(TurnEnd::NothingSent);
    }
    runs.begin_step(lease, run).await?;
    match step_and_save(turn, run).await {
        Ok(()) if run.state.needs_typesense() => Ok(TurnEnd::Served),
        Ok(()) => Ok(TurnEnd::NothingSent),
        Err(error @ TurnError::Store(StoreError::LeaseLost | StoreError::RunChanged)) => Err(error),
        Err(error) => {
            tracing::warn!(job_id = %run.job, %error, "a run's step failed");
            let (setback, end) = judge_failure(turn, run, error).await;
            runs.save_setback(lease, run, &setback).await?;
            Ok(end)
        }
    }
}

async fn step_and_save(turn: Turn<'_>, run: &Run) -> TurnResult {
    let mut state = run.state.clone();
    let result = match &mut state {
        RunState::Reindex(state) => reindex::step(turn, run.job, state).await?,
        RunState::Audit(state) => audit::step(turn, run.job, state).await?,
        RunState::Sync(state) => sync::step(turn, run.job, state).await?,
        RunState::Refresh(state) => refresh::step(turn, run.job, state).await?,
        RunState::Rule(state) => rule::step(turn, state).await?,
        RunState::DeleteByFilter(state) | RunState::UpdateByFilter(state) => {
            by_filter::step(turn, run.job, state).await?
        }
    };
    turn.store().runs.save_step(turn.lease, run, &state, &result).await?;
    let Progress { stage, findings, .. } = state.progress();
    if stage != run.state.progress().stage {
        tracing::info!(job_id = %run.job, stage, ?findings, "a run moved on");
    }
    Ok(())
}

/// Decides whose fault a failed step is. If Typesense does not serve an empty write to the live
/// collection either, or is too slow to fill a new one, the whole index backs off, and the run spends
/// no attempt.
async fn judge_failure(turn: Turn<'_>, run: &Run, error: TurnError) -> (Setback, TurnEnd) {
    let attempts = run.attempts.saturating_add(1);
    let TurnError::Typesense(error) = error else {
        let most = if run.state.must_finish_stage() { retry::MAX_ATTEMPTS - 1 } else { i16::MAX };
        return (Setback::after(attempts.min(most), DATABASE_ERROR), TurnEnd::NothingSent);
    };
    let reason = error.to_string();
    let is_too_slow =
        matches!(error, TypesenseError::TimedOut(_)) && run.state.building().is_some();
    // To say that the collection is missing is also to answer.
    let is_serving = !is_too_slow
        && matches!(
            turn.probe_after_failure(turn.live()).await,
            Ok(()) | Err(TypesenseError::NotFound)
        );
    match is_serving {
        true => (Setback::after(attempts, &reason), TurnEnd::Served),
        false => (
            Setback::Retry { attempts: run.attempts, pause: Duration::ZERO, reason },
            TurnEnd::Outage(error),
        ),
    }
}
