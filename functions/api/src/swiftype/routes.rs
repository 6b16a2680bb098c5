//! Swiftype's routes, and who may call each.

use std::sync::Arc;

use axum::{
    Router,
    extract::Request,
    handler::Handler,
    http::{HeaderValue, Method, header},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::any,
};
use penstock_wire::{Refusal, Scope};

use super::{BASE, documents, engines, place, receipts, search, writes};
use crate::{
    Api,
    auth::Guard,
    body, cors,
    dialect::Dialect,
    handlers::indexes,
    problem::Problem,
    routes::{self, Route},
};

const SEARCH: Guard = Guard { scope: Scope::Search, unbound: false, dialect: Dialect::Swiftype };
const INGEST: Guard = Guard { scope: Scope::Ingest, ..SEARCH };
const ADMIN: Guard = Guard { scope: Scope::Admin, ..SEARCH };
const OWNER: Guard = Guard { unbound: true, ..ADMIN };

#[rustfmt::skip]
fn table() -> Vec<Route> {
    use Method as M;
    let engine = "/engines/{engine}";
    let kind = &format!("{engine}/document_types/{{type}}");
    let all = &format!("{kind}/documents");
    let mut table = vec![
        route(M::GET, ["/engines", ""], INGEST, engines::list),
        route(M::POST, ["/engines", ""], OWNER, engines::create),
        route(M::GET, [engine, ""], INGEST, engines::get),
        route(M::DELETE, [engine, ""], OWNER, engines::delete),
        route(M::GET, [engine, "/document_types"], INGEST, engines::list_types),
        route(M::POST, [engine, "/document_types"], OWNER, engines::create_type),
        route(M::GET, [kind, ""], INGEST, engines::get_type),
        route(M::DELETE, [kind, ""], ADMIN, indexes::delete),

        route(M::GET, [all, ""], INGEST, documents::list),
        route(M::POST, [all, ""], INGEST, writes::create),
        route(M::POST, [all, "/create_or_update"], INGEST, writes::create_or_update),
        route(M::POST, [all, "/bulk_create"], INGEST, writes::bulk_create),
        route(M::POST, [all, "/bulk_create_or_update"], INGEST, writes::bulk_upsert),
        route(M::POST, [all, "/bulk_create_or_update_verbose"], INGEST, writes::bulk_verbose),
        route(M::POST, [all, "/async_bulk_create_or_update"], INGEST, writes::bulk_async),
        route(M::PUT, [all, "/bulk_update"], INGEST, writes::bulk_update),
        route(M::POST, [all, "/bulk_destroy"], INGEST, writes::bulk_destroy),
        // Most clients do not escape an id, so it may span segments.
        route(M::GET, [all, "/{*id}"], INGEST, documents::get),
        route(M::PUT, [all, "/{*id}"], INGEST, writes::update_fields),
        route(M::DELETE, [all, "/{*id}"], INGEST, writes::destroy),

        route(M::GET, ["/document_receipts", ""], INGEST, receipts::many),
        route(M::POST, ["/document_receipts", ""], INGEST, receipts::many),
        route(M::GET, ["/document_receipts", "/{id}"], INGEST, receipts::one),
    ];
    for within in [engine, kind, "/public/engines"] {
        for method in [M::GET, M::POST] {
            table.push(route(method.clone(), [within, "/search"], SEARCH, search::search));
            table.push(route(method, [within, "/suggest"], SEARCH, search::suggest));
        }
    }
    table
}

fn route<T: 'static>(
    method: Method,
    [parent, last]: [&str; 2],
    guard: Guard,
    handler: impl Handler<T, Arc<Api>>,
) -> Route {
    routes::route(method, &format!("{BASE}{parent}{last}"), guard, handler)
}

pub(crate) fn router(api: &Arc<Api>) -> Router<Arc<Api>> {
    let mut router = Router::new();
    for mut route in table() {
        route.handler = route.handler.route_layer(from_fn_with_state(api.clone(), place::locate));
        let (path, handler) = (&route.path, route.guarded(api));
        // A parameter at the end takes the suffix in, and `place` strips it.
        if !path.ends_with('}') {
            router = router.route(&format!("{path}.json"), handler.clone());
        }
        router = router.route(path, handler);
    }
    let uncovered = "no such route: Penstock has no crawler, analytics or users";
    let other_method = "the Allow header lists this path's methods";
    router
        .route(
            &format!("{BASE}/{{*unknown}}"),
            any(async move |request| refuse(request, Refusal::NotFound, uncovered)),
        )
        .method_not_allowed_fallback(async move |request| {
            refuse(request, Refusal::MethodNotAllowed, other_method)
        })
        .layer(from_fn(cors::preflight))
        .layer(from_fn(allow_credentials))
}

fn refuse(request: Request, refusal: Refusal, detail: &str) -> Response {
    body::discard(request.into_body());
    Dialect::Swiftype.reword(Problem::new(refusal, detail).into_response())
}

/// Search UI asks the browser to send cookies, and may read no answer without this. None is used.
async fn allow_credentials(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    if headers.contains_key(header::ACCESS_CONTROL_ALLOW_ORIGIN) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
    }
    response
}

/// The method and path of every route, so that tests can tell when one has been left out.
#[doc(hidden)]
pub fn swiftype_route_list() -> Vec<String> {
    table().into_iter().map(|route| format!("{} {}", route.method, route.path)).collect()
}
