//! Listing and replaying failed writes.

use axum::{Extension, Json, http::Method};
use penstock_domain::batch::InvalidBatch;
use penstock_store::OpenIndex;
use penstock_wire::{Failures, limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    accepted::{JobAccepted, NativeWrite, WRITE_ERRORS},
    page::{self, PageQuery},
};
use crate::{
    auth::permission::Permission::Ingest,
    http::{extract::Query, problem::Result},
    routing::route::{BodyKind, Route, tagged},
    state::ApiState,
};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::GET, "/v1/indexes/{index}/failures", Ingest, list)
            .operation("listFailures", "List failed writes")
            .note("A failure leaves the list once a newer write to its document is accepted."),
        Route::new(Method::POST, "/v1/indexes/{index}/failures:replay", Ingest, replay)
            .operation("replayFailures", "Try failed writes again")
            .body::<Replay>(BodyKind::Optional, || json!({"ids": ["oar-1"]}))
            .errors(WRITE_ERRORS),
    ];
    tagged("Jobs", routes)
}

async fn list(
    api: ApiState,
    index: Extension<OpenIndex>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Failures>> {
    let limit = query.limit()?;
    let page = page::take(api.store.failures(index.id, query.cursor()?, limit + 1).await?, limit);
    Ok(Json(Failures { next: page.cursor(|failure| failure.id), failures: page.items }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Replay {
    /// Ids of failures or of documents. Without them, the oldest failures.
    #[schemars(length(max = limits::REQUEST_DOCUMENTS))]
    ids: Option<Vec<String>>,
}

async fn replay(write: NativeWrite) -> Result<JobAccepted> {
    let Replay { ids } = write.request.body.parse()?;
    if ids.as_ref().is_some_and(|ids| ids.len() > limits::REQUEST_DOCUMENTS) {
        return Err(InvalidBatch::TooMany.into());
    }
    Ok(write.respond(write.request.accept_replay(ids).await?))
}
