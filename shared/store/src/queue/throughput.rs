//! How many writes the worker has completed or failed in each period of the last hour.
//!
//! The worker counts them as it settles a batch, so a write request pays nothing for this, and
//! reading it costs the same however many jobs there were.

use penstock_wire::{IndexId, OrganizationId, Throughput, ThroughputPoint};

use super::Queue;
use crate::{
    db::{decode_fields, statements},
    error::Result,
    tenancy::binding::Binding,
};

const PERIOD_SECONDS: i32 = 10;
/// An index's rows are a ring, which is overwritten after an hour.
const SLOTS: i32 = 3_600 / PERIOD_SECONDS;

decode_fields!(ThroughputPoint { at, complete, failed });

statements! {
    pub(super) fn record(index: IndexId, complete: usize, failed: usize) = "
        INSERT INTO throughput AS t (index_id, slot, period, complete, failed)
        SELECT {index}, period % {SLOTS}, period, {complete}, {failed}
        FROM (SELECT floor(extract(epoch FROM clock()) / {PERIOD_SECONDS})::bigint AS period) now
        ON CONFLICT (index_id, slot) DO UPDATE SET
            period = excluded.period,
            complete = {complete} + CASE WHEN t.period = excluded.period THEN t.complete ELSE 0 END,
            failed = {failed} + CASE WHEN t.period = excluded.period THEN t.failed ELSE 0 END";

    fn read(organization: OrganizationId, indexes: Binding, periods: i32) -> Vec<ThroughputPoint> = "
        SELECT to_timestamp(period * {PERIOD_SECONDS}) AS at,
               coalesce(complete, 0) AS complete, coalesce(failed, 0) AS failed
        FROM (SELECT floor(extract(epoch FROM clock()) / {PERIOD_SECONDS})::bigint AS latest) now
        CROSS JOIN generate_series(latest - {periods} + 1, latest) AS period
        LEFT JOIN (
            SELECT period, sum(complete)::bigint AS complete, sum(failed)::bigint AS failed
            FROM indexes i JOIN throughput t ON t.index_id = i.id
            WHERE i.organization_id = {organization} AND i.id = coalesce({indexes}, i.id)
              AND i.deleted_at IS NULL
            GROUP BY period
        ) counted USING (period)
        ORDER BY period";
}

impl Queue {
    /// The last `minutes` of one index, or of all the organization's indexes together.
    pub async fn throughput(
        &self,
        organization: OrganizationId,
        indexes: Binding,
        minutes: i32,
    ) -> Result<Throughput> {
        let points =
            self.db.query(read(organization, indexes, minutes * 60 / PERIOD_SECONDS)).await?;
        Ok(Throughput { step_seconds: PERIOD_SECONDS, points })
    }
}
