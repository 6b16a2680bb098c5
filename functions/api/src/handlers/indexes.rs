//! Creating, reading, extending and deleting indexes.

use axum::{
    Extension, Json,
    http::{StatusCode, header, request::Parts},
    response::IntoResponse,
};
use penstock_domain::schema::Schema;
use penstock_store::{Caller, OpenIndex};
use penstock_wire::{Index, Indexes, NewFields, NewIndex, Slug};

use crate::{
    Shared,
    body::Payload,
    extract::Query,
    idempotency,
    links::Links,
    meaning,
    page::{self, Page},
    problem::{Problem, Result},
};

pub(crate) async fn create(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    parts: Parts,
    body: Payload,
) -> Result<impl IntoResponse> {
    let NewIndex { slug, fields } = body.parse()?;
    let schema = Schema::new(fields).map_err(Problem::invalid)?;
    meaning::ensure_provider(&api.embeddings, schema.fields())?;
    let key = idempotency::of_request(&parts, None, &body.0)?;
    let id = api.store.create_index(caller.organization, &slug, &schema, key).await?;
    api.wake.wake().await;
    let location = [(header::LOCATION, format!("{}/v1/indexes/{id}", links.base))];
    Ok((StatusCode::CREATED, location, Json(api.store.index(caller.organization, id).await?)))
}

pub(crate) async fn list(
    api: Shared,
    caller: Extension<Caller>,
    Query(page): Query<Page>,
) -> Result<Json<Indexes>> {
    let (from, limit) = (page.cursor::<Slug>()?, page.limit()?);
    let found = api.store.indexes(&caller, from.as_ref(), limit + 1).await?;
    let (indexes, next) = page::with_cursor(found, limit, |index| index.slug);
    Ok(Json(Indexes { indexes, next }))
}

pub(crate) async fn get(api: Shared, index: Extension<OpenIndex>) -> Result<Json<Index>> {
    Ok(Json(api.store.index(index.organization, index.id).await?))
}

pub(crate) async fn add_fields(
    api: Shared,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<Json<Index>> {
    let NewFields { fields } = body.parse()?;
    api.store.add_fields(&index, &fields).await?;
    api.wake.wake().await;
    get(api, index).await
}

pub(crate) async fn delete(
    api: Shared,
    index: Extension<OpenIndex>,
    parts: Parts,
) -> Result<StatusCode> {
    let key = idempotency::of_request(&parts, Some(index.id), &[])?;
    api.store.delete_index_once(&index, key).await?;
    api.wake.wake().await;
    Ok(StatusCode::NO_CONTENT)
}
