//! Listing, replaying and dismissing failed writes.

use penstock_domain::request_body::InvalidBody;
use penstock_wire::{Dismiss, Dismissed, Failures, limits};

use super::{
    accepted::{JobAccepted, NativeWrite, WRITE_ERRORS},
    page::{self, PageQuery},
};
use crate::prelude::*;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/v1/indexes/{index}/failures", Ingest, list)
            .operation("listFailures", "List failed writes")
            .note("A failure leaves the list once a newer write to its document is accepted."),
        Route::new(Method::POST, "/v1/indexes/{index}/failures:replay", Ingest, replay)
            .operation("replayFailures", "Try failed writes again")
            .body::<Replay>(Optional, || json!({"ids": ["oar-1"]}))
            .errors(WRITE_ERRORS),
        Route::new(Method::POST, "/v1/indexes/{index}/failures:dismiss", Ingest, dismiss)
            .operation("dismissFailures", "Drop refused writes, with their payloads")
            .body::<Dismiss>(
                Required,
                || json!({"ids": ["rcpt_019b5f0c2a6e7c31a4d2f08b6c1e9d47_0"]}),
            ),
    ]
}

async fn list(cx: Context, index: PathIndex, query: Query<PageQuery>) -> Result<Json<Failures>> {
    let limit = query.limit()?;
    let found = cx.store.ingest.failures(index.id, query.cursor()?, limit + 1).await?;
    let page = page::take(found, limit);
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
        return Err(InvalidBody::TooMany.into());
    }
    Ok(write.respond(write.request.accept_replay(ids).await?))
}

async fn dismiss(cx: Context, index: PathIndex, body: Payload) -> Result<Json<Dismissed>> {
    let Dismiss { ids } = body.parse()?;
    if ids.len() > limits::REQUEST_DOCUMENTS {
        return Err(InvalidBody::TooMany.into());
    }
    Ok(Json(Dismissed { dismissed: cx.store.ingest.dismiss_failures(index.id, &ids).await? }))
}
