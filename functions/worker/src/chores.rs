//! What the schedule does: it forgets what has expired, and looks for what needs a worker.

use std::time::{Duration, Instant};

use penstock_store::Result;

use crate::{
    Worker,
    turn::{Interruption, Step},
};

/// As many as Typesense looks at in one request.
const ROLL_CALL: usize = 50;
/// Short, so that a Typesense that hangs leaves time for the other chores.
const PATIENCE: Duration = Duration::from_secs(5);

impl Worker {
    /// The chores, in bounded batches, until they are done or `deadline` passes.
    pub async fn tidy(&self, deadline: Instant) -> Result<()> {
        let mut ask_typesense = true;
        loop {
            let mut more = self.store.purge(self.settings.retention).await?;
            more |= self.store.start_due_audits(self.settings.audit_interval).await?;
            more |= self.store.start_layout_upgrades(self.settings.audit_interval).await?;
            if ask_typesense {
                let deadline = deadline.min(Instant::now() + PATIENCE);
                let chores = async {
                    Ok(self.drop_retired(deadline).await? | self.call_the_roll(deadline).await?)
                };
                ask_typesense = match chores.await {
                    Ok(more) => more,
                    Err(Interruption::Store(error)) => return Err(error),
                    Err(Interruption::Typesense(error)) => {
                        tracing::warn!(%error, "some chores have to wait");
                        false
                    }
                };
            }
            if !(more || ask_typesense) || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }

    async fn drop_retired(&self, deadline: Instant) -> Step<bool> {
        let retired = self.store.droppable().await?;
        for (index, collection) in &retired {
            self.assert_alias(index, deadline).await?;
            self.typesense.drop_collection(*collection, deadline).await?;
            self.store.forget_collection(*collection).await?;
        }
        Ok(!retired.is_empty())
    }

    /// Notices a lost cluster even if no one writes or searches. True if any collection was absent.
    async fn call_the_roll(&self, deadline: Instant) -> Step<bool> {
        let indexes = self.store.sample_indexes(ROLL_CALL).await?;
        if indexes.is_empty() {
            return Ok(false);
        }
        let collections: Vec<_> = indexes.iter().map(|index| index.live.id).collect();
        let missing = self.typesense.seem_missing(&collections, deadline).await?;
        for (index, _) in indexes.iter().zip(&missing).filter(|(_, missing)| **missing) {
            self.store.suspect(index).await?;
        }
        Ok(missing.contains(&true))
    }
}
