//! The loops of a long-running process: they take turns and do the maintenance until they are stopped.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::worker::{Work, Worker};

/// How soon the process finds writes that it was not woken for.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How soon it finds texts. Most are queued by this process, which wakes a loop itself.
const TEXT_POLL_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(60);

impl Worker {
    /// Works until `stop` is cancelled, and then finishes the turns that it has started.
    pub async fn run(&self, wake: Arc<Notify>, stop: CancellationToken) {
        let count = u32::from(self.settings.worker_concurrency);
        let mut loops = JoinSet::new();
        for n in 1..=count {
            // Together, the loops of each kind look for work about once in their poll interval.
            for (work, idle) in
                [(Work::Indexes, POLL_INTERVAL * count), (Work::Texts, TEXT_POLL_INTERVAL * n * n)]
            {
                let (worker, wake, stop) = (self.clone(), wake.clone(), stop.clone());
                loops.spawn(async move { worker.take_turns(work, idle, &wake, &stop).await });
            }
        }
        stop.run_until_cancelled(self.maintain_for_ever()).await;
        while loops.join_next().await.is_some() {}
    }

    async fn take_turns(
        &self,
        work: Work,
        idle: Duration,
        wake: &Notify,
        stop: &CancellationToken,
    ) {
        let new_work = match work {
            Work::Indexes => wake,
            Work::Texts => &self.texts_queued,
        };
        while !stop.is_cancelled() {
            let pause = match self.turn_at(work).await {
                Ok(true) => {
                    // New vectors let waiting writes go on.
                    if let Work::Texts = work {
                        wake.notify_one();
                    }
                    continue;
                }
                Ok(false) => idle,
                Err(error) => {
                    tracing::error!(%error, "a turn failed");
                    PAUSE_AFTER_ERROR
                }
            };
            stop.run_until_cancelled(tokio::time::timeout(pause, new_work.notified())).await;
        }
    }

    async fn maintain_for_ever(&self) {
        let interval =
            MAINTENANCE_INTERVAL.min(self.settings.retention).min(self.settings.audit_interval);
        loop {
            if let Err(error) = self.maintain(Instant::now() + interval).await {
                tracing::error!(%error, "the maintenance failed");
            }
            tokio::time::sleep(interval).await;
        }
    }
}
