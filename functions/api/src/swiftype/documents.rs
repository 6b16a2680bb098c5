//! Documents as Swiftype shows them, read from PostgreSQL.

use axum::{Extension, Json};
use chrono::{DateTime, Utc};
use penstock_domain::schema::Schema;
use penstock_store::{DocumentType, Lookup};
use penstock_wire::{DocumentId, IndexId};
use serde_json::{Map, Value, json};

use super::{conventions::timestamp, fields, options::Options, path::TrailingId};
use crate::{
    http::{
        problem::{Problem, Result},
        response::JsonResponse,
    },
    state::{Api, ApiState},
};

const DEFAULT_PER_PAGE: usize = 20;

/// Finds a document by its internal id, or else by its external one.
pub(super) async fn get(
    api: ApiState,
    document_type: Extension<DocumentType>,
    Extension(TrailingId(name)): Extension<TrailingId>,
) -> Result<Json<Value>> {
    for id in [parse_internal_id(document_type.index.id, &name), name.parse().ok()].iter().flatten()
    {
        if let Some(document) = read(&api, &document_type, id).await? {
            return Ok(Json(document));
        }
    }
    Err(Problem::not_found("document"))
}

pub(super) async fn list(
    api: ApiState,
    document_type: Extension<DocumentType>,
    options: Options,
) -> Result<JsonResponse<Value>> {
    let page = options.page(DEFAULT_PER_PAGE)?;
    let found = api.store.numbered_page(document_type.index.id, page.offset(), page.size).await?;
    let rendered = found.iter().map(|(body, updated_at)| render(&document_type, body, *updated_at));
    JsonResponse::within_size_limit(&rendered.collect(), "lower per_page")
}

pub(super) async fn read(
    api: &Api,
    document_type: &DocumentType,
    id: &DocumentId,
) -> Result<Option<Value>> {
    let Lookup::Found(state) = api.store.document(document_type.index.id, id).await? else {
        return Ok(None);
    };
    let body = serde_json::from_str(state.document.get()).map_err(penstock_store::Error::from)?;
    Ok(Some(render(document_type, &body, state.updated_at)))
}

pub(super) fn render(
    document_type: &DocumentType,
    body: &Value,
    updated_at: DateTime<Utc>,
) -> Value {
    let external_id = body["id"].as_str().unwrap_or_default();
    let id = internal_id(document_type.index.id, external_id);
    let mut document = json!({
        "external_id": external_id,
        "engine_id": document_type.engine,
        "document_type_id": document_type.index.id,
        "id": id,
        "_id": id,
        "updated_at": timestamp(updated_at),
    });
    for (name, value) in render_fields(&document_type.index.live.schema, body) {
        document[name] = value;
    }
    document
}

/// Returns a stored document's fields as they were sent, without sort fields and list markers.
pub(super) fn render_fields(schema: &Schema, body: &Value) -> Map<String, Value> {
    let stored = body.as_object().into_iter().flatten();
    let own = stored.filter(|(name, _)| *name != "id" && !name.starts_with('_'));
    own.map(|(name, value)| {
        let rendered = match (fields::find(schema.fields(), name), value) {
            (None, _) | (_, Value::Null) => value.clone(),
            (Some((field, field_type)), Value::Array(items)) if field.field_type.list => {
                match &items[..] {
                    [one] if body.get(fields::list_marker(name)).is_none() => {
                        field_type.render(one)
                    }
                    all => all.iter().map(|item| field_type.render(item)).collect(),
                }
            }
            (Some((_, field_type)), one) => field_type.render(one),
        };
        (name.clone(), rendered)
    })
    .collect()
}

/// Returns the `id` that Swiftype gives a document beside the caller's `external_id`.
///
/// It is hex, which passes any gateway, and holds the external id, so that no table is needed to
/// read it back. It starts with the random end of the index's id, to differ from callers' own ids.
pub(super) fn internal_id(index: IndexId, external_id: &str) -> String {
    hex::encode([&index.0.as_bytes()[10..], external_id.as_bytes()].concat())
}

fn parse_internal_id(index: IndexId, id: &str) -> Option<DocumentId> {
    let bytes = hex::decode(id).ok()?;
    str::from_utf8(bytes.strip_prefix(&index.0.as_bytes()[10..])?).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_id_reads_back_only_in_its_own_index() {
        let (index, other) = (IndexId::generate(), IndexId::generate());
        let id = internal_id(index, "a/é?");
        assert_eq!(parse_internal_id(index, &id), "a/é?".parse().ok());
        assert_eq!(parse_internal_id(other, &id), None);
    }
}
