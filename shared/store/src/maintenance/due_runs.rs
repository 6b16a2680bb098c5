//! Starts the runs that no tenant asks for, as chores: periodic audits, layout upgrades, the sleep of idle
//! indexes, and rebuilds of everything. Indexes that are asleep are left so, since waking rebuilds them.

use std::time::Duration;

use penstock_domain::{collection::Health, layout::Layout};
use penstock_wire::Reindex;
use uuid::Uuid;

use super::Maintenance;
use crate::{
    catalog::indexes::IndexRecord,
    db::{One, statements},
    error::{Error, Result},
    runs::{Urgency, sleep::IS_IDLE},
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
              AND c.health <> 'asleep'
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

    fn list_idle() -> Vec<IndexRecord> = "
        SELECT r.* FROM plans p JOIN organizations o ON o.plan = p.name JOIN indexes i ON i.organization_id = o.id,
        LATERAL (SELECT * FROM index_records WHERE index_id = i.id OFFSET 0) r
        WHERE p.sleep_after IS NOT NULL AND NOT o.is_paused AND i.deleted_at IS NULL AND {IS_IDLE}
          AND (SELECT health = 'ready' AND NOT audit_held FROM collections WHERE index_id = i.id AND state = 'live')
          AND NOT EXISTS (SELECT FROM runs WHERE index_id = i.id AND ended_at IS NULL
                            AND kind IN ('sleep', 'wake', 'move', 'reindex'))
        LIMIT 500";

    fn shortest_sleep_after() -> One<Option<i64>> = "SELECT min(sleep_after) FROM plans";

    fn indexes_after(after: Uuid) -> Vec<IndexRecord> = "
        SELECT * FROM index_records WHERE deleted_at IS NULL AND health <> 'asleep' AND index_id > {after}
        ORDER BY index_id LIMIT 100";
}

impl Maintenance {
    /// Starts audits of some indexes that have had none for `interval`. Returns false if none is due.
    pub async fn start_due_audits(&self, interval: Duration) -> Result<bool> {
        let due = self.db.transact(take_due_audits(interval)).await?;
        for index in due.iter().filter(|index| index.live.health != Health::Asleep) {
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

    /// Starts to put some indexes to sleep that have gone unsearched for their plan's time. Returns false
    /// if there are none.
    pub async fn start_due_sleeps(&self) -> Result<bool> {
        let due = self.db.transact(list_idle()).await?;
        for index in &due {
            match self.runs.start_sleep(index, None, Urgency::Chore).await {
                Ok(_) | Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(!due.is_empty())
    }

    /// The shortest time after which any plan has an index sleep.
    pub async fn shortest_sleep_after(&self) -> Result<Option<Duration>> {
        let seconds = self.db.query(shortest_sleep_after()).await?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs())))
    }

    /// Starts a rebuild of every index that is awake, and returns how many there are.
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
