//! Sends a wake-up for the work that an invocation leaves: the rest of a load, or a retry due soon.

use std::time::{Duration, Instant};

use lambda_runtime::Error;
use penstock_aws::{WakeUp, WakeUpQueue};
use penstock_store::Store;
use tokio::sync::Mutex;

/// Lambda drops a chain of invocations at about 16. The schedule starts a new one each minute.
const MOST_HOPS: u8 = 10;
/// Work that is due later than this is left to the next scheduled invocation.
const SCHEDULE_INTERVAL: Duration = Duration::from_secs(60);
/// SQS delays by whole seconds.
const DELAY_PRECISION: Duration = Duration::from_secs(1);

pub struct FollowUp {
    queue: WakeUpQueue,
    /// When the last message that this instance sent will be delivered.
    arrival: Mutex<Option<Instant>>,
}

impl FollowUp {
    pub fn new(queue: WakeUpQueue) -> Self {
        Self { queue, arrival: Mutex::default() }
    }

    /// Sends a wake-up that arrives when the next work is due, unless the schedule comes sooner.
    /// `hops` is how many invocations in a row have led to this one.
    pub async fn send_if_needed(
        &self,
        store: &Store,
        hops: u8,
        timeout: Duration,
    ) -> Result<(), Error> {
        let Some(due) = store.queue.next_due().await?.filter(|due| *due < SCHEDULE_INTERVAL) else {
            return Ok(());
        };
        if hops >= MOST_HOPS {
            tracing::info!(hops, "left the remaining work to the schedule");
            return Ok(());
        }
        let delay_seconds = due.as_secs_f64().ceil() as u16;
        let now = Instant::now();
        let mut arrival = self.arrival.lock().await;
        // While Typesense is down, every write's wake-up would otherwise start a chain of its own.
        if arrival.is_some_and(|at| (now + due..now + due + DELAY_PRECISION).contains(&at)) {
            return Ok(());
        }
        match self.queue.send(WakeUp { hops: hops + 1 }, delay_seconds, timeout).await {
            Ok(()) => *arrival = Some(now + Duration::from_secs(delay_seconds.into())),
            Err(error) => tracing::warn!(%error, "left the remaining work to the schedule"),
        }
        Ok(())
    }
}
