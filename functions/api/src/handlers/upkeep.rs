//! Reindexing and auditing an index, and cancelling either.

use axum::{Extension, Json, response::Response};
use penstock_store::Caller;
use penstock_wire::{Job, JobId, Reindex};

use crate::{
    Shared, accept::WriteRequest, extract::PathId, links::Links, meaning, problem::Result,
};

pub(crate) async fn reindex(request: WriteRequest) -> Result<Response> {
    let (store, options) = (&request.api.store, request.body.parse::<Reindex>()?);
    let fields = options.fields.as_deref().unwrap_or_default();
    meaning::ensure_provider(&request.api.embeddings, fields)?;
    request.started(store.reindex(&request.index, request.idempotency()?, options).await?).await
}

pub(crate) async fn audit(request: WriteRequest) -> Result<Response> {
    let (store, options) = (&request.api.store, request.body.parse()?);
    request.started(store.audit(&request.index, request.idempotency()?, options).await?).await
}

pub(crate) async fn cancel(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    PathId(id): PathId<JobId>,
) -> Result<Json<Job>> {
    api.store.cancel(&caller, id).await?;
    api.wake.wake().await;
    Ok(Json(links.job(api.store.job(&caller, id).await?)))
}
