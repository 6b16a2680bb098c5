//! Scheduled maintenance: deletes what has expired, starts the runs that are due, announces what has
//! gone on too long, and looks after the clusters.

use std::time::Instant;

use penstock_store::Result;

use crate::worker::Worker;

impl Worker {
    /// Does the maintenance in bounded batches, until it is done or `deadline` passes.
    pub async fn maintain(&self, deadline: Instant) -> Result<()> {
        let (clusters, database) =
            tokio::join!(self.look_after_clusters(deadline), self.maintain_database(deadline));
        clusters.and(database)
    }

    async fn maintain_database(&self, deadline: Instant) -> Result<()> {
        let (maintenance, settings) = (&self.store.maintenance, &self.settings);
        self.store.clusters.advance_moves().await?;
        self.store.webhooks.announce_conditions(settings.behind_after).await?;
        let mut expiry = maintenance.expiry(settings.retention);
        // Each part drops out once it is done, so that a long one does not repeat the others.
        let [mut more_expired, mut more_sleeps, mut more_audits, mut more_upgrades] = [true; 4];
        loop {
            more_expired = more_expired && expiry.delete_some().await?;
            more_sleeps = more_sleeps && maintenance.start_due_sleeps().await?;
            more_audits =
                more_audits && maintenance.start_due_audits(settings.audit_interval).await?;
            more_upgrades =
                more_upgrades && maintenance.start_layout_upgrades(settings.audit_interval).await?;
            let more = more_expired || more_sleeps || more_audits || more_upgrades;
            if !more || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }
}
