//! The steps of a refresh, which sends the documents that have a newly declared field again.

use penstock_domain::run::{RefreshStage, RefreshState};
use penstock_store::runs::{Effect, StepResult};
use penstock_wire::JobId;

use super::wait;
use crate::turn_context::{Turn, TurnResult};

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut RefreshState,
) -> TurnResult<StepResult> {
    let RefreshState { cursor, fields } = state;
    if cursor.stage != RefreshStage::Refresh {
        return wait::for_own_writes(turn, job, cursor, RefreshStage::Done).await;
    }
    let (runs, index) = (&turn.store().runs, turn.lease.index.id);
    let slice = runs.select_with_fields(index, fields, &cursor.after, turn.slice_size()).await?;
    cursor.advance(slice.next_after.as_ref(), slice.scanned);
    if cursor.at_end {
        cursor.enter_after_passes(RefreshStage::Wait);
    }
    Ok(StepResult::for_each(slice.selected, Effect::Resend))
}
