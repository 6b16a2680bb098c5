//! The loop of a Lambda invocation: it takes turns until nothing is due or its time is up.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt,
    future::{FusedFuture, join_all},
};
use penstock_store::Result;
use tokio_util::sync::CancellationToken;

use crate::worker::{Work, Worker};

/// How often the loops for indexes look for work again while texts are being embedded, a webhook is being
/// called, or a move rests.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const STALL_POLL_INTERVAL: Duration = Duration::from_millis(400);

/// What a drain has done.
#[derive(Debug, Default, Clone, Copy)]
pub struct Drained {
    pub turns: usize,
    /// It ran out of time before it ran out of work.
    pub more: bool,
}

fn sum(one: Result<Drained>, other: Result<Drained>) -> Result<Drained> {
    let (one, other) = (one?, other?);
    Ok(Drained { turns: one.turns + other.turns, more: one.more || other.more })
}

impl Worker {
    /// Takes turns until nothing is due and no move is resting, starting none that could run past `deadline`.
    pub async fn drain(&self, deadline: Instant) -> Result<Drained> {
        let [indexed, delivered, done] = std::array::from_fn(|_| CancellationToken::new());
        let usual = async {
            let mut all = self.drain_indexes_and_texts(deadline).await;
            indexed.cancel();
            // An invocation that waits for an endpoint must not keep new writes waiting.
            while all.is_ok()
                && delivered.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await.is_some()
            {
                all = sum(all, self.drain_indexes_and_texts(deadline).await);
            }
            done.cancel();
            all
        };
        let has_time = || Instant::now() + self.webhook_lease() <= deadline;
        let events = self.deliver_events(has_time, &indexed).inspect(|_| delivered.cancel());
        let (usual, around_stalls, events) =
            tokio::join!(usual, self.drain_around_stalls(deadline, &done), events);
        sum(sum(usual, around_stalls), events.map(|turns| Drained { turns, more: false }))
    }

    /// Serves the other clusters whenever a turn has stalled, until the rest of the drain is `done`.
    async fn drain_around_stalls(
        &self,
        deadline: Instant,
        done: &CancellationToken,
    ) -> Result<Drained> {
        let mut turns = 0;
        while done.run_until_cancelled(tokio::time::sleep(STALL_POLL_INTERVAL)).await.is_some() {
            turns += self.drain_kind(Work::AroundStalls, deadline).await?.turns;
        }
        Ok(Drained { turns, more: false })
    }

    async fn drain_indexes_and_texts(&self, deadline: Instant) -> Result<Drained> {
        let start = |work| self.drain_kind(work, deadline).fuse();
        let (mut indexes, mut texts) = (pin!(start(Work::Indexes)), pin!(start(Work::Texts)));
        let (mut all, mut look_again) = (Ok(Drained::default()), false);
        // Each kind makes work for the other, so each is restarted when the other may have. Neither
        // is dropped while it runs, since a cancelled turn would hold its lease until that expires.
        while !(indexes.is_terminated() && texts.is_terminated()) {
            tokio::select! {
                drained = &mut indexes => all = sum(all, drained),
                drained = &mut texts => {
                    look_again |= drained.as_ref().is_ok_and(|drained| drained.turns > 0);
                    all = sum(all, drained);
                }
                () = tokio::time::sleep(POLL_INTERVAL) => look_again |= !texts.is_terminated(),
            }
            if texts.is_terminated() && self.texts_queued.notified().now_or_never().is_some() {
                texts.set(start(Work::Texts));
            }
            if indexes.is_terminated() && all.is_ok() && std::mem::take(&mut look_again) {
                indexes.set(start(Work::Indexes));
            }
        }
        all
    }

    async fn drain_kind(&self, work: Work, deadline: Instant) -> Result<Drained> {
        let has_time = || Instant::now() + self.settings.lease() <= deadline;
        // Mostly there are no texts, and one claim finds that out for all the loops.
        let try_one_first = matches!(work, Work::Texts) && has_time();
        if try_one_first && !self.embed_turn().await? {
            return Ok(Drained::default());
        }
        let one_loop = |_| async {
            let mut turns = 0;
            while has_time() {
                let looked_at = Instant::now();
                // The claim after a turn also finds what arrived while its lease was held.
                if self.turn_at(work).await? {
                    turns += 1;
                } else if let Some(rest) = self.rest_left(work, looked_at) {
                    tokio::time::sleep(rest.min(POLL_INTERVAL)).await;
                } else {
                    return Ok(Drained { turns, more: false });
                }
            }
            Ok(Drained { turns, more: true })
        };
        let loops = join_all((0..self.settings.worker_concurrency).map(one_loop)).await;
        let first = Drained { turns: try_one_first.into(), more: false };
        loops.into_iter().try_fold(first, |all, one| sum(Ok(all), one))
    }
}
