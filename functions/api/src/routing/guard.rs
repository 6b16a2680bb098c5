//! The middleware that authenticates and authorizes a request before its body is read.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{FromRequestParts, RawPathParams, Request, State},
    http::{HeaderMap, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use penstock_store::tenancy::{Access, Rate};
use penstock_wire::Refusal;

use super::dialect::Dialect;
use crate::{
    auth::{
        context::Context,
        credential::{self, Authenticated},
        permission::{self, Permission},
    },
    http::{
        body, cors,
        problem::{Problem, Result},
    },
    state::Api,
};

/// The state of [`authorize`] for one route.
#[derive(Clone)]
pub(super) struct Guard {
    pub api: Arc<Api>,
    pub dialect: &'static dyn Dialect,
    pub permission: Permission,
}

/// Runs the handler if the caller may use the route. The request's extensions then hold a
/// `Context`, and an `IndexRecord` if the path has an `{index}`.
pub(super) async fn authorize(
    State(guard): State<Guard>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, mut body) = request.into_parts();
    let mut response_headers = HeaderMap::new();
    let response = match check(guard, &mut parts, &mut body, &mut response_headers).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(problem) => {
            body::discard(body);
            problem.into_response()
        }
    };
    (response_headers, response).into_response()
}

/// Checks the key, its origins, its rate limit, its scopes and its binding, in that order. The
/// headers for CORS and the rate limit go in `response_headers`, whether or not the checks pass.
async fn check(
    Guard { api, dialect, permission }: Guard,
    parts: &mut Parts,
    body: &mut Body,
    response_headers: &mut HeaderMap,
) -> Result<()> {
    let origin = parts.headers.get(header::ORIGIN).cloned();
    *response_headers = cors::response_headers(origin.as_ref());
    let secret = dialect.find_key(parts, body).await?;
    let path = RawPathParams::from_request_parts(parts, &()).await;
    let path = path.map_err(|error| Problem::invalid(error.body_text()))?;
    let index_name = path.iter().find(|(name, _)| *name == "index").map(|(_, value)| value);

    let index = index_name.and_then(|name| name.parse().ok());
    let Authenticated { access, credential } =
        credential::authenticate(&api, &secret, index.as_ref()).await?;
    let Access { caller, rate, index, allowed_origins, .. } = access;
    tracing::Span::current().record("organization_id", caller.organization.to_string());
    if !cors::is_allowed(origin.as_ref(), allowed_origins.as_deref()) {
        *response_headers = cors::response_headers(None);
        return Err(Problem::forbidden("the key may not be used from this origin"));
    }
    rate.map_or(Ok(()), |rate| check_rate_limit(rate, response_headers))?;
    permission.check(&caller)?;
    if index_name.is_some() {
        parts.extensions.insert(permission::check_index(&caller, index)?);
    }
    let cx = Context { api, caller, credential };
    dialect.resolve_path(&cx, &path, parts).await?;
    parts.extensions.insert(cx);
    Ok(())
}

fn check_rate_limit(rate: Rate, headers: &mut HeaderMap) -> Result<()> {
    headers.insert("x-ratelimit-limit", rate.limit.into());
    headers.insert("x-ratelimit-remaining", rate.remaining.max(0).into());
    headers.insert("x-ratelimit-reset", rate.reset.into());
    if rate.remaining < 0 {
        let detail = format!("the key is limited to {} requests a minute", rate.limit);
        return Err(Problem::new(Refusal::RateLimited, detail).retry_after(rate.reset as u32));
    }
    Ok(())
}
