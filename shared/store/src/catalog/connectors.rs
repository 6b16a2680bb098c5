//! Connectors: the programs that feed an index, each known by its key.

use penstock_domain::connector;
use penstock_wire::{Heartbeat, IndexId, KeyId};

use super::Catalog;
use crate::{
    db::statements,
    error::{Error, Result},
};

/// The connectors of the index `i`, as the JSON of a `Vec<Connector>`.
pub(super) const CONNECTORS: &str = "(
    SELECT coalesce(json_agg(json_build_object(
        'keyId', 'key_' || k.id, 'name', k.name, 'version', n.version,
        'lastHeartbeatAt', n.heartbeat_at, 'lastSyncAt', n.synced_at,
        'silent', is_silent(n)
    ) ORDER BY k.name, k.id), '[]')::text
    FROM connectors n JOIN api_keys k ON k.id = n.key_id WHERE n.index_id = i.index_id)";

statements! {
    fn record_heartbeat(index: IndexId, key: KeyId, version: Option<&str>, interval: i32) = "
        INSERT INTO connectors (index_id, key_id, version, interval_seconds, heartbeat_at)
        SELECT i.id, k.id, {version}, {interval}, clock() FROM indexes i, api_keys k
        WHERE i.id = {index} AND k.id = {key} FOR KEY SHARE
        ON CONFLICT (index_id, key_id)
        DO UPDATE SET version = {version}, interval_seconds = {interval}, heartbeat_at = clock()";
}

impl Catalog {
    /// Records that the connector with this key is alive.
    pub async fn heartbeat(&self, index: IndexId, key: KeyId, heartbeat: &Heartbeat) -> Result<()> {
        let interval = connector::checked_interval(heartbeat).map_err(Error::invalid)?;
        self.db.query(record_heartbeat(index, key, heartbeat.version.as_deref(), interval)).await
    }
}
