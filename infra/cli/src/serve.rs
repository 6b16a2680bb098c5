//! `penstock serve`: the API and the worker in one process.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use clap::{Args, ValueEnum};
use penstock_api::{Api, ApiSettings, store_for_worker};
use penstock_clusters::Clients;
use penstock_embeddings::{Embeddings, EmbeddingsSettings};
use penstock_runtime::{log, metrics::Metrics, settings::LogSettings};
use penstock_store::Store;
use penstock_webhooks::{Sender, WebhookSettings};
use penstock_worker::{Worker, WorkerSettings};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::Notify,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::services::{Database, TypesenseCluster};

#[derive(Args)]
pub(crate) struct Serve {
    /// Which half to run. A worker alone listens on nothing
    #[arg(long, env = "PENSTOCK_ROLE", default_value = "all")]
    role: Role,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    typesense: TypesenseCluster,
    #[command(flatten)]
    server: Server,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Role {
    All,
    Api,
    Worker,
}

/// The options that `serve` and `dev` have in common.
#[derive(Args)]
pub(crate) struct Server {
    /// The address and port of the API
    #[arg(long, env = "PENSTOCK_LISTEN", default_value = "127.0.0.1:7878", value_name = "ADDR")]
    listen: String,
    #[command(flatten)]
    api: ApiSettings,
    #[command(flatten)]
    worker: WorkerSettings,
    #[command(flatten)]
    webhooks: WebhookSettings,
    #[command(flatten)]
    pub provider: EmbeddingsSettings,
    #[command(flatten)]
    pub log: LogSettings,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        log::init(self.server.log.log_level);
        let clients = self.typesense.open()?;
        let store = self.database.open().await?;
        match store.clusters.all().await {
            // A database that is only down will come back. Until then, requests get a 503.
            Err(error @ penstock_store::Error::Unavailable(_)) => tracing::warn!(%error),
            clusters => {
                let needs_default =
                    clusters?.iter().any(|it| it.cluster.address.is_none() && !it.is_removed);
                ensure!(
                    self.typesense.is_given() || !needs_default,
                    "set TYPESENSE_URL and TYPESENSE_API_KEY"
                );
            }
        }
        let listener = match self.role {
            Role::Worker => None,
            _ => Some(self.server.bind().await?),
        };
        self.server.run(store, clients, listener, self.role).await
    }
}

impl Server {
    pub async fn bind(&self) -> Result<TcpListener> {
        let bound = TcpListener::bind(&self.listen).await;
        bound.with_context(|| format!("cannot listen on {}; choose with --listen", self.listen))
    }

    /// Serves until SIGINT or SIGTERM, then finishes the requests and turns that it has started.
    pub async fn run(
        mut self,
        store: Store,
        clients: Clients,
        listener: Option<TcpListener>,
        role: Role,
    ) -> Result<()> {
        let (wake, metrics) = (Arc::new(Notify::new()), Arc::new(Metrics::default()));
        let embeddings = Embeddings::new(&self.provider, None)?;
        let worker = Worker::new(
            if role == Role::Worker { store.clone() } else { store_for_worker(&store) },
            clients.clone(),
            embeddings.clone(),
            Sender::new(&self.webhooks)?,
            metrics.clone(),
            self.worker,
        );
        let (stop, mut tasks) = (cancel_on_signal()?, JoinSet::new());
        if let Some(listener) = listener {
            let connections = connections_within_file_limit(self.api.limits.max_connections)?;
            self.api.limits.max_connections = connections;
            tracing::info!(address = %listener.local_addr()?, connections, "listening");
            let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
            let api = Api::new(store, clients, embeddings, wake.clone(), metrics, self.api);
            let api = Arc::new(api.with_webhook_guard(self.webhooks.webhook_allow));
            let watch = stop.clone().run_until_cancelled_owned(api.clone().watch_clusters());
            tasks.spawn(async move { watch.await.unwrap_or_default() });
            let router = penstock_api::router(api);
            tasks.spawn(penstock_api::serve(listener, router, connections as usize, stop.clone()));
        }
        if role != Role::Api {
            tasks.spawn(async move { worker.run(wake, stop).await });
        }
        tasks.join_all().await;
        Ok(())
    }
}

/// Raises the limit on open files as far as it may be, and returns how many connections from clients
/// then leave enough for PostgreSQL, Typesense and temporary files.
fn connections_within_file_limit(wanted: u32) -> Result<u32> {
    let files = rlimit::increase_nofile_limit(2 * u64::from(wanted) + 1_024)?;
    Ok(wanted.min((files * 3 / 4).try_into().unwrap_or(u32::MAX)))
}

/// Gives a token that the first signal cancels. A second ends the process at once, which is safe.
fn cancel_on_signal() -> Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let token = CancellationToken::new();
    let stop = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(130);
            }
            stop.cancel();
        }
    });
    Ok(token)
}
