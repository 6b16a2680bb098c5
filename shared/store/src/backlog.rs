//! What waits in the whole database, for the operator's metrics and alarms.

use penstock_runtime::metrics::Backlog;

use crate::{Error, Result, Store, statement::sql};

impl Store {
    /// Over all tenants.
    ///
    /// Writes that wait for an embedding have an age of their own. One tenant's misspelt model keeps
    /// them waiting for good, which must not look like an outage, or hide one.
    pub async fn backlog(&self) -> Result<Backlog> {
        // Only retries are out of order, so the head of each other lane is its oldest write.
        let statement = sql("
            SELECT coalesce(sum(backlog), 0)::bigint AS writes,
                   greatest(0, extract(epoch FROM clock() - min(least(live, bulk, retry))))::float8
                       AS oldest,
                   greatest(0, extract(epoch FROM clock() - min(waiting)))::float8 AS oldest_waiting,
                   (SELECT count(*) FROM collections WHERE audit_held AND state = 'live') AS held
            FROM tallies t, LATERAL (
                SELECT (SELECT due_at FROM outbox WHERE index_id = t.index_id AND lane = 'live'
                        ORDER BY due_at LIMIT 1) AS live,
                       (SELECT due_at FROM outbox WHERE index_id = t.index_id AND lane = 'bulk'
                        ORDER BY due_at LIMIT 1) AS bulk,
                       (SELECT due_at FROM outbox WHERE index_id = t.index_id AND lane = 'waiting'
                        ORDER BY due_at LIMIT 1) AS waiting,
                       (SELECT min(queued_at) FROM outbox
                        WHERE index_id = t.index_id AND lane = 'retry') AS retry
            ) heads
            WHERE backlog > 0");
        let row = self.query_row(statement).await?.ok_or(Error::NotFound("tally"))?;
        Ok(Backlog {
            writes: row.get("writes"),
            oldest_seconds: row.get("oldest"),
            embedding_wait_seconds: row.get("oldest_waiting"),
            held_audits: row.get("held"),
        })
    }
}
