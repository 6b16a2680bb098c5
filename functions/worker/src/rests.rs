//! Notes the rests that pace a move, so that this process's loops are there when one ends.
//!
//! A rest lasts some tens of milliseconds. Left to the usual polling it would last several times as long, and
//! on Lambda each one would end the invocation.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use penstock_runtime::lock;

/// The end of the latest rest.
#[derive(Default)]
pub(crate) struct Rests(Mutex<Option<Instant>>);

impl Rests {
    pub fn note(&self, end: Instant) {
        let mut latest = lock(&self.0);
        *latest = Some(end).max(*latest);
    }

    /// How much of a rest is left, if one was still going on when a loop last looked for work.
    pub fn time_left(&self, looked_at: Instant, now: Instant) -> Option<Duration> {
        lock(&self.0).filter(|end| *end > looked_at).map(|end| end.saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_looks_again_until_it_has_looked_after_the_last_rest() {
        let (rests, start) = (Rests::default(), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        assert_eq!(rests.time_left(at(0), at(1)), None);
        rests.note(at(50));
        rests.note(at(30));
        assert_eq!(rests.time_left(at(9), at(10)), Some(Duration::from_millis(40)));
        assert_eq!(rests.time_left(at(49), at(51)), Some(Duration::ZERO));
        assert_eq!(rests.time_left(at(51), at(52)), None);
    }
}
