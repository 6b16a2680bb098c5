//! Why a task failed.

use penstock_wire::CollectionId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0} is not an orphan, so nothing was removed")]
    NotAnOrphan(CollectionId),
    #[error(transparent)]
    Store(#[from] penstock_store::Error),
    #[error(transparent)]
    Typesense(#[from] penstock_typesense::Error),
}
