//! The maintenance that calls Typesense: it checks each cluster, reads its version and memory, drops its
//! retired collections, and looks for its live ones. One cluster's trouble holds up no other's.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_clusters::Marking;
use penstock_domain::cluster::Cluster;
use penstock_store::{
    Result,
    catalog::{IndexRecord, RetiredCollection},
    clusters::{ClusterRecord, Reading},
    runs::Urgency,
};
use penstock_typesense::SelfReport;

use crate::{
    collections,
    turn_context::{TurnError, TurnResult},
    worker::Worker,
};

/// As many collections as Typesense can be asked about in one request.
const CHECKED_AT_ONCE: usize = 50;
/// Short, so that a Typesense that hangs leaves time for the rest of the maintenance.
const TYPESENSE_TIMEOUT: Duration = Duration::from_secs(5);

impl Worker {
    pub(crate) async fn look_after_clusters(&self, deadline: Instant) -> Result<()> {
        self.store.clusters.forget_removed().await?;
        let mut clusters = self.store.clusters.all().await?;
        clusters.retain(|record| !record.is_paused);
        let outcomes =
            join_all(clusters.iter().map(|record| self.look_after(record, deadline))).await;
        let mut serving = Vec::new();
        for (record, outcome) in clusters.iter().zip(outcomes) {
            serving.extend(unless_cluster_failed(outcome)?.map(|()| &record.cluster));
        }
        while !serving.is_empty()
            && self.check_collections_exist(&mut serving, deadline).await?
            && Instant::now() < deadline
        {}
        Ok(())
    }

    async fn look_after(&self, record: &ClusterRecord, deadline: Instant) -> TurnResult {
        let cluster = &record.cluster;
        if !record.is_removed {
            self.check(cluster, Marking::Always).await?;
            let report = self.clients.of(cluster).self_report(call_deadline(deadline)).await?;
            let SelfReport { version, used_bytes, machine_bytes } = report;
            let reading = Reading { version, used_bytes, machine_bytes };
            self.store.clusters.record_reading(cluster.id, &reading).await?;
        }
        while self.drop_retired_collections(cluster, deadline).await? && Instant::now() < deadline {
        }
        Ok(())
    }

    /// Returns false if there were none to drop.
    async fn drop_retired_collections(
        &self,
        cluster: &Cluster,
        deadline: Instant,
    ) -> TurnResult<bool> {
        let retired = self.store.catalog.retired_collections(cluster.id).await?;
        let deadline = call_deadline(deadline);
        for RetiredCollection { retired_id, index } in &retired {
            self.reach(cluster).await?;
            collections::drop_retired(self, index, cluster, *retired_id, deadline).await?;
        }
        Ok(!retired.is_empty())
    }

    /// Looks for the next few live collections, so that a lost cluster is noticed even if no one writes
    /// or searches. A cluster that fails is taken out of `serving`. Returns whether any was missing.
    async fn check_collections_exist(
        &self,
        serving: &mut Vec<&Cluster>,
        deadline: Instant,
    ) -> Result<bool> {
        let mut by_cluster = HashMap::<_, Vec<_>>::new();
        for index in self.store.catalog.indexes_to_check(CHECKED_AT_ONCE * serving.len()).await? {
            by_cluster.entry(index.live.cluster.id).or_default().push(index);
        }
        let checks = serving.iter().map(|cluster| {
            let indexes = by_cluster.get(&cluster.id).map_or(&[][..], Vec::as_slice);
            self.report_missing(cluster, indexes, call_deadline(deadline))
        });
        let (outcomes, mut any_is_missing) = (join_all(checks).await, false);
        for (cluster, outcome) in std::mem::take(serving).into_iter().zip(outcomes) {
            let Some(is_missing) = unless_cluster_failed(outcome)? else { continue };
            any_is_missing |= is_missing;
            serving.push(cluster);
        }
        Ok(any_is_missing)
    }

    async fn report_missing(
        &self,
        cluster: &Cluster,
        indexes: &[IndexRecord],
        deadline: Instant,
    ) -> TurnResult<bool> {
        let mut any_is_missing = false;
        for indexes in indexes.chunks(CHECKED_AT_ONCE) {
            let collections = Vec::from_iter(indexes.iter().map(|index| index.live.id));
            let missing = self.clients.of(cluster).seem_missing(&collections, deadline).await?;
            for (index, _) in indexes.iter().zip(missing).filter(|(_, missing)| *missing) {
                any_is_missing = true;
                self.store.runs.suspect_collection_lost(index, Urgency::Chore).await?;
            }
        }
        Ok(any_is_missing)
    }
}

fn call_deadline(end_of_maintenance: Instant) -> Instant {
    end_of_maintenance.min(Instant::now() + TYPESENSE_TIMEOUT)
}

/// Logs a cluster's failure and gives `None`, since only the database's ends the maintenance.
fn unless_cluster_failed<T>(outcome: TurnResult<T>) -> Result<Option<T>> {
    match outcome {
        Ok(done) => Ok(Some(done)),
        Err(TurnError::Store(error)) => Err(error),
        Err(error) => {
            tracing::warn!(%error, "some maintenance has to wait");
            Ok(None)
        }
    }
}
