//! Creating and finding indexes.

use penstock_domain::{cluster::Cluster, collection::Collection, name::IndexName, schema::Schema};
use penstock_wire::{CollectionId, IndexId, OrganizationId, Slug};

use super::Catalog;
use crate::{
    db::{Transaction, decode_fields, result_row, statements},
    error::{Error, Result},
    history::coverage,
    ingest::idempotency::{self, Attempt, Idempotency},
};

/// An index, with all that a request needs in order to write to it or search it.
#[derive(Debug, Clone)]
pub struct IndexRecord {
    pub id: IndexId,
    pub organization: OrganizationId,
    pub slug: Slug,
    /// Its name on Typesense's routes.
    pub name: String,
    /// The alias in Typesense that follows the live collection.
    pub alias: String,
    pub live: Collection,
    /// New fields whose digests some of the live collection's records still lack.
    pub refreshing: Vec<String>,
    /// No search of it has been recorded lately, so one now has to be, or the index might sleep.
    pub search_is_news: bool,
}

decode_fields!(IndexRecord {
    id: index_id,
    organization: organization_id,
    slug,
    name: index_name,
    alias,
    live,
    refreshing,
    search_is_news
});
decode_fields!(Cluster { id: cluster_id, address: cluster_address });
decode_fields!(Collection {
    id: collection_id,
    cluster,
    schema,
    revision: schema_revision,
    applied_schema,
    rules_revision,
    health,
    layout,
    batch_limit,
});

result_row! {
    struct Creation {
        created: bool,
        /// The plan's limit on indexes, if the organization has reached it.
        reached_limit: Option<i64>,
    }
}

statements! {
    /// Keeps the organization from being deleted, and its cluster and number of indexes from changing.
    pub(crate) fn lock_organization(id: OrganizationId) =
        "SELECT FROM organizations WHERE id = {id} FOR NO KEY UPDATE";

    /// The new index is due at once, so that a worker creates its collection.
    fn insert(
        id: IndexId, organization: OrganizationId, slug: &Slug, name: &IndexName, collection: CollectionId,
        schema: &Schema,
    ) -> Option<Creation> = "
        WITH owner AS (
            SELECT o.id, o.cluster_id, CASE WHEN p.indexes <= (
                       SELECT count(*) FROM indexes
                       WHERE organization_id = o.id AND deleted_at IS NULL AND slug <> {slug}
                         AND p.indexes IS NOT NULL
                   ) THEN p.indexes END AS reached_limit
            FROM organizations o LEFT JOIN plans p ON p.name = o.plan
            WHERE o.id = {organization} AND o.deleted_at IS NULL
        ), new_index AS (
            INSERT INTO indexes (id, organization_id, slug, name)
            SELECT {id}, id, {slug}, nullif({name}, {slug}) FROM owner WHERE reached_limit IS NULL
            ON CONFLICT DO NOTHING RETURNING id, organization_id
        ), new_collection AS (
            INSERT INTO collections (id, index_id, version, state, schema, cluster_id)
            SELECT {collection}, new_index.id, 1, 'live', {schema}, cluster_id FROM new_index, owner
        ), new_counts AS (
            INSERT INTO index_counts (index_id, organization_id) SELECT * FROM new_index
        ), new_lease AS (
            INSERT INTO leases (index_id) SELECT id FROM new_index
        ), scheduled AS (
            INSERT INTO schedule (index_id, organization_id, due_at) SELECT *, clock() FROM new_index
        )
        SELECT EXISTS (SELECT FROM new_index) AS created, reached_limit FROM owner";

    fn find(
        organization: OrganizationId, id: Option<IndexId>, slug: &Slug, alias: Option<&IndexName>,
    ) -> Option<IndexRecord> = "SELECT * FROM find_index({organization}, {id}, {slug}, {alias})";

    fn read(id: IndexId) -> Option<IndexRecord> = "SELECT * FROM index_records WHERE index_id = {id}";
}

impl Catalog {
    pub async fn create_index(
        &self,
        organization: OrganizationId,
        name: &IndexName,
        schema: &Schema,
        history_seconds: Option<i64>,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<IndexId> {
        let transaction = match idempotency::begin(&self.db, organization, idempotency).await? {
            Attempt::First(transaction) => transaction,
            Attempt::Repeated(id) => return Ok(IndexId(id)),
        };
        let id = IndexId::generate();
        let transaction = insert_index(transaction, id, organization, name, schema).await?;
        let term = history_seconds.map(|_| coverage::set_seconds(id, history_seconds));
        transaction.commit((term, idempotency::record(organization, idempotency, id.0))).await?;
        Ok(id)
    }

    /// Finds an index by its id, its slug, its name or an alias.
    pub async fn find_index(
        &self,
        organization: OrganizationId,
        name: &IndexName,
    ) -> Result<Option<IndexRecord>> {
        self.db.query(find(organization, name.id(), name.slug(), Some(name))).await
    }

    /// An index that has been found before, as it is now. It may have been deleted.
    pub async fn index_record(&self, id: IndexId) -> Result<IndexRecord> {
        self.db.query(read(id)).await?.ok_or(Error::NotFound("index"))
    }

    pub async fn index_with_slug(
        &self,
        organization: OrganizationId,
        slug: &Slug,
    ) -> Result<Option<IndexRecord>> {
        self.db.query(find(organization, None, slug, None)).await
    }
}

/// Creates an index within `transaction`, or rolls that back and says why it cannot.
pub(super) async fn insert_index(
    transaction: Transaction,
    id: IndexId,
    organization: OrganizationId,
    name: &IndexName,
    schema: &Schema,
) -> Result<Transaction> {
    let insert = insert(id, organization, name.slug(), name, CollectionId::generate(), schema);
    let ((), creation) = transaction.run((lock_organization(organization), insert)).await?;
    let refusal = match creation {
        Some(Creation { created: true, .. }) => return Ok(transaction),
        Some(Creation { reached_limit: Some(limit), .. }) => {
            Error::QuotaExceeded(format!("the plan allows {limit} indexes"))
        }
        Some(_) => Error::IndexExists,
        None => Error::NotFound("organization"),
    };
    transaction.rollback(Err(refusal)).await
}
