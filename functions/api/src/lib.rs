//! Penstock's HTTP API: one router, served by Lambda and by `penstock serve` alike.

mod accept;
mod auth;
mod body;
mod console;
mod cors;
mod dialect;
mod extract;
mod gateway;
mod handlers;
mod idempotency;
mod inputs;
mod links;
mod meaning;
mod observe;
mod openapi;
mod page;
mod problem;
mod routes;
mod searcher;
mod settings;
mod swiftype;
mod token;

use std::sync::Arc;

pub use gateway::{Event, handle_event};
#[cfg(feature = "openapi")]
pub use openapi::generate::openapi;
use penstock_embeddings::Embeddings;
use penstock_runtime::{metrics::Metrics, wake::Wake};
use penstock_store::Store;
use penstock_typesense::Typesense;
pub use routes::{route_list, router};
pub use settings::ApiSettings;
pub use swiftype::swiftype_route_list;

/// What every request may use.
pub struct Api {
    pub store: Store,
    /// For searches only. A write must succeed while Typesense is down.
    pub typesense: Typesense,
    /// Likewise.
    pub embeddings: Embeddings,
    pub wake: Arc<dyn Wake>,
    pub metrics: Arc<Metrics>,
    pub settings: ApiSettings,
}

type Shared = axum::extract::State<Arc<Api>>;
