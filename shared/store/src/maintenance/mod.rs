//! Scheduled maintenance: deleting what has expired, and starting the runs that are due.

pub(crate) mod due_runs;
pub(crate) mod index_removal;
pub(crate) mod retention;
pub(crate) mod unused_vectors;

/// The store's operations on maintenance.
#[derive(Clone)]
pub struct Maintenance {
    pub(crate) db: crate::db::Database,
    pub(crate) runs: crate::runs::Runs,
}
