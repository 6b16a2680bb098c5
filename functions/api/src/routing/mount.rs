//! Builds one dialect's router.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    middleware::{from_fn, from_fn_with_state, map_response},
};
use penstock_wire::Refusal;

use super::{
    dialect::Dialect,
    guard::{self, Guard},
    inputs::{self, DeclaredInputs},
    route::InputCheck,
};
use crate::{
    admission,
    auth::permission::Permission,
    http::{body, cors, problem::Problem},
    state::Api,
};

/// Mounts a dialect's routes. A request passes the CORS preflight, admission, the guard and the check
/// of its inputs, in that order. Every error comes back in the dialect's format.
pub(crate) fn mount(dialect: &'static dyn Dialect, api: &Arc<Api>) -> Router<Arc<Api>> {
    let (mut router, mut routes) = (Router::new(), dialect.routes());
    routes.retain(|route| route.permission != Permission::Operator || api.operator_key.is_some());
    for route in routes {
        let declared = DeclaredInputs::of(&route);
        let mut handler = route.handler;
        if route.permission != Permission::Public {
            if route.input_check != InputCheck::Off {
                handler =
                    handler.route_layer(from_fn_with_state(Arc::new(declared), inputs::check));
            }
            let (permission, action) = (route.permission, route.action.map(Arc::from));
            let guard = Guard { api: api.clone(), dialect, permission, action };
            handler = match permission {
                Permission::Operator => {
                    handler.route_layer(from_fn_with_state(guard, guard::authorize_operator))
                }
                _ => handler.route_layer(from_fn_with_state(guard, guard::authorize)),
            };
        }
        let admit = from_fn_with_state((api.clone(), route.demand), admission::middleware::admit);
        router = router.route(&route.path, handler.route_layer(admit));
    }
    let router = router.method_not_allowed_fallback(wrong_method).layer(from_fn(cors::preflight));
    let format = dialect.error_format();
    dialect
        .extend_router(router)
        .layer(map_response(move |response| async move { format.apply(response) }))
}

async fn wrong_method(body: Body) -> Problem {
    body::discard(body);
    Problem::new(Refusal::MethodNotAllowed, "the Allow header lists this path's methods")
}
