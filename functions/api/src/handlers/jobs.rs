//! Reading jobs and receipts.

use std::time::{Duration, Instant};

use axum::{Extension, Json};
use penstock_domain::batch::InvalidBatch;
use penstock_store::{Caller, OpenIndex};
use penstock_wire::{Job, JobId, Jobs, Receipt, ReceiptId, Receipts, Status, limits};
use serde::Deserialize;

use crate::{
    Shared,
    body::Payload,
    extract::{PathId, Query},
    links::Links,
    page::{self, Page},
    problem::{Problem, Result},
};

pub(crate) async fn list(
    api: Shared,
    index: Extension<OpenIndex>,
    links: Links,
    Query(page): Query<Page>,
) -> Result<Json<Jobs>> {
    // Each job's counts are worked out as it is read.
    let limit = page.limit()?.min(limits::PAGE_DEFAULT);
    let found = api.store.jobs(index.id, page.cursor()?, limit + 1).await?;
    let (jobs, next) =
        page::with_cursor(found.into_iter().map(|job| links.job(job)), limit, |job| job.job_id);
    Ok(Json(Jobs { jobs, next }))
}

#[derive(Deserialize)]
pub(crate) struct Wait {
    wait: Option<f64>,
}

/// Polls, because a Lambda cannot keep a LISTEN, and holds no connection in between.
pub(crate) async fn get(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    PathId(id): PathId<JobId>,
    Query(Wait { wait }): Query<Wait>,
) -> Result<Json<Job>> {
    let wait = wait.unwrap_or(0.0).clamp(-1.0, limits::WAIT_SECONDS as f64);
    let wait = Duration::try_from_secs_f64(wait)
        .map_err(|_| Problem::invalid("wait must be a number of seconds, from 0"))?;
    let started = Instant::now();
    let job = api.store.job(&caller, id).await?;
    if job.status != Status::Pending || wait.is_zero() {
        return Ok(Json(links.job(job)));
    }
    while let Some(left) = wait.checked_sub(started.elapsed()) {
        // The answer comes at most an eighth late, and a long wait costs twenty queries a second.
        let pause = (started.elapsed() / 8).min(Duration::from_millis(50));
        tokio::time::sleep(pause.min(left)).await;
        if !api.store.is_pending(&job).await? {
            break;
        }
    }
    Ok(Json(links.job(api.store.job(&caller, id).await?)))
}

#[derive(Deserialize)]
pub(crate) struct WithStatus {
    status: Option<Status>,
}

pub(crate) async fn receipts(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    PathId(job): PathId<JobId>,
    Query(page): Query<Page>,
    Query(WithStatus { status }): Query<WithStatus>,
) -> Result<Json<Receipts>> {
    let (from, limit) = (page.cursor()?.unwrap_or(ReceiptId { job, position: 0 }), page.limit()?);
    if from.job != job {
        return Err(Problem::invalid("the cursor belongs to another job"));
    }
    let found = api.store.receipts(&caller, from, status, limit + 1).await?;
    if found.is_empty() {
        // An expired job is 404, and never an empty list of failures.
        api.store.job(&caller, job).await?;
    }
    Ok(Json(links.receipts(found, limit)))
}

pub(crate) async fn receipt(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    PathId(id): PathId<ReceiptId>,
) -> Result<Json<Receipt>> {
    let found = api.store.find_receipts(&caller, &[id]).await?.pop();
    Ok(Json(links.receipt(found.ok_or(Problem::not_found("receipt"))?)))
}

/// Unknown ids are left out. `next` is the first id that did not fit in the answer.
pub(crate) async fn lookup_receipts(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    body: Payload,
) -> Result<Json<Receipts>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Lookup {
        ids: Vec<String>,
    }
    let Lookup { ids } = body.parse()?;
    if ids.len() > limits::REQUEST_DOCUMENTS {
        return Err(InvalidBatch::TooMany.into());
    }
    let ids: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let found = api.store.find_receipts(&caller, &ids).await?;
    let (receipts, next) = page::cut(found.into_iter().map(|r| links.receipt(r)), ids.len());
    Ok(Json(Receipts { receipts, next: next.map(|receipt| receipt.id.to_string()) }))
}
