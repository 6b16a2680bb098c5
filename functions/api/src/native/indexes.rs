//! Creating, reading, extending, rebuilding, auditing and deleting indexes, and their sleep.

use penstock_domain::{history, schema::alteration::Alteration};
use penstock_store::runs::Urgency;
use penstock_wire::{
    Audit, Index, IndexOptions, Indexes, NewFields, NewIndex, Refusal, Reindex, Slug,
};

use super::{
    accepted::{JobAccepted, job_started},
    page::{self, PageQuery},
};
use crate::prelude::*;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/v1/indexes", UnboundAdmin, create)
            .operation("createIndex", "Create an index")
            .body::<NewIndex>(Required, || json!({"slug": "products", "fields": example_fields()}))
            .errors(&[Refusal::QuotaExceeded, Refusal::IndexExists]),
        Route::new(Method::GET, "/v1/indexes", Ingest, list)
            .operation("listIndexes", "List indexes"),
        Route::new(Method::GET, "/v1/indexes/{index}", Ingest, get)
            .operation("getIndex", "Get an index"),
        Route::new(Method::PATCH, "/v1/indexes/{index}", Admin, add_fields)
            .operation(
                "addFields",
                "Add optional fields, name the version field, or set the term of history",
            )
            .body::<NewFields>(Required, || json!({"fields": [optional("brand", "string")]}))
            .errors(&[Refusal::NeedsReindex]),
        Route::new(Method::DELETE, "/v1/indexes/{index}", Admin, delete)
            .operation("deleteIndex", "Delete an index and its documents"),
        Route::new(Method::POST, "/v1/indexes/{index}/reindex", Admin, reindex)
            .operation("reindex", "Reindex with no downtime")
            .body::<Reindex>(Optional, || json!({"fields": example_fields(), "dryRun": true}))
            .errors(&[Refusal::ReindexRunning]),
        Route::new(Method::POST, "/v1/indexes/{index}/audit", Admin, audit)
            .operation("audit", "Compare Typesense with PostgreSQL")
            .note("Repairs what differs, unless that would remove over a fifth of the documents.")
            .body::<Audit>(Optional, || json!({"force": false})),
        Route::new(Method::POST, "/v1/indexes/{index}/sleep", Admin, sleep)
            .operation("sleepIndex", "Take an index out of Typesense's memory")
            .note("It goes on taking writes, and the next search wakes it."),
        Route::new(Method::POST, "/v1/indexes/{index}/wake", Admin, wake)
            .operation("wakeIndex", "Wake an index ahead of its next search")
            .errors(&[Refusal::ReindexRunning]),
    ]
}

fn example_fields() -> Value {
    json!([{"name": "name", "type": "string"}, optional("price", "float")])
}

fn optional(name: &str, field_type: &str) -> Value {
    json!({"name": name, "type": field_type, "optional": true})
}

async fn create(
    cx: Context,
    base: BaseUrl,
    key: IdempotencyKey,
    body: Payload,
) -> Result<Created<Index>> {
    let id = ingest::indexes::create(&cx, body.parse()?, key.for_request(None, &body.0)?).await?;
    let index = cx.store.catalog.index(cx.caller.organization, id).await?;
    Ok(Created::new([(header::LOCATION, format!("{}/v1/indexes/{id}", base.0))], index))
}

async fn list(cx: Context, query: Query<PageQuery>) -> Result<Json<Indexes>> {
    let (from, limit) = (query.cursor::<Slug>()?, query.limit()?);
    let found = cx.store.catalog.indexes(&cx.caller, from.as_ref(), limit + 1).await?;
    let page = page::take(found, limit);
    Ok(Json(Indexes { next: page.cursor(|index| index.slug.clone()), indexes: page.items }))
}

async fn get(cx: Context, index: PathIndex) -> Result<Json<Index>> {
    Ok(Json(cx.store.catalog.index(index.organization, index.id).await?))
}

async fn add_fields(mut request: WriteRequest) -> Result<Json<Index>> {
    // Only naming a version field makes a job that uses the key, but a malformed one is always refused.
    request.idempotency()?;
    if request.body.0.is_empty() {
        return Err(Problem::invalid("give `fields`, `versionField` or `historySeconds`"));
    }
    let NewFields { fields, version_field, history_seconds } = request.body.parse()?;
    history::check_seconds(history_seconds.flatten()).map_err(Problem::invalid)?;
    let WriteRequest { cx, index, .. } = &request;
    ingest::indexes::then_wake(cx, cx.store.catalog.add_fields(index, &fields)).await?;
    if let Some(seconds) = history_seconds {
        cx.store.history.set_term(index.id, seconds).await?;
    }
    if version_field.is_some() {
        let options = IndexOptions { version_field, ..IndexOptions::default() };
        ingest::indexes::alter(&mut request, &Alteration { options, ..Alteration::default() })
            .await?;
    }
    get(request.cx, Extension(request.index)).await
}

async fn delete(request: WriteRequest) -> Result<NoContent> {
    ingest::indexes::delete(&request).await.map(|()| NoContent)
}

async fn reindex(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    Ok(job_started(&base, ingest::indexes::reindex(&request, request.body.parse()?).await?))
}

async fn audit(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let WriteRequest { cx, index, body, .. } = &request;
    let options = body.parse()?;
    let start = cx.store.runs.start_audit(index, request.idempotency()?, options, Urgency::Awaited);
    Ok(job_started(&base, ingest::indexes::start_job(cx, start).await?))
}

async fn sleep(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let WriteRequest { cx, index, .. } = &request;
    let start = cx.store.runs.start_sleep(index, request.idempotency()?, Urgency::Awaited);
    Ok(job_started(&base, ingest::indexes::start_job(cx, start).await?))
}

async fn wake(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let WriteRequest { cx, index, .. } = &request;
    let start = cx.store.runs.start_wake(index, request.idempotency()?);
    Ok(job_started(&base, ingest::indexes::start_job(cx, start).await?))
}
