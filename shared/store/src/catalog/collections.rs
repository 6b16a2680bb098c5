//! An index's collections: the live one, one that a reindex is building, and retired ones that wait
//! to be dropped from Typesense.

use penstock_domain::{
    collection::{Collection, Health},
    schema::Schema,
};
use penstock_wire::{ClusterId, CollectionId, IndexId};

use super::{
    Catalog,
    indexes::IndexRecord,
    warnings::{self, Warning},
};
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
    queue::lease::Lease,
};

/// The columns that a [`Collection`] is read from.
pub(crate) const COLLECTION: &str =
    "id AS collection_id, schema, revision AS schema_revision, applied_schema,
    rules_revision, health, layout, batch_limit, cluster_id,
    (SELECT address FROM clusters WHERE clusters.id = cluster_id) AS cluster_address";

result_row! {
    /// A retired collection that can be dropped now.
    pub struct RetiredCollection {
        pub retired_id: CollectionId,
        pub index: IndexRecord,
    }
}

statements! {
    pub(super) fn find(id: CollectionId) -> Option<Collection> = "SELECT {COLLECTION} FROM collections WHERE id = {id}";

    fn set_ready(id: CollectionId, applied: &Schema, revision: i32) = "
        UPDATE collections
        SET health = 'ready', applied_schema = CASE WHEN revision <> {revision} THEN {applied} END
        WHERE id = {id}";

    /// Returns no row, and changes nothing, if the schema is no longer at `revision`.
    pub(crate) fn set_schema(id: CollectionId, revision: i32, schema: &Schema) -> Option<()> = "
        UPDATE collections
        SET schema = {schema}, revision = revision + 1, applied_schema = coalesce(applied_schema, schema)
        WHERE id = {id} AND revision = {revision} RETURNING id";

    fn set_health(id: CollectionId, health: Health) =
        "UPDATE collections SET health = {health} WHERE id = {id} AND health NOT IN ('lost', 'asleep')";

    fn list_retired(cluster: ClusterId) -> Vec<RetiredCollection> = "
        SELECT retired.id AS retired_id, i.* FROM collections retired,
               LATERAL (SELECT * FROM index_records WHERE index_id = retired.index_id OFFSET 0) i
        WHERE retired.cluster_id = {cluster} AND retired.drop_at <= clock()
        ORDER BY retired.drop_at LIMIT 20";

    fn delete(id: CollectionId) = "DELETE FROM collections WHERE id = {id}";

    fn list_of_index(index: IndexId) -> Vec<Collection> =
        "SELECT {COLLECTION} FROM collections WHERE index_id = {index}";

    fn list_unknown(ids: Vec<&CollectionId>) -> Vec<CollectionId> =
        "SELECT unnest({ids}) EXCEPT SELECT id FROM collections";

    fn take_longest_unchecked(count: usize) -> Vec<IndexRecord> = "
        WITH taken AS (
            UPDATE indexes SET checked_at = clock() WHERE id = ANY (ARRAY(
                SELECT id FROM indexes WHERE deleted_at IS NULL
                ORDER BY checked_at LIMIT {count} FOR NO KEY UPDATE SKIP LOCKED))
            RETURNING id
        )
        SELECT i.* FROM taken, LATERAL (
            SELECT * FROM index_records WHERE index_id = taken.id AND health = 'ready' AND NOT EXISTS (
                SELECT FROM runs WHERE index_id = taken.id AND suspects_loss AND ended_at IS NULL)
            OFFSET 0) i";
}

impl Catalog {
    pub async fn collection(&self, id: CollectionId) -> Result<Collection> {
        self.db.query(find(id)).await?.ok_or(Error::NotFound("collection"))
    }

    /// Records that Typesense has the collection with the schema that it had when it was read, apart
    /// from what the `warnings` say.
    pub async fn mark_collection_ready(
        &self,
        lease: &Lease,
        collection: &Collection,
        warnings: &[String],
    ) -> Result<()> {
        let Collection { id, schema, revision, .. } = collection;
        let warnings = warnings::upsert(*id, warnings.iter().map(|it| Warning::new(it)).collect());
        self.db
            .transact(vec![lease.lock_or_abort(), set_ready(*id, schema, *revision), warnings])
            .await
    }

    /// Records that the live collection is lost or flawed, so that the next turn starts a rebuild.
    pub async fn mark_live_collection(&self, lease: &Lease, health: Health) -> Result<()> {
        self.db.transact(vec![lease.lock_or_abort(), set_health(lease.index.live.id, health)]).await
    }

    /// Some of a cluster's retired collections whose grace period has ended.
    pub async fn retired_collections(&self, cluster: ClusterId) -> Result<Vec<RetiredCollection>> {
        self.db.transact(list_retired(cluster)).await
    }

    /// Deletes the row of a collection that has been dropped from Typesense.
    pub async fn delete_collection(&self, id: CollectionId) -> Result<()> {
        self.db.query(delete(id)).await
    }

    /// All of an index's collections, whatever their state.
    pub async fn collections(&self, index: IndexId) -> Result<Vec<Collection>> {
        self.db.query(list_of_index(index)).await
    }

    /// Those of these collections that belong to no index.
    pub async fn unknown_collections(&self, ids: &[CollectionId]) -> Result<Vec<CollectionId>> {
        self.db.query(list_unknown(ids.iter().collect())).await
    }

    /// Takes the indexes that have gone longest without a look for their live collections. It returns
    /// those whose collections should exist, and are not suspected lost already.
    pub async fn indexes_to_check(&self, count: usize) -> Result<Vec<IndexRecord>> {
        self.db.transact(take_longest_unchecked(count)).await
    }
}
