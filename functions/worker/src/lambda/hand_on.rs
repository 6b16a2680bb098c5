//! Wakes another worker for what this one leaves: the rest of a load, or a retry that is due soon.

use std::time::{Duration, Instant};

use lambda_runtime::Error;
use penstock_aws::{WakeUp, WakeUpQueue};
use penstock_store::Store;
use tokio::sync::Mutex;

/// Lambda drops a chain of invocations at about 16. The schedule starts a new one each minute.
const MOST_HOPS: u8 = 10;
/// The schedule comes sooner than anything due later than this.
const SCHEDULE: Duration = Duration::from_secs(60);
/// SQS delays by whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

pub struct HandOn {
    queue: WakeUpQueue,
    /// When the last message that this instance sent will be delivered.
    arrival: Mutex<Option<Instant>>,
}

impl HandOn {
    pub fn new(queue: WakeUpQueue) -> Self {
        Self { queue, arrival: Mutex::default() }
    }

    pub async fn what_is_left(
        &self,
        store: &Store,
        hops: u8,
        patience: Duration,
    ) -> Result<(), Error> {
        let Some(due) = store.next_due().await?.filter(|due| *due < SCHEDULE) else {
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
        if arrival.is_some_and(|at| (now + due..now + due + ROUNDING).contains(&at)) {
            return Ok(());
        }
        match self.queue.send(WakeUp { hops: hops + 1 }, delay_seconds, patience).await {
            Ok(()) => *arrival = Some(now + Duration::from_secs(delay_seconds.into())),
            Err(error) => tracing::warn!(%error, "left the remaining work to the schedule"),
        }
        Ok(())
    }
}
