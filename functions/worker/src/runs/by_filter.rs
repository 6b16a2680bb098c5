//! The steps of a delete or an update by filter, whose request has made the writes itself.

use penstock_domain::run::{ByFilterStage, ByFilterState};
use penstock_store::runs::StepResult;
use penstock_wire::JobId;

use super::wait;
use crate::turn_context::{Turn, TurnResult};

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut ByFilterState,
) -> TurnResult<StepResult> {
    if state.cursor.stage != ByFilterStage::Write {
        return wait::for_own_writes(turn, job, &mut state.cursor, ByFilterStage::Done).await;
    }
    state.cursor.stage = ByFilterStage::Done;
    Ok(StepResult { error: Some(ByFilterState::interruption()), ..StepResult::default() })
}
