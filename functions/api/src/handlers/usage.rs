//! An organization's usage and its wallet's ledger.

use axum::{Extension, Json};
use penstock_domain::wire::{Ledger, Usage};
use penstock_store::Caller;

use crate::{
    Shared,
    extract::Query,
    page::{self, Page},
    problem::Result,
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
    let (entries, next) = page::cut(found, limit);
    Ok(Json(Ledger { entries, next: next.map(|entry| page::cursor(&entry.number)) }))
}
