//! Documents as Swiftype shows them, read from PostgreSQL.

use chrono::{DateTime, Utc};
use penstock_domain::schema::Schema;
use penstock_store::{catalog::DocumentType, ingest::Lookup};
use penstock_wire::{DocumentId, IndexId};
use serde_json::Map;

use super::{
    conventions::timestamp,
    fields,
    options::Options,
    path::{PathEnd, PathType, TrailingId},
};
use crate::prelude::*;

const DEFAULT_PER_PAGE: usize = 20;

/// Finds a document by its internal id, or else by its external one.
pub(super) async fn get(cx: Context, doc_type: PathType, end: PathEnd) -> Result<Json<Value>> {
    let TrailingId(name) = end.0;
    for id in [parse_internal_id(doc_type.index.id, &name), name.parse().ok()].iter().flatten() {
        if let Some(document) = read(&cx, &doc_type, id).await? {
            return Ok(Json(document));
        }
    }
    Err(Problem::not_found("document"))
}

pub(super) async fn list(
    cx: Context,
    doc_type: PathType,
    options: Options,
) -> Result<JsonResponse<Value>> {
    let page = options.page(DEFAULT_PER_PAGE)?;
    let found = cx.store.ingest.numbered_page(doc_type.index.id, page.offset(), page.size).await?;
    let rendered = found
        .iter()
        .map(|it| Ok(render(&doc_type, &serde_json::from_str(&it.body)?, it.updated_at)));
    let page: Value = rendered.collect::<penstock_store::Result<_>>()?;
    JsonResponse::within_size_limit(page.to_string(), "lower per_page")
}

pub(super) async fn read(
    cx: &Context,
    doc_type: &DocumentType,
    id: &DocumentId,
) -> Result<Option<Value>> {
    let Lookup::Found(state) = cx.store.ingest.document(doc_type.index.id, id).await? else {
        return Ok(None);
    };
    let body = serde_json::from_str(state.document.get()).map_err(penstock_store::Error::from)?;
    Ok(Some(render(doc_type, &body, state.updated_at)))
}

pub(super) fn render(doc_type: &DocumentType, body: &Value, updated_at: DateTime<Utc>) -> Value {
    let external_id = body["id"].as_str().unwrap_or_default();
    let id = internal_id(doc_type.index.id, external_id);
    let mut document = json!({
        "external_id": external_id,
        "engine_id": doc_type.engine,
        "document_type_id": doc_type.index.id,
        "id": id,
        "_id": id,
        "updated_at": timestamp(updated_at),
    });
    for (name, value) in render_fields(&doc_type.index.live.schema, body) {
        document[name] = value;
    }
    document
}

/// Returns a stored document's fields as they were sent, without sort fields and list markers.
pub(super) fn render_fields(schema: &Schema, body: &Value) -> Map<String, Value> {
    let stored = body.as_object().into_iter().flatten();
    let render = |name: &str, value: &Value| {
        let Some((field, kind)) = fields::find(schema.fields(), name) else { return value.clone() };
        match value {
            Value::Null => Value::Null,
            Value::Array(items) if field.field_type.list => match &items[..] {
                [one] if body.get(fields::list_marker(name)).is_none() => kind.render(one),
                all => all.iter().map(|item| kind.render(item)).collect(),
            },
            one => kind.render(one),
        }
    };
    let own = stored.filter(|(name, _)| *name != "id" && !name.starts_with('_'));
    own.map(|(name, value)| (name.clone(), render(name, value))).collect()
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
