//! An organization's usage and throughput, and the operator's health check and metrics.

use axum::http::HeaderMap;
use penstock_domain::key;
use penstock_wire::{Ledger, Refusal, Throughput, Usage};
use secrecy::ExposeSecret;
use serde::Serialize;

use super::page::{self, PageQuery};
use crate::prelude::*;

const DEFAULT_MINUTES: i32 = 15;

pub(super) fn routes() -> Vec<Route> {
    vec![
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
        Route::new(Method::GET, "/health/live", Public, liveness)
            .operation("getLiveness", "Check that the process answers")
            .note("It asks nothing of PostgreSQL, without which searches go on for a time."),
        Route::new(Method::GET, "/metrics", Public, metrics),
    ]
}

async fn usage(cx: Context) -> Result<Json<Usage>> {
    Ok(Json(cx.store.tenancy.usage(cx.caller.organization, cx.api.settings.backlog_cap).await?))
}

async fn ledger(cx: Context, query: Query<PageQuery>) -> Result<Json<Ledger>> {
    let limit = query.limit()?;
    let found = cx.store.tenancy.ledger(cx.caller.organization, query.cursor()?, limit + 1).await?;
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

async fn throughput(cx: Context, query: Query<ThroughputQuery>) -> Result<Json<Throughput>> {
    let minutes @ 1..=60 = query.minutes.unwrap_or(DEFAULT_MINUTES) else {
        return Err(Problem::invalid("minutes must be from 1 to 60"));
    };
    let indexes = match &query.index {
        Some(name) => Binding::Index(cx.find_index(name).await?.id),
        None => cx.caller.binding,
    };
    Ok(Json(cx.store.queue.throughput(cx.caller.organization, indexes, minutes).await?))
}

#[derive(Serialize, JsonSchema)]
struct Health {
    #[schemars(extend("const" = true))]
    ok: bool,
}

/// Checks only PostgreSQL, so that a load balancer keeps sending writes while Typesense is down.
async fn health(api: ApiState) -> Result<Json<Health>> {
    api.store_for_lookups(None).ping().await?;
    Ok(Json(Health { ok: true }))
}

async fn liveness() -> Json<Health> {
    Json(Health { ok: true })
}

/// Serves Prometheus's text format. It takes the operator's metrics token in place of an API key.
async fn metrics(api: ApiState, headers: HeaderMap) -> Result<String> {
    let token = api.settings.metrics_token.as_ref().map(ExposeSecret::expose_secret);
    let token = token.filter(|token| !token.is_empty()).ok_or(Problem::not_found("route"))?;
    // The time taken to compare two hashes says nothing about the token.
    if authorization(&headers, "bearer").map(key::hash) != Some(key::hash(token)) {
        return Err(Problem::new(Refusal::Unauthorized, "this route takes the metrics token"));
    }
    Ok(api.metrics.prometheus(api.store_for_lookups(None).queue.backlog().await?))
}
