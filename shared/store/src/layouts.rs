//! Moves indexes whose collections have an older layout to the latest, by an ordinary reindex.

use std::time::Duration;

use penstock_domain::layout::Layout;
use penstock_wire::Reindex;

use crate::{Error, OpenIndex, Result, Store, statement::sql};

/// Typesense holds a second copy of each index that is being reindexed, so no more are started
/// while this many documents are under way.
const DOCUMENTS_AT_ONCE: i64 = 500_000;

impl Store {
    /// Starts some of those reindexes, smallest first. True if it started any.
    ///
    /// None is forced, so no document leaves search. An index whose reindex fails or is cancelled
    /// keeps its layout, and is tried again after `retry_after`. It is left alone until an audit
    /// has gone ahead, since a reindex would remove the documents that a hold protects.
    pub async fn start_layout_upgrades(&self, retry_after: Duration) -> Result<bool> {
        let due = sql("
            WITH old AS (
                SELECT c.id, t.documents,
                       coalesce(c.upgrade_started_at > clock() - $2 * interval '1 second', false) AS tried,
                       EXISTS (SELECT FROM collections
                               WHERE index_id = c.index_id AND state = 'building') AS building
                FROM collections c JOIN indexes i ON i.id = c.index_id JOIN tallies t USING (index_id)
                WHERE c.state = 'live' AND c.layout < $1 AND i.deleted_at IS NULL
                  AND c.passed_survey
            ), waiting AS (
                SELECT id, sum(documents) OVER (ORDER BY documents, id) - documents AS ahead
                FROM old WHERE NOT tried AND NOT building ORDER BY documents, id LIMIT 20
            ), started AS (
                UPDATE collections SET upgrade_started_at = clock() WHERE id IN (
                    SELECT id FROM waiting
                    WHERE ahead + (SELECT coalesce(sum(documents), 0) FROM old
                                   WHERE tried AND building) < $3)
                RETURNING index_id
            )
            SELECT i.* FROM open_indexes i JOIN started USING (index_id)")
        .bind(Layout::LATEST.number())
        .bind(retry_after.as_secs_f64())
        .bind(DOCUMENTS_AT_ONCE);
        let due = self.query(due).await?;
        for row in &due {
            match self.reindex(&OpenIndex::read(row)?, None, Reindex::default()).await {
                Ok(_) | Err(Error::ReindexRunning(_) | Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(!due.is_empty())
    }
}
