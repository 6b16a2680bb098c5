//! How many writes the worker has decided lately.
//!
//! The worker counts them as it settles a batch, so a write request pays nothing for this, and
//! reading it costs the same however many jobs there were.

use penstock_wire::{IndexId, OrganizationId, Throughput, ThroughputPoint};

use crate::{
    Binding, Result, Settled, Store,
    statement::{Statement, sql},
};

const STEP_SECONDS: i32 = 10;
const SLOTS: i32 = 3_600 / STEP_SECONDS;
/// With the step as `$1`.
const NOW: &str = "(SELECT floor(extract(epoch FROM clock()) / $1)::bigint AS period) now";

pub(crate) fn record<'a>(index: IndexId, settled: &Settled) -> Option<Statement<'a>> {
    (settled.projected + settled.failed > 0).then(|| {
        sql(format!(
            "INSERT INTO throughput AS t (index_id, slot, period, complete, failed)
             SELECT $2, period % $3, period, $4, $5 FROM {NOW}
             ON CONFLICT (index_id, slot) DO UPDATE SET
                 period = excluded.period,
                 complete = $4 + CASE WHEN t.period = excluded.period THEN t.complete ELSE 0 END,
                 failed = $5 + CASE WHEN t.period = excluded.period THEN t.failed ELSE 0 END"
        ))
        .bind(STEP_SECONDS)
        .bind(index.0)
        .bind(SLOTS)
        .bind(settled.projected as i64)
        .bind(settled.failed as i64)
    })
}

impl Store {
    /// Of one index, or summed over all that the organization has. An hour is kept.
    pub async fn throughput(
        &self,
        organization: OrganizationId,
        indexes: Binding,
        minutes: i32,
    ) -> Result<Throughput> {
        let statement = sql(format!(
            "SELECT to_timestamp(period * $1) AS at,
                    coalesce(complete, 0) AS complete, coalesce(failed, 0) AS failed
             FROM (SELECT generate_series(period - $4 + 1, period) AS period FROM {NOW}) periods
             LEFT JOIN (
                 SELECT period, sum(complete)::bigint AS complete, sum(failed)::bigint AS failed
                 FROM indexes i JOIN throughput t ON t.index_id = i.id
                 WHERE i.organization_id = $2 AND i.id = coalesce($3, i.id) AND i.deleted_at IS NULL
                 GROUP BY period
             ) counted USING (period)
             ORDER BY period"
        ))
        .bind(STEP_SECONDS)
        .bind(organization.0)
        .bind(indexes.stored_id())
        .bind(minutes * 60 / STEP_SECONDS);
        let rows = self.query(statement).await?;
        let points = rows.iter().map(|row| ThroughputPoint {
            at: row.get("at"),
            complete: row.get("complete"),
            failed: row.get("failed"),
        });
        Ok(Throughput { step_seconds: STEP_SECONDS, points: points.collect() })
    }
}
