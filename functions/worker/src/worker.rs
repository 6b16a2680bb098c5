//! The worker's connections and settings.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::{Duration, Instant},
};

use penstock_clusters::Clients;
use penstock_embeddings::Embeddings;
use penstock_runtime::metrics::Metrics;
use penstock_store::Store;
use penstock_webhooks::Sender;
use tokio::sync::Notify;

use crate::{reachability::Reachability, rests::Rests, settings::WorkerSettings, stalls::Stalls};

/// A worker. Any number may run against one database, and cloning one is cheap.
#[derive(Clone)]
pub struct Worker {
    pub(crate) store: Store,
    pub(crate) clients: Clients,
    pub(crate) reachability: Arc<Reachability>,
    pub(crate) stalls: Arc<Stalls>,
    pub(crate) rests: Arc<Rests>,
    pub(crate) embeddings: Embeddings,
    pub(crate) webhooks: Sender,
    /// Notified when a turn has queued texts to embed.
    pub(crate) texts_queued: Arc<Notify>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) settings: WorkerSettings,
    /// Written on the leases that it holds, for an operator who reads the table.
    pub(crate) name: Arc<str>,
    /// How many times it has tried to claim an index.
    pub(crate) claims: Arc<AtomicU64>,
}

/// The kinds of turn. Each has loops of its own, so that an embeddings provider or a cluster that hangs
/// keeps no other write from its turn.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Indexes,
    /// Indexes too, but only while a turn has stalled, and only on the other clusters.
    AroundStalls,
    Texts,
}

impl Worker {
    pub fn new(
        store: Store,
        clients: Clients,
        embeddings: Embeddings,
        webhooks: Sender,
        metrics: Arc<Metrics>,
        settings: WorkerSettings,
    ) -> Self {
        let host = std::env::var("AWS_LAMBDA_LOG_STREAM_NAME").or(std::env::var("HOSTNAME"));
        let name = format!("{}/{}", host.unwrap_or_default(), std::process::id()).into();
        let (texts_queued, claims, reachability, stalls, rests) = Default::default();
        Self {
            store,
            clients,
            reachability,
            stalls,
            rests,
            embeddings,
            webhooks,
            texts_queued,
            metrics,
            settings,
            name,
            claims,
        }
    }

    /// Takes one turn of this kind. Returns false if nothing was due.
    pub(crate) async fn turn_at(&self, work: Work) -> penstock_store::Result<bool> {
        match work {
            Work::Indexes => self.turn().await,
            Work::AroundStalls => match self.stalls.clusters(Instant::now()) {
                stalled if stalled.is_empty() => Ok(false),
                stalled => self.turn_avoiding(&stalled).await,
            },
            Work::Texts => self.embed_turn().await,
        }
    }

    /// How soon a loop that found nothing due at `looked_at` should look again, if a move is resting.
    pub(crate) fn rest_left(&self, work: Work, looked_at: Instant) -> Option<Duration> {
        match work {
            Work::Indexes => self.rests.time_left(looked_at, Instant::now()),
            Work::AroundStalls | Work::Texts => None,
        }
    }
}
