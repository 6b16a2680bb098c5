//! Finds orphans: collections with one of Penstock's names that PostgreSQL knows nothing of. A
//! restore leaves them behind. Nothing removes one unasked, since it may be another deployment's.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use penstock_store::clusters::ClusterRecord;
use penstock_wire::{CollectionId, Slug};
use serde::Serialize;

use crate::{error::Error, run::Operator};

/// How long a call to Typesense may take. Listing or dropping large collections can be slow.
const TYPESENSE_TIMEOUT: Duration = Duration::from_secs(50);

#[derive(Debug, Serialize)]
pub struct Orphan {
    pub name: CollectionId,
    pub cluster: Slug,
    pub documents: u64,
    /// The aliases that point to it, which name the index that it served.
    pub aliases: Vec<String>,
}

impl Operator<'_> {
    /// Lists the orphans of every cluster.
    pub(crate) async fn list_orphans(self) -> Result<Vec<Orphan>, Error> {
        let clusters = self.store.clusters.all().await?;
        let lists = clusters.iter().filter(|it| !it.is_removed).map(|it| self.orphans_of(it));
        Ok(try_join_all(lists).await?.into_iter().flatten().collect())
    }

    /// Typesense is asked before PostgreSQL, and a collection's row is made before the collection and
    /// removed after it, so one that is just being made is never listed.
    async fn orphans_of(self, record: &ClusterRecord) -> Result<Vec<Orphan>, Error> {
        let ClusterRecord { cluster, name: cluster_name, .. } = record;
        let (typesense, deadline) = (self.clients.of(cluster), Instant::now() + TYPESENSE_TIMEOUT);
        let failed = |error| Error::cluster(cluster_name, error);
        self.check(cluster.id, cluster_name, &typesense).await?;
        let sizes = typesense.collection_sizes(deadline).await.map_err(failed)?;
        let aliases = typesense.aliases(deadline).await.map_err(failed)?;
        let names = Vec::from_iter(sizes.keys().copied());
        let mut unknown = self.store.catalog.unknown_collections(&names).await?;
        unknown.sort_unstable();
        let orphan = |name| Orphan {
            name,
            cluster: cluster_name.clone(),
            documents: sizes.get(&name).copied().unwrap_or_default(),
            aliases: aliases.get(&name).cloned().unwrap_or_default(),
        };
        Ok(unknown.into_iter().map(orphan).collect())
    }

    /// Drops the named orphans with their aliases, and returns them.
    pub(crate) async fn remove_orphans(self, names: &[CollectionId]) -> Result<Vec<Orphan>, Error> {
        let mut orphans = self.list_orphans().await?;
        orphans.retain(|orphan| names.contains(&orphan.name));
        if let Some(name) = names.iter().find(|name| orphans.iter().all(|it| it.name != **name)) {
            return Err(Error::NotAnOrphan(*name));
        }
        for orphan in &orphans {
            let typesense =
                self.clients.of(&self.store.clusters.find(&orphan.cluster).await?.cluster);
            let (deadline, failed) = (Instant::now() + TYPESENSE_TIMEOUT, |error| {
                Error::cluster(&orphan.cluster, error)
            });
            for alias in &orphan.aliases {
                typesense.point_alias(alias, None, deadline).await.map_err(failed)?;
            }
            typesense.drop_collection(orphan.name, deadline).await.map_err(failed)?;
        }
        Ok(orphans)
    }
}
