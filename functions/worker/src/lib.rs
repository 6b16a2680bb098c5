//! Projects accepted writes into Typesense, one index and one batch at a time.

mod chores;
mod collections;
mod drain;
mod embed;
mod project;
mod removal;
mod run;
mod settings;
mod turn;
mod vectors;
mod write;

use std::sync::Arc;

pub use drain::Drained;
use penstock_embeddings::Embeddings;
use penstock_runtime::metrics::Metrics;
use penstock_store::Store;
use penstock_typesense::Typesense;
pub use settings::WorkerSettings;
use tokio::sync::Notify;

/// Any number of these may run against one database. Cloning it is cheap.
#[derive(Clone)]
pub struct Worker {
    store: Store,
    typesense: Typesense,
    embeddings: Embeddings,
    /// Rung when a turn has queued texts.
    texts_queued: Arc<Notify>,
    metrics: Arc<Metrics>,
    settings: WorkerSettings,
    /// Written on the leases that it holds, for whoever reads the table.
    name: Arc<str>,
}

impl Worker {
    pub fn new(
        store: Store,
        typesense: Typesense,
        embeddings: Embeddings,
        metrics: Arc<Metrics>,
        settings: WorkerSettings,
    ) -> Self {
        let host = std::env::var("AWS_LAMBDA_LOG_STREAM_NAME").or(std::env::var("HOSTNAME"));
        let name = format!("{}/{}", host.unwrap_or_default(), std::process::id()).into();
        Self { store, typesense, embeddings, texts_queued: Arc::default(), metrics, settings, name }
    }
}
