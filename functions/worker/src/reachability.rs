//! What this process remembers of its checks of clusters.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use penstock_domain::cluster::Cluster;
use penstock_runtime::lock;
use penstock_typesense::Error as TypesenseError;
use penstock_wire::ClusterId;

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

    /// What is known without a check: that the cluster has passed, or has failed and is being checked again.
    /// Otherwise the caller has to check it, and counts as doing so for as long as it holds `own_retry`.
    pub fn known(
        &self,
        cluster: &Cluster,
        own_retry: &Arc<()>,
    ) -> Option<Result<(), TypesenseError>> {
        match lock(&self.0).get_mut(&cluster.id)? {
            LastCheck::Passed(checked) => (checked == cluster).then_some(Ok(())),
            LastCheck::Failed { error, retry, .. } if retry.strong_count() > 0 => {
                Some(Err(error.clone()))
            }
            LastCheck::Failed { retry, .. } => {
                *retry = Arc::downgrade(own_retry);
                None
            }
        }
    }

    pub fn record(&self, cluster: &Cluster, outcome: Result<(), TypesenseError>) {
        let last = match outcome {
            Ok(()) => LastCheck::Passed(cluster.clone()),
            Err(error) => LastCheck::Failed { error, at: Instant::now(), retry: Weak::new() },
        };
        lock(&self.0).insert(cluster.id, last);
    }
}
