//! The routes for connectors: full syncs and heartbeats. A sync's pages go to the write routes.

use axum::{
    Extension, Json,
    http::{Method, header},
    response::NoContent,
};
use penstock_store::{Caller, OpenIndex};
use penstock_wire::{Commit, FullSync, Heartbeat, Refusal, SyncId};
use serde_json::json;

use super::accepted::{JobAccepted, job_started};
use crate::{
    auth::permission::{Permission, open_index},
    http::{base_url::BaseUrl, body::Payload, extract::PathId, problem::Result, response::Created},
    ingest::{idempotency::IdempotencyKey, service::Ingest},
    routing::route::{BodyKind::Optional, Route, tagged},
    state::ApiState,
};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::POST, "/v1/indexes/{index}/syncs", Permission::Ingest, open_sync)
            .operation("openSync", "Open a full sync")
            .note("Send its pages to the write routes with `?sync=`, and then commit it.")
            .errors(&[Refusal::SyncUnderWay]),
        Route::new(Method::GET, "/v1/syncs/{id}", Permission::Ingest, get_sync)
            .operation("getSync", "Get a full sync"),
        Route::new(Method::DELETE, "/v1/syncs/{id}", Permission::Ingest, abandon_sync)
            .operation("abandonSync", "Abandon a full sync")
            .errors(&[Refusal::SyncClosed]),
        Route::new(Method::POST, "/v1/syncs/{id}/commit", Permission::Ingest, commit_sync)
            .operation("commitSync", "Delete what a full sync did not send")
            .body::<Commit>(Optional, || json!({"force": false}))
            .errors(&[Refusal::SyncClosed, Refusal::SyncHeld]),
        Route::new(Method::POST, "/v1/indexes/{index}/heartbeat", Permission::Ingest, heartbeat)
            .operation("heartbeat", "Report that a connector is alive")
            .body::<Heartbeat>(Optional, || json!({"version": "2.4.1", "intervalSeconds": 300})),
    ];
    tagged("Connectors", routes)
}

async fn open_sync(
    api: ApiState,
    caller: Extension<Caller>,
    index: Extension<OpenIndex>,
    base: BaseUrl,
    key: IdempotencyKey,
) -> Result<Created<FullSync>> {
    let sync = api.store.open_sync(&caller, index.id, key.for_opening_sync(index.id)?).await?;
    Ok(Created::new([(header::LOCATION, format!("{}/v1/syncs/{}", base.0, sync.sync_id))], sync))
}

async fn get_sync(
    api: ApiState,
    caller: Extension<Caller>,
    PathId { id }: PathId<SyncId>,
) -> Result<Json<FullSync>> {
    Ok(Json(api.store.sync(&caller, id).await?))
}

async fn abandon_sync(
    api: ApiState,
    caller: Extension<Caller>,
    PathId { id }: PathId<SyncId>,
) -> Result<NoContent> {
    // Reading the sync first is what checks that it belongs to the caller.
    api.store.abandon_sync(api.store.sync(&caller, id).await?.sync_id).await?;
    Ok(NoContent)
}

async fn commit_sync(
    ingest: Ingest,
    base: BaseUrl,
    PathId { id }: PathId<SyncId>,
    key: IdempotencyKey,
    body: Payload,
) -> Result<JobAccepted> {
    let Ingest { api, caller } = &ingest;
    let index = api.store.sync(caller, id).await?.index_id;
    let index = open_index(api, caller, &index.to_string()).await?;
    let idempotency = key.for_request(Some(index.id), &body.0)?;
    Ok(job_started(&base, ingest.commit_sync(&index, idempotency, id, body.parse()?).await?))
}

async fn heartbeat(
    api: ApiState,
    caller: Extension<Caller>,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<NoContent> {
    api.store.heartbeat(index.id, caller.key, &body.parse()?).await?;
    Ok(NoContent)
}
