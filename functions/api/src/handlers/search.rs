//! Searching one index.

use std::time::{Duration, Instant};

use axum::{Extension, Json};
use penstock_store::OpenIndex;
use penstock_typesense::{Search, Target};
use serde_json::Value;

use crate::{
    Shared,
    body::Payload,
    problem::{Problem, Result},
};

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn search(
    api: Shared,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<Json<Value>> {
    let live = &index.live;
    let target = Target { collection: live.id, tenant: index.organization, schema: &live.schema };
    let search = Search::new(target, index.slug.as_str(), &body.parse()?, None)?;
    if !live.created {
        return Ok(Json(search.no_hits()));
    }
    let answer = api.typesense.search(&[&search], Instant::now() + PATIENCE).await?.pop();
    Ok(Json(answer.ok_or(Problem::unavailable("the search drew no answer"))??))
}
