//! The loops around turns: up to a deadline for Lambda, and until told to stop for a server.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt,
    future::{FusedFuture, join_all},
};
use penstock_store::Result;
use tokio::sync::{Notify, watch};

use crate::Worker;

/// How soon a server finds work that it was not woken for.
const POLL: Duration = Duration::from_millis(100);
/// The same for texts. Most are queued by this process, which wakes a loop itself.
const TEXT_POLL: Duration = Duration::from_secs(1);
const CHORES_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Clone, Copy)]
pub struct Drained {
    pub turns: usize,
    /// It ran out of time, not of work.
    pub more: bool,
}

/// Each has loops of its own, so that a provider that hangs keeps no write from its turn.
#[derive(Clone, Copy)]
enum Work {
    Indexes,
    Texts,
}

fn together(one: Result<Drained>, other: Result<Drained>) -> Result<Drained> {
    let (one, other) = (one?, other?);
    Ok(Drained { turns: one.turns + other.turns, more: one.more || other.more })
}

impl Worker {
    /// Takes turns until nothing is due, starting none that could run past `deadline`.
    pub async fn drain(&self, deadline: Instant) -> Result<Drained> {
        let start = |work| self.drain_all(work, deadline).fuse();
        let (mut indexes, mut texts) = (pin!(start(Work::Indexes)), pin!(start(Work::Texts)));
        let (mut all, mut look_again) = (Ok(Drained::default()), false);
        // Each kind makes work for the other. Neither is dropped, since a cancelled turn would hold
        // its lease until expiry.
        while !(indexes.is_terminated() && texts.is_terminated()) {
            tokio::select! {
                drained = &mut indexes => all = together(all, drained),
                drained = &mut texts => {
                    look_again |= drained.as_ref().is_ok_and(|drained| drained.turns > 0);
                    all = together(all, drained);
                }
                () = tokio::time::sleep(POLL) => look_again |= !texts.is_terminated(),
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

    async fn drain_all(&self, work: Work, deadline: Instant) -> Result<Drained> {
        let has_time = || Instant::now() + self.settings.lease() <= deadline;
        // Mostly there are no texts, and one look tells that.
        let first = matches!(work, Work::Texts) && has_time();
        if first && !self.embed_turn().await? {
            return Ok(Drained::default());
        }
        let one_loop = |_| async {
            let mut turns = 0;
            while has_time() {
                // The claim after a turn also finds what arrived while its lease was held.
                if !self.turn_at(work).await? {
                    return Ok(Drained { turns, more: false });
                }
                turns += 1;
            }
            Ok(Drained { turns, more: true })
        };
        let loops = join_all((0..self.settings.worker_concurrency).map(one_loop)).await;
        let before = Drained { turns: first.into(), more: false };
        loops.into_iter().try_fold(before, |all, one| together(Ok(all), one))
    }

    async fn turn_at(&self, work: Work) -> Result<bool> {
        match work {
            Work::Indexes => self.take_turn(true).await,
            Work::Texts => self.embed_turn().await,
        }
    }

    /// Works until `stop` turns true, and finishes the turns it has started.
    pub async fn run(&self, wake: Arc<Notify>, stop: watch::Receiver<bool>) {
        let count = u32::from(self.settings.worker_concurrency);
        // Between them, the loops for indexes look about once every `POLL`.
        let idle = |n| [(Work::Indexes, POLL * count), (Work::Texts, TEXT_POLL * n * n)];
        let loops = (1..=count).flat_map(idle).map(|(work, idle)| {
            let (worker, wake, stop) = (self.clone(), wake.clone(), stop.clone());
            tokio::spawn(async move { worker.keep_turning(work, idle, &wake, stop).await })
        });
        let loops = join_all(loops);
        tokio::join!(loops, self.keep_tidying(stop));
    }

    async fn keep_turning(
        &self,
        work: Work,
        idle: Duration,
        wake: &Notify,
        mut stop: watch::Receiver<bool>,
    ) {
        let bell = match work {
            Work::Indexes => wake,
            Work::Texts => &self.texts_queued,
        };
        while !*stop.borrow() {
            let pause = match self.turn_at(work).await {
                Ok(true) => {
                    if let Work::Texts = work {
                        wake.notify_one();
                    }
                    continue;
                }
                Ok(false) => idle,
                Err(error) => {
                    tracing::error!(%error, "a turn failed");
                    Duration::from_secs(1)
                }
            };
            tokio::select! {
                () = bell.notified() => {}
                () = tokio::time::sleep(pause) => {}
                _ = stop.wait_for(|stop| *stop) => return,
            }
        }
    }

    async fn keep_tidying(&self, mut stop: watch::Receiver<bool>) {
        let every = CHORES_EVERY.min(self.settings.retention).min(self.settings.audit_interval);
        let chores = async {
            loop {
                if let Err(error) = self.tidy(Instant::now() + every).await {
                    tracing::error!(%error, "the chores failed");
                }
                tokio::time::sleep(every).await;
            }
        };
        tokio::select! {
            () = chores => {}
            _ = stop.wait_for(|stop| *stop) => {}
        }
    }
}
