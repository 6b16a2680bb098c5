//! Whether this worker may use a cluster.
//!
//! A cluster is checked before its first turn, after any outage, and at each maintenance. While one that has
//! failed is being checked again, its other turns fail at once, so that it holds up only one loop.

use std::sync::Arc;

use penstock_clusters::{Check, Marking};
use penstock_domain::cluster::Cluster;

use crate::{
    turn_context::{TurnError, TurnResult},
    worker::Worker,
};

impl Worker {
    /// Fails unless the cluster has passed its last check, or passes one now.
    pub(crate) async fn reach(&self, cluster: &Cluster) -> TurnResult {
        let own_retry = Arc::new(());
        match self.reachability.known(cluster, &own_retry) {
            Some(outcome) => outcome.map_err(TurnError::Unreachable),
            None => self.check(cluster, Marking::IfMissing).await,
        }
    }

    /// Checks a cluster, whatever is known of it.
    pub(crate) async fn check(&self, cluster: &Cluster, marking: Marking) -> TurnResult {
        let (typesense, timeout) = (&self.clients.of(cluster), self.settings.import_timeout / 3);
        let check = Check { store: &self.store, cluster: cluster.id, typesense, timeout };
        let outcome = check.as_worker(marking).await?.map_err(|fault| fault.error);
        self.reachability.record(cluster, outcome.clone());
        outcome.map_err(TurnError::Unreachable)
    }
}
