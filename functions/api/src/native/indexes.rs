//! Creating, reading, extending, rebuilding, auditing and deleting indexes.

use axum::{
    Extension, Json,
    http::{Method, header},
    response::NoContent,
};
use penstock_domain::schema::Schema;
use penstock_store::{Caller, OpenIndex};
use penstock_wire::{Audit, Index, Indexes, NewFields, NewIndex, Refusal, Reindex, Slug};
use serde_json::{Value, json};

use super::{
    accepted::{JobAccepted, job_started},
    page::{self, PageQuery},
};
use crate::{
    auth::permission::Permission,
    http::{
        base_url::BaseUrl,
        body::Payload,
        extract::Query,
        problem::{Problem, Result},
        response::Created,
    },
    ingest::{idempotency::IdempotencyKey, service::Ingest},
    routing::route::{BodyKind::*, Route, tagged},
    state::ApiState,
};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::POST, "/v1/indexes", Permission::UnboundAdmin, create)
            .operation("createIndex", "Create an index")
            .body::<NewIndex>(Required, || json!({"slug": "products", "fields": example_fields()}))
            .errors(&[Refusal::QuotaExceeded, Refusal::IndexExists]),
        Route::new(Method::GET, "/v1/indexes", Permission::Ingest, list)
            .operation("listIndexes", "List indexes"),
        Route::new(Method::GET, "/v1/indexes/{index}", Permission::Ingest, get)
            .operation("getIndex", "Get an index"),
        Route::new(Method::PATCH, "/v1/indexes/{index}", Permission::Admin, add_fields)
            .operation("addFields", "Add optional fields")
            .body::<NewFields>(
                Required,
                || json!({"fields": [{"name": "brand", "type": "string", "optional": true}]}),
            )
            .errors(&[Refusal::NeedsReindex, Refusal::ReindexRunning]),
        Route::new(Method::DELETE, "/v1/indexes/{index}", Permission::Admin, delete)
            .operation("deleteIndex", "Delete an index and its documents"),
        Route::new(Method::POST, "/v1/indexes/{index}/reindex", Permission::Admin, reindex)
            .operation("reindex", "Rebuild an index with no downtime")
            .body::<Reindex>(Optional, || json!({"fields": example_fields(), "dryRun": true}))
            .errors(&[Refusal::ReindexRunning]),
        Route::new(Method::POST, "/v1/indexes/{index}/audit", Permission::Admin, audit)
            .operation("audit", "Compare Typesense with PostgreSQL")
            .note("Repairs what differs, unless that would remove over a fifth of the documents.")
            .body::<Audit>(Optional, || json!({"force": false})),
    ];
    tagged("Indexes", routes)
}

fn example_fields() -> Value {
    json!([{"name": "name", "type": "string"}, {"name": "price", "type": "float", "optional": true}])
}

async fn create(
    ingest: Ingest,
    base: BaseUrl,
    key: IdempotencyKey,
    body: Payload,
) -> Result<Created<Index>> {
    let NewIndex { slug, fields } = body.parse()?;
    let schema = Schema::new(fields).map_err(Problem::invalid)?;
    let id = ingest.create_index(&slug, &schema, key.for_request(None, &body.0)?).await?;
    let index = ingest.api.store.index(ingest.caller.organization, id).await?;
    Ok(Created::new([(header::LOCATION, format!("{}/v1/indexes/{id}", base.0))], index))
}

async fn list(
    api: ApiState,
    caller: Extension<Caller>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Indexes>> {
    let (from, limit) = (query.cursor::<Slug>()?, query.limit()?);
    let page = page::take(api.store.indexes(&caller, from.as_ref(), limit + 1).await?, limit);
    Ok(Json(Indexes { next: page.cursor(|index| index.slug.clone()), indexes: page.items }))
}

async fn get(api: ApiState, index: Extension<OpenIndex>) -> Result<Json<Index>> {
    Ok(Json(api.store.index(index.organization, index.id).await?))
}

async fn add_fields(
    ingest: Ingest,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<Json<Index>> {
    let NewFields { fields } = body.parse()?;
    ingest.add_fields(&index, &fields).await?;
    Ok(Json(ingest.api.store.index(index.organization, index.id).await?))
}

async fn delete(
    ingest: Ingest,
    index: Extension<OpenIndex>,
    key: IdempotencyKey,
) -> Result<NoContent> {
    ingest.delete_index(&index, key.for_request(Some(index.id), &[])?).await?;
    Ok(NoContent)
}

async fn reindex(
    ingest: Ingest,
    index: Extension<OpenIndex>,
    base: BaseUrl,
    key: IdempotencyKey,
    body: Payload,
) -> Result<JobAccepted> {
    let idempotency = key.for_request(Some(index.id), &body.0)?;
    Ok(job_started(&base, ingest.start_reindex(&index, idempotency, body.parse()?).await?))
}

async fn audit(
    ingest: Ingest,
    index: Extension<OpenIndex>,
    base: BaseUrl,
    key: IdempotencyKey,
    body: Payload,
) -> Result<JobAccepted> {
    let idempotency = key.for_request(Some(index.id), &body.0)?;
    Ok(job_started(&base, ingest.start_audit(&index, idempotency, body.parse()?).await?))
}
