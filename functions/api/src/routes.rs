//! Every route, and who may call it.

use std::sync::Arc;

use axum::{
    Router,
    handler::Handler,
    http::Method,
    middleware::{from_fn, from_fn_with_state},
    routing::{MethodFilter, MethodRouter, on},
};
use penstock_wire::{Refusal, Scope};

use crate::{
    Api,
    auth::{self, Guard},
    console, cors,
    dialect::Dialect,
    handlers::{
        documents, failures, health, indexes, jobs, keys, search, syncs, upkeep, usage, writes,
    },
    inputs::{self, Inputs},
    observe, openapi,
    problem::Problem,
};

const SEARCH: Guard = Guard { scope: Scope::Search, unbound: false, dialect: Dialect::Penstock };
const INGEST: Guard = Guard { scope: Scope::Ingest, ..SEARCH };
const ADMIN: Guard = Guard { scope: Scope::Admin, ..SEARCH };
const OWNER: Guard = Guard { unbound: true, ..ADMIN };
const TYPESENSE: Guard = Guard { dialect: Dialect::Typesense, ..SEARCH };

const PAGE: &[&str] = &["cursor", "limit"];
const WRITE: &[&str] = &["sync"];

pub(crate) struct Route {
    pub method: Method,
    pub path: String,
    /// Absent for a route that takes no API key.
    pub guard: Option<Guard>,
    /// A route with a guard refuses anything else.
    pub inputs: Inputs,
    pub handler: MethodRouter<Arc<Api>>,
}

impl Route {
    /// The handler behind its guard.
    pub fn guarded(&self, api: &Arc<Api>) -> MethodRouter<Arc<Api>> {
        let mut handler = self.handler.clone();
        let Some(guard) = self.guard else { return handler };
        // Swiftype's clients put any parameter in the query or the body, their key included.
        if guard.dialect != Dialect::Swiftype {
            handler = handler.route_layer(from_fn_with_state(self.inputs, inputs::check));
        }
        handler.route_layer(from_fn_with_state((api.clone(), guard), auth::authorize))
    }

    fn query(mut self, names: &'static [&'static str]) -> Self {
        self.inputs.query = Some(names);
        self
    }

    /// Its query holds search parameters, which have an allow-list of their own.
    fn search_query(mut self) -> Self {
        self.inputs.query = None;
        self
    }

    fn without_body(mut self) -> Self {
        self.inputs.body = false;
        self
    }
}

/// A route takes no query parameters unless it names them here, and no body if it is a `GET` or a
/// `DELETE`. A new route or parameter also needs an entry in `openapi/operations.rs`.
#[rustfmt::skip]
pub(crate) fn table() -> Vec<Route> {
    use Method as M;
    vec![
        route(M::GET, "/health", None, health::health),
        route(M::GET, "/metrics", None, health::metrics),
        route(M::GET, "/openapi.json", None, openapi::serve),
        route(M::GET, "/console", None, console::page),
        route(M::GET, "/console/", None, console::redirect),
        route(M::GET, "/console/{file}", None, console::file),

        route(M::POST, "/v1/indexes", OWNER, indexes::create),
        route(M::GET, "/v1/indexes", INGEST, indexes::list)
            .query(PAGE),
        route(M::GET, "/v1/indexes/{index}", INGEST, indexes::get),
        route(M::PATCH, "/v1/indexes/{index}", ADMIN, indexes::add_fields),
        route(M::DELETE, "/v1/indexes/{index}", ADMIN, indexes::delete),
        route(M::POST, "/v1/indexes/{index}/reindex", ADMIN, upkeep::reindex),
        route(M::POST, "/v1/indexes/{index}/audit", ADMIN, upkeep::audit),
        route(M::POST, "/v1/jobs/{id}/cancel", ADMIN, upkeep::cancel).without_body(),

        route(M::POST, "/v1/indexes/{index}/documents:batch", INGEST, writes::batch)
            .query(WRITE),
        route(M::POST, "/v1/indexes/{index}/documents:batchUpdate", INGEST, writes::batch_update)
            .query(&["sync", "createMissing"]),
        route(M::POST, "/v1/indexes/{index}/documents:batchDelete", INGEST, writes::batch_delete)
            .query(WRITE),
        route(M::PUT, "/v1/indexes/{index}/documents/{id}", INGEST, writes::put)
            .query(WRITE),
        route(M::PATCH, "/v1/indexes/{index}/documents/{id}", INGEST, writes::patch)
            .query(WRITE),
        route(M::DELETE, "/v1/indexes/{index}/documents/{id}", INGEST, writes::delete)
            .query(&["sync", "_version"]),
        route(M::PATCH, "/v1/indexes/{index}/documents", INGEST, writes::patch_by_query)
            .query(&["id", "sync"]),
        route(M::DELETE, "/v1/indexes/{index}/documents", INGEST, writes::delete_by_query)
            .query(&["id", "sync", "_version"]),
        route(M::GET, "/v1/indexes/{index}/documents/{id}", INGEST, documents::get),
        route(M::GET, "/v1/indexes/{index}/documents:lookup", INGEST, documents::lookup)
            .query(&["id"]),
        route(M::GET, "/v1/indexes/{index}/documents", INGEST, documents::list)
            .query(PAGE),

        route(M::POST, "/v1/indexes/{index}/syncs", INGEST, syncs::open).without_body(),
        route(M::GET, "/v1/syncs/{id}", INGEST, syncs::get),
        route(M::DELETE, "/v1/syncs/{id}", INGEST, syncs::abandon),
        route(M::POST, "/v1/syncs/{id}/commit", INGEST, syncs::commit),
        route(M::POST, "/v1/indexes/{index}/heartbeat", INGEST, syncs::heartbeat),

        route(M::GET, "/v1/indexes/{index}/jobs", INGEST, jobs::list)
            .query(PAGE),
        route(M::GET, "/v1/jobs/{id}", INGEST, jobs::get)
            .query(&["wait"]),
        route(M::GET, "/v1/jobs/{id}/receipts", INGEST, jobs::receipts)
            .query(&["cursor", "limit", "status"]),
        route(M::GET, "/v1/receipts/{id}", INGEST, jobs::receipt),
        route(M::POST, "/v1/receipts:lookup", INGEST, jobs::lookup_receipts),
        route(M::GET, "/v1/indexes/{index}/failures", INGEST, failures::list)
            .query(PAGE),
        route(M::POST, "/v1/indexes/{index}/failures:replay", INGEST, failures::replay)
            .query(WRITE),

        route(M::POST, "/v1/indexes/{index}/search", SEARCH, search::by_body),
        route(M::POST, "/v1/multi_search", SEARCH, search::many).search_query(),
        route(M::GET, "/collections/{index}/documents/search", TYPESENSE, search::typesense_search)
            .search_query(),
        route(M::POST, "/multi_search", TYPESENSE, search::typesense_many).search_query(),

        route(M::POST, "/v1/keys", OWNER, keys::create),
        route(M::GET, "/v1/keys", OWNER, keys::list)
            .query(PAGE),
        route(M::DELETE, "/v1/keys/{id}", OWNER, keys::revoke),
        route(M::POST, "/v1/tokens", SEARCH, keys::create_token),
        route(M::GET, "/v1/usage", OWNER, usage::get),
        route(M::GET, "/v1/usage/ledger", OWNER, usage::ledger)
            .query(PAGE),
        route(M::GET, "/v1/throughput", INGEST, usage::throughput)
            .query(&["index", "minutes"]),
    ]
}

pub(crate) fn route<T: 'static>(
    method: Method,
    path: &str,
    guard: impl Into<Option<Guard>>,
    handler: impl Handler<T, Arc<Api>>,
) -> Route {
    let filter = MethodFilter::try_from(method.clone()).expect("the table has standard methods");
    let inputs = Inputs { query: Some(&[]), body: !matches!(method, Method::GET | Method::DELETE) };
    Route {
        method,
        path: path.to_owned(),
        guard: guard.into(),
        inputs,
        handler: on(filter, handler),
    }
}

pub fn router(api: Api) -> Router {
    let api = Arc::new(api);
    let mut router = Router::new();
    for route in table() {
        router = router.route(&route.path, route.guarded(&api));
    }
    router
        .fallback(async || Problem::not_found("route"))
        .method_not_allowed_fallback(async || {
            Problem::new(Refusal::MethodNotAllowed, "the Allow header lists this path's methods")
        })
        .layer(from_fn(cors::preflight))
        .merge(crate::swiftype::router(&api))
        .layer(from_fn(observe::observe))
        .with_state(api)
}

/// The method and path of every route, so that tests can tell when one has been left out.
#[doc(hidden)]
pub fn route_list() -> Vec<String> {
    table().into_iter().map(|route| format!("{} {}", route.method, route.path)).collect()
}
