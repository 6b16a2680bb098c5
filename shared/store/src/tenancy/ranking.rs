//! Ranks organizations by their load, for the operator.

use penstock_wire::{OrganizationId, Slug};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::Tenancy;
use crate::{
    db::{result_row, statements},
    error::Result,
    queue::outbox::OLDEST_WRITES,
};

/// The figure by which organizations are ranked, highest first.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RankBy {
    #[default]
    Backlog,
    Lag,
    Failures,
    Documents,
    Writes,
}

result_row! {
    /// What an organization has stored, and how far behind it is.
    #[derive(Debug, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct OrganizationLoad {
        pub id: OrganizationId,
        pub name: String,
        pub plan: Option<String>,
        pub cluster: Slug,
        pub paused: bool,
        pub indexes: i64,
        pub sleeping_indexes: i64,
        pub documents: i64,
        pub backlog: i64,
        pub lag_seconds: f64,
        pub failures: i64,
        /// The documents that it has created or changed in this month.
        pub writes: i64,
    }
}

statements! {
    fn rank(by: &str, only_behind: bool, limit: usize) -> Vec<OrganizationLoad> = "
        SELECT o.id, o.name, o.plan, o.is_paused AS paused, u.writes, totals.*,
               (SELECT name FROM clusters WHERE id = o.cluster_id) AS cluster
        FROM organizations o, usage_this_month(o.id) u, LATERAL (
            SELECT count(*) AS indexes, count(*) FILTER (WHERE c.health = 'asleep') AS sleeping_indexes,
                   coalesce(sum(s.documents), 0)::bigint AS documents,
                   coalesce(sum(s.backlog), 0)::bigint AS backlog,
                   greatest(0, extract(epoch FROM clock() - min(CASE WHEN s.backlog > 0 THEN (
                       SELECT least(ready, waiting) FROM ({OLDEST_WRITES}) oldest) END)))::float8 AS lag_seconds,
                   coalesce(sum((SELECT count(*) FROM listed_failures WHERE index_id = i.id)), 0)::bigint
                       AS failures
            FROM indexes i JOIN collections c ON c.index_id = i.id AND c.state = 'live',
                 LATERAL (SELECT i.id AS index_id, * FROM counts_of(i.id)) s
            WHERE i.organization_id = o.id AND i.deleted_at IS NULL
        ) totals
        WHERE o.deleted_at IS NULL AND (NOT {only_behind} OR o.id = ANY (ARRAY(
                  SELECT organization_id FROM index_counts WHERE has_backlog)))
          AND (NOT {only_behind} OR totals.backlog > 0)
        ORDER BY CASE {by} WHEN 'backlog' THEN totals.backlog WHEN 'lag' THEN totals.lag_seconds
                           WHEN 'failures' THEN totals.failures WHEN 'documents' THEN totals.documents
                           ELSE u.writes END DESC,
                 o.is_paused DESC, totals.documents DESC, o.id
        LIMIT {limit}";
}

impl Tenancy {
    /// The organizations with the highest of one figure. It reads the counts of every index.
    pub async fn rank(&self, by: RankBy, limit: usize) -> Result<Vec<OrganizationLoad>> {
        self.db.transact(rank(by.into(), false, limit)).await
    }

    /// The organizations that have writes waiting, the one with the oldest first.
    pub async fn furthest_behind(&self, limit: usize) -> Result<Vec<OrganizationLoad>> {
        self.db.transact(rank(RankBy::Lag.into(), true, limit)).await
    }
}
