//! Which clusters are holding up this worker's turns.
//!
//! A cluster that hangs would take every loop, one after another, and keep each until its timeout. So
//! spare loops serve the other clusters meanwhile.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use penstock_runtime::lock;
use penstock_wire::ClusterId;

/// A turn that has lasted this long counts as stalled.
const STALL_TIME: Duration = Duration::from_millis(500);

/// The turns under way, each with its cluster and its start.
#[derive(Default)]
pub(crate) struct Stalls(Mutex<Vec<(ClusterId, Instant)>>);

/// A turn that is watched until this is dropped.
pub(crate) struct Watched<'a>(&'a Stalls, (ClusterId, Instant));

impl Stalls {
    pub fn watch(&self, cluster: ClusterId, started: Instant) -> Watched<'_> {
        lock(&self.0).push((cluster, started));
        Watched(self, (cluster, started))
    }

    /// The clusters on which a turn has stalled.
    pub fn clusters(&self, now: Instant) -> Vec<ClusterId> {
        let turns = lock(&self.0);
        let stalled = turns.iter().filter(|(_, started)| *started + STALL_TIME <= now);
        stalled.map(|(cluster, _)| *cluster).collect()
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        let Self(Stalls(turns), own) = self;
        let mut turns = lock(turns);
        if let Some(place) = turns.iter().position(|turn| turn == own) {
            turns.swap_remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_stalled_from_when_a_turn_is_slow_until_that_ends() {
        let (stalls, start) = (Stalls::default(), Instant::now());
        let (slow, quick) = (ClusterId::generate(), ClusterId::generate());
        let (slow_turn, twin) = (stalls.watch(slow, start), stalls.watch(slow, start));
        let _quick_turn = stalls.watch(quick, start + STALL_TIME);
        assert_eq!(stalls.clusters(start), []);
        drop(twin);
        assert_eq!(stalls.clusters(start + STALL_TIME), [slow]);
        drop(slow_turn);
        assert_eq!(stalls.clusters(start + STALL_TIME), []);
    }
}
