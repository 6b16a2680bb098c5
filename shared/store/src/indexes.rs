//! Indexes, their schemas and how far behind they are.

use penstock_domain::schema::Schema;
use penstock_wire::{self as wire, CollectionId, IndexId, JobId, OrganizationId, Slug};
use tokio_postgres::Row;

use crate::{
    Binding, Caller, Collection, Error, Health, Idempotency, Result, Store,
    connectors::CONNECTORS,
    idempotency::{self, Attempt},
    statement::{Statement, sql},
    vectors::TEXT_ERROR,
};

/// An index with what it takes to write to it or search it.
#[derive(Debug, Clone)]
pub struct OpenIndex {
    pub id: IndexId,
    pub organization: OrganizationId,
    pub slug: Slug,
    pub alias: String,
    pub live: Collection,
    /// New fields whose digests some of the live collection's records still lack.
    pub refreshing: Vec<String>,
}

/// The age of the oldest write of tally `t`. The live, bulk and waiting lanes are dated as they
/// are queued, so their heads will do; only the few rows being retried need a scan.
const LAG_SECONDS: &str = "
    greatest(0, extract(epoch FROM clock() - least(
        (SELECT min((SELECT due_at FROM outbox WHERE index_id = t.index_id AND lane = each_lane
                     ORDER BY due_at LIMIT 1))
         FROM unnest('{live,bulk,waiting}'::lane[]) AS each_lane),
        (SELECT min(queued_at) FROM outbox WHERE index_id = t.index_id AND lane = 'retry')
    )))::float8";

impl OpenIndex {
    /// From a row of `open_indexes`.
    pub(crate) fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            id: IndexId(row.get("index_id")),
            organization: OrganizationId(row.get("organization_id")),
            slug: Slug::trusted(row.get("slug")),
            alias: row.get("alias"),
            live: Collection::read(row)?,
            refreshing: row.get("refreshing"),
        })
    }
}

impl Store {
    /// Leaves the index due, so that a worker makes its collection.
    pub async fn create_index(
        &self,
        organization: OrganizationId,
        slug: &Slug,
        schema: &Schema,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<IndexId> {
        let id = IndexId::generate();
        self.create_index_with(id, organization, slug, schema, idempotency, None).await
    }

    /// `also` runs last in the same transaction, if the index is made.
    pub(crate) async fn create_index_with(
        &self,
        id: IndexId,
        organization: OrganizationId,
        slug: &Slug,
        schema: &Schema,
        idempotency: Option<Idempotency<'_>>,
        also: Option<Statement<'_>>,
    ) -> Result<IndexId> {
        let transaction = match self.begin_once(organization, idempotency).await? {
            Attempt::First(transaction) => transaction,
            Attempt::Repeated(id) => return Ok(IndexId(id)),
        };
        // The lock keeps the organization from being deleted without this index, and the count true.
        let lock = sql("SELECT FROM organizations WHERE id = $1 FOR NO KEY UPDATE");
        let create = sql("
            WITH owner AS (
                SELECT o.id, p.indexes AS allowed,
                       p.indexes IS NOT NULL AND p.indexes <= (
                           SELECT count(*) FROM indexes
                           WHERE organization_id = $2 AND deleted_at IS NULL AND slug <> $3
                       ) AS at_limit
                FROM organizations o LEFT JOIN plans p ON p.name = o.plan
                WHERE o.id = $2 AND o.deleted_at IS NULL
            ), made AS (
                INSERT INTO indexes (id, organization_id, slug)
                SELECT $1, id, $3 FROM owner WHERE NOT at_limit
                ON CONFLICT DO NOTHING RETURNING id
            ), collection AS (
                INSERT INTO collections (id, index_id, version, state, fields)
                SELECT $4, id, 1, 'live', $5 FROM made
            ), tally AS (
                INSERT INTO tallies (index_id, organization_id, due_at) SELECT id, $2, clock() FROM made
            ), lease AS (
                INSERT INTO leases (index_id) SELECT id FROM made
            )
            SELECT EXISTS (SELECT FROM made) AS made, at_limit, allowed FROM owner")
        .bind(id.0)
        .bind(organization.0)
        .bind(slug.as_str())
        .bind(CollectionId::generate().0)
        .bind(serde_json::to_string(schema)?);
        let mut replies = transaction.run(vec![lock.bind(organization.0), create]).await?;
        let refusal = match replies.pop().and_then(|mut rows| rows.pop()) {
            None => Error::NotFound("organization"),
            Some(row) if row.get("made") => {
                let key = idempotency::record(organization, idempotency.as_ref(), id.0);
                return transaction.commit(key.into_iter().chain(also).collect()).await.map(|_| id);
            }
            Some(row) if row.get("at_limit") => {
                let allowed: i64 = row.get("allowed");
                Error::QuotaExceeded(format!("the plan allows {allowed} indexes"))
            }
            Some(_) => Error::IndexExists,
        };
        transaction.refuse(refusal).await
    }

    pub async fn index(&self, organization: OrganizationId, id: IndexId) -> Result<wire::Index> {
        let found = self.describe_indexes(organization, Binding::Index(id), "", 1).await?.pop();
        found.ok_or(Error::NotFound("index"))
    }

    /// In the order of their slugs.
    pub async fn indexes(
        &self,
        caller: &Caller,
        from: Option<&Slug>,
        limit: usize,
    ) -> Result<Vec<wire::Index>> {
        let from = from.map_or("", Slug::as_str);
        self.describe_indexes(caller.organization, caller.binding, from, limit).await
    }

    async fn describe_indexes(
        &self,
        organization: OrganizationId,
        only: Binding,
        from: &str,
        limit: usize,
    ) -> Result<Vec<wire::Index>> {
        let statement = sql(format!(
            "SELECT i.*, t.documents, t.backlog,
                    coalesce(l.last_error, {TEXT_ERROR}, (
                        SELECT max('in the ' || kind || ': ' || last_error) FROM runs
                        WHERE index_id = i.index_id AND ended_at IS NULL)) AS last_error,
                    (SELECT audit_held FROM collections WHERE id = i.collection_id) AS audit_held,
                    {CONNECTORS} AS connectors,
                    (SELECT job_id FROM runs WHERE index_id = i.index_id AND kind = 'reindex'
                       AND ended_at IS NULL ORDER BY job_id DESC LIMIT 1) AS reindex,
                    {LAG_SECONDS} AS lag_seconds,
                    (SELECT count(*) FROM failures WHERE index_id = i.index_id AND open) AS failures
             FROM open_indexes i
             JOIN tallies t ON t.index_id = i.index_id
             JOIN leases l ON l.index_id = i.index_id
             WHERE i.organization_id = $1 AND i.deleted_at IS NULL
               AND ($2 IS NULL OR i.index_id = $2) AND i.slug >= $3
             ORDER BY i.slug LIMIT $4"
        ))
        .bind(organization.0)
        .bind(only.stored_id())
        .bind(from)
        .bind(limit as i64);
        let describe = |row: &Row| {
            let OpenIndex { id, slug, alias, live, .. } = OpenIndex::read(row)?;
            Ok(wire::Index {
                id,
                slug,
                alias,
                fields: live.schema.fields().to_vec(),
                created_at: row.get("created_at"),
                documents: row.get("documents"),
                backlog: row.get("backlog"),
                lag_seconds: row.get("lag_seconds"),
                failures: row.get("failures"),
                last_error: row.get("last_error"),
                version: row.get("version"),
                available: live.health != Health::Lost,
                audit_held: row.get("audit_held"),
                reindex_job_id: row.get::<_, Option<_>>("reindex").map(JobId),
                connectors: serde_json::from_str(row.get("connectors"))?,
            })
        };
        self.query(statement).await?.iter().map(describe).collect()
    }

    /// The collection that an alias should point to.
    pub async fn live_collection(
        &self,
        organization: OrganizationId,
        slug: &Slug,
    ) -> Result<Option<CollectionId>> {
        let statement = sql("SELECT collection_id FROM find_index($1, NULL, $2)");
        let row = self.query_row(statement.bind(organization.0).bind(slug.as_str())).await?;
        Ok(row.map(|row| CollectionId(row.get(0))))
    }
}
