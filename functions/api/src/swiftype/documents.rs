//! Documents as Swiftype shows them, read from PostgreSQL.

use axum::{Extension, Json, response::Response};
use chrono::{DateTime, Utc};
use penstock_domain::schema::Schema;
use penstock_store::{DocumentType, Lookup};
use penstock_wire::{DocumentId, IndexId};
use serde_json::{Map, Value, json};

use super::{fields, options::Options, place::Last, timestamp};
use crate::{
    Api, Shared,
    page::whole,
    problem::{Problem, Result},
};

const PER_PAGE: usize = 20;

pub(super) async fn get(
    api: Shared,
    kind: Extension<DocumentType>,
    Extension(Last(name)): Extension<Last>,
) -> Result<Json<Value>> {
    for id in [from_internal(kind.index.id, &name), name.parse().ok()].iter().flatten() {
        if let Some(document) = read(&api, &kind, id).await? {
            return Ok(Json(document));
        }
    }
    Err(Problem::not_found("document"))
}

pub(super) async fn list(
    api: Shared,
    kind: Extension<DocumentType>,
    options: Options,
) -> Result<Response> {
    let page = options.page(PER_PAGE)?;
    let found = api.store.numbered_page(kind.index.id, page.offset(), page.size).await?;
    let shown = found.iter().map(|(body, updated_at)| show(&kind, body, *updated_at));
    whole(&shown.collect(), "lower per_page")
}

pub(super) async fn read(api: &Api, kind: &DocumentType, id: &DocumentId) -> Result<Option<Value>> {
    let Lookup::Found(state) = api.store.document(kind.index.id, id).await? else {
        return Ok(None);
    };
    let body = serde_json::from_str(state.document.get()).map_err(penstock_store::Error::from)?;
    Ok(Some(show(kind, &body, state.updated_at)))
}

pub(super) fn show(kind: &DocumentType, body: &Value, updated_at: DateTime<Utc>) -> Value {
    let external_id = body["id"].as_str().unwrap_or_default();
    let id = internal_id(kind.index.id, external_id);
    let mut document = json!({
        "external_id": external_id,
        "engine_id": kind.engine,
        "document_type_id": kind.index.id,
        "id": id,
        "_id": id,
        "updated_at": timestamp(updated_at),
    });
    for (name, value) in values(&kind.index.live.schema, body) {
        document[name] = value;
    }
    document
}

/// A stored document's own fields, as they were sent.
pub(super) fn values(schema: &Schema, body: &Value) -> Map<String, Value> {
    let stored = body.as_object().into_iter().flatten();
    let own = stored.filter(|(name, _)| *name != "id" && !name.starts_with('_'));
    own.map(|(name, value)| {
        let shown = match (fields::find(schema.fields(), name), value) {
            (None, _) | (_, Value::Null) => value.clone(),
            (Some((field, kind)), Value::Array(items)) if field.field_type.list => match &items[..]
            {
                [one] if body.get(fields::list_mark(name)).is_none() => kind.show(one),
                all => all.iter().map(|item| kind.show(item)).collect(),
            },
            (Some((_, kind)), one) => kind.show(one),
        };
        (name.clone(), shown)
    })
    .collect()
}

/// Hex, which passes any gateway whatever the external id holds, and needs no table to be read
/// back. The random end of the index's id keeps it apart from the caller's own ids.
pub(super) fn internal_id(index: IndexId, external_id: &str) -> String {
    hex::encode([&index.0.as_bytes()[10..], external_id.as_bytes()].concat())
}

fn from_internal(index: IndexId, id: &str) -> Option<DocumentId> {
    let bytes = hex::decode(id).ok()?;
    str::from_utf8(bytes.strip_prefix(&index.0.as_bytes()[10..])?).ok()?.parse().ok()
}
