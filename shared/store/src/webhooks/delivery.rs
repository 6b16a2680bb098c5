//! Claims a webhook that has deliveries due, and records what became of the calls.

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_domain::retry;
use penstock_wire::{DeliveryId, Event, EventType, WebhookId};
use secrecy::SecretString;
use uuid::Uuid;

use super::Webhooks;
use crate::{
    db::{input_row, result_row, statements},
    error::Result,
};

/// The sole right to call one webhook, until it is released or expires.
pub struct WebhookLease {
    pub id: WebhookId,
    /// Many endpoints have a secret in their URL.
    pub url: SecretString,
    pub secret: SecretString,
    pub deliveries: Vec<DueDelivery>,
    /// The time of the claim.
    pub now: DateTime<Utc>,
    failures: i32,
    token: Uuid,
}

result_row! {
    pub struct DueDelivery { pub id: DeliveryId, pub event: Event, number: i64, attempts: i32 }
}

/// What became of one call.
#[derive(Debug)]
pub struct Attempt {
    pub response_status: Option<u16>,
    /// `None` if the event was delivered.
    pub error: Option<String>,
}

result_row! {
    struct ClaimRow {
        webhook_id: WebhookId,
        url: String,
        secret: String,
        failures: i32,
        now: DateTime<Utc>,
        delivery: Option<DueDelivery>,
    }
}

input_row! {
    struct Outcome<'a> {
        number: i64,
        response_status: Option<i32>,
        error: Option<&'a str>,
        /// `None` if there is to be no further attempt.
        pause: Option<Duration>,
    }
}

statements! {
    /// The organization that has waited longest for a turn goes first. An endpoint that is failing gets one call.
    fn claim(token: Uuid, duration: Duration, most: usize) -> Vec<ClaimRow> = "
        WITH claimed AS (
            UPDATE webhooks SET token = {token}, last_turn_at = clock(), available_at = clock() + {duration} WHERE id = (
                SELECT id FROM webhooks w
                WHERE id = ANY (ARRAY(SELECT id FROM webhooks_with_work() WHERE claimable_at <= clock()))
                  AND available_at <= clock()
                ORDER BY (SELECT max(last_turn_at) FROM webhooks WHERE organization_id = w.organization_id), last_turn_at
                LIMIT 1 FOR UPDATE SKIP LOCKED)
            RETURNING id AS webhook_id, url, secret, failures
        )
        SELECT claimed.*, clock() AS now, d.id, d.number, d.event_type, d.created_at, d.data, d.attempts
        FROM claimed LEFT JOIN LATERAL (
            SELECT * FROM deliveries WHERE webhook_id = claimed.webhook_id AND due_at <= clock()
            ORDER BY due_at LIMIT CASE WHEN failures > 0 THEN 1 ELSE {most} END
        ) d ON true";

    fn record(webhook: WebhookId, at: DateTime<Utc>, outcomes: Vec<Outcome>) = "
        UPDATE deliveries d SET attempts = attempts + 1, last_attempt_at = {at}, due_at = clock() + pause,
                                response_status = outcomes.response_status, error = outcomes.error
        FROM {outcomes} WHERE webhook_id = {webhook} AND d.number = outcomes.number AND due_at IS NOT NULL";

    fn release(webhook: WebhookId, token: Uuid, failures: i32, pause: Duration, error: Option<&str>) = "
        UPDATE webhooks SET token = NULL, failures = {failures}, available_at = clock() + {pause}, last_error = {error}
        WHERE id = {webhook} AND token = {token}";
}

impl Webhooks {
    /// Leases the webhook whose turn it is, with up to `most` of its due deliveries.
    pub async fn claim(&self, duration: Duration, most: usize) -> Result<Option<WebhookLease>> {
        let token = Uuid::now_v7();
        let mut rows = self.db.transact(claim(token, duration, most)).await?;
        let deliveries = rows.iter_mut().filter_map(|row| row.delivery.take()).collect();
        Ok(rows.pop().map(|ClaimRow { webhook_id: id, url, secret, failures, now, .. }| {
            WebhookLease {
                id,
                url: url.into(),
                secret: secret.into(),
                deliveries,
                now,
                failures,
                token,
            }
        }))
    }

    /// Records an attempt for each of a lease's deliveries, in order, and gives the lease back.
    pub async fn settle(&self, lease: &WebhookLease, attempts: &[Attempt]) -> Result<()> {
        let outcomes = lease.deliveries.iter().zip(attempts).map(|(delivery, attempt)| {
            let is_retried =
                attempt.error.is_some() && delivery.event.event_type != EventType::WebhookTest;
            Outcome {
                number: delivery.number,
                response_status: attempt.response_status.map(i32::from),
                error: attempt.error.as_deref(),
                pause: is_retried.then(|| retry::delivery_backoff(delivery.attempts + 1)),
            }
        });
        let error = attempts.iter().find_map(|attempt| attempt.error.as_deref());
        let is_down = error.is_some() && attempts.iter().all(|attempt| attempt.error.is_some());
        let failures = if is_down { lease.failures.saturating_add(1) } else { 0 };
        let pause = if is_down { retry::endpoint_backoff(failures) } else { Duration::ZERO };
        let release = release(lease.id, lease.token, failures, pause, error);
        self.db.transact(vec![release, record(lease.id, lease.now, outcomes.collect())]).await
    }
}
