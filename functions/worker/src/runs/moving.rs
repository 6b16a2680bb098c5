//! What a reindex does differently as part of a move: it is paced, and switches together with the rest of
//! its organization.

use std::time::Duration;

use penstock_domain::{
    cluster::MoveState,
    collection::Health,
    run::{Purpose, ReindexStage, ReindexState},
};
use penstock_wire::ClusterId;

use crate::turn_context::{Turn, TurnResult};

/// The most documents in one of a move's imports. A search on the target may wait behind one.
const BATCH_SIZE: usize = 250;
/// A run that stands by with nothing to send waits this long for each run of its move, within the bounds
/// below. So an organization with thousands of indexes does not keep the workers busy.
const STANDBY_PAUSE_FOR_EACH_RUN: Duration = Duration::from_millis(50);
const STANDBY_PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(30));

/// What its move, if it has one, lets a build do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clearance {
    /// Build at full speed, and switch when done.
    Free,
    /// Build gently, and then stand by, looking again after this long.
    Paced { standby_pause: Duration },
    /// Give the build up, for this reason.
    Withdrawn(&'static str),
}

impl Clearance {
    pub async fn of(
        turn: Turn<'_>,
        state: &mut ReindexState,
        target: ClusterId,
    ) -> TurnResult<Self> {
        let Purpose::Move(id) = state.purpose else { return Ok(Self::Free) };
        let called_off = Self::Withdrawn("the organization's move has been called off");
        let Some(status) = turn.store().clusters.move_status(id).await? else {
            return Ok(called_off);
        };
        Ok(match status.state {
            MoveState::Failed | MoveState::Cancelled => called_off,
            // Such an index needs a rebuild that waits for nothing. This build serves as that only if the source
            // will not do, since the index would switch without the rest of its organization.
            _ if matches!(turn.live().health, Health::Lost | Health::Flawed | Health::Asleep) => {
                if turn.store().runs.cluster_for_build(turn.lease.index.id).await? != target {
                    return Ok(Self::Withdrawn("it gave way to a rebuild"));
                }
                state.force = true;
                Self::Free
            }
            MoveState::Copying => {
                let pause = STANDBY_PAUSE_FOR_EACH_RUN * status.runs as u32;
                Self::Paced { standby_pause: pause.clamp(STANDBY_PAUSES.0, STANDBY_PAUSES.1) }
            }
            MoveState::Switching | MoveState::Complete => {
                // The others have switched. A document that is rejected this late is listed as a failure.
                state.force |= state.cursor.stage == ReindexStage::Standby;
                Self::Free
            }
        })
    }

    /// The most documents to copy at once.
    pub fn batch_size(self) -> usize {
        if self == Self::Free { usize::MAX } else { BATCH_SIZE }
    }

    /// How long to rest after a step that took this long. Catching up has no rest, since it has to gain on
    /// the index's writes, and nor has an index whose cluster is down, since no one can search it meanwhile.
    pub fn rest_after(self, turn: Turn<'_>, stage: ReindexStage, work: Duration) -> Duration {
        use ReindexStage::{Compare, Copy, Sweep};
        let is_paced = self != Self::Free && !turn.lease.status.cluster_is_down;
        if is_paced && matches!(stage, Copy | Compare | Sweep) { work } else { Duration::ZERO }
    }
}
