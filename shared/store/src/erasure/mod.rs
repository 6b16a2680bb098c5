//! Erasure: removing every trace of some documents, and keeping writes from bringing them back.
//!
//! The request removes the documents and bars their ids, so no new trace can arise. Its run then removes
//! the old ones in bounded steps, and the list of ids last.

pub(crate) mod barriers;
pub(crate) mod copies;
pub(crate) mod curations;
pub(crate) mod jobs;
pub(crate) mod start;
pub(crate) mod traces;

pub use copies::{ListedId, Retired};

/// The store's operations on erasures.
#[derive(Clone)]
pub struct Erasure {
    pub(crate) db: crate::db::Database,
}
