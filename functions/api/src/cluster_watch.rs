//! Checks that this process reaches each cluster, so that a wrong URL or a missing key is reported, and no
//! organization is moved to where its searches would fail.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_clusters::{Check, Fault};
use penstock_domain::cluster::{Cluster, Recognition};
use penstock_store::Result;
use tokio::task::JoinHandle;

use crate::state::Api;

/// How soon a new cluster or address is checked, and one that has failed is checked again.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How often a cluster that has passed is checked again.
const CHECK_INTERVAL: Duration = Duration::from_secs(30);
/// With the poll, it is less than the time for which a move waits after a change of address.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The last check of one cluster, which may still be under way.
struct Watch {
    cluster: Cluster,
    started: Instant,
    task: JoinHandle<()>,
}

impl Api {
    /// Watches the clusters for as long as it is polled. Lambda does without, since all of a stack's
    /// functions have the same settings, and checks a cluster only when a search misses its collection.
    pub async fn watch_clusters(self: Arc<Self>) {
        let mut watches = HashMap::<_, Watch>::new();
        loop {
            let clusters = self.store_for_lookups(None).clusters.all().await.unwrap_or_default();
            for cluster in clusters
                .into_iter()
                .filter(|it| !it.is_removed && !it.is_paused)
                .map(|it| it.cluster)
            {
                let is_current = |watch: &Watch| {
                    watch.cluster == cluster
                        && (!watch.task.is_finished() || watch.started.elapsed() < CHECK_INTERVAL)
                };
                if !watches.get(&cluster.id).is_some_and(is_current) {
                    let task = tokio::spawn(self.clone().check_until_passed(cluster.clone()));
                    watches.insert(cluster.id, Watch { cluster, started: Instant::now(), task });
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// It ends after a time even so, since the cluster may have been removed or paused.
    async fn check_until_passed(self: Arc<Self>, cluster: Cluster) {
        let started = Instant::now();
        while !matches!(
            self.check_cluster(&cluster).await,
            Ok(Ok(Recognition::Same | Recognition::Unmarked))
        ) && started.elapsed() < CHECK_INTERVAL
        {
            tokio::time::sleep(2 * POLL_INTERVAL).await;
        }
    }

    pub(crate) async fn check_cluster(
        &self,
        cluster: &Cluster,
    ) -> Result<Result<Recognition, Fault>> {
        let (store, typesense) = (&self.store_for_lookups(None), &self.clients.of(cluster));
        Check { store, cluster: cluster.id, typesense, timeout: TIMEOUT }.as_api(self.process).await
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
