//! Kept vectors, and the texts that wait to become one.
//!
//! An index's turn only looks vectors up. A write that lacks one moves to a lane that no batch
//! reads, and its text joins a queue with a lease of its own, whose turns call the provider.

mod expiry;
mod lookup;
mod queue;
mod waiting;

pub use lookup::{Kept, Text};
pub use queue::{QueuedText, TextLease, TextOutcome, TextRelease};
pub(crate) use waiting::{TEXT_ERROR, after_batch, after_copy};
