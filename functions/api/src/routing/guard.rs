//! The middleware that authenticates and authorizes a request before its body is read.

use std::{sync::Arc, time::Instant};

use axum::{
    body::Body,
    extract::{FromRequestParts, RawPathParams, Request, State},
    http::{HeaderMap, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use penstock_domain::{key, name::IndexName};
use penstock_store::tenancy::{Access, IndexLookup, Rate};
use penstock_wire::Refusal;
use secrecy::ExposeSecret;

use super::dialect::Dialect;
use crate::{
    admission::ticket::Ticket,
    auth::{
        context::Context,
        credential::{self, Authenticated},
        permission::{self, Permission},
    },
    http::{
        body, cors,
        problem::{Problem, Result},
    },
    lookups::Lookups,
    search,
    state::Api,
};

/// The state of [`authorize`] for one route.
#[derive(Clone)]
pub(super) struct Guard {
    pub api: Arc<Api>,
    pub dialect: &'static dyn Dialect,
    pub permission: Permission,
    pub action: Option<Arc<str>>,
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

/// Runs the handler if the request has the operator's key.
pub(super) async fn authorize_operator(
    State(guard): State<Guard>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, mut body) = request.into_parts();
    match check_operator(guard, &parts, &mut body).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(problem) => {
            body::discard(body);
            problem.into_response()
        }
    }
}

async fn check_operator(
    Guard { api, dialect, .. }: Guard,
    parts: &Parts,
    body: &mut Body,
) -> Result<()> {
    let sent = dialect.find_key(parts, body).await?;
    let expected = api.operator_key.as_ref().ok_or_else(|| Problem::not_found("route"))?;
    let expected = expected.get().await.map_err(|error| {
        tracing::error!(%error, "cannot read the operator's key");
        Problem::unavailable("the operator's key cannot be read")
    })?;
    // The time taken to compare two hashes says nothing about the key.
    match !sent.is_empty() && key::hash(&sent) == key::hash(expected.expose_secret().trim()) {
        true => Ok(()),
        false => Err(Problem::new(Refusal::Unauthorized, "this route takes the operator's key")),
    }
}

/// Checks the key, its origins, its rate limit, its scopes, its tenant's share of requests and its
/// binding, in that order. The headers for CORS and the rate limit go in `response_headers`, whether
/// or not the checks pass.
async fn check(
    Guard { api, dialect, permission, action }: Guard,
    parts: &mut Parts,
    body: &mut Body,
    response_headers: &mut HeaderMap,
) -> Result<()> {
    let arrived = Instant::now();
    let origin = parts.headers.get(header::ORIGIN).cloned();
    *response_headers = cors::response_headers(origin.as_ref());
    let ticket = Ticket::of(&parts.extensions)?;
    let secret = dialect.find_key(parts, body).await?;
    let path = RawPathParams::from_request_parts(parts, &()).await;
    let path = path.map_err(|error| Problem::invalid(error.body_text()))?;
    let index_name = path.iter().find(|(name, _)| *name == "index").map(|(_, value)| value);

    let name = index_name.map(str::parse::<IndexName>);
    let lookup = match &name {
        Some(Ok(name)) if ticket.demand.is_search => IndexLookup::ForSearch(name.clone()),
        Some(Ok(name)) => IndexLookup::Current(name.clone()),
        _ => IndexLookup::None,
    };
    let lookups = Lookups::new(api.clone(), ticket.demand);
    let Authenticated { access, credential } =
        credential::authenticate(&lookups, &secret, lookup).await?;
    api.activity.note_use(&access, || api.store_for_lookups(None));
    let Access { caller, rate, index, index_is_ready, allowed_origins, .. } = access;
    tracing::Span::current().record("organization_id", caller.organization.to_string());
    if !cors::is_allowed(origin.as_ref(), allowed_origins.as_deref()) {
        *response_headers = cors::response_headers(None);
        return Err(Problem::forbidden("the key may not be used from this origin"));
    }
    rate.map_or(Ok(()), |rate| check_rate_limit(rate, response_headers))?;
    match action {
        Some(action) => permission::check_action(&caller, &action, permission)?,
        None => permission.check(&caller)?,
    }
    let awaited_by = dialect.reads_own_writes().then_some(caller.key);
    ticket.assign(caller.organization)?;
    let store = Arc::new(ticket.store());
    let cx = Context { api, store, lookups, ticket, caller, credential, arrived, awaited_by };
    if let Some(name) = name {
        let name = name.map_err(|_| Problem::not_found("index"))?;
        parts.extensions.insert(match index_is_ready {
            true => permission::check_index(&cx.caller, &name, index)?,
            false => search::target::open(&cx, &name).await?,
        });
    }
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
