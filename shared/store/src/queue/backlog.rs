//! What waits in the whole database, for the operator's metrics and alarms.

use penstock_runtime::metrics::Backlog;

use super::{Queue, outbox::OLDEST_WRITES};
use crate::{
    db::{One, decode_fields, statements},
    error::Result,
};

decode_fields!(Backlog {
    writes,
    oldest_seconds,
    embedding_wait_seconds,
    held_audits,
    mismatched_clusters,
    oldest_transaction_seconds
});

/// When the oldest transaction began that keeps this database's dead rows from being removed: any
/// that has written, anywhere on the server, or one here that has a snapshot. A vacuum keeps none.
const OLDEST_TRANSACTION: &str = "
    SELECT least(min(xact_start), (SELECT min(prepared) FROM pg_prepared_xacts)) FROM pg_stat_activity
    WHERE (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AND datname = current_database())
      AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)";

statements! {
    fn read() -> One<Backlog> = "
        SELECT coalesce(sum(backlog), 0)::bigint AS writes,
               greatest(0, extract(epoch FROM clock() - min(ready)))::float8 AS oldest_seconds,
               greatest(0, extract(epoch FROM clock() - min(waiting)))::float8 AS embedding_wait_seconds,
               (SELECT count(*) FROM collections WHERE audit_held AND state = 'live') AS held_audits,
               (SELECT count(DISTINCT cluster_id) FROM current_cluster_faults WHERE is_mismatch)
                   AS mismatched_clusters,
               greatest(0, extract(epoch FROM clock() - ({OLDEST_TRANSACTION})))::float8 AS oldest_transaction_seconds
        FROM (SELECT index_id, sum(backlog) AS backlog FROM index_counts WHERE has_backlog GROUP BY index_id) s,
             LATERAL ({OLDEST_WRITES}) oldest";
}

impl Queue {
    /// The backlog of all tenants together.
    ///
    /// Writes that wait for an embedding have an age of their own. One tenant's misspelt model keeps
    /// them waiting for good, which must neither look like an outage nor hide one.
    pub async fn backlog(&self) -> Result<Backlog> {
        self.db.transact(read()).await
    }
}
