//! Decides who is calling and whether they may. No body is read first, unless the key is in it.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{FromRequestParts, RawPathParams, Request, State},
    http::{HeaderMap, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use chrono::{DateTime, Utc};
use penstock_domain::{
    filter::{self, Filter},
    key,
};
use penstock_store::{Access, Caller, Credential, OpenIndex, Rate};
use penstock_wire::{IndexRef, Refusal, Scope};

use crate::{
    Api, body, cors,
    dialect::Dialect,
    problem::{Problem, Result},
    token::Unverified,
};

/// What a route asks of its callers.
#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub scope: Scope,
    /// It concerns the whole organization, so a key that is bound to an index may not call it.
    pub unbound: bool,
    pub dialect: Dialect,
}

/// What the caller showed.
#[derive(Clone)]
pub(crate) enum Proof {
    Key {
        hash: Vec<u8>,
        now: DateTime<Utc>,
    },
    /// Searches see only what passes this filter.
    Token(Filter),
}

/// Leaves a `Caller` and a `Proof` in the request's extensions, and an `OpenIndex` if the route
/// names one.
pub(crate) async fn authorize(
    State((api, guard)): State<(Arc<Api>, Guard)>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, mut body) = request.into_parts();
    let mut headers = HeaderMap::new();
    let mut response = match admit(&api, guard, &mut parts, &mut body, &mut headers).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(problem) => {
            body::discard(body);
            problem.into_response()
        }
    };
    response.headers_mut().extend(headers);
    response.extensions_mut().insert(guard.dialect);
    guard.dialect.reword(response)
}

/// `headers` are for the response, whatever it turns out to be.
async fn admit(
    api: &Api,
    guard: Guard,
    parts: &mut Parts,
    body: &mut Body,
    headers: &mut HeaderMap,
) -> Result<()> {
    let origin = parts.headers.get(header::ORIGIN).cloned();
    *headers = cors::allow(origin.as_ref());
    let secret = guard.dialect.secret(parts, body).await?;
    let parameters = RawPathParams::from_request_parts(parts, &()).await;
    let parameters = parameters.map_err(|error| Problem::invalid(error.body_text()))?;
    let named = parameters.iter().find(|(name, _)| *name == "index").map(|(_, value)| value);

    let index = named.and_then(|name| name.parse().ok());
    let (access, proof) = identify(api, &secret, index.as_ref()).await?;
    let Access { caller, rate, index, allowed_origins, .. } = access;
    tracing::Span::current().record("organization_id", caller.organization.to_string());
    if !cors::is_allowed(origin.as_ref(), allowed_origins.as_deref()) {
        *headers = cors::allow(None);
        return Err(forbidden("the key may not be used from this origin"));
    }
    rate.map_or(Ok(()), |rate| report(rate, headers))?;
    if !guard.scope.is_granted_by(&caller.scopes) {
        return Err(forbidden(format!("this route needs the {} scope", guard.scope.name())));
    }
    if guard.unbound && caller.index.is_some() {
        return Err(forbidden("this route needs a key that is not bound to an index"));
    }
    if named.is_some() {
        parts.extensions.insert(reachable(&caller, index)?);
    }
    parts.extensions.insert(caller);
    parts.extensions.insert(proof);
    Ok(())
}

async fn identify(api: &Api, secret: &str, index: Option<&IndexRef>) -> Result<(Access, Proof)> {
    let unknown = || Problem::new(Refusal::Unauthorized, "the key is unknown, revoked or expired");
    let Some(token) = Unverified::read(secret) else {
        if !key::is_well_formed(secret) {
            return Err(unknown());
        }
        let hash = key::hash(secret);
        let access = api.store.authenticate(Credential::Key(&hash), index).await?;
        let access = access.ok_or_else(unknown)?;
        let proof = Proof::Key { hash: hash.into(), now: access.now };
        return Ok((access, proof));
    };
    let access = api.store.authenticate(Credential::Signer(token.claims.key), index).await?;
    let genuine = |access: &Access| {
        token.is_signed_by(&access.key_hash)
            && access.now.timestamp_millis() < token.claims.expires
            && Scope::Search.is_granted_by(&access.caller.scopes)
            // Whoever holds a key can sign for it, so a token gets no more than its key has.
            && access.caller.index.is_none_or(|bound| bound == token.claims.index)
    };
    let mut access = access.filter(genuine).ok_or_else(unknown)?;
    if let Some(limit) = access.rate_limit {
        access.rate = api.store.count_request(access.caller.key, limit).await?;
    }
    access.caller.scopes = vec![Scope::Search];
    access.caller.index = Some(token.claims.index);
    Ok((access, Proof::Token(filter::parse(&token.claims.filter).map_err(|_| unknown())?)))
}

fn report(rate: Rate, headers: &mut HeaderMap) -> Result<()> {
    headers.insert("x-ratelimit-limit", rate.limit.into());
    headers.insert("x-ratelimit-remaining", rate.remaining.max(0).into());
    headers.insert("x-ratelimit-reset", rate.reset.into());
    if rate.remaining < 0 {
        let detail = format!("the key is limited to {} requests a minute", rate.limit);
        return Err(Problem::new(Refusal::RateLimited, detail).retry_after(rate.reset as u32));
    }
    Ok(())
}

/// Opens an index that is named in a body, under the same rules as one in a path.
pub(crate) async fn open(api: &Api, caller: &Caller, name: &str) -> Result<OpenIndex> {
    match name.parse() {
        Ok(name) => reachable(caller, api.store.open_index(caller.organization, &name).await?),
        Err(_) => reachable(caller, None),
    }
}

fn reachable(caller: &Caller, index: Option<OpenIndex>) -> Result<OpenIndex> {
    let index = index.ok_or(Problem::not_found("index"))?;
    match caller.index {
        Some(bound) if bound != index.id => Err(bound_elsewhere()),
        _ => Ok(index),
    }
}

pub(crate) fn bound_elsewhere() -> Problem {
    forbidden("the key is bound to another index")
}

pub(crate) fn forbidden(detail: impl ToString) -> Problem {
    Problem::new(Refusal::Forbidden, detail)
}
