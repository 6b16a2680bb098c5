//! The steps of an undo or a restore. It goes through the documents twice: to count, and then to write.

use penstock_domain::run::{RevertStage, RevertState, Run};
use penstock_store::runs::{Effect, StepResult};
use penstock_wire::{FailureCode, JobId, Meter, WriteError};

use super::wait;
use crate::turn_context::{Turn, TurnResult};

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut RevertState,
) -> TurnResult<StepResult> {
    match state.cursor.stage {
        RevertStage::Queued => {
            let goes_first =
                |run: &Run| state.earlier_runs.contains(&run.job) && run.state.is_writing();
            if turn.lease.status.runs.iter().any(goes_first) {
                return Ok(StepResult::pause(wait::POLL_INTERVAL));
            }
            state.cursor.start_pass(RevertStage::Survey);
        }
        RevertStage::Survey if state.cursor.at_end => return end_survey(turn, state).await,
        RevertStage::Write if state.cursor.at_end => state.end_pass(RevertStage::Wait),
        stage @ (RevertStage::Survey | RevertStage::Write) => {
            let size = turn.batch_size(turn.live());
            let slice =
                turn.store().history.next_reversals(turn.lease.index.id, state, size).await?;
            state.cursor.advance(slice.next_after.as_ref(), 0);
            if stage == RevertStage::Survey {
                slice.survey(state, &turn.live().schema)?;
            } else if !slice.reversals.is_empty() {
                return Ok(Effect::Revert(slice.reversals).into());
            }
        }
        RevertStage::Wait | RevertStage::Done => {
            return wait::for_own_writes(turn, job, &mut state.cursor, RevertStage::Done).await;
        }
    }
    Ok(StepResult::default())
}

/// Ends a dry run, or a run whose documents the plan has no room for. Any other starts to write.
async fn end_survey(turn: Turn<'_>, state: &mut RevertState) -> TurnResult<StepResult> {
    let growth = state.results.created - state.results.deleted;
    let Meter { used, limit } =
        turn.store().tenancy.usage(turn.lease.index.organization, 0).await?.documents;
    let error = limit.filter(|limit| growth > 0 && used + growth > *limit).map(|limit| {
        let message = format!(
            "the plan allows {limit} documents, and this would make {}: nothing was changed",
            used + growth
        );
        WriteError::new(FailureCode::QuotaExceeded, message)
    });
    if !state.dry_run {
        state.start_writing();
    }
    if state.dry_run || error.is_some() {
        state.end_pass(RevertStage::Done);
    }
    Ok(StepResult { error, ..StepResult::default() })
}
