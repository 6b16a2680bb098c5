//! Documents' earlier states: reading them, putting them back, and letting them expire.
//!
//! Every state with content that was replaced since an index's history starts has a row. Nothing else has
//! one: a document that no row accounts for at some time in that span did not exist then.

pub(crate) mod changes;
pub(crate) mod coverage;
pub(crate) mod expiry;
pub(crate) mod reversals;
pub(crate) mod start;

pub use changes::ChangePage;
pub use reversals::{Reversal, ReversalSlice};

/// The store's operations on history.
#[derive(Clone)]
pub struct History {
    pub(crate) db: crate::db::Database,
}
