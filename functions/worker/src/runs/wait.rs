//! How a run waits for something outside it.

use std::time::Duration;

use penstock_domain::run::{Cursor, Stage};
use penstock_store::runs::StepResult;
use penstock_wire::JobId;

use crate::turn_context::{Turn, TurnResult};

/// How often a run looks again at what it is waiting for.
pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The step of every run's last stage: it enters `done` once none of the run's writes is pending.
pub(super) async fn for_own_writes<S: Stage>(
    turn: Turn<'_>,
    job: JobId,
    cursor: &mut Cursor<S>,
    done: S,
) -> TurnResult<StepResult> {
    if turn.store().runs.has_pending_writes(job).await? {
        return Ok(StepResult::pause(POLL_INTERVAL));
    }
    cursor.enter_after_passes(done);
    Ok(StepResult::default())
}
