//! The loops of a long-running process: they take turns and do the maintenance until they are stopped.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_runtime::task::catch_panic;
use penstock_store::Result;
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    settings::WorkerSettings,
    worker::{Work, Worker},
};

/// How soon the process finds writes that it was not woken for.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How soon it finds texts. Most are queued by this process, which wakes a loop itself.
const TEXT_POLL_INTERVAL: Duration = Duration::from_secs(1);
const SLEEP_POLL_INTERVAL: Duration = Duration::from_secs(3);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(60);

impl Worker {
    /// Works until `stop` is cancelled, and then finishes the turns that it has started.
    pub async fn run(&self, wake: Arc<Notify>, stop: CancellationToken) {
        let count = u32::from(self.settings.worker_concurrency);
        let mut loops = JoinSet::new();
        for n in 1..=count {
            // Together, the loops of each kind look for work about once in their poll interval.
            for (work, idle) in [
                (Work::Indexes, POLL_INTERVAL * count),
                (Work::AroundStalls, POLL_INTERVAL * count),
                (Work::Texts, TEXT_POLL_INTERVAL * n * n),
            ] {
                let (worker, wake, stop) = (self.clone(), wake.clone(), stop.clone());
                loops.spawn(async move { worker.take_turns(work, idle, &wake, &stop).await });
            }
        }
        loops.spawn(self.clone().deliver_events_until(stop.clone()));
        let upkeep = async { tokio::join!(self.maintain_for_ever(), self.start_sleeps_for_ever()) };
        stop.run_until_cancelled(upkeep).await;
        while loops.join_next().await.is_some() {}
    }

    async fn take_turns(
        &self,
        work: Work,
        idle: Duration,
        wake: &Notify,
        stop: &CancellationToken,
    ) {
        // A spare loop that took a wake-up would keep it from a loop that can use it.
        let never = Notify::new();
        let new_work = match work {
            Work::Indexes => wake,
            Work::AroundStalls => &never,
            Work::Texts => &self.texts_queued,
        };
        while !stop.is_cancelled() {
            let looked_at = Instant::now();
            let pause = match survive("a turn failed", self.turn_at(work)).await {
                Some(true) => {
                    // New vectors let waiting writes go on.
                    if let Work::Texts = work {
                        wake.notify_one();
                    }
                    continue;
                }
                Some(false) => self.rest_left(work, looked_at).unwrap_or(idle).min(idle),
                None => PAUSE_AFTER_ERROR,
            };
            stop.run_until_cancelled(tokio::time::timeout(pause, new_work.notified())).await;
        }
    }

    async fn deliver_events_until(self, stop: CancellationToken) {
        while !stop.is_cancelled() {
            survive("the webhooks failed", self.deliver_events(|| !stop.is_cancelled(), &stop))
                .await;
            stop.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_ERROR)).await;
        }
    }

    async fn maintain_for_ever(&self) {
        let WorkerSettings { retention, audit_interval, behind_after, .. } = self.settings;
        let interval = MAINTENANCE_INTERVAL.min(retention).min(audit_interval).min(behind_after);
        loop {
            survive("the maintenance failed", self.maintain(Instant::now() + interval)).await;
            tokio::time::sleep(interval).await;
        }
    }

    /// Looks for idle indexes between maintenances, if a plan's time is shorter than their interval.
    async fn start_sleeps_for_ever(&self) {
        let maintenance = &self.store.maintenance;
        loop {
            tokio::time::sleep(SLEEP_POLL_INTERVAL).await;
            let start = async {
                if maintenance
                    .shortest_sleep_after()
                    .await?
                    .is_some_and(|time| time < MAINTENANCE_INTERVAL)
                {
                    maintenance.start_due_sleeps().await?;
                }
                Ok(())
            };
            survive("the maintenance failed", start).await;
        }
    }
}

/// Logs the `failure` if some work fails or panics, so that its loop can go on. A lease that it held is
/// left to expire, as if the worker had died.
async fn survive<T>(failure: &str, work: impl Future<Output = Result<T>>) -> Option<T> {
    match catch_panic(work).await {
        Some(Ok(outcome)) => return Some(outcome),
        Some(Err(error)) => tracing::error!(%error, "{failure}"),
        None => tracing::error!(error = "it panicked", "{failure}"),
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_ends_only_the_work_that_it_is_in() {
        let work = async |number: u8| match number {
            0 => panic!("on purpose"),
            _ => Ok(number),
        };
        assert_eq!([survive("", work(0)).await, survive("", work(1)).await], [None, Some(1)]);
    }
}
