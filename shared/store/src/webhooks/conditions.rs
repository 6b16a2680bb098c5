//! Announces the conditions that only time brings about: an index that is behind, and a silent connector.

use std::time::Duration;

use super::Webhooks;
use crate::{db::statements, error::Result, queue::outbox::OLDEST_WRITES};

statements! {
    /// An index is announced when it falls behind, and again only after it has caught up.
    fn announce_behind(after: Duration) = "
        WITH behind AS MATERIALIZED (
            SELECT s.*, least(ready, waiting) AS oldest
            FROM (SELECT index_id, sum(backlog) AS backlog FROM index_counts
                  WHERE has_backlog AND organization_id IN (
                      SELECT organization_id FROM webhooks WHERE 'index.behind' = ANY (events))
                  GROUP BY index_id) s,
                 LATERAL ({OLDEST_WRITES}) heads
            WHERE least(ready, waiting) < clock() - {after}
        ), changed AS (
            UPDATE indexes SET behind_since = CASE WHEN behind_since IS NULL THEN clock() END WHERE id = ANY (ARRAY(
                SELECT id FROM indexes
                WHERE id = ANY (ARRAY(SELECT index_id FROM behind UNION SELECT id FROM indexes WHERE behind_since IS NOT NULL))
                  AND (behind_since IS NULL) = (id IN (SELECT index_id FROM behind))
                FOR NO KEY UPDATE SKIP LOCKED))
            RETURNING id
        )
        SELECT announce_for_index(index_id, 'index.behind', jsonb_build_object(
            'backlog', backlog, 'lagSeconds', round(extract(epoch FROM clock() - oldest))), NULL)
        FROM behind JOIN changed ON id = index_id";

    /// Each silence is an occasion, named by the heartbeat that it follows.
    fn announce_silent() = "
        SELECT announce_for_index(i.id, 'connector.silent', jsonb_build_object(
                   'keyId', shown_id('key', k.id), 'name', k.name,
                   'lastHeartbeatAt', (to_json(n.heartbeat_at AT TIME ZONE 'UTC') #>> '{{}}') || 'Z'),
               concat_ws(' ', i.id, k.id, extract(epoch FROM n.heartbeat_at)))
        FROM indexes i JOIN connectors n ON n.index_id = i.id JOIN api_keys k ON k.id = n.key_id
        WHERE i.organization_id IN (SELECT organization_id FROM webhooks WHERE 'connector.silent' = ANY (events))
          AND i.deleted_at IS NULL AND is_silent(n)
        ORDER BY i.id, k.id";
}

impl Webhooks {
    /// An index counts as behind once a write has been pending for `behind_after`.
    pub async fn announce_conditions(&self, behind_after: Duration) -> Result<()> {
        self.db.transact(vec![announce_behind(behind_after), announce_silent()]).await
    }
}
