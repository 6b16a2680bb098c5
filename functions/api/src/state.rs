//! The clients and settings that all requests share.

use std::sync::Arc;

use axum::extract::State;
use clap::Args;
use penstock_embeddings::Embeddings;
use penstock_runtime::{metrics::Metrics, wake::Wake};
use penstock_store::Store;
use penstock_typesense::Typesense;
use secrecy::SecretString;
use url::Url;

/// The router's state, built once for each process.
pub struct Api {
    pub store: Store,
    /// Only searches call Typesense, so that writes succeed while it is down.
    pub typesense: Typesense,
    /// Only searches call the embeddings provider. The worker embeds documents.
    pub embeddings: Embeddings,
    /// Tells the worker that there is new work, sooner than its schedule would.
    pub wake: Arc<dyn Wake>,
    pub metrics: Arc<Metrics>,
    pub settings: ApiSettings,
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

    /// How many of one organization's writes may wait for the worker, unless its plan says otherwise
    #[arg(long, env = "PENSTOCK_BACKLOG_CAP", default_value_t = 5_000_000, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(i64).range(1..))]
    pub backlog_cap: i64,

    /// The largest import on Typesense's routes, as sent and once inflated. It is kept in a temporary file
    #[arg(long, env = "PENSTOCK_MAX_IMPORT_MIB", default_value_t = 256, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub max_import_mib: u32,
}
