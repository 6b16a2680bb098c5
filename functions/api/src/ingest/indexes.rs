//! Changes to whole indexes: creating and deleting them, and starting their jobs.

use penstock_domain::schema::{Schema, check_summary};
use penstock_store::{
    Result as StoreResult,
    ingest::{Idempotency, JobRecord},
};
use penstock_wire::{Field, IndexId, JobId, NewIndex, Reindex};

use super::request::WriteRequest;
use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

pub(crate) async fn create(
    cx: &Context,
    new: NewIndex,
    key: Option<Idempotency<'_>>,
) -> Result<IndexId> {
    let NewIndex { slug, fields, options, summary } = new;
    check_summary(&summary).map_err(Problem::invalid)?;
    let slug = match (slug, summary.name) {
        (Some(slug), _) => slug,
        (None, Some(name)) => {
            name.parse().map_err(|e| Problem::invalid(format!("name: {e}; give a slug")))?
        }
        (None, None) => return Err(Problem::invalid("missing field `slug`")),
    };
    let schema = Schema::for_new_index(fields, options).map_err(Problem::invalid)?;
    check_embedding_models(cx, schema.fields())?;
    let create = cx.api.store.catalog.create_index(cx.caller.organization, &slug, &schema, key);
    then_wake(cx, create).await
}

pub(crate) async fn delete(request: &WriteRequest) -> Result<()> {
    let WriteRequest { cx, index, idempotency_key, .. } = request;
    let key = idempotency_key.for_request(Some(index.id), &[])?;
    then_wake(cx, cx.api.store.catalog.delete_index(index, key)).await
}

pub(crate) async fn reindex(request: &WriteRequest, options: Reindex) -> Result<JobRecord> {
    let WriteRequest { cx, index, .. } = request;
    check_summary(&options.summary).map_err(Problem::invalid)?;
    let given =
        Schema::partial(options.fields.clone().unwrap_or_default()).map_err(Problem::invalid)?;
    check_embedding_models(cx, given.fields())?;
    start_job(cx, cx.api.store.runs.start_reindex(index, request.idempotency()?, options)).await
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
    Ok(cx.api.store.ingest.job(&cx.caller, job).await?)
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
