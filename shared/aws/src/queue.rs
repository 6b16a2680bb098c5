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

/// The longest that sending a wake-up may delay the response to a write.
const SQS_SEND_TIMEOUT: Duration = Duration::from_millis(250);
/// After this many failures in a row, no wake-up is sent for a while. The schedule finds the work.
const BREAKER_THRESHOLD: u32 = 2;
const BREAKER_COOLDOWN: Duration = Duration::from_secs(10);

/// The body of an SQS message. It names no work, since the worker finds that in the outbox.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct WakeUp {
    /// How many invocations in a row have sent a wake-up for work that they left unfinished.
    pub hops: u8,
}

/// The SQS queue that invokes the worker. With no URL, as in `cargo lambda watch`, it is a no-op.
pub struct WakeUpQueue {
    destination: Option<(aws_sdk_sqs::Client, String)>,
    breaker: Mutex<CircuitBreaker>,
}

#[derive(Default)]
struct CircuitBreaker {
    failures: u32,
    open_until: Option<Instant>,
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
        timeout: Duration,
    ) -> Result<(), Error> {
        let Some((client, url)) = &self.destination else { return Ok(()) };
        let message = (client.send_message().queue_url(url))
            .message_body(json!(wake_up).to_string())
            .delay_seconds(delay_seconds.into());
        match tokio::time::timeout(timeout, message.send()).await {
            Ok(sent) => sent.map(drop).map_err(|error| Error::Send(error_chain(&error))),
            Err(_) => Err(Error::Send(format!("no answer in {} ms", timeout.as_millis()))),
        }
    }

    fn breaker(&self) -> MutexGuard<'_, CircuitBreaker> {
        self.breaker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Wake for WakeUpQueue {
    /// Waits for the send, since Lambda freezes any task that still runs after the response.
    async fn wake(&self) {
        if self.breaker().open_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        let sent = self.send(WakeUp { hops: 0 }, 0, SQS_SEND_TIMEOUT).await;
        let mut breaker = self.breaker();
        match sent {
            Ok(()) => *breaker = CircuitBreaker::default(),
            Err(error) => {
                breaker.failures = breaker.failures.saturating_add(1);
                breaker.open_until = (breaker.failures >= BREAKER_THRESHOLD)
                    .then(|| Instant::now() + BREAKER_COOLDOWN);
                tracing::warn!(%error, failures = breaker.failures, "a wake-up was not sent");
            }
        }
    }
}
