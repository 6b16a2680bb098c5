//! Reading jobs and their receipts, and cancelling a job.

use std::time::{Duration, Instant};

use axum::{Extension, Json, http::Method};
use penstock_domain::batch::InvalidBatch;
use penstock_store::{Caller, OpenIndex};
use penstock_wire::{Job, JobId, Jobs, Receipt, ReceiptId, Receipts, Refusal, Status, limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    links,
    page::{self, PageQuery},
};
use crate::{
    auth::permission::Permission,
    http::{
        base_url::BaseUrl,
        body::Payload,
        extract::{PathId, Query},
        problem::{Problem, Result},
    },
    ingest::service::Ingest,
    routing::route::{BodyKind::Required, Route, tagged},
    state::ApiState,
};

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) fn routes() -> Vec<Route> {
    let lookup_example = || json!({"ids": ["rcpt_019b5f0c2a6e7c31a4d2f08b6c1e9d47_0"]});
    let routes = [
        Route::new(Method::GET, "/v1/indexes/{index}/jobs", Permission::Ingest, list)
            .operation("listJobs", "List jobs, newest first"),
        Route::new(Method::GET, "/v1/jobs/{id}", Permission::Ingest, get)
            .operation("getJob", "Get a job, or wait for it"),
        Route::new(Method::POST, "/v1/jobs/{id}/cancel", Permission::Admin, cancel)
            .operation("cancelJob", "Cancel a reindex, an audit or a sync")
            .errors(&[Refusal::NotCancellable]),
        Route::new(Method::GET, "/v1/jobs/{id}/receipts", Permission::Ingest, list_receipts)
            .operation("listReceipts", "List a job's receipts in input order"),
        Route::new(Method::GET, "/v1/receipts/{id}", Permission::Ingest, get_receipt)
            .operation("getReceipt", "Get a receipt"),
        Route::new(Method::POST, "/v1/receipts:lookup", Permission::Ingest, look_up_receipts)
            .operation("lookUpReceipts", "Get many receipts")
            .note("Unknown ids are left out. `next` is the first id that did not fit.")
            .body::<ReceiptIds>(Required, lookup_example),
    ];
    tagged("Jobs", routes)
}

async fn list(
    api: ApiState,
    index: Extension<OpenIndex>,
    base: BaseUrl,
    Query(query): Query<PageQuery>,
) -> Result<Json<Jobs>> {
    // Pages are kept short because each job's counts are worked out as it is read.
    let limit = query.limit()?.min(limits::PAGE_DEFAULT);
    let found = api.store.jobs(index.id, query.cursor()?, limit + 1).await?;
    let page = page::take(found.into_iter().map(|job| links::job(&base, job)), limit);
    Ok(Json(Jobs { next: page.cursor(|job| job.job_id), jobs: page.items }))
}

#[derive(Deserialize, JsonSchema)]
struct WaitQuery {
    /// Seconds to wait for it to end. At most 20 count.
    #[schemars(range(min = 0))]
    wait: Option<f64>,
}

/// Waits by polling, because a Lambda cannot keep a LISTEN. It holds no connection between polls.
async fn get(
    api: ApiState,
    caller: Extension<Caller>,
    base: BaseUrl,
    PathId { id }: PathId<JobId>,
    Query(WaitQuery { wait }): Query<WaitQuery>,
) -> Result<Json<Job>> {
    let wait = wait.unwrap_or(0.0).clamp(-1.0, limits::WAIT_SECONDS as f64);
    let wait = Duration::try_from_secs_f64(wait)
        .map_err(|_| Problem::invalid("wait must be a number of seconds, from 0"))?;
    let started = Instant::now();
    let job = api.store.job(&caller, id).await?;
    if job.status != Status::Pending || wait.is_zero() {
        return Ok(Json(links::job(&base, job)));
    }
    while let Some(left) = wait.checked_sub(started.elapsed()) {
        // The pause grows with the wait, so that the answer comes at most an eighth late.
        tokio::time::sleep((started.elapsed() / 8).min(MAX_POLL_INTERVAL).min(left)).await;
        if !api.store.is_pending(&job).await? {
            break;
        }
    }
    Ok(Json(links::job(&base, api.store.job(&caller, id).await?)))
}

async fn cancel(ingest: Ingest, base: BaseUrl, PathId { id }: PathId<JobId>) -> Result<Json<Job>> {
    Ok(Json(links::job(&base, ingest.cancel_job(id).await?)))
}

#[derive(Deserialize, JsonSchema)]
struct StatusQuery {
    /// Only receipts with this status.
    status: Option<Status>,
}

async fn list_receipts(
    api: ApiState,
    caller: Extension<Caller>,
    base: BaseUrl,
    PathId { id: job }: PathId<JobId>,
    Query(StatusQuery { status }): Query<StatusQuery>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Receipts>> {
    let (from, limit) = (query.cursor()?.unwrap_or(ReceiptId { job, position: 0 }), query.limit()?);
    if from.job != job {
        return Err(Problem::invalid("the cursor belongs to another job"));
    }
    let found = api.store.receipts(&caller, from, status, limit + 1).await?;
    if found.is_empty() {
        // An expired job must give a 404. An empty list would read as "nothing failed".
        api.store.job(&caller, job).await?;
    }
    Ok(Json(links::receipts(&base, found, limit)))
}

async fn get_receipt(
    api: ApiState,
    caller: Extension<Caller>,
    base: BaseUrl,
    PathId { id }: PathId<ReceiptId>,
) -> Result<Json<Receipt>> {
    let found = api.store.find_receipts(&caller, &[id]).await?.pop();
    Ok(Json(links::receipt(&base, found.ok_or(Problem::not_found("receipt"))?)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReceiptIds {
    #[schemars(length(max = limits::REQUEST_DOCUMENTS))]
    ids: Vec<String>,
}

async fn look_up_receipts(
    api: ApiState,
    caller: Extension<Caller>,
    base: BaseUrl,
    body: Payload,
) -> Result<Json<Receipts>> {
    let ReceiptIds { ids } = body.parse()?;
    if ids.len() > limits::REQUEST_DOCUMENTS {
        return Err(InvalidBatch::TooMany.into());
    }
    let ids: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let found = api.store.find_receipts(&caller, &ids).await?;
    let page = page::take(found.into_iter().map(|record| links::receipt(&base, record)), ids.len());
    Ok(Json(Receipts {
        next: page.next.map(|receipt| receipt.id.to_string()),
        receipts: page.items,
    }))
}
