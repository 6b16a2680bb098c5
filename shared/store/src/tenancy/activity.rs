//! Records that keys have been used and that indexes have been searched.

use penstock_wire::{IndexId, KeyId};

use super::Tenancy;
use crate::{db::statements, error::Result};

statements! {
    /// An index's time is set ahead by a minute, or by a tenth of what its plan allows if that is less.
    /// A row that is locked is skipped, so that this waits for nothing.
    fn record(keys: Vec<KeyId>, indexes: Vec<IndexId>) = "
        WITH used AS (
            UPDATE api_keys SET last_used_at = clock() WHERE id = ANY (ARRAY(
                SELECT id FROM api_keys WHERE id = ANY ({keys}) FOR NO KEY UPDATE SKIP LOCKED))
        )
        UPDATE indexes i SET searched_until = greatest(searched_until, clock() + interval '1 second' * least(60, (
            SELECT p.sleep_after / 10.0 FROM organizations o JOIN plans p ON p.name = o.plan
            WHERE o.id = i.organization_id)))
        WHERE id = ANY (ARRAY(SELECT id FROM indexes WHERE id = ANY ({indexes}) FOR NO KEY UPDATE SKIP LOCKED))";
}

impl Tenancy {
    /// It is one statement, so that a function which Lambda freezes meanwhile is left holding no lock.
    pub async fn record_activity(&self, used: Vec<KeyId>, searched: Vec<IndexId>) -> Result<()> {
        self.db.query(record(used, searched)).await
    }
}
