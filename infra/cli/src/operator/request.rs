//! What an operator's command line asks for.

use penstock_operator::Task;

use crate::services::TypesenseCluster;

/// A task, with what its command line says beside it.
pub(super) struct Request {
    pub task: Task,
    /// How to reach the cluster `default`, for a task that may call it.
    pub typesense: TypesenseCluster,
    /// The command stays until the moves that the task starts have ended.
    pub waits: bool,
}

impl From<Task> for Request {
    fn from(task: Task) -> Self {
        Self { task, typesense: TypesenseCluster::default(), waits: false }
    }
}
