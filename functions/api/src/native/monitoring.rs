//! An organization's usage and throughput, and the operator's health check and metrics.

use axum::{
    Extension, Json,
    http::{HeaderMap, Method},
};
use penstock_domain::key;
use penstock_store::{Binding, Caller};
use penstock_wire::{Ledger, Refusal, Throughput, Usage};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::page::{self, PageQuery};
use crate::{
    auth::permission::{Permission::*, open_index},
    http::{
        extract::{Query, authorization},
        problem::{Problem, Result},
    },
    routing::route::{Route, tagged},
    state::ApiState,
};

const DEFAULT_MINUTES: i32 = 15;

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::GET, "/v1/usage", UnboundAdmin, usage)
            .operation("getUsage", "Get usage against the plan"),
        Route::new(Method::GET, "/v1/usage/ledger", UnboundAdmin, ledger)
            .operation("listLedger", "List the wallet's entries"),
        Route::new(Method::GET, "/v1/throughput", Ingest, throughput)
            .operation("getThroughput", "Count the writes indexed lately")
            .errors(&[Refusal::NotFound]),
        Route::new(Method::GET, "/health", Public, health)
            .operation("getHealth", "Check that writes can be accepted")
            .errors(&[Refusal::Unavailable]),
        Route::new(Method::GET, "/metrics", Public, metrics),
    ];
    tagged("Monitoring", routes)
}

async fn usage(api: ApiState, caller: Extension<Caller>) -> Result<Json<Usage>> {
    Ok(Json(api.store.usage(caller.organization, api.settings.backlog_cap).await?))
}

async fn ledger(
    api: ApiState,
    caller: Extension<Caller>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Ledger>> {
    let limit = query.limit()?;
    let found = api.store.ledger(caller.organization, query.cursor()?, limit + 1).await?;
    let page = page::take(found, limit);
    Ok(Json(Ledger { next: page.cursor(|entry| entry.number), entries: page.items }))
}

#[derive(Deserialize, JsonSchema)]
struct ThroughputQuery {
    /// A slug or an id. Without one, all.
    index: Option<String>,
    /// How far to look back.
    #[schemars(range(min = 1, max = 60), extend("default" = DEFAULT_MINUTES))]
    minutes: Option<i32>,
}

async fn throughput(
    api: ApiState,
    caller: Extension<Caller>,
    Query(query): Query<ThroughputQuery>,
) -> Result<Json<Throughput>> {
    let minutes @ 1..=60 = query.minutes.unwrap_or(DEFAULT_MINUTES) else {
        return Err(Problem::invalid("minutes must be from 1 to 60"));
    };
    let indexes = match query.index {
        Some(name) => Binding::Index(open_index(&api, &caller, &name).await?.id),
        None => caller.binding,
    };
    Ok(Json(api.store.throughput(caller.organization, indexes, minutes).await?))
}

#[derive(Serialize, JsonSchema)]
struct Health {
    #[schemars(extend("const" = true))]
    ok: bool,
}

/// Checks only PostgreSQL, so that a load balancer keeps sending writes while Typesense is down.
async fn health(api: ApiState) -> Result<Json<Health>> {
    api.store.ping().await?;
    Ok(Json(Health { ok: true }))
}

/// Serves Prometheus's text format. It takes the operator's metrics token in place of an API key.
async fn metrics(api: ApiState, headers: HeaderMap) -> Result<String> {
    let token = api.settings.metrics_token.as_ref().map(ExposeSecret::expose_secret);
    let token = token.filter(|token| !token.is_empty()).ok_or(Problem::not_found("route"))?;
    // The time taken to compare two hashes says nothing about the token.
    if authorization(&headers, "bearer").map(key::hash) != Some(key::hash(token)) {
        return Err(Problem::new(Refusal::Unauthorized, "this route takes the metrics token"));
    }
    Ok(api.metrics.prometheus(api.store.backlog().await?))
}
