//! Every route, and who may call it.

use std::sync::Arc;

use axum::{
    Router,
    handler::Handler,
    http::Method,
    middleware::{from_fn, from_fn_with_state},
    routing::{MethodFilter, MethodRouter, on},
};
use penstock_domain::{
    code::Refusal,
    key::Scope::{self, Admin, Ingest, Search},
};

use crate::{
    Api, auth,
    handlers::{documents, failures, health, indexes, jobs, search, writes},
    observe,
    problem::Problem,
};

struct Route {
    method: Method,
    path: &'static str,
    /// Absent for a route that takes no API key.
    scope: Option<Scope>,
    handler: MethodRouter<Arc<Api>>,
}

#[rustfmt::skip]
fn table() -> Vec<Route> {
    use Method as M;
    vec![
        route(M::GET, "/health", None, health::health),
        route(M::GET, "/metrics", None, health::metrics),

        route(M::POST, "/v1/indexes", Admin, indexes::create),
        route(M::GET, "/v1/indexes", Ingest, indexes::list),
        route(M::GET, "/v1/indexes/{index}", Ingest, indexes::get),
        route(M::DELETE, "/v1/indexes/{index}", Admin, indexes::delete),

        route(M::POST, "/v1/indexes/{index}/documents:batch", Ingest, writes::batch),
        route(M::POST, "/v1/indexes/{index}/documents:batchUpdate", Ingest, writes::batch_update),
        route(M::POST, "/v1/indexes/{index}/documents:batchDelete", Ingest, writes::batch_delete),
        route(M::PUT, "/v1/indexes/{index}/documents/{id}", Ingest, writes::put),
        route(M::PATCH, "/v1/indexes/{index}/documents/{id}", Ingest, writes::patch),
        route(M::DELETE, "/v1/indexes/{index}/documents/{id}", Ingest, writes::delete),
        route(M::GET, "/v1/indexes/{index}/documents/{id}", Ingest, documents::get),
        route(M::GET, "/v1/indexes/{index}/documents:lookup", Ingest, documents::lookup),
        route(M::GET, "/v1/indexes/{index}/documents", Ingest, documents::list),

        route(M::GET, "/v1/jobs/{id}", Ingest, jobs::get),
        route(M::GET, "/v1/jobs/{id}/receipts", Ingest, jobs::receipts),
        route(M::GET, "/v1/receipts/{id}", Ingest, jobs::receipt),
        route(M::POST, "/v1/receipts:lookup", Ingest, jobs::lookup_receipts),
        route(M::GET, "/v1/indexes/{index}/failures", Ingest, failures::list),
        route(M::POST, "/v1/indexes/{index}/failures:replay", Ingest, failures::replay),

        route(M::POST, "/v1/indexes/{index}/search", Search, search::search),
    ]
}

fn route<T: 'static>(
    method: Method,
    path: &'static str,
    scope: impl Into<Option<Scope>>,
    handler: impl Handler<T, Arc<Api>>,
) -> Route {
    let filter = MethodFilter::try_from(method.clone()).expect("the table has standard methods");
    Route { method, path, scope: scope.into(), handler: on(filter, handler) }
}

pub fn router(api: Api) -> Router {
    let api = Arc::new(api);
    let mut router = Router::new();
    for Route { path, scope, mut handler, .. } in table() {
        if let Some(scope) = scope {
            handler =
                handler.route_layer(from_fn_with_state((api.clone(), scope), auth::authorize));
        }
        router = router.route(path, handler);
    }
    router
        .fallback(async || Problem::not_found("route"))
        .method_not_allowed_fallback(async || {
            Problem::new(Refusal::MethodNotAllowed, "the Allow header lists this path's methods")
        })
        .layer(from_fn(observe::observe))
        .with_state(api)
}

/// The method and path of every route, so that tests can tell when one has been left out.
#[doc(hidden)]
pub fn route_list() -> Vec<String> {
    table().into_iter().map(|route| format!("{} {}", route.method, route.path)).collect()
}
