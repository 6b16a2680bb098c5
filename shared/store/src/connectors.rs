//! When each connector was last heard from.

use penstock_wire::{Heartbeat, IndexId, KeyId};

use crate::{Error, Result, Store, statement::sql};

/// Those of index `i`, as a JSON list of `penstock_wire::Connector`.
pub(crate) const CONNECTORS: &str = "(
    SELECT coalesce(json_agg(json_build_object(
        'keyId', 'key_' || k.id, 'name', k.name, 'version', n.version,
        'lastHeartbeatAt', n.heartbeat_at, 'lastSyncAt', n.synced_at,
        'silent', coalesce(n.heartbeat_at + n.interval_seconds * interval '3 seconds' < clock(), false)
    ) ORDER BY k.name, k.id), '[]')::text
    FROM connectors n JOIN api_keys k ON k.id = n.key_id WHERE n.index_id = i.index_id)";

impl Store {
    pub async fn heartbeat(&self, index: IndexId, key: KeyId, beat: &Heartbeat) -> Result<()> {
        let interval = beat.interval_seconds.unwrap_or(3_600);
        let unfit = |text: &String| text.len() > 100 || text.contains(char::is_control);
        if interval < 1 {
            return Err(Error::Invalid("intervalSeconds must be at least 1".to_owned()));
        } else if beat.version.as_ref().is_some_and(unfit) {
            return Err(Error::Invalid("version is up to 100 bytes of plain text".to_owned()));
        }
        let statement = sql("
            INSERT INTO connectors (index_id, key_id, version, interval_seconds, heartbeat_at)
            SELECT i.id, k.id, $3, $4, clock() FROM indexes i, api_keys k
            WHERE i.id = $1 AND k.id = $2 FOR KEY SHARE
            ON CONFLICT (index_id, key_id)
            DO UPDATE SET version = $3, interval_seconds = $4, heartbeat_at = clock()");
        let statement = statement.bind(index.0).bind(key.0).bind(beat.version.as_deref());
        self.query(statement.bind(interval)).await.map(drop)
    }
}
