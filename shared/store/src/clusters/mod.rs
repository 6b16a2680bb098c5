//! Typesense clusters: which there are, how they are, who is placed on them, and moves between them.

pub(crate) mod health;
pub(crate) mod moves;
pub(crate) mod moving;
pub(crate) mod placement;
pub(crate) mod registry;
pub(crate) mod removal;

pub use health::{IdentityRecord, Reading};
pub use moves::Move;
pub use moving::MoveStatus;
pub use registry::{ClusterChange, ClusterRecord, ClusterStatus, NewCluster};

/// The store's operations on clusters.
#[derive(Clone)]
pub struct Clusters {
    pub(crate) db: crate::db::Database,
    pub(crate) runs: crate::runs::Runs,
}
