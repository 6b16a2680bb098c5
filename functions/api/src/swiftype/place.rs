//! Finds the engine and the document type that a request is about, if its key may use them.

use axum::{
    extract::{FromRequestParts, MatchedPath, RawPathParams, Request},
    http::request::Parts,
    middleware::Next,
    response::{IntoResponse, Response},
};
use penstock_store::{Caller, DocumentType, Engine, EngineRef};
use penstock_wire::Refusal;

use crate::{
    Api, Shared,
    auth::{bound_elsewhere, forbidden},
    body,
    problem::{Problem, Result},
};

/// The `{id}` at the end of a route, without `.json`.
#[derive(Clone)]
pub(super) struct Last(pub String);

/// Leaves an `Engine`, a `DocumentType` with its `OpenIndex`, and a `Last` in the request's
/// extensions, as far as the route names them.
pub(super) async fn locate(api: Shared, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match find(&api, &mut parts).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(problem) => {
            body::discard(body);
            problem.into_response()
        }
    }
}

async fn find(api: &Api, parts: &mut Parts) -> Result<()> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await;
    let parameters = parameters.map_err(|error| Problem::invalid(error.body_text()))?;
    let named = |wanted| {
        let (_, value) = parameters.iter().find(|(name, _)| *name == wanted)?;
        Some(value.strip_suffix(".json").unwrap_or(value))
    };
    if let Some(id) = named("id") {
        parts.extensions.insert(Last(id.to_owned()));
    }
    let caller = parts.extensions.get::<Caller>().cloned();
    let caller = caller.ok_or(Problem::new(Refusal::Internal, "the route has no guard"))?;
    let route = parts.extensions.get::<MatchedPath>();
    let wanted = match named("engine") {
        Some(name) => name.parse().map_or_else(|_| EngineRef::Slug(slug(name)), EngineRef::Id),
        None if route.is_some_and(|route| route.as_str().contains("/public/")) => {
            let advice = "this route needs an engine's key, or a key bound to a document type";
            EngineRef::Holding(caller.index.ok_or_else(|| forbidden(advice))?)
        }
        None => return Ok(()),
    };
    let engine = api.store.engine(caller.organization, &wanted).await?;
    if caller.index.is_some_and(|bound| !engine.holds(bound)) {
        return Err(bound_elsewhere());
    }
    if let Some(name) = named("type") {
        let kind = find_type(&engine, name).ok_or(Problem::not_found("document type"))?;
        if !engine.opens(kind, &caller) {
            return Err(bound_elsewhere());
        }
        parts.extensions.insert(kind.index.clone());
        parts.extensions.insert(kind.clone());
    }
    parts.extensions.insert(engine);
    Ok(())
}

pub(super) fn find_type<'a>(engine: &'a Engine, name: &str) -> Option<&'a DocumentType> {
    let (id, slug) = (name.parse().ok(), slug(name));
    let by_id = engine.types.iter().find(|kind| Some(kind.index.id) == id);
    by_id.or_else(|| engine.types.iter().find(|kind| kind.slug == slug))
}

/// It never holds an underscore, which leaves that free to join two of them in an index's slug.
pub(super) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}
