//! Routes for the operator's monitoring.

use axum::{Json, http::HeaderMap};
use penstock_domain::key;
use penstock_wire::Refusal;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::{
    Shared, dialect,
    problem::{Problem, Result},
};

/// Typesense is left out, so that a load balancer keeps sending writes while it is down.
pub(crate) async fn health(api: Shared) -> Result<Json<Value>> {
    api.store.ping().await?;
    Ok(Json(json!({"ok": true})))
}

pub(crate) async fn metrics(api: Shared, headers: HeaderMap) -> Result<String> {
    let token = api.settings.metrics_token.as_ref().map(ExposeSecret::expose_secret);
    let token = token.filter(|token| !token.is_empty()).ok_or(Problem::not_found("route"))?;
    // The time taken to compare two hashes says nothing about the token.
    if dialect::bearer(&headers).map(key::hash) != Some(key::hash(token)) {
        return Err(Problem::new(Refusal::Unauthorized, "this route takes the metrics token"));
    }
    Ok(api.metrics.prometheus(api.store.backlog().await?))
}
