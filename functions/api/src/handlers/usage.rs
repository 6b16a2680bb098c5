//! An organization's usage, its wallet's ledger and its recent throughput.

use axum::{Extension, Json};
use penstock_store::Caller;
use penstock_wire::{Ledger, Throughput, Usage};
use serde::Deserialize;

use crate::{
    Shared, auth,
    extract::Query,
    page::{self, Page},
    problem::{Problem, Result},
};

pub(crate) async fn get(api: Shared, caller: Extension<Caller>) -> Result<Json<Usage>> {
    Ok(Json(api.store.usage(caller.organization, api.settings.backlog_cap).await?))
}

pub(crate) async fn ledger(
    api: Shared,
    caller: Extension<Caller>,
    Query(page): Query<Page>,
) -> Result<Json<Ledger>> {
    let limit = page.limit()?;
    let found = api.store.ledger(caller.organization, page.cursor()?, limit + 1).await?;
    let (entries, next) = page::with_cursor(found, limit, |entry| entry.number);
    Ok(Json(Ledger { entries, next }))
}

#[derive(Deserialize)]
pub(crate) struct Recent {
    index: Option<String>,
    minutes: Option<i32>,
}

pub(crate) async fn throughput(
    api: Shared,
    caller: Extension<Caller>,
    Query(Recent { index, minutes }): Query<Recent>,
) -> Result<Json<Throughput>> {
    let minutes @ 1..=60 = minutes.unwrap_or(15) else {
        return Err(Problem::invalid("minutes must be from 1 to 60"));
    };
    let index = match index {
        Some(name) => Some(auth::open(&api, &caller, &name).await?.id),
        None => caller.index,
    };
    Ok(Json(api.store.throughput(caller.organization, index, minutes).await?))
}
