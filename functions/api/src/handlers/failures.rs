//! Listing and replaying failed writes.

use axum::{Extension, Json, response::Response};
use penstock_domain::batch::InvalidBatch;
use penstock_store::{OpenIndex, Writes};
use penstock_wire::{Failures, limits};
use serde::Deserialize;

use crate::{
    Shared,
    accept::WriteRequest,
    extract::Query,
    page::{self, Page},
    problem::Result,
};

pub(crate) async fn list(
    api: Shared,
    index: Extension<OpenIndex>,
    Query(page): Query<Page>,
) -> Result<Json<Failures>> {
    let limit = page.limit()?;
    let (failures, next) = page::with_cursor(
        api.store.failures(index.id, page.cursor()?, limit + 1).await?,
        limit,
        |failure| failure.id,
    );
    Ok(Json(Failures { failures, next }))
}

pub(crate) async fn replay(request: WriteRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Replay {
        ids: Option<Vec<String>>,
    }
    let Replay { ids } = request.body.parse()?;
    if ids.as_ref().is_some_and(|ids| ids.len() > limits::REQUEST_DOCUMENTS) {
        return Err(InvalidBatch::TooMany.into());
    }
    request.accept("replay", Writes::Replay(ids)).await
}
