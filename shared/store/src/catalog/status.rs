//! An index as the API shows it: its schema, its size, and how far behind it is.

use chrono::{DateTime, Utc};
use penstock_domain::collection::Health;
use penstock_wire::{Connector, Index, IndexId, JobId, OrganizationId, Slug};

use super::{Catalog, connectors::CONNECTORS, indexes::IndexRecord, warnings::WARNINGS};
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
    queue::outbox::OLDEST_WRITES,
    tenancy::{access::Caller, binding::Binding},
    vectors::waiting::EMBEDDING_ERROR,
};

result_row! {
    struct IndexRow {
        index: IndexRecord,
        version: i32,
        created_at: DateTime<Utc>,
        documents: i64,
        backlog: i64,
        lag_seconds: f64,
        failures: i64,
        last_error: Option<String>,
        audit_held: bool,
        paused: bool,
        history_seconds: Option<i64>,
        history_from: DateTime<Utc>,
        cluster_error: Option<String>,
        reindex_job: Option<JobId>,
        connectors: Vec<Connector>,
        warnings: Vec<String>,
    }
}

statements! {
    fn describe(
        organization: OrganizationId, binding: Binding, from: &str, limit: usize,
    ) -> Vec<IndexRow> = "
        SELECT i.*, s.documents, s.backlog, {CONNECTORS} AS connectors, {WARNINGS} AS warnings,
               greatest(0, extract(epoch FROM clock() - least(oldest.ready, oldest.waiting)))::float8
                   AS lag_seconds,
               (SELECT count(*) FROM listed_failures WHERE index_id = i.index_id) AS failures,
               coalesce(l.last_error, {EMBEDDING_ERROR}, (
                   SELECT max('in the ' || kind || ': ' || last_error) FROM runs
                   WHERE index_id = i.index_id AND ended_at IS NULL)) AS last_error,
               (SELECT audit_held FROM collections WHERE id = i.collection_id) AS audit_held,
               is_paused(i.index_id) AS paused, history_starts_at(i.index_id) AS history_from,
               (SELECT history_seconds FROM indexes WHERE id = i.index_id) AS history_seconds,
               (SELECT message FROM current_cluster_faults WHERE cluster_id = i.cluster_id AND is_mismatch
                ORDER BY role LIMIT 1) AS cluster_error,
               (SELECT job_id FROM runs WHERE index_id = i.index_id AND kind = 'reindex'
                  AND ended_at IS NULL ORDER BY job_id DESC LIMIT 1) AS reindex_job
        FROM index_records i
        JOIN leases l ON l.index_id = i.index_id,
        LATERAL (SELECT i.index_id, * FROM counts_of(i.index_id)) s,
        LATERAL ({OLDEST_WRITES}) oldest
        WHERE i.organization_id = {organization} AND i.deleted_at IS NULL
          AND ({binding} IS NULL OR i.index_id = {binding}) AND i.slug >= {from}
        ORDER BY i.slug LIMIT {limit}";
}

impl Catalog {
    pub async fn index(&self, organization: OrganizationId, id: IndexId) -> Result<Index> {
        let found = self.db.query(describe(organization, Binding::Index(id), "", 1)).await?.pop();
        found.map(Index::from).ok_or(Error::NotFound("index"))
    }

    /// A page of the indexes that the caller may use, in the order of their slugs.
    pub async fn indexes(
        &self,
        caller: &Caller,
        from: Option<&Slug>,
        limit: usize,
    ) -> Result<Vec<Index>> {
        let from = from.map_or("", Slug::as_str);
        let rows =
            self.db.query(describe(caller.organization, caller.binding, from, limit)).await?;
        Ok(rows.into_iter().map(Index::from).collect())
    }
}

impl From<IndexRow> for Index {
    fn from(row: IndexRow) -> Self {
        let IndexRecord { id, slug, name, alias, live, .. } = row.index;
        Self {
            id,
            slug,
            name,
            alias,
            fields: live.schema.fields().to_vec(),
            found_fields: live.schema.found().to_vec(),
            options: live.schema.options().clone(),
            warnings: row.warnings,
            created_at: row.created_at,
            documents: row.documents,
            backlog: row.backlog,
            lag_seconds: row.lag_seconds,
            failures: row.failures,
            last_error: row.last_error,
            version: row.version,
            available: live.health != Health::Lost,
            asleep: live.health == Health::Asleep,
            paused: row.paused,
            cluster_error: row.cluster_error,
            audit_held: row.audit_held,
            history_seconds: row.history_seconds,
            history_from: row.history_from,
            reindex_job_id: row.reindex_job,
            connectors: row.connectors,
        }
    }
}
