//! The tasks that add and change clusters. An address is tried from here before it is stored.

use std::time::{Duration, Instant};

use penstock_clusters::Check;
use penstock_domain::cluster::{Address, KeySource};
use penstock_store::{
    Error as StoreError,
    clusters::{ClusterChange, ClusterStatus, NewCluster, Reading},
};
use penstock_typesense::{SelfReport, Typesense};
use penstock_wire::{ClusterId, Slug};

use crate::{error::Error, run::Operator, task::ClusterOptions};

/// How long a cluster has to answer.
const TYPESENSE_TIMEOUT: Duration = Duration::from_secs(15);

impl ClusterOptions {
    /// The address that these options give, with what they leave out taken from the `present` one.
    fn address(&self, present: Option<&Address>) -> Result<Option<Address>, Error> {
        if self.capacity_bytes.is_some_and(|bytes| bytes < 1) {
            return Err(Error::Invalid("a cluster's capacity is at least 1"));
        }
        let key = match (self.key_env.clone(), self.key_secret.clone()) {
            (None, None) if self.urls.is_none() => return Ok(None),
            (None, None) => present.map(|address| address.key.clone()),
            (Some(variable), None) => Some(KeySource::Variable(variable)),
            (None, Some(arn)) => Some(KeySource::Secret(arn)),
            (Some(_), Some(_)) => {
                return Err(Error::Invalid("give a variable or a secret for the key, not both"));
            }
        };
        let urls = self.urls.as_ref().or(present.map(|address| &address.urls));
        let (urls, key) = urls.zip(key).ok_or(Error::Invalid(INCOMPLETE_ADDRESS))?;
        Address::new(urls, key).map(Some).map_err(Error::Invalid)
    }
}

const INCOMPLETE_ADDRESS: &str =
    "a cluster needs its URLs, and a variable or a secret that holds its key";

impl Operator<'_> {
    pub(crate) async fn add_cluster(self, options: ClusterOptions) -> Result<ClusterStatus, Error> {
        let (clusters, name) = (&self.store.clusters, &options.name);
        let address = options.address(None)?.ok_or(Error::Invalid(INCOMPLETE_ADDRESS))?;
        let known = clusters.all().await?;
        let mut known = known.iter().filter(|record| !record.is_removed);
        if known.clone().any(|record| record.name == *name) {
            return Err(
                StoreError::Conflict(format!("there is a cluster named {name} already")).into()
            );
        }
        let (typesense, deadline) = (self.clients.at(&address), Instant::now() + TYPESENSE_TIMEOUT);
        let failed = |error| Error::cluster(name, error);
        typesense.check_key().await.map_err(|error| Error::cluster(name, error))?;
        let marks = typesense.marks(deadline).await.map_err(failed)?;
        // A cluster that no worker has reached yet has no mark.
        let at_same_url = known.find(|record| {
            self.clients.of(&record.cluster).nodes().iter().any(|node| address.urls.contains(node))
        });
        let same = clusters
            .owner_of(&marks, None)
            .await?
            .or(at_same_url.map(|record| record.name.clone()));
        if let Some(other) = same {
            let reason = format!(
                "it is the same Typesense as the cluster {other}, or a copy of it: add an empty one"
            );
            return Err(Error::cluster(name, reason));
        }

        let SelfReport { version, used_bytes, machine_bytes } =
            typesense.self_report(deadline).await.map_err(failed)?;
        let mark = clusters.next_mark(None).await?;
        typesense.write_mark(mark, deadline).await.map_err(failed)?;
        let (is_open, capacity_bytes) = (options.open.unwrap_or(true), options.capacity_bytes);
        let id = clusters
            .add(NewCluster { name, address: &address, mark, is_open, capacity_bytes })
            .await?;
        clusters.record_reading(id, &Reading { version, used_bytes, machine_bytes }).await?;
        tracing::info!(cluster = %name, "added a cluster");
        Ok(clusters.status(id).await?)
    }

    pub(crate) async fn change_cluster(
        self,
        options: ClusterOptions,
    ) -> Result<ClusterStatus, Error> {
        let clusters = &self.store.clusters;
        let cluster = clusters.find(&options.name).await?.cluster;
        let address = options.address(cluster.address.as_ref())?;
        if let Some(address) = &address {
            self.check(cluster.id, &options.name, &self.clients.at(address)).await?;
        }
        let ClusterOptions { open: is_open, capacity_bytes, .. } = options;
        clusters
            .change(
                cluster.id,
                ClusterChange { address: address.as_ref(), is_open, capacity_bytes },
            )
            .await?;
        Ok(clusters.status(cluster.id).await?)
    }

    pub(crate) async fn pause_cluster(
        self,
        name: &Slug,
        paused: bool,
    ) -> Result<ClusterStatus, Error> {
        let id = self.cluster_id(name).await?;
        self.store.queue.set_cluster_paused(id, paused).await?;
        tracing::info!(cluster = %name, paused, "paused or resumed a cluster");
        Ok(self.store.clusters.status(id).await?)
    }

    pub(crate) async fn reset_cluster(self, name: &Slug) -> Result<ClusterStatus, Error> {
        let id = self.cluster_id(name).await?;
        self.store.clusters.forget_identity(id).await?;
        tracing::info!(cluster = %name, "reset a cluster");
        Ok(self.store.clusters.status(id).await?)
    }

    pub(crate) async fn cluster_id(self, name: &Slug) -> Result<ClusterId, Error> {
        Ok(self.store.clusters.find(name).await?.cluster.id)
    }

    /// Fails unless this client reaches the cluster, or a Typesense that can take the place of a lost one.
    pub(crate) async fn check(
        self,
        cluster: ClusterId,
        name: &Slug,
        typesense: &Typesense,
    ) -> Result<(), Error> {
        let check = Check { store: self.store, cluster, typesense, timeout: TYPESENSE_TIMEOUT };
        check.as_operator().await?.map_err(|fault| Error::cluster(name, fault.message))
    }
}
