//! Webhooks and their deliveries.
//!
//! An event is stored by the transaction that causes it, as a delivery for each webhook that has asked for
//! it. Workers deliver those under the webhook's own lease.

pub(crate) mod conditions;
pub(crate) mod delivery;
pub(crate) mod endpoints;
pub(crate) mod events;
pub(crate) mod expiry;
pub(crate) mod log;

pub use delivery::{Attempt, DueDelivery, WebhookLease};
pub use log::LoggedDelivery;

/// The store's operations on webhooks.
#[derive(Clone)]
pub struct Webhooks {
    pub(crate) db: crate::db::Database,
}
