//! Stored vectors, and the texts that wait to be embedded.
//!
//! A turn at an index only looks vectors up. A document that lacks one is set aside, and its text
//! joins a queue that has a lease of its own. Turns at that queue call the provider.

pub(crate) mod lookup;
pub(crate) mod settle;
pub(crate) mod text_queue;
pub(crate) mod waiting;

pub use lookup::VectorLookup;
pub use settle::{TextOutcome, TextRelease};
pub use text_queue::{QueuedText, TextLease};
pub use waiting::TextBacklog;

/// The store's operations on vectors and texts.
#[derive(Clone)]
pub struct Vectors {
    pub(crate) db: crate::db::Database,
}
