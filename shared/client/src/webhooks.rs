//! Webhooks and their deliveries. Each call needs an admin key that is not bound to an index.

use penstock_wire::{NewWebhook, Webhooks};
use reqwest::Method;

use crate::{Client, Delivery, EventType, Pages, Result, Webhook, WebhookId, request::idempotent};

impl Client {
    /// Adds a webhook. Only this answer has its `secret`.
    pub async fn create_webhook(&self, url: &str, events: &[EventType]) -> Result<Webhook> {
        let new = NewWebhook { url: url.to_owned(), events: events.to_vec() };
        self.send(idempotent(self.request(Method::POST, &["webhooks"])).json(&new)).await
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        let Webhooks { webhooks } = self.send(self.request(Method::GET, &["webhooks"])).await?;
        Ok(webhooks)
    }

    /// Deletes a webhook. Its pending events are not delivered.
    pub async fn delete_webhook(&self, id: WebhookId) -> Result<()> {
        self.send_removal(self.request(Method::DELETE, &["webhooks", &id.to_string()])).await
    }

    /// Has a webhook called once. The outcome appears among its [deliveries](Self::deliveries).
    pub async fn test_webhook(&self, id: WebhookId) -> Result<Delivery> {
        self.send(self.request(Method::POST, &["webhooks", &id.to_string(), "test"])).await
    }

    /// A webhook's events and what has become of each, newest first.
    pub fn deliveries(&self, id: WebhookId) -> Pages<Delivery> {
        Pages::new(self, self.request(Method::GET, &["webhooks", &id.to_string(), "deliveries"]))
    }
}
