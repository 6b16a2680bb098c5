//! The steps of a committed sync, which deletes the documents that no write has named since it opened.

use penstock_domain::run::{SyncStage, SyncState};
use penstock_store::runs::{Effect, StepResult};
use penstock_wire::JobId;

use super::wait;
use crate::turn_context::{Turn, TurnResult};

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut SyncState,
) -> TurnResult<StepResult> {
    let cursor = &mut state.cursor;
    if cursor.stage != SyncStage::Prune {
        return wait::for_own_writes(turn, job, cursor, SyncStage::Done).await;
    }
    if cursor.at_end {
        cursor.enter_after_passes(SyncStage::Wait);
        return Ok(Effect::FinishSync.into());
    }
    let (runs, index) = (&turn.store().runs, turn.lease.index.id);
    let slice = runs.select_unsynced(index, job, &cursor.after, turn.slice_size()).await?;
    cursor.advance(slice.next_after.as_ref(), slice.selected.len());
    Ok(StepResult::for_each(slice.selected, Effect::DeleteUnsynced))
}
