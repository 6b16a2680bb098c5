//! The queue: the work that waits for each index, whose turn it is, and the record of a turn.

pub(crate) mod awaited;
pub(crate) mod backlog;
pub(crate) mod batch;
pub(crate) mod lease;
pub(crate) mod outbox;
pub(crate) mod pause;
pub(crate) mod repairs;
pub(crate) mod schedule;
pub(crate) mod settle;
pub(crate) mod throughput;

pub use awaited::SearchTarget;
pub use lease::{FirstChoice, Lease, Release};
pub use settle::Settled;

/// The store's operations on the queue.
#[derive(Clone)]
pub struct Queue {
    pub(crate) db: crate::db::Database,
}
