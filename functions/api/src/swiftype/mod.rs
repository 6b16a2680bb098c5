//! The Swiftype dialect: Site Search's API under `/api/v1`.
//!
//! An *engine* is a named group of *document types*, and each document type is one index.

mod conventions;
mod convert;
mod credentials;
mod documents;
mod engines;
mod fields;
mod options;
mod path;
mod receipts;
mod routes;
mod search;
mod writes;

use std::sync::Arc;

use async_trait::async_trait;
use axum::{
    Router,
    body::Body,
    extract::RawPathParams,
    http::HeaderValue,
    middleware::{from_fn, map_response},
    routing::any,
};

use crate::{
    http::{body, cors},
    prelude::*,
};

pub(crate) struct Swiftype;

#[async_trait]
impl Dialect for Swiftype {
    fn routes(&self) -> Vec<Route> {
        routes::routes()
    }

    async fn find_key(&self, parts: &Parts, body: &mut Body) -> Result<String> {
        credentials::find_key(parts, body).await
    }

    fn error_format(&self) -> ErrorFormat {
        ErrorFormat(|problem| problem.response_with(json!({"error": problem.detail})))
    }

    async fn resolve_path(
        &self,
        cx: &Context,
        path: &RawPathParams,
        parts: &mut Parts,
    ) -> Result<()> {
        path::resolve(cx, path, parts).await
    }

    fn extend_router(&self, router: Router<Arc<Api>>) -> Router<Arc<Api>> {
        let other_paths = format!("{}/{{*unknown}}", conventions::BASE_PATH);
        let unsupported = any(unsupported).layer(from_fn(cors::preflight));
        router.route(&other_paths, unsupported).layer(map_response(allow_credentials))
    }
}

async fn unsupported(body: Body) -> Problem {
    body::discard(body);
    Problem::not_found("route: Penstock has no crawler, analytics or users")
}

/// Search UI tells the browser to send cookies, and may then read no answer without this header.
/// Penstock reads no cookie.
async fn allow_credentials(mut response: Response) -> Response {
    let headers = response.headers_mut();
    if headers.contains_key(header::ACCESS_CONTROL_ALLOW_ORIGIN) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
    }
    response
}
