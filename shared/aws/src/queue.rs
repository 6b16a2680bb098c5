//! Wake-ups through SQS.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use penstock_runtime::{error_chain, wake::Wake};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Error, clients};

/// The most that a wake-up may add to a write.
const PATIENCE: Duration = Duration::from_millis(250);
/// After this many failures in a row, writes send nothing for `REST`, and rely on the schedule.
const FAILURES: u32 = 2;
const REST: Duration = Duration::from_secs(10);

/// A message's body. It names no work, since the outbox is the record.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct WakeUp {
    /// How many workers in a row have handed work on.
    pub hops: u8,
}

/// Without a URL it sends nothing, as under `cargo lambda watch`.
pub struct WakeUpQueue {
    destination: Option<(aws_sdk_sqs::Client, String)>,
    breaker: Mutex<Breaker>,
}

#[derive(Default)]
struct Breaker {
    failures: u32,
    rest_until: Option<Instant>,
}

impl WakeUpQueue {
    pub(crate) fn new(url: Option<String>) -> Result<Self, Error> {
        let destination = url.map(|url| clients::sqs().map(|client| (client, url))).transpose()?;
        Ok(Self { destination, breaker: Mutex::default() })
    }

    pub async fn send(
        &self,
        wake_up: WakeUp,
        delay_seconds: u16,
        patience: Duration,
    ) -> Result<(), Error> {
        let Some((client, url)) = &self.destination else { return Ok(()) };
        let message = (client.send_message().queue_url(url))
            .message_body(json!(wake_up).to_string())
            .delay_seconds(delay_seconds.into());
        match tokio::time::timeout(patience, message.send()).await {
            Ok(sent) => sent.map(drop).map_err(|error| Error::Send(error_chain(&error))),
            Err(_) => Err(Error::Send(format!("no answer in {} ms", patience.as_millis()))),
        }
    }

    fn breaker(&self) -> MutexGuard<'_, Breaker> {
        self.breaker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Wake for WakeUpQueue {
    /// Waits for the send, because Lambda freezes whatever is left running after an answer.
    async fn wake(&self) {
        if self.breaker().rest_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        let sent = self.send(WakeUp { hops: 0 }, 0, PATIENCE).await;
        let mut breaker = self.breaker();
        match sent {
            Ok(()) => *breaker = Breaker::default(),
            Err(error) => {
                breaker.failures = breaker.failures.saturating_add(1);
                breaker.rest_until = (breaker.failures >= FAILURES).then(|| Instant::now() + REST);
                tracing::warn!(%error, failures = breaker.failures, "a wake-up was not sent");
            }
        }
    }
}
