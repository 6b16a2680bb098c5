//! One turn at one index: claim it, do what it needs most, and give it back.

use std::time::{Duration, Instant};

use penstock_domain::{retry, schema::Schema};
use penstock_store::{Batch, Collection, Error, Health, Lease, Release};
use penstock_typesense::Target;
use tracing::Instrument;

use crate::{Worker, project::Projection, vectors};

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
    /// One batch of writes, or one step of a run. False when no index needs a worker now.
    pub async fn turn(&self) -> Result<bool, Error> {
        self.take_turn(false).await
    }

    /// With `stream`, a bulk load may keep the turn for several batches.
    pub(crate) async fn take_turn(&self, stream: bool) -> Result<bool, Error> {
        // Taken before the claim, so that however long this process stalls, it sends nothing
        // once its lease may have run out.
        let deadline = Instant::now() + self.settings.import_timeout;
        let Some(lease) = self.store.claim(&self.name, self.settings.lease()).await? else {
            return Ok(false);
        };
        let span = tracing::info_span!("turn", index_id = %lease.index.id);
        match self.use_lease(&lease, deadline, stream).instrument(span).await {
            Err(Error::LeaseLost) => tracing::warn!(index_id = %lease.index.id, "lost the lease"),
            other => other?,
        }
        Ok(true)
    }

    async fn use_lease(&self, lease: &Lease, deadline: Instant, stream: bool) -> Result<(), Error> {
        let mut outcome = match (&lease.run, lease.index.live.health) {
            _ if lease.deleted => self.remove_index(lease, deadline).await,
            (_, Health::Lost | Health::Flawed) if !lease.building => self.rebuild(lease).await,
            (Some(run), _) => self.step(lease, run, deadline).await,
            // Its writes cannot be searchable before its rebuild, which is waiting for something.
            (None, Health::Lost) => {
                let pause = Duration::from_secs(1);
                return self.store.give_back(lease, Release { pause, ..as_found(lease) }).await;
            }
            (None, _) => match self.write(lease, deadline, stream).await {
                Ok(release) => return self.store.give_back(lease, release).await,
                Err(interruption) => Err(interruption),
            },
        };
        if let Err(Interruption::Typesense(penstock_typesense::Error::NotFound)) = outcome {
            outcome = self.rebuild_if_lost(lease, deadline).await;
        }
        match outcome {
            Ok(()) => Ok(()),
            Err(Interruption::Store(Error::RunChanged)) => {
                self.store.give_back(lease, Release::default()).await
            }
            Err(Interruption::Store(error)) => Err(error),
            Err(Interruption::Typesense(error)) => {
                self.store.give_back(lease, outage(lease, &error)).await
            }
        }
    }

    /// What was sent may have landed after the new holder's repairs.
    pub(crate) async fn repair_if_lease_lost<T>(
        &self,
        lease: &Lease,
        sent: &Batch,
        outcome: Result<T, Error>,
    ) -> Result<T, Error> {
        if let Err(Error::LeaseLost) = outcome {
            let ids: Vec<_> = sent.documents.keys().collect();
            self.store.queue_repairs(lease.index.id, &ids).await?;
        }
        outcome
    }

    async fn rebuild_if_lost(&self, lease: &Lease, deadline: Instant) -> Step {
        self.confirm_loss(lease, deadline).await?;
        self.rebuild(lease).await
    }

    async fn rebuild(&self, lease: &Lease) -> Step {
        self.store.rebuild(&lease.index).await?;
        Ok(self.store.give_back(lease, Release::default()).await?)
    }

    /// In rows and in bytes of stored text. A document is copied to be given its vectors, which come
    /// on top.
    pub(crate) fn batch_size(&self, lease: &Lease, schema: &Schema) -> (usize, usize) {
        let rows = lease.row_limit.unwrap_or(usize::MAX).min(self.settings.batch_size.into());
        let bytes = if schema.embeds() { BATCH_BYTES / 2 } else { BATCH_BYTES };
        (rows.min(vectors::rows_within(bytes, schema)), bytes)
    }

    /// How a batch of writes leaves the lease.
    pub(crate) fn release(&self, lease: &Lease, projection: &Projection) -> Release {
        Release {
            row_limit: self.row_limit(lease, projection),
            ..projection.outage.as_ref().map(|error| outage(lease, error)).unwrap_or_default()
        }
    }

    /// Halves the batch while requests fail as a whole, and doubles it again as they pass.
    pub(crate) fn row_limit(&self, lease: &Lease, projection: &Projection) -> Option<usize> {
        // A reindex shares the limit, and live writes that pass say nothing of its culprit.
        let may_grow = !projection.verdicts.is_empty() && lease.building == lease.run.is_some();
        let row_limit = match (projection.failed_together, &projection.outage) {
            (Some(documents), _) => Some(documents / 2),
            (None, None) if may_grow => lease.row_limit.map(|rows| 2 * rows),
            (None, _) => lease.row_limit,
        };
        row_limit.filter(|rows| *rows < self.settings.batch_size.into())
    }
}

pub(crate) fn target<'a>(lease: &Lease, collection: &'a Collection) -> Target<'a> {
    let tenant = lease.index.organization;
    Target {
        collection: collection.id,
        tenant,
        schema: &collection.schema,
        layout: collection.layout,
    }
}

/// For a turn that asked nothing of Typesense, and so has learnt nothing about it.
pub(crate) fn as_found(lease: &Lease) -> Release {
    Release { outages: lease.outages, row_limit: lease.row_limit, ..Release::default() }
}

pub(crate) fn outage(lease: &Lease, error: &penstock_typesense::Error) -> Release {
    let outages = lease.outages.saturating_add(1);
    tracing::warn!(%error, outages, "backing off");
    Release {
        pause: retry::outage_backoff(outages),
        outages,
        row_limit: lease.row_limit,
        error: Some(error.to_string()),
    }
}
