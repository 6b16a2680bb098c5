//! Why a task failed.

use penstock_wire::{CollectionId, Slug};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0} is not an orphan, so nothing was removed")]
    NotAnOrphan(CollectionId),
    #[error(transparent)]
    Store(#[from] penstock_store::Error),
    /// A cluster that the task needs cannot be reached from here, or is not the one that it should be.
    #[error("the cluster {name} cannot be used: {reason}")]
    Cluster { name: Slug, reason: String },
}

impl Error {
    pub(crate) fn cluster(name: &Slug, reason: impl ToString) -> Self {
        Self::Cluster { name: name.clone(), reason: reason.to_string() }
    }
}
