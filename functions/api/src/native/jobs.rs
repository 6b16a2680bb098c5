//! Reading jobs and their receipts, and cancelling a job.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use penstock_domain::request_body::InvalidBody;
use penstock_wire::{Job, JobId, Jobs, Receipt, ReceiptId, Receipts, Refusal, Status, limits};

use super::{
    links,
    page::{self, PageQuery},
};
use crate::prelude::*;

const LONGEST_POLL_PAUSE_MS: u64 = 512;

pub(super) fn routes() -> Vec<Route> {
    let lookup_example = || json!({"ids": ["rcpt_019b5f0c2a6e7c31a4d2f08b6c1e9d47_0"]});
    vec![
        Route::new(Method::GET, "/v1/indexes/{index}/jobs", Ingest, list)
            .operation("listJobs", "List jobs, newest first"),
        Route::new(Method::GET, "/v1/jobs/{id}", Ingest, get)
            .operation("getJob", "Get a job, or wait for it"),
        Route::new(Method::POST, "/v1/jobs/{id}/cancel", Admin, cancel)
            .operation("cancelJob", "Cancel a reindex, an audit, a sync, an undo or a restore")
            .errors(&[Refusal::NotCancellable]),
        Route::new(Method::GET, "/v1/jobs/{id}/receipts", Ingest, list_receipts)
            .operation("listReceipts", "List a job's receipts in input order"),
        Route::new(Method::GET, "/v1/receipts/{id}", Ingest, get_receipt)
            .operation("getReceipt", "Get a receipt"),
        Route::new(Method::POST, "/v1/receipts:lookup", Ingest, look_up_receipts)
            .operation("lookUpReceipts", "Get many receipts")
            .note("Unknown ids are left out. `next` is the first id that did not fit.")
            .body::<ReceiptIds>(Required, lookup_example),
    ]
}

async fn list(
    cx: Context,
    index: PathIndex,
    base: BaseUrl,
    query: Query<PageQuery>,
) -> Result<Json<Jobs>> {
    // Pages are kept short because each job's counts are worked out as it is read.
    let limit = query.limit()?.min(limits::PAGE_DEFAULT);
    let found = cx.store.ingest.jobs(index.id, query.cursor()?, limit + 1).await?;
    let listed = found.into_iter().map(|mut job| Job {
        idempotency_key: job.idempotency_key.take(),
        ..links::job(&base, job)
    });
    let page = page::take(listed, limit);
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
    cx: Context,
    base: BaseUrl,
    path: PathId<JobId>,
    query: Query<WaitQuery>,
) -> Result<Json<Job>> {
    let wait = query.wait.unwrap_or(0.0).clamp(-1.0, limits::WAIT_SECONDS as f64);
    let wait = Duration::try_from_secs_f64(wait)
        .map_err(|_| Problem::invalid("wait must be a number of seconds, from 0"))?;
    let started = Instant::now();
    let job = cx.store.ingest.job(&cx.caller, path.id).await?;
    if job.status != Status::Pending || wait.is_zero() {
        return Ok(Json(links::job(&base, job)));
    }
    while let Some(left) = wait.checked_sub(started.elapsed()) {
        tokio::time::sleep(poll_pause(started.elapsed()).min(left)).await;
        if !cx.store.ingest.is_pending(cx.caller.organization, job.id).await? {
            break;
        }
    }
    Ok(Json(links::job(&base, cx.store.ingest.job(&cx.caller, path.id).await?)))
}

/// The pause grows with the wait, so that the answer comes at most a quarter late. It ends on a multiple
/// of a power of two, so that waiting requests poll at the same moments and share a query.
fn poll_pause(waited: Duration) -> Duration {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let step =
        (waited.as_millis() as u64 / 8).next_power_of_two().min(LONGEST_POLL_PAUSE_MS) * 1_000;
    Duration::from_micros(step - EPOCH.elapsed().as_micros() as u64 % step)
}

async fn cancel(cx: Context, base: BaseUrl, path: PathId<JobId>) -> Result<Json<Job>> {
    ingest::indexes::then_wake(&cx, cx.store.runs.cancel(&cx.caller, path.id)).await?;
    Ok(Json(links::job(&base, cx.store.ingest.job(&cx.caller, path.id).await?)))
}

#[derive(Deserialize, JsonSchema)]
struct StatusQuery {
    /// Only receipts with this status.
    status: Option<Status>,
}

async fn list_receipts(
    cx: Context,
    base: BaseUrl,
    PathId { id: job }: PathId<JobId>,
    filter: Query<StatusQuery>,
    query: Query<PageQuery>,
) -> Result<Json<Receipts>> {
    let (from, limit) = (query.cursor()?.unwrap_or(ReceiptId { job, position: 0 }), query.limit()?);
    if from.job != job {
        return Err(Problem::invalid("the cursor belongs to another job"));
    }
    let found = cx.store.ingest.receipts(&cx.caller, from, filter.status, limit + 1).await?;
    if found.is_empty() {
        // An expired job must give a 404. An empty list would read as "nothing failed".
        cx.store.ingest.job(&cx.caller, job).await?;
    }
    Ok(Json(links::receipts(&base, found, limit)))
}

async fn get_receipt(cx: Context, base: BaseUrl, path: PathId<ReceiptId>) -> Result<Json<Receipt>> {
    let found = cx.store.ingest.find_receipts(&cx.caller, &[path.id]).await?.pop();
    Ok(Json(links::receipt(&base, found.ok_or(Problem::not_found("receipt"))?)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReceiptIds {
    #[schemars(length(max = limits::REQUEST_DOCUMENTS))]
    ids: Vec<String>,
}

async fn look_up_receipts(cx: Context, base: BaseUrl, body: Payload) -> Result<Json<Receipts>> {
    let ReceiptIds { ids } = body.parse()?;
    if ids.len() > limits::REQUEST_DOCUMENTS {
        return Err(InvalidBody::TooMany.into());
    }
    let ids: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let found = cx.store.ingest.find_receipts(&cx.caller, &ids).await?;
    let page = page::take(found.into_iter().map(|record| links::receipt(&base, record)), ids.len());
    let next = page.next.map(|receipt| receipt.id.to_string());
    Ok(Json(Receipts { receipts: page.items, next }))
}
