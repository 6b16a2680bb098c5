//! Changes to whole indexes: creating, altering and deleting them, and starting their jobs.

use penstock_domain::{
    format::{DirtyValues, Format},
    history,
    name::IndexName,
    schema::{Schema, alteration::Alteration, check_summary},
    selector::Selector,
};
use penstock_store::{
    Result as StoreResult,
    catalog::StoredFit,
    ingest::{Idempotency, JobRecord},
    runs::Urgency,
};
use penstock_wire::{Field, IndexId, IndexOptions, JobId, NewIndex, Reindex, Slug};

use super::{by_filter::Extent, request::WriteRequest};
use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

pub(crate) async fn create(
    cx: &Context,
    new: NewIndex,
    key: Option<Idempotency<'_>>,
) -> Result<IndexId> {
    let NewIndex { slug, fields, history_seconds, options, summary } = new;
    history::check_seconds(history_seconds).map_err(Problem::invalid)?;
    check_summary(&summary).map_err(Problem::invalid)?;
    let slug: Slug = match (slug, summary.name) {
        (Some(slug), _) => slug,
        (None, Some(name)) => {
            name.parse().map_err(|e| Problem::invalid(format!("name: {e}; give a slug")))?
        }
        (None, None) => return Err(Problem::invalid("missing field `slug`")),
    };
    create_named(cx, &slug.into(), fields, options, history_seconds, key).await
}

pub(crate) async fn create_named(
    cx: &Context,
    name: &IndexName,
    fields: Vec<Field>,
    options: IndexOptions,
    history_seconds: Option<i64>,
    key: Option<Idempotency<'_>>,
) -> Result<IndexId> {
    let schema = Schema::for_new_index(fields, options).map_err(Problem::invalid)?;
    check_embedding_models(cx, schema.fields())?;
    let create =
        cx.store.catalog.create_index(cx.caller.organization, name, &schema, history_seconds, key);
    then_wake(cx, create).await
}

/// Drops, adds or changes fields in place, or sets the options that Typesense is not told of.
pub(crate) async fn alter(request: &mut WriteRequest, alteration: &Alteration) -> Result<()> {
    let cx = &request.cx;
    let added = Schema::partial(alteration.added.clone()).map_err(Problem::invalid)?;
    check_embedding_models(cx, added.fields())?;
    let alter = cx.store.catalog.alter_schema(&request.index, alteration);
    let fit = change_settings(cx, request.index.id, alter).await?;
    let names_version = alteration.options.version_field.as_ref().is_some_and(|it| !it.is_empty());
    if names_version || fit == StoredFit::OnceConverted {
        // An empty patch converts each stored document's values, and reads its version field.
        request.reload_index().await?;
        let patch = Some(("{}", Format::Typesense(DirtyValues::CoerceOrReject)));
        request.write_by_filter(Selector::EVERYTHING, patch, Extent::All, |_, _| Ok(())).await?;
    }
    Ok(())
}

/// Runs a call to the store that changes an index's schema or rules, and wakes the worker.
pub(crate) async fn change_settings<T>(
    cx: &Context,
    index: IndexId,
    call: impl Future<Output = StoreResult<T>>,
) -> Result<T> {
    let outcome = then_wake(cx, call).await?;
    await_settings(cx, index).await.map(|()| outcome)
}

/// Has the caller's searches wait for what it has just changed, if its dialect promises that.
pub(crate) async fn await_settings(cx: &Context, index: IndexId) -> Result<()> {
    match cx.awaited_by {
        Some(key) => Ok(cx.store.queue.await_settings(index, key).await?),
        None => Ok(()),
    }
}

pub(crate) async fn delete(request: &WriteRequest) -> Result<()> {
    let WriteRequest { cx, index, idempotency_key, .. } = request;
    let key = idempotency_key.for_request(Some(index.id), &[])?;
    then_wake(cx, cx.store.catalog.delete_index(index, key)).await
}

pub(crate) async fn reindex(request: &WriteRequest, options: Reindex) -> Result<JobRecord> {
    let WriteRequest { cx, index, .. } = request;
    check_summary(&options.summary).map_err(Problem::invalid)?;
    let given =
        Schema::partial(options.fields.clone().unwrap_or_default()).map_err(Problem::invalid)?;
    check_embedding_models(cx, given.fields())?;
    start_job(
        cx,
        cx.store.runs.start_reindex(index, request.idempotency()?, options, Urgency::Awaited),
    )
    .await
}

/// Runs a call to the store that leaves work for the worker, and wakes the worker if it succeeds.
pub(crate) async fn then_wake<T>(
    cx: &Context,
    call: impl Future<Output = StoreResult<T>>,
) -> Result<T> {
    let outcome = call.await?;
    cx.api.wake.wake().await;
    Ok(outcome)
}

/// Runs a call to the store that starts a job over a whole index, and returns that job.
pub(crate) async fn start_job(
    cx: &Context,
    call: impl Future<Output = StoreResult<JobId>>,
) -> Result<JobRecord> {
    let job = then_wake(cx, call).await?;
    tracing::Span::current().record("job_id", job.to_string());
    Ok(cx.store.ingest.job(&cx.caller, job).await?)
}

/// Refuses a field whose model the provider does not offer. Its writes would be accepted, and never
/// become searchable.
fn check_embedding_models(cx: &Context, fields: &[Field]) -> Result<()> {
    for field in fields {
        let Some(embed) = &field.embed else { continue };
        let offered = cx.api.embeddings.ensure_offered(&embed.model);
        offered.map_err(|error| Problem::invalid(format!("field {:?}: {error}", field.name)))?;
    }
    Ok(())
}
