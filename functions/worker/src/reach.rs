//! Whether this worker may use a cluster.
//!
//! A cluster is checked before its first turn, after any outage, and at each maintenance. While one that has
//! failed is being checked again, its other turns fail at once, so that it holds up only one loop.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use penstock_clusters::{Check, Marking};
use penstock_domain::cluster::Cluster;
use penstock_runtime::lock;
use penstock_typesense::Error as TypesenseError;
use penstock_wire::ClusterId;

use crate::{
    turn_context::{TurnError, TurnResult},
    worker::Worker,
};

/// How long after a failed check a cluster counts as down.
const DOWN_TIME: Duration = Duration::from_secs(10);

/// The last check of each cluster.
#[derive(Default)]
pub(crate) struct Reachability(Mutex<HashMap<ClusterId, LastCheck>>);

enum LastCheck {
    /// It passed, at the address that the cluster had then.
    Passed(Cluster),
    Failed {
        error: TypesenseError,
        at: Instant,
        /// Alive for as long as a turn is checking it again.
        retry: Weak<()>,
    },
}

impl Reachability {
    pub fn is_down(&self, cluster: ClusterId) -> bool {
        matches!(lock(&self.0).get(&cluster), Some(LastCheck::Failed { at, .. }) if at.elapsed() < DOWN_TIME)
    }

    /// Has a cluster checked before its next turn.
    pub fn doubt(&self, cluster: ClusterId) {
        let mut checks = lock(&self.0);
        if let Some(LastCheck::Passed(_)) = checks.get(&cluster) {
            checks.remove(&cluster);
        }
    }
}

impl Worker {
    /// Fails unless the cluster has passed its last check, or passes one now.
    pub(crate) async fn reach(&self, cluster: &Cluster) -> TurnResult {
        let own_retry = Arc::new(());
        match lock(&self.reachability.0).get_mut(&cluster.id) {
            Some(LastCheck::Passed(checked)) if checked == cluster => return Ok(()),
            Some(LastCheck::Failed { error, retry, .. }) if retry.strong_count() > 0 => {
                return Err(TurnError::Unreachable(error.clone()));
            }
            Some(LastCheck::Failed { retry, .. }) => *retry = Arc::downgrade(&own_retry),
            _ => {}
        }
        self.check(cluster, Marking::IfMissing).await
    }

    /// Checks a cluster, whatever is known of it.
    pub(crate) async fn check(&self, cluster: &Cluster, marking: Marking) -> TurnResult {
        let (typesense, timeout) = (&self.clients.of(cluster), self.settings.import_timeout / 3);
        let check = Check { store: &self.store, cluster: cluster.id, typesense, timeout };
        let outcome = check.as_worker(marking).await?.map_err(|fault| fault.error);
        let last = match &outcome {
            Ok(()) => LastCheck::Passed(cluster.clone()),
            Err(error) => {
                LastCheck::Failed { error: error.clone(), at: Instant::now(), retry: Weak::new() }
            }
        };
        lock(&self.reachability.0).insert(cluster.id, last);
        outcome.map_err(TurnError::Unreachable)
    }
}
