//! The clients and settings that all requests share.

use std::sync::Arc;

use axum::extract::State;
use clap::Args;
use penstock_clusters::Clients;
use penstock_embeddings::Embeddings;
use penstock_runtime::{metrics::Metrics, secret::Secret, wake::Wake};
use penstock_store::Store;
use penstock_webhooks::AddressGuard;
use penstock_wire::{OrganizationId, ProcessId};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{
    activity::Activity,
    admission::limits::{LimitSettings, Limits},
    lookups::memory::Memory,
};

/// The router's state, built once for each process.
pub struct Api {
    /// Tells this process's reports about clusters from those of others.
    pub(crate) process: ProcessId,
    /// The whole pool. A request uses its tenant's share, through its `Context`.
    pub(crate) store: Store,
    /// Only searches and checks of clusters call Typesense, so that writes succeed while it is down.
    pub(crate) clients: Clients,
    /// Only searches call the embeddings provider. The worker embeds documents.
    pub(crate) embeddings: Embeddings,
    /// Tells the worker that there is new work, sooner than its schedule would.
    pub(crate) wake: Arc<dyn Wake>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) settings: ApiSettings,
    pub(crate) limits: Limits,
    pub(crate) memory: Memory,
    pub(crate) activity: Arc<Activity>,
    /// Without one, the operator's routes do not exist.
    pub(crate) operator_key: Option<Secret>,
    /// Refuses a new webhook that the worker would not call.
    pub(crate) webhook_guard: AddressGuard,
}

impl Api {
    pub fn new(
        store: Store,
        clients: Clients,
        embeddings: Embeddings,
        wake: Arc<dyn Wake>,
        metrics: Arc<Metrics>,
        settings: ApiSettings,
    ) -> Self {
        let (limits, memory) = (Limits::new(&settings.limits, store.pool_size()), Memory::new());
        let given_key = settings.operator_key.clone().filter(|key| !key.expose_secret().is_empty());
        let (operator_key, activity) = (given_key.map(Secret::new), Arc::default());
        Self {
            process: ProcessId::generate(),
            store,
            clients,
            embeddings,
            wake,
            metrics,
            settings,
            limits,
            memory,
            activity,
            operator_key,
            webhook_guard: AddressGuard::default(),
        }
    }

    /// Lets webhooks have addresses in the networks that the operator has listed.
    pub fn with_webhook_guard(self, webhook_guard: AddressGuard) -> Self {
        Self { webhook_guard, ..self }
    }

    /// Opens the operator's routes with a key that is kept elsewhere than in the settings.
    pub fn with_operator_key(self, key: Secret) -> Self {
        Self { operator_key: Some(key), ..self }
    }

    /// The database, within a tenant's share of the connections for lookups. These wait for no
    /// write, and for no lock that a write holds.
    pub(crate) fn store_for_lookups(&self, tenant: Option<OrganizationId>) -> Store {
        self.store.within(self.limits.lookup_connections.share_of(tenant.map(|tenant| tenant.0)))
    }
}

/// The extractor by which a handler gets the [`Api`].
pub(crate) type ApiState = State<Arc<Api>>;

#[derive(Debug, Clone, Args)]
pub struct ApiSettings {
    /// Where callers reach this API, for the links in its answers [default: each request's host]
    #[arg(long, env = "PENSTOCK_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<Url>,

    /// The bearer token that opens /metrics. Without one, that route does not exist
    #[arg(long, env = "PENSTOCK_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub metrics_token: Option<SecretString>,

    /// The bearer token that opens /v1/operator. Without one, those routes do not exist
    #[arg(long, env = "PENSTOCK_OPERATOR_KEY", hide_env_values = true, value_name = "KEY")]
    pub operator_key: Option<SecretString>,

    /// How many of one organization's writes may wait for the worker, unless its plan says otherwise
    #[arg(long, env = "PENSTOCK_BACKLOG_CAP", default_value_t = 5_000_000, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(i64).range(1..))]
    pub backlog_cap: i64,

    #[command(flatten)]
    pub limits: LimitSettings,
}
