//! Starts the runs that no tenant asks for, as chores: periodic audits, layout upgrades and rebuilds of
//! everything.

use std::time::Duration;

use penstock_domain::layout::Layout;
use penstock_wire::Reindex;
use uuid::Uuid;

use super::Maintenance;
use crate::{
    catalog::indexes::IndexRecord,
    db::statements,
    error::{Error, Result},
    runs::Urgency,
};

/// Typesense holds a second copy of each index that is being reindexed, so no more upgrades are
/// started while this many documents are under way.
const UPGRADED_AT_ONCE: usize = 500_000;

statements! {
    fn take_due_audits(interval: Duration) -> Vec<IndexRecord> = "
        WITH due AS (
            UPDATE indexes SET audited_at = clock() WHERE id = ANY (ARRAY(
                SELECT id FROM indexes WHERE deleted_at IS NULL AND audited_at <= clock() - {interval}
                ORDER BY audited_at LIMIT 20 FOR NO KEY UPDATE SKIP LOCKED))
            RETURNING id
        )
        SELECT i.* FROM due, LATERAL (SELECT * FROM index_records WHERE index_id = due.id OFFSET 0) i";

    /// It reads all the collections that have an older layout, and so takes many at a time.
    fn take_due_upgrades(latest: i16, retry_after: Duration) -> Vec<IndexRecord> = "
        WITH old AS (
            SELECT c.id, s.documents,
                   coalesce(c.upgrade_started_at > clock() - {retry_after}, false) AS tried,
                   EXISTS (SELECT FROM collections
                           WHERE index_id = c.index_id AND state = 'building') AS building
            FROM collections c JOIN indexes i ON i.id = c.index_id CROSS JOIN counts_of(i.id) s
            WHERE c.state = 'live' AND c.layout < {latest} AND i.deleted_at IS NULL AND c.passed_survey
        ), waiting AS (
            SELECT id, sum(documents) OVER (ORDER BY documents, id) - documents AS ahead
            FROM old WHERE NOT tried AND NOT building ORDER BY documents, id LIMIT 500
        ), started AS (
            UPDATE collections SET upgrade_started_at = clock() WHERE id IN (
                SELECT id FROM waiting WHERE {UPGRADED_AT_ONCE} > ahead + (
                    SELECT coalesce(sum(documents), 0) FROM old WHERE tried AND building))
            RETURNING index_id
        )
        SELECT i.* FROM index_records i JOIN started USING (index_id)";

    fn indexes_after(after: Uuid) -> Vec<IndexRecord> = "
        SELECT * FROM index_records WHERE deleted_at IS NULL AND index_id > {after}
        ORDER BY index_id LIMIT 100";
}

impl Maintenance {
    /// Starts audits of some indexes that have had none for `interval`. Returns false if none is due.
    pub async fn start_due_audits(&self, interval: Duration) -> Result<bool> {
        let due = self.db.transact(take_due_audits(interval)).await?;
        for index in &due {
            self.runs.ensure_audit(index).await?;
        }
        Ok(!due.is_empty())
    }

    /// Starts reindexes of some indexes whose collections have an older layout, smallest first.
    /// Returns false if none is due.
    ///
    /// None is forced, so no document leaves search. An index whose reindex fails or is cancelled
    /// keeps its layout, and is tried again after `retry_after`. It is left alone until an audit has
    /// passed its survey, since a reindex would remove the documents that an audit's hold protects.
    pub async fn start_layout_upgrades(&self, retry_after: Duration) -> Result<bool> {
        let due = self.db.query(take_due_upgrades(Layout::LATEST.number(), retry_after)).await?;
        for index in &due {
            match self.runs.start_reindex(index, None, Reindex::default(), Urgency::Chore).await {
                Ok(_) | Err(Error::ReindexRunning(_) | Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(!due.is_empty())
    }

    /// Starts a rebuild of every index of every organization, and returns how many there are.
    pub async fn rebuild_all(&self) -> Result<usize> {
        let (mut after, mut count) = (Uuid::nil(), 0);
        loop {
            let page = self.db.query(indexes_after(after)).await?;
            let Some(last) = page.last() else { return Ok(count) };
            after = last.id.0;
            for index in &page {
                match self.runs.start_rebuild(index, Urgency::Chore).await {
                    Ok(_) => count += 1,
                    Err(Error::NotFound(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
}
