//! Webhooks: the endpoints that an organization has called when something happens.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    ids::{DeliveryId, WebhookId},
    jobs::Status,
};

/// The kinds of event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum EventType {
    #[serde(rename = "job.completed")]
    JobCompleted,
    #[serde(rename = "job.failed")]
    JobFailed,
    #[serde(rename = "index.behind")]
    IndexBehind,
    #[serde(rename = "index.lost")]
    IndexLost,
    #[serde(rename = "sync.held")]
    SyncHeld,
    #[serde(rename = "connector.silent")]
    ConnectorSilent,
    #[serde(rename = "quota.nearly_spent")]
    QuotaNearlySpent,
    /// Sent only on request, whichever events the webhook has.
    #[serde(rename = "webhook.test")]
    WebhookTest,
    /// A value from a server newer than this program.
    #[serde(other)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    Unknown,
}

impl EventType {
    /// The events that a webhook can ask for.
    pub const ALL: [Self; 7] = [
        Self::JobCompleted,
        Self::JobFailed,
        Self::IndexBehind,
        Self::IndexLost,
        Self::SyncHeld,
        Self::ConnectorSilent,
        Self::QuotaNearlySpent,
    ];

    /// The event with this name, or [`Self::Unknown`].
    pub fn named(name: &str) -> Self {
        serde_json::from_value(name.into()).unwrap_or(Self::Unknown)
    }
}

impl std::fmt::Display for EventType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A request to add a webhook.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    /// A public HTTPS address, unless the operator allows others.
    pub url: String,
    #[cfg_attr(feature = "openapi", schemars(length(min = 1)))]
    pub events: Vec<EventType>,
}

/// An endpoint, and the events that it is sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Webhook {
    pub id: WebhookId,
    pub url: String,
    pub events: Vec<EventType>,
    pub created_at: DateTime<Utc>,
    /// Why its latest call failed. A successful call clears it.
    pub last_error: Option<String>,
    /// The key of its signatures. It is shown only when the webhook is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// All of an organization's webhooks.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Webhooks {
    pub webhooks: Vec<Webhook>,
}

/// The body of a call to a webhook.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Event {
    #[serde(rename = "type")]
    pub event_type: EventType,
    /// When it happened.
    pub timestamp: DateTime<Utc>,
    #[cfg_attr(feature = "openapi", schemars(with = "serde_json::Map<String, serde_json::Value>"))]
    pub data: Box<RawValue>,
}

/// One event for one webhook, and what has become of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Delivery {
    /// The `webhook-id` header of each attempt.
    pub id: DeliveryId,
    pub event: Event,
    pub status: Status,
    pub attempts: i32,
    pub last_attempt_at: Option<DateTime<Utc>>,
    /// The HTTP status with which the endpoint answered the last attempt, if it did.
    pub response_status: Option<i32>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    /// The earliest time of the next attempt, while it is pending.
    pub next_attempt_at: Option<DateTime<Utc>>,
}

/// A page of a webhook's deliveries, newest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Deliveries {
    pub deliveries: Vec<Delivery>,
    pub next: Option<String>,
}
