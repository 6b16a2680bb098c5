//! Adds, changes and lists clusters.

use chrono::{DateTime, Utc};
use penstock_domain::cluster::{Address, Cluster, Mark};
use penstock_wire::{ClusterId, Slug};
use serde::Serialize;

use super::Clusters;
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
};

result_row! {
    /// A cluster, as a process that calls it needs to know it.
    #[derive(Debug, Clone)]
    pub struct ClusterRecord {
        pub cluster: Cluster,
        pub name: Slug,
        pub is_paused: bool,
        /// It has been removed, and some of its retired collections may still have to be dropped.
        pub is_removed: bool,
    }
}

result_row! {
    /// A cluster, as the operator sees it.
    #[derive(Debug, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct ClusterStatus {
        pub name: Slug,
        /// `None` for the cluster that each process's `TYPESENSE_URL` names.
        #[serde(flatten)]
        pub address: Option<Address>,
        pub open: bool,
        pub paused: bool,
        pub draining_to: Option<Slug>,
        /// Whether a worker has reached it, and neither the worker nor the API has a fault to report.
        pub healthy: bool,
        /// Whether a process finds another Typesense at its address.
        pub mismatched: bool,
        pub errors: Vec<String>,
        pub checked_at: Option<DateTime<Utc>>,
        pub version: Option<String>,
        pub used_bytes: Option<i64>,
        pub capacity_bytes: Option<i64>,
        pub organizations: i64,
        /// The indexes that it serves. Those that are asleep are on no cluster.
        pub indexes: i64,
        pub documents: i64,
    }
}

/// A cluster to add, into which its mark has just been written.
pub struct NewCluster<'a> {
    pub name: &'a Slug,
    pub address: &'a Address,
    pub mark: Mark,
    pub is_open: bool,
    pub capacity_bytes: Option<i64>,
}

/// What to change of a cluster. What is `None` stays.
pub struct ClusterChange<'a> {
    pub address: Option<&'a Address>,
    pub is_open: Option<bool>,
    pub capacity_bytes: Option<i64>,
}

const RECORDS: &str = "
    SELECT id AS cluster_id, address AS cluster_address, name, is_paused, removed_at IS NOT NULL AS is_removed
    FROM clusters";

statements! {
    fn list_records() -> Vec<ClusterRecord> = "{RECORDS} ORDER BY name";

    pub(super) fn find(name: &Slug) -> Option<ClusterRecord> =
        "{RECORDS} WHERE name = {name} AND removed_at IS NULL";

    fn describe(only: Option<ClusterId>) -> Vec<ClusterStatus> = "
        SELECT c.name, c.address, c.is_open AS open, c.is_paused AS paused, c.checked_at, c.version, c.used_bytes,
               coalesce(c.capacity_bytes, c.machine_bytes) AS capacity_bytes, faults.*, held.*,
               c.checked_at IS NOT NULL AND faults.errors = '{{}}' AS healthy,
               (SELECT name FROM clusters WHERE id = c.draining_to) AS draining_to,
               (SELECT count(*) FROM organizations WHERE cluster_id = c.id AND deleted_at IS NULL) AS organizations
        FROM clusters c, LATERAL (
            SELECT coalesce(array_agg(DISTINCT message), '{{}}') AS errors,
                   coalesce(bool_or(is_mismatch), false) AS mismatched
            FROM current_cluster_faults WHERE cluster_id = c.id
        ) faults, LATERAL (
            SELECT count(*) AS indexes, coalesce(sum(s.documents), 0)::bigint AS documents
            FROM collections live JOIN indexes i ON i.id = live.index_id, counts_of(i.id) s
            WHERE live.cluster_id = c.id AND live.state = 'live' AND live.health <> 'asleep' AND i.deleted_at IS NULL
        ) held
        WHERE c.removed_at IS NULL AND c.id = coalesce({only}, c.id) ORDER BY c.name";

    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn insert(
        id: ClusterId, name: &Slug, address: &Address, is_open: bool, capacity: Option<i64>, mark: uuid::Uuid,
        marked_at: DateTime<Utc>, nodes: &Vec<String>,
    ) -> Option<()> = "
        INSERT INTO clusters (id, name, address, is_open, capacity_bytes, mark, marked_at, marked_nodes)
        VALUES ({id}, {name}, {address}, {is_open}, {capacity}, {mark}, {marked_at}, {nodes})
        ON CONFLICT DO NOTHING RETURNING id";

    fn update(id: ClusterId, address: Option<&Address>, is_open: Option<bool>, capacity: Option<i64>) = "
        UPDATE clusters
        SET address = coalesce({address}, address), is_open = coalesce({is_open}, is_open),
            address_changed_at = CASE WHEN {address} IS NULL THEN address_changed_at ELSE clock() END,
            capacity_bytes = coalesce({capacity}, capacity_bytes),
            draining_to = CASE WHEN {is_open} THEN NULL ELSE draining_to END
        WHERE id = {id}";
}

impl Clusters {
    /// Every cluster, including those that have been removed and are not yet forgotten.
    pub async fn all(&self) -> Result<Vec<ClusterRecord>> {
        self.db.query(list_records()).await
    }

    pub async fn find(&self, name: &Slug) -> Result<ClusterRecord> {
        self.db.query(find(name)).await?.ok_or(Error::NotFound("cluster"))
    }

    pub async fn statuses(&self) -> Result<Vec<ClusterStatus>> {
        self.db.query(describe(None)).await
    }

    pub async fn status(&self, id: ClusterId) -> Result<ClusterStatus> {
        self.db.query(describe(Some(id))).await?.pop().ok_or(Error::NotFound("cluster"))
    }

    pub async fn add(&self, new: NewCluster<'_>) -> Result<ClusterId> {
        let NewCluster { name, address, mark, is_open, capacity_bytes } = new;
        let (id, Mark { name: mark, written_at }) = (ClusterId::generate(), mark);
        let insert =
            insert(id, name, address, is_open, capacity_bytes, mark, written_at, &address.urls);
        let added = self.db.query(insert).await?;
        added
            .map(|()| id)
            .ok_or(Error::Conflict(format!("there is a cluster named {name} already")))
    }

    /// Changes a cluster. Opening one also ends its draining, though not the moves that are under way.
    pub async fn change(&self, id: ClusterId, change: ClusterChange<'_>) -> Result<()> {
        self.db.query(update(id, change.address, change.is_open, change.capacity_bytes)).await
    }
}
