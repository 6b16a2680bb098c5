//! What every part of a turn has at hand, and how a turn can end.

use std::time::Instant;

use penstock_domain::{collection::Collection, queue::BatchSize};
use penstock_store::{Error as StoreError, Store, queue::Lease};
use penstock_typesense::{Error as TypesenseError, Target, Typesense};

use crate::worker::Worker;

/// Bounds a turn's memory, and keeps an import well inside its timeout.
const BATCH_BYTES: usize = 4 * 1024 * 1024;
/// What one number of a vector takes in an import.
const VECTOR_NUMBER_BYTES: usize = 13;

/// One worker's turn at one index.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a> {
    pub worker: &'a Worker,
    pub lease: &'a Lease,
    /// Calls to Typesense end by then, well before the lease can expire.
    pub deadline: Instant,
}

/// How a turn has ended, which decides when the index has its next.
#[derive(Debug)]
pub(crate) enum TurnEnd {
    /// Typesense served it, so any outage is over.
    Served,
    /// It asked nothing of Typesense, and so learnt nothing about it.
    NothingSent,
    /// The whole index backs off.
    Outage(TypesenseError),
    /// The operator has paused its organization, or the cluster that it needs.
    Paused,
    /// The index can do nothing until its rebuild goes on.
    AwaitingRebuild,
    /// The index is deleted, and cannot be removed while an alias leads searches to it.
    KeptForAliases,
    /// The index is gone, and its lease with it.
    IndexRemoved,
}

/// Why a turn's work broke off.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TurnError {
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Whatever the turn had sent has been settled.
    #[error(transparent)]
    Typesense(#[from] TypesenseError),
    /// The cluster has failed its check, so nothing was sent.
    #[error(transparent)]
    Unreachable(TypesenseError),
    #[error("the operator has paused the cluster")]
    Paused,
}

pub(crate) type TurnResult<T = ()> = std::result::Result<T, TurnError>;

impl<'a> Turn<'a> {
    pub fn store(self) -> &'a Store {
        &self.worker.store
    }

    pub fn live(self) -> &'a Collection {
        &self.lease.index.live
    }

    /// The client for the cluster that a collection is on.
    pub fn typesense(self, collection: &Collection) -> Typesense {
        self.worker.clients.of(&collection.cluster)
    }

    /// Fails unless a collection's cluster may be used. This comes before a turn's first call to it.
    pub async fn reach(self, collection: &Collection) -> TurnResult {
        match self.lease.paused_clusters.contains(&collection.cluster.id) {
            true => Err(TurnError::Paused),
            false => self.worker.reach(&collection.cluster).await,
        }
    }

    /// Names one of the index's collections to the Typesense client.
    pub fn target(self, collection: &Collection) -> Target<'_> {
        let Collection { id, schema, layout, .. } = collection;
        Target { collection: *id, tenant: self.lease.index.organization, schema, layout: *layout }
    }

    /// Sends an empty import. Typesense answers it only once it can take writes to the collection.
    pub async fn probe(self, collection: &Collection) -> std::result::Result<(), TypesenseError> {
        self.typesense(collection).probe(self.target(collection), self.deadline).await
    }

    /// A probe after a call has failed, which may run past the deadline by a third of an import's time.
    pub async fn probe_after_failure(
        self,
        collection: &Collection,
    ) -> std::result::Result<(), TypesenseError> {
        let deadline = Instant::now() + self.worker.settings.import_timeout / 3;
        Self { deadline, ..self }.probe(collection).await
    }

    /// Whether a batch that starts now still has three quarters of an import's time.
    pub fn has_time_for_a_batch(self) -> bool {
        Instant::now() + self.worker.settings.import_timeout * 3 / 4 <= self.deadline
    }

    /// How many ids a run reads in one step.
    pub fn slice_size(self) -> usize {
        self.worker.settings.batch_size.into()
    }

    /// The bounds of a batch for this collection. Half of the bytes are kept for vectors, if it has any.
    pub fn batch_size(self, collection: &Collection) -> BatchSize {
        let numbers: usize = collection.schema.embedded().map(|field| field.dimensions).sum();
        let bytes = if numbers > 0 { BATCH_BYTES / 2 } else { BATCH_BYTES };
        let with_vectors = bytes.checked_div(numbers * VECTOR_NUMBER_BYTES).map(|fit| fit.max(1));
        let limits = [collection.batch_limit, with_vectors].into_iter().flatten();
        BatchSize { tasks: limits.fold(self.slice_size(), usize::min), bytes }
    }
}
