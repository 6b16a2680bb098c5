//! The worker's connections and settings.

use std::sync::{Arc, atomic::AtomicU64};

use penstock_embeddings::Embeddings;
use penstock_runtime::metrics::Metrics;
use penstock_store::Store;
use penstock_typesense::Typesense;
use tokio::sync::Notify;

use crate::settings::WorkerSettings;

/// A worker. Any number may run against one database, and cloning one is cheap.
#[derive(Clone)]
pub struct Worker {
    pub(crate) store: Store,
    pub(crate) typesense: Typesense,
    pub(crate) embeddings: Embeddings,
    /// Notified when a turn has queued texts to embed.
    pub(crate) texts_queued: Arc<Notify>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) settings: WorkerSettings,
    /// Written on the leases that it holds, for an operator who reads the table.
    pub(crate) name: Arc<str>,
    /// How many times it has tried to claim an index.
    pub(crate) claims: Arc<AtomicU64>,
}

/// The two kinds of turn. Each has loops of its own, so that an embeddings provider that hangs keeps
/// no write from its turn.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Indexes,
    Texts,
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
        let (texts_queued, claims) = Default::default();
        Self { store, typesense, embeddings, texts_queued, metrics, settings, name, claims }
    }

    /// Takes one turn of this kind. Returns false if nothing was due.
    pub(crate) async fn turn_at(&self, work: Work) -> penstock_store::Result<bool> {
        match work {
            Work::Indexes => self.turn().await,
            Work::Texts => self.embed_turn().await,
        }
    }
}
