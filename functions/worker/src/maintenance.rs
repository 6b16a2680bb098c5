//! Scheduled maintenance: deletes what has expired, starts the runs that are due, drops retired
//! collections, and checks that live ones still exist.

use std::time::{Duration, Instant};

use penstock_store::{Result, catalog::RetiredCollection, runs::Urgency};

use crate::{
    collections,
    turn_context::{TurnError, TurnResult},
    worker::Worker,
};

/// As many collections as Typesense can be asked about in one request.
const CHECKED_AT_ONCE: usize = 50;
/// Short, so that a Typesense that hangs leaves time for the rest of the maintenance.
const TYPESENSE_TIMEOUT: Duration = Duration::from_secs(5);

impl Worker {
    /// Does the maintenance in bounded batches, until it is done or `deadline` passes.
    pub async fn maintain(&self, deadline: Instant) -> Result<()> {
        let (maintenance, settings) = (&self.store.maintenance, &self.settings);
        let mut expiry = maintenance.expiry(settings.retention);
        // Each part drops out once it is done, so that a long one does not repeat the others.
        let [mut more_expired, mut more_audits, mut more_upgrades, mut more_in_typesense] =
            [true; 4];
        loop {
            more_expired = more_expired && expiry.delete_some().await?;
            more_audits =
                more_audits && maintenance.start_due_audits(settings.audit_interval).await?;
            more_upgrades =
                more_upgrades && maintenance.start_layout_upgrades(settings.audit_interval).await?;
            if more_in_typesense {
                let deadline = deadline.min(Instant::now() + TYPESENSE_TIMEOUT);
                let calls = async {
                    let dropped = self.drop_retired_collections(deadline).await?;
                    Ok(dropped | self.check_collections_exist(deadline).await?)
                };
                more_in_typesense = match calls.await {
                    Ok(more) => more,
                    Err(TurnError::Store(error)) => return Err(error),
                    Err(TurnError::Typesense(error)) => {
                        tracing::warn!(%error, "some maintenance has to wait");
                        false
                    }
                };
            }
            let more = more_expired || more_audits || more_upgrades || more_in_typesense;
            if !more || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }

    /// Returns false if there were none to drop.
    async fn drop_retired_collections(&self, deadline: Instant) -> TurnResult<bool> {
        let retired = self.store.catalog.retired_collections().await?;
        for RetiredCollection { retired_id, index } in &retired {
            collections::update_alias(self, index, deadline).await?;
            self.typesense.drop_collection(*retired_id, deadline).await?;
            self.store.catalog.delete_collection(*retired_id).await?;
        }
        Ok(!retired.is_empty())
    }

    /// Looks for the next few live collections, so that a lost cluster is noticed even if no one
    /// writes or searches. Returns whether any was missing.
    async fn check_collections_exist(&self, deadline: Instant) -> TurnResult<bool> {
        let indexes = self.store.catalog.indexes_to_check(CHECKED_AT_ONCE).await?;
        if indexes.is_empty() {
            return Ok(false);
        }
        let collections: Vec<_> = indexes.iter().map(|index| index.live.id).collect();
        let missing = self.typesense.seem_missing(&collections, deadline).await?;
        for (index, _) in indexes.iter().zip(&missing).filter(|(_, missing)| **missing) {
            self.store.runs.suspect_collection_lost(index, Urgency::Chore).await?;
        }
        Ok(missing.contains(&true))
    }
}
