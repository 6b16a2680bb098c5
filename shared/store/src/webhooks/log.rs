//! The log of a webhook's deliveries, and the test call that adds to it.

use chrono::{DateTime, Utc};
use penstock_wire::{Delivery, DeliveryId, Event, Status, WebhookId};

use super::Webhooks;
use crate::{
    db::{One, decode_fields, result_row, statements},
    error::Result,
};

/// A delivery, with the number that orders it in its webhook's log.
pub struct LoggedDelivery {
    pub number: i64,
    pub delivery: Delivery,
}

decode_fields!(Event { event_type, timestamp: created_at, data });

result_row! {
    struct DeliveryRow {
        id: DeliveryId,
        number: i64,
        event: Event,
        due_at: Option<DateTime<Utc>>,
        attempts: i32,
        last_attempt_at: Option<DateTime<Utc>>,
        response_status: Option<i32>,
        error: Option<String>,
    }
}

statements! {
    fn list(webhook: WebhookId, from: i64, limit: usize) -> Vec<DeliveryRow> =
        "SELECT * FROM deliveries WHERE webhook_id = {webhook} AND number <= {from} ORDER BY number DESC LIMIT {limit}";

    /// Also makes tests of one webhook take turns.
    fn end_backoff(webhook: WebhookId) =
        "UPDATE webhooks SET available_at = CASE WHEN token IS NULL THEN clock() ELSE available_at END WHERE id = {webhook}";

    /// A test goes before all other events. If one is waiting already, this returns that one.
    fn queue_test(webhook: WebhookId) -> One<DeliveryRow> = "
        WITH waiting AS (
            SELECT * FROM deliveries WHERE webhook_id = {webhook} AND due_at = 'epoch' LIMIT 1
        ), new AS (
            INSERT INTO deliveries (webhook_id, event_type, data, due_at)
            SELECT {webhook}, 'webhook.test', jsonb_build_object('webhookId', shown_id('hook', {webhook}))::text, 'epoch'
            WHERE NOT EXISTS (SELECT FROM waiting) RETURNING *
        )
        SELECT * FROM waiting UNION ALL SELECT * FROM new";
}

impl Webhooks {
    /// A page of a webhook's deliveries, newest first, starting at a number.
    pub async fn deliveries(
        &self,
        webhook: WebhookId,
        from: Option<i64>,
        limit: usize,
    ) -> Result<Vec<LoggedDelivery>> {
        let rows = self.db.transact(list(webhook, from.unwrap_or(i64::MAX), limit)).await?;
        Ok(rows
            .into_iter()
            .map(|row| LoggedDelivery { number: row.number, delivery: row.into() })
            .collect())
    }

    /// Has a worker call a webhook once, as soon as it can.
    pub async fn test(&self, webhook: WebhookId) -> Result<Delivery> {
        Ok(self.db.transact((end_backoff(webhook), queue_test(webhook))).await?.1.into())
    }
}

impl From<DeliveryRow> for Delivery {
    fn from(row: DeliveryRow) -> Self {
        let DeliveryRow {
            id,
            event,
            due_at,
            attempts,
            last_attempt_at,
            response_status,
            error,
            ..
        } = row;
        let status = match (due_at, &error) {
            (Some(_), _) => Status::Pending,
            (None, Some(_)) => Status::Failed,
            (None, None) => Status::Complete,
        };
        let next_attempt_at = due_at.map(|due_at| due_at.max(event.timestamp));
        Self {
            id,
            event,
            status,
            attempts,
            last_attempt_at,
            response_status,
            error,
            next_attempt_at,
        }
    }
}
