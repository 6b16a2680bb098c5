//! The routes for connectors: full syncs and heartbeats. A sync's pages go to the write routes.

use penstock_wire::{Commit, FullSync, Heartbeat, Refusal, SyncId};

use super::accepted::{JobAccepted, job_started};
use crate::prelude::*;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/v1/indexes/{index}/syncs", Ingest, open_sync)
            .operation("openSync", "Open a full sync")
            .note("Send its pages to the write routes with `?sync=`, and then commit it.")
            .errors(&[Refusal::SyncUnderWay]),
        Route::new(Method::GET, "/v1/syncs/{id}", Ingest, get_sync)
            .operation("getSync", "Get a full sync"),
        Route::new(Method::DELETE, "/v1/syncs/{id}", Ingest, abandon_sync)
            .operation("abandonSync", "Abandon a full sync")
            .errors(&[Refusal::SyncClosed]),
        Route::new(Method::POST, "/v1/syncs/{id}/commit", Ingest, commit_sync)
            .operation("commitSync", "Delete what a full sync did not send")
            .body::<Commit>(Optional, || json!({"force": false}))
            .errors(&[Refusal::SyncClosed, Refusal::SyncHeld]),
        Route::new(Method::POST, "/v1/indexes/{index}/heartbeat", Ingest, heartbeat)
            .operation("heartbeat", "Report that a connector is alive")
            .body::<Heartbeat>(Optional, || json!({"version": "2.4.1", "intervalSeconds": 300})),
    ]
}

async fn open_sync(base: BaseUrl, request: WriteRequest) -> Result<Created<FullSync>> {
    let WriteRequest { cx, index, idempotency_key, .. } = request;
    let key = idempotency_key.for_opening_sync(index.id)?;
    let sync = cx.store.ingest.open_sync(&cx.caller, index.id, key).await?;
    Ok(Created::new([(header::LOCATION, format!("{}/v1/syncs/{}", base.0, sync.sync_id))], sync))
}

async fn get_sync(cx: Context, path: PathId<SyncId>) -> Result<Json<FullSync>> {
    Ok(Json(cx.store.ingest.sync(&cx.caller, path.id).await?))
}

async fn abandon_sync(cx: Context, path: PathId<SyncId>) -> Result<NoContent> {
    // Reading the sync first is what checks that it belongs to the caller.
    let sync = cx.store.ingest.sync(&cx.caller, path.id).await?;
    cx.store.ingest.abandon_sync(sync.sync_id).await?;
    Ok(NoContent)
}

async fn commit_sync(
    cx: Context,
    base: BaseUrl,
    path: PathId<SyncId>,
    key: IdempotencyKey,
    body: Payload,
) -> Result<JobAccepted> {
    let sync = cx.store.ingest.sync(&cx.caller, path.id).await?;
    let (index, options) = (cx.find_index(&sync.index_id.to_string()).await?, body.parse()?);
    let key = key.for_request(Some(index.id), &body.0)?;
    let commit = cx.store.runs.commit_sync(cx.caller.key, &index, key, path.id, options);
    let started = ingest::indexes::start_job(&cx, commit).await;
    // A hold is an event for webhooks.
    if started.as_ref().is_err_and(|problem| problem.refusal == Refusal::SyncHeld) {
        cx.api.wake.wake().await;
    }
    Ok(job_started(&base, started?))
}

async fn heartbeat(cx: Context, index: PathIndex, body: Payload) -> Result<NoContent> {
    cx.store.catalog.heartbeat(index.id, cx.caller.key, &body.parse()?).await?;
    Ok(NoContent)
}
