//! Takes one step of a run and saves it. If the step fails, the run backs off by itself, so that the
//! index's writes go on, and in the end it fails with the reason.

use std::time::{Duration, Instant};

use penstock_domain::{
    retry,
    run::{Run, RunState, Setback},
};
use penstock_store::Error as StoreError;
use penstock_typesense::Error as TypesenseError;
use penstock_wire::{FailureCode, Progress, WriteError};

use super::{audit, by_filter, erase, refresh, reindex, revert, rule, sleep, sync};
use crate::turn_context::{Turn, TurnEnd, TurnError, TurnResult};

/// Tenants read a run's reason, and PostgreSQL's own words are only for the operator.
const DATABASE_ERROR: &str = "a database error, which is in the log";

/// How long a run leaves its index to its writes after another cluster has failed it.
const OTHER_CLUSTER_BACKOFF: Duration = Duration::from_secs(10);

pub(crate) async fn take_step(turn: Turn<'_>, run: &Run) -> TurnResult<TurnEnd> {
    let (runs, lease) = (&turn.store().runs, turn.lease);
    if run.attempts >= retry::MAX_ATTEMPTS && !run.state.must_finish_stage() {
        let setback = Setback::after(run.attempts, "its worker stopped each time");
        runs.save_setback(lease, run, &setback).await?;
        advance_move(turn, run, false).await;
        return Ok(TurnEnd::NothingSent);
    }
    runs.begin_step(lease, run).await?;
    match step_and_save(turn, run).await {
        Ok(()) if run.state.needs_typesense() => Ok(TurnEnd::Served),
        Ok(()) => Ok(TurnEnd::NothingSent),
        Err(error @ TurnError::Store(StoreError::LeaseLost | StoreError::RunChanged)) => Err(error),
        Err(error) => {
            tracing::warn!(job_id = %run.job, %error, "a run's step failed");
            let (setback, end) = judge_failure(turn, run, error).await?;
            runs.save_setback(lease, run, &setback).await?;
            if let Setback::GiveUp(_) = setback {
                advance_move(turn, run, false).await;
            }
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
        RunState::Undo(state) | RunState::Restore(state) => {
            revert::step(turn, run.job, state).await?
        }
        RunState::Erase(state) => erase::step(turn, run.job, state).await?,
        RunState::Sleep(state) => sleep::step(turn, state).await?,
        RunState::DeleteByFilter(state) | RunState::UpdateByFilter(state) => {
            by_filter::step(turn, run.job, state).await?
        }
    };
    turn.store().runs.save_step(turn.lease, run, &mut state, &result).await?;
    if result.is_rest {
        turn.worker.rests.note(Instant::now() + result.pause);
    }
    let Progress { stage, findings, .. } = state.progress();
    if stage != run.state.progress().stage {
        tracing::info!(job_id = %run.job, stage, ?findings, "a run moved on");
    }
    if state.is_done() || state.is_standing_by() {
        advance_move(turn, run, state.is_standing_by() && run.state.is_standing_by()).await;
    }
    Ok(())
}

/// Lets the organization's move, if it has one, go on now that a build is ready or has ended. A failure here
/// is no failure of the step, and the next maintenance makes up for it.
async fn advance_move(turn: Turn<'_>, run: &Run, is_still_standing_by: bool) {
    let clusters = &turn.store().clusters;
    let outcome = match (&run.state, run.state.move_id()) {
        (_, Some(id)) if is_still_standing_by => {
            clusters.advance_move_from_standby(id, run.job).await
        }
        (_, Some(id)) => clusters.advance_move(id).await,
        (RunState::Reindex(_), None) => {
            clusters.advance_move_of(turn.lease.index.organization).await
        }
        _ => Ok(()),
    };
    if let Err(error) = outcome {
        tracing::warn!(%error, "a move has to wait");
    }
}

/// Decides whose fault a failed step is. If its cluster is paused, cannot be reached, does not serve an
/// empty write either, or is too slow to fill a new collection, the run spends no attempt. The whole index
/// then backs off, unless the run builds on another cluster, which the index's writes do not need.
async fn judge_failure(
    turn: Turn<'_>,
    run: &Run,
    error: TurnError,
) -> TurnResult<(Setback, TurnEnd)> {
    let (attempts, reason) = (run.attempts.saturating_add(1), error.to_string());
    if let TurnError::Store(StoreError::QuotaExceeded(message)) = error {
        let error = WriteError::new(FailureCode::QuotaExceeded, message);
        return Ok((Setback::GiveUp(error), TurnEnd::NothingSent));
    }
    if let TurnError::Store(_) = error {
        let most = if run.state.must_finish_stage() { retry::MAX_ATTEMPTS - 1 } else { i16::MAX };
        return Ok((Setback::after(attempts.min(most), DATABASE_ERROR), TurnEnd::NothingSent));
    }
    let building = match run.state.building() {
        Some(id) => Some(turn.store().catalog.collection(id).await?),
        None => None,
    };
    let elsewhere = building.as_ref().filter(|it| it.cluster.id != turn.live().cluster.id);
    let end = match error {
        TurnError::Typesense(error @ TypesenseError::TimedOut(_)) if building.is_some() => {
            TurnEnd::Outage(error)
        }
        TurnError::Typesense(error) => {
            match turn.probe_after_failure(elsewhere.unwrap_or(turn.live())).await {
                // To say that the collection is missing is also to answer.
                Ok(()) | Err(TypesenseError::NotFound) => {
                    return Ok((Setback::after(attempts, &reason), TurnEnd::Served));
                }
                Err(_) => TurnEnd::Outage(error),
            }
        }
        TurnError::Unreachable(error) => TurnEnd::Outage(error),
        TurnError::Paused | TurnError::Store(_) => TurnEnd::Paused,
    };
    let retry = |pause| Setback::Retry { attempts: run.attempts, pause, reason };
    Ok(match elsewhere {
        None => (retry(Duration::ZERO), end),
        Some(building) => {
            turn.worker.reachability.doubt(building.cluster.id);
            (retry(OTHER_CLUSTER_BACKOFF), TurnEnd::NothingSent)
        }
    })
}
