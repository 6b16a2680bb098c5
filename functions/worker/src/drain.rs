//! The loops around turns: up to a deadline for Lambda, and until told to stop for a server.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_store::Result;
use tokio::sync::{Notify, watch};

use crate::Worker;

/// How soon a server finds work that it was not woken for.
const POLL: Duration = Duration::from_millis(100);
const CHORES_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Clone, Copy)]
pub struct Drained {
    pub turns: usize,
    /// It ran out of time, not of work.
    pub more: bool,
}

impl Worker {
    /// Takes turns until nothing is due, starting none that could run past `deadline`.
    pub async fn drain(&self, deadline: Instant) -> Result<Drained> {
        let one_loop = |_| async {
            let mut turns = 0;
            while Instant::now() + self.settings.lease() <= deadline {
                // The claim after a turn also finds what arrived while its lease was held.
                if !self.turn().await? {
                    return Ok(Drained { turns, more: false });
                }
                turns += 1;
            }
            Ok(Drained { turns, more: true })
        };
        // Every loop runs to its end, since a cancelled turn would hold its index until expiry.
        let loops: Vec<Result<_>> =
            join_all((0..self.settings.worker_concurrency).map(one_loop)).await;
        loops.into_iter().try_fold(Drained::default(), |all, one| {
            one.map(|one| Drained { turns: all.turns + one.turns, more: all.more || one.more })
        })
    }

    /// Works until `stop` turns true, and finishes the turns it has started.
    pub async fn run(&self, wake: Arc<Notify>, stop: watch::Receiver<bool>) {
        let loops = (0..self.settings.worker_concurrency).map(|_| {
            let (worker, wake, stop) = (self.clone(), wake.clone(), stop.clone());
            tokio::spawn(async move { worker.keep_turning(&wake, stop).await })
        });
        let loops = join_all(loops);
        tokio::join!(loops, self.keep_tidying(stop));
    }

    async fn keep_turning(&self, wake: &Notify, mut stop: watch::Receiver<bool>) {
        while !*stop.borrow() {
            let pause = match self.turn().await {
                Ok(true) => continue,
                // Between them, the loops look about once every `POLL`.
                Ok(false) => POLL * self.settings.worker_concurrency.into(),
                Err(error) => {
                    tracing::error!(%error, "a turn failed");
                    Duration::from_secs(1)
                }
            };
            tokio::select! {
                () = wake.notified() => {}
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
