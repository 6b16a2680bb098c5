//! Runs: starting and ending them, reading what a step works on, and saving what it did.

pub(crate) mod copy;
pub(crate) mod ending;
pub(crate) mod own_writes;
pub(crate) mod reindex;
pub(crate) mod sleep;
pub(crate) mod slices;
pub(crate) mod start;
pub(crate) mod step;

pub use reindex::BuildProgress;
pub use sleep::Waking;
pub use slices::{ExpectedDocument, SearchableDocument, Selection};
pub use start::Urgency;
pub use step::{Effect, StepResult};

/// The store's operations on runs.
#[derive(Clone)]
pub struct Runs {
    pub(crate) db: crate::db::Database,
}
