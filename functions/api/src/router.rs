//! Assembles the dialects into one router. A new dialect is listed in [`DIALECTS`].

use std::sync::Arc;

use axum::{
    Router,
    middleware::{from_fn, map_request},
};
use lambda_http::Context;
use serde::Serialize;
use serde_json::Value;

pub use crate::http::gateway::Event;
use crate::{
    http::{cors, gateway, request_log},
    native::Native,
    openapi::document,
    routing::{dialect::Dialect, mount::mount},
    state::Api,
    swiftype::Swiftype,
    typesense::{self, Typesense},
};

const DIALECTS: [&dyn Dialect; 4] = [&Native, &Typesense::Searches, &Typesense::Writes, &Swiftype];

/// Builds the router for all of the API's routes.
pub fn router(api: Arc<Api>) -> Router {
    let not_found =
        Router::new().fallback(typesense::path::unknown_route).layer(from_fn(cors::preflight));
    let dialects = DIALECTS.into_iter().map(|dialect| mount(dialect, &api));
    let routes = dialects.fold(not_found, Router::merge).layer(from_fn(request_log::log));
    // A router's own layers run after it has matched the path, so this takes a router around it.
    Router::new()
        .fallback_service(routes.with_state(api))
        .layer(map_request(typesense::path::normalize))
}

/// Routes one event of API Gateway, and returns the reply to give to Lambda.
pub async fn handle_event(router: Router, event: Event, context: Context) -> impl Serialize {
    let document_paths = DIALECTS.map(|dialect| dialect.document_paths()).concat();
    gateway::handle_event(router, &document_paths, event, context).await
}

/// Generates the content of docs/openapi.json. Only tests call this: the server embeds the file.
#[doc(hidden)]
pub fn openapi() -> Value {
    document::generate(&DIALECTS)
}

/// Lists the method and path of every route, so that a test can tell when it has left one out.
#[doc(hidden)]
pub fn route_list() -> Vec<String> {
    let routes = DIALECTS.iter().flat_map(|dialect| dialect.routes());
    routes.map(|route| format!("{} {}", route.method, route.path)).collect()
}
