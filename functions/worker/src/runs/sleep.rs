//! The steps of a sleep, which takes an index out of Typesense's memory.

use std::time::Duration;

use penstock_domain::{
    collection::Health,
    run::{SleepStage, SleepState},
};
use penstock_store::runs::{Effect, StepResult};
use penstock_wire::{FailureCode, WriteError};

use super::wait;
use crate::{
    collections, rules,
    turn_context::{Turn, TurnError, TurnResult},
};

/// How long the collection outlasts its marking, for a search that has just read its name and waits for
/// its turn at Typesense.
const GRACE: Duration = Duration::from_secs(3);

pub(super) async fn step(turn: Turn<'_>, state: &mut SleepState) -> TurnResult<StepResult> {
    if state.cursor.stage == SleepStage::Mark {
        return mark(turn, state).await;
    }
    // If it has been woken since, the collection has been retired, and is dropped as any other.
    let live = turn.live();
    if live.health == Health::Asleep {
        turn.reach(live).await?;
        collections::update_alias(turn.worker, &turn.lease.index, &live.cluster, turn.deadline)
            .await?;
        turn.typesense(live).drop_collection(live.id, turn.deadline).await?;
    }
    state.cursor.stage = SleepStage::Done;
    Ok(StepResult::default())
}

async fn mark(turn: Turn<'_>, state: &mut SleepState) -> TurnResult<StepResult> {
    let runs = &turn.store().runs;
    let refusal = if state.only_if_idle && !runs.is_idle(turn.lease.index.id).await? {
        WriteError::new(FailureCode::Cancelled, "the index is in use again")
    } else if runs.is_audit_held(turn.live().id).await? {
        let reason =
            "its audit is held, and sleep would remove the documents that only Typesense has";
        WriteError::new(FailureCode::AuditHeld, reason)
    } else if turn.lease.status.building_run().is_some() {
        return Ok(StepResult::pause(wait::POLL_INTERVAL));
    } else if turn.lease.paused_clusters.contains(&turn.live().cluster.id) {
        // It could be neither dropped nor woken there.
        return Err(TurnError::Paused);
    } else {
        rules::adopt_from_live(turn).await?;
        state.cursor.stage = SleepStage::Drop;
        return Ok(StepResult { pause: GRACE, ..Effect::Sleep.into() });
    };
    state.cursor.stage = SleepStage::Done;
    Ok(StepResult { error: Some(refusal), ..StepResult::default() })
}
