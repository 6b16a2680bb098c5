//! Decides who is calling and whether they may, before any of the body is read.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, RawPathParams, Request, State},
    http::{HeaderMap, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use penstock_domain::{
    code::Refusal,
    ids::IndexRef,
    key::{self, Scope},
};

use crate::{
    Api, body,
    problem::{Problem, Result},
};

/// Leaves a `Caller` in the request's extensions, and an `OpenIndex` if the route names one.
pub(crate) async fn authorize(
    State((api, scope)): State<(Arc<Api>, Scope)>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    match admit(&api, scope, &mut parts).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(problem) => {
            body::discard(body);
            problem.into_response()
        }
    }
}

async fn admit(api: &Api, scope: Scope, parts: &mut Parts) -> Result<()> {
    let unauthorized = |detail| Problem::new(Refusal::Unauthorized, detail);
    let key = bearer(&parts.headers).ok_or(unauthorized("send `Authorization: Bearer KEY`"))?;
    let hash = key::hash(key);
    let parameters = RawPathParams::from_request_parts(parts, &()).await;
    let parameters = parameters.map_err(|error| Problem::invalid(error.body_text()))?;
    let named = parameters.iter().find(|(name, _)| *name == "index").map(|(_, value)| value);
    let index = named.and_then(|name| name.parse::<IndexRef>().ok());

    let access = api.store.authenticate(&hash, index.as_ref()).await?;
    let access = access.ok_or(unauthorized("the key is unknown, revoked or expired"))?;
    tracing::Span::current().record("organization_id", access.caller.organization.to_string());
    if !scope.is_granted_by(&access.caller.scopes) {
        let detail = format!("this route needs the {} scope", scope.name());
        return Err(Problem::new(Refusal::Forbidden, detail));
    }
    if named.is_some() {
        parts.extensions.insert(access.index.ok_or(Problem::not_found("index"))?);
    }
    parts.extensions.insert(access.caller);
    Ok(())
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}
