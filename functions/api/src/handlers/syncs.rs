//! What connectors call: full syncs and heartbeats. A sync's pages go to the write routes.

use axum::{
    Extension, Json,
    extract::{FromRequest, Request},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use penstock_store::{Caller, OpenIndex};
use penstock_wire::{Commit, FullSync, SyncId};

use crate::{
    Shared, accept::WriteRequest, auth, body::Payload, extract::PathId, idempotency,
    problem::Result,
};

pub(crate) async fn open(request: WriteRequest) -> Result<impl IntoResponse> {
    let key = idempotency::of_opening_a_sync(&request.parts, request.index.id)?;
    let sync = request.api.store.open_sync(&request.caller, request.index.id, key).await?;
    let location = format!("{}/v1/syncs/{}", request.links.base, sync.sync_id);
    Ok((StatusCode::CREATED, [(header::LOCATION, location)], Json(sync)))
}

pub(crate) async fn get(
    api: Shared,
    caller: Extension<Caller>,
    PathId(id): PathId<SyncId>,
) -> Result<Json<FullSync>> {
    Ok(Json(api.store.sync(&caller, id).await?))
}

pub(crate) async fn abandon(
    api: Shared,
    caller: Extension<Caller>,
    PathId(id): PathId<SyncId>,
) -> Result<StatusCode> {
    api.store.abandon_sync(api.store.sync(&caller, id).await?.sync_id).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) async fn commit(
    api: Shared,
    caller: Extension<Caller>,
    PathId(id): PathId<SyncId>,
    mut request: Request,
) -> Result<Response> {
    let index = api.store.sync(&caller, id).await?.index_id.to_string();
    request.extensions_mut().insert(auth::open(&api, &caller, &index).await?);
    let request = WriteRequest::from_request(request, &api.0).await?;
    let Commit { force } = request.body.parse()?;
    request
        .started(api.store.commit_sync(&request.index, request.idempotency()?, id, force).await?)
        .await
}

pub(crate) async fn heartbeat(
    api: Shared,
    caller: Extension<Caller>,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<StatusCode> {
    api.store.heartbeat(index.id, caller.key, &body.parse()?).await?;
    Ok(StatusCode::NO_CONTENT)
}
