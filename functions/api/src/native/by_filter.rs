//! The routes that delete or patch the stored documents which match a filter.

use penstock_domain::{
    format::Format,
    selector::{Selector, UnknownFields},
};
use penstock_wire::{DeleteByFilter, Refusal, UpdateByFilter};

use super::accepted::{JobAccepted, respond};
use crate::{ingest::by_filter::Extent, prelude::*};

const NOTE: &str = "The filter is evaluated on the stored documents, so pending writes count. Every \
    match has been written when the request is answered, and `progress.matched` is their number.";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/v1/indexes/{index}/documents:deleteByFilter", Ingest, delete)
            .operation("deleteByFilter", "Delete the documents that match a filter")
            .note(NOTE)
            .body::<DeleteByFilter>(Required, || json!({"filter_by": "price:<1", "dryRun": true}))
            .errors(&[Refusal::SyncHeld]),
        Route::new(Method::POST, "/v1/indexes/{index}/documents:updateByFilter", Ingest, update)
            .operation("updateByFilter", "Patch the documents that match a filter")
            .note(NOTE)
            .body::<UpdateByFilter>(
                Required,
                || json!({"filter_by": "price:<1", "patch": {"price": 1}}),
            )
            .errors(&[Refusal::QuotaExceeded, Refusal::BacklogFull]),
    ]
}

async fn delete(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let DeleteByFilter { filter_by, dry_run, force, .. } = request.body.parse()?;
    let extent = match (dry_run, force) {
        (true, _) => Extent::DryRun,
        (false, true) => Extent::All,
        (false, false) => Extent::UpToAFifth,
    };
    write(&base, &request, &filter_by, None, extent).await
}

async fn update(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let UpdateByFilter { filter_by, patch, dry_run, .. } = request.body.parse()?;
    let extent = if dry_run { Extent::DryRun } else { Extent::All };
    write(&base, &request, &filter_by, Some((patch.get(), Format::Native)), extent).await
}

async fn write(
    base: &BaseUrl,
    request: &WriteRequest,
    filter_by: &str,
    patch: Option<(&str, Format)>,
    extent: Extent,
) -> Result<JobAccepted> {
    let selector = Selector::new(filter_by, &request.index.live.schema, UnknownFields::Refuse);
    let selector = selector.map_err(Problem::invalid)?;
    Ok(respond(base, request.write_by_filter(selector, patch, extent, |_, _| Ok(())).await?))
}
