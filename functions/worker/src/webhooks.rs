//! Delivers events to webhooks. Each turn is a task of its own, which holds neither an index nor a connection
//! to PostgreSQL while it waits. So a slow endpoint delays only its own events.

use std::time::Duration;

use futures_util::future::join_all;
use penstock_store::{
    Result,
    webhooks::{Attempt, DueDelivery, WebhookLease},
};
use penstock_webhooks::Message;
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::worker::Worker;

/// Together these stay well within the 1,024 files that a Lambda function may have open.
const WEBHOOKS_AT_ONCE: usize = 64;
const CALLS_A_TURN: usize = 8;
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// What a lease allows for a turn beside its calls.
const TIME_TO_SETTLE: Duration = Duration::from_secs(5);

impl Worker {
    /// The longest that a turn at a webhook takes.
    pub(crate) fn webhook_lease(&self) -> Duration {
        self.webhooks.timeout + TIME_TO_SETTLE
    }

    /// Starts turns for as long as it `may_start` one, and returns how many it has taken. It ends when no
    /// more events are expected, and none is due or on its way.
    pub(crate) async fn deliver_events(
        &self,
        may_start: impl Fn() -> bool,
        no_more_expected: &CancellationToken,
    ) -> Result<usize> {
        let (mut turns, mut taken) = (JoinSet::new(), Ok(0));
        loop {
            let is_last_look = no_more_expected.is_cancelled();
            while let Ok(count) = &mut taken
                && turns.len() < WEBHOOKS_AT_ONCE
                && may_start()
            {
                match self.store.webhooks.claim(self.webhook_lease(), CALLS_A_TURN).await {
                    Ok(Some(lease)) => {
                        *count += 1;
                        turns.spawn(self.clone().webhook_turn(lease));
                    }
                    Ok(None) => break,
                    Err(error) => taken = Err(error),
                }
            }
            if turns.is_empty() && (is_last_look || taken.is_err()) {
                return taken;
            }
            tokio::select! {
                Some(_) = turns.join_next() => {}
                () = no_more_expected.cancelled(), if !is_last_look => {}
                () = tokio::time::sleep(POLL_INTERVAL) => {}
            }
        }
    }

    /// If this fails or its worker dies, the lease expires and the events are sent again.
    async fn webhook_turn(self, lease: WebhookLease) {
        let attempts =
            join_all(lease.deliveries.iter().map(|delivery| self.call(&lease, delivery))).await;
        if let Err(error) = self.store.webhooks.settle(&lease, &attempts).await {
            tracing::error!(webhook_id = %lease.id, %error, "a webhook's calls were not recorded");
        }
    }

    async fn call(&self, lease: &WebhookLease, delivery: &DueDelivery) -> Attempt {
        let WebhookLease { url, secret, .. } = lease;
        let message =
            Message { url, secret, id: delivery.id, body: json!(delivery.event).to_string() };
        match self.webhooks.send(message).await {
            Ok(status) => Attempt { response_status: Some(status), error: None },
            Err(error) => {
                tracing::info!(webhook_id = %lease.id, %error, "a call to a webhook failed");
                Attempt { response_status: error.status(), error: Some(error.to_string()) }
            }
        }
    }
}
