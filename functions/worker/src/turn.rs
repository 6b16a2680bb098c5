//! One turn at one index: claim, read, import, settle. No transaction is open in between.

use std::{collections::HashMap, time::Instant};

use penstock_domain::retry;
use penstock_store::{Batch, Error, Lease, OpenIndex, Release};
use penstock_typesense::Target;
use tracing::Instrument;

use crate::{
    Worker,
    project::{Projection, project},
};

/// Bounds a turn's memory, and keeps an import well inside its timeout.
const BATCH_BYTES: usize = 4 * 1024 * 1024;

/// Why a turn ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Interruption {
    #[error(transparent)]
    Store(#[from] Error),
    /// With no documents in flight.
    #[error(transparent)]
    Typesense(#[from] penstock_typesense::Error),
}

pub(crate) type Step<T = ()> = Result<T, Interruption>;

impl Worker {
    /// False when no index needs a worker now.
    pub async fn turn(&self) -> Result<bool, Error> {
        // Taken before the claim, so that however long this process stalls, it sends nothing
        // once its lease may have run out.
        let deadline = Instant::now() + self.settings.import_timeout;
        let Some(lease) = self.store.claim(&self.name, self.settings.lease()).await? else {
            return Ok(false);
        };
        let span = tracing::info_span!("turn", index_id = %lease.index.id);
        match self.use_lease(&lease, deadline).instrument(span).await {
            Err(Error::LeaseLost) => tracing::warn!(index_id = %lease.index.id, "lost the lease"),
            other => other?,
        }
        Ok(true)
    }

    async fn use_lease(&self, lease: &Lease, deadline: Instant) -> Result<(), Error> {
        let outcome = match lease.deleted {
            true => self.remove_index(lease, deadline).await,
            false => self.write_batch(lease, deadline).await,
        };
        match outcome {
            Ok(()) => Ok(()),
            Err(Interruption::Store(error)) => Err(error),
            Err(Interruption::Typesense(error)) => {
                self.give_back(lease, outage(lease, &error)).await
            }
        }
    }

    async fn write_batch(&self, lease: &Lease, deadline: Instant) -> Step {
        let index = &lease.index;
        let target = Target {
            collection: index.live.id,
            tenant: index.organization,
            schema: &index.live.schema,
        };
        if !index.live.created {
            self.typesense.create_collection(target, deadline).await?;
            self.assert_alias(index, deadline).await?;
            self.store.mark_created(lease).await?;
        }

        let limit = lease.row_limit.unwrap_or(usize::MAX).min(self.settings.batch_size.into());
        let batch = self.store.read_batch(lease, limit, BATCH_BYTES).await?;
        let ids: Vec<_> = batch.documents.keys().collect();
        self.store.record_in_flight(lease, &ids).await?;
        let started = Instant::now();
        let projection =
            project(&self.typesense, target, &batch, deadline, self.settings.import_timeout).await;

        let release = self.release(lease, &projection);
        match self.store.settle(lease, &batch, &projection.verdicts, &release).await {
            Ok(settled) => {
                self.metrics.projected.add(settled.projected);
                self.metrics.failed.add(settled.failed);
                tracing::info!(
                    projected = settled.projected,
                    failed = settled.failed,
                    import_ms = started.elapsed().as_millis() as u64,
                    job_ids = batch.job_ids(),
                    "settled a batch"
                );
                Ok(())
            }
            Err(Error::LeaseLost) => {
                // What we sent may have landed after the new holder's repairs.
                self.store.queue_repairs(index.id, &ids).await?;
                Err(Error::LeaseLost.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Halves the batch while requests fail as a whole, and doubles it again as they pass.
    fn release(&self, lease: &Lease, projection: &Projection) -> Release {
        let row_limit = match (projection.failed_together, &projection.outage) {
            (Some(documents), _) => Some(documents / 2),
            (None, Some(_)) => lease.row_limit,
            (None, None) => lease.row_limit.map(|rows| 2 * rows),
        };
        Release {
            unknown: projection.unknown,
            row_limit: row_limit.filter(|rows| *rows < self.settings.batch_size.into()),
            ..projection.outage.as_ref().map(|error| outage(lease, error)).unwrap_or_default()
        }
    }

    pub(crate) async fn give_back(&self, lease: &Lease, release: Release) -> Result<(), Error> {
        self.store.settle(lease, &Batch::default(), &HashMap::new(), &release).await.map(drop)
    }

    /// Makes the alias agree with PostgreSQL. A deleted index and its successor share the alias but
    /// not a lease, so whoever moves it checks afterwards that the truth has not moved too.
    pub(crate) async fn assert_alias(&self, index: &OpenIndex, deadline: Instant) -> Step {
        let mut written = None;
        loop {
            let live = self.store.live_collection(index.organization, &index.slug).await?;
            if written.replace(live) == Some(live) {
                return Ok(());
            }
            self.typesense.point_alias(&index.alias, live, deadline).await?;
        }
    }
}

fn outage(lease: &Lease, error: &penstock_typesense::Error) -> Release {
    let outages = lease.outages.saturating_add(1);
    tracing::warn!(%error, outages, "backing off");
    Release {
        pause: retry::outage_backoff(outages),
        outages,
        row_limit: lease.row_limit,
        error: Some(error.to_string()),
        unknown: false,
    }
}
