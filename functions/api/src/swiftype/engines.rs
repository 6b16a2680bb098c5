//! The routes for engines and their document types.

use axum::{Extension, Json, response::NoContent};
use penstock_store::{Binding, Caller, DocumentType, Engine, EngineRef};
use penstock_wire::{Refusal, Scope, Slug};
use serde_json::{Map, Value, json};

use super::{
    conventions::{missing_parameter, slug, timestamp},
    fields,
    options::Options,
};
use crate::{
    http::problem::{Problem, Result},
    ingest::{idempotency::IdempotencyKey, service::Ingest},
    state::ApiState,
};

const DEFAULT_PER_PAGE: usize = 100;
/// An index's slug is at most 64 bytes, and holds both its engine's slug and its type's.
const MAX_ENGINE_SLUG: usize = 48;

pub(super) async fn list(
    api: ApiState,
    caller: Extension<Caller>,
    options: Options,
) -> Result<Json<Value>> {
    let page = options.page(DEFAULT_PER_PAGE)?;
    let engines = api.store.engines(&caller, page.offset(), page.size).await?;
    Ok(Json(engines.iter().map(|engine| render_engine(engine, &caller)).collect()))
}

pub(super) async fn create(
    api: ApiState,
    caller: Extension<Caller>,
    options: Options,
) -> Result<Json<Value>> {
    let name = read_name(&options, "engine")?;
    let slug = slug(name);
    if slug.len() > MAX_ENGINE_SLUG {
        return Err(Problem::invalid(format!(
            "an engine's slug is {MAX_ENGINE_SLUG} letters at most"
        )));
    }
    let language = match &options.0["engine"]["language"] {
        Value::Null => None,
        Value::String(code) if code.len() <= 20 && !code.contains(char::is_control) => {
            Some(&**code)
        }
        _ => return Err(Problem::invalid("language must be a code such as en")),
    };
    let id = api.store.create_engine(caller.organization, &slug, name, language).await?;
    Ok(Json(render_engine(
        &api.store.engine(caller.organization, &EngineRef::Id(id)).await?,
        &caller,
    )))
}

pub(super) async fn get(caller: Extension<Caller>, engine: Extension<Engine>) -> Json<Value> {
    Json(render_engine(&engine, &caller))
}

pub(super) async fn delete(ingest: Ingest, engine: Extension<Engine>) -> Result<NoContent> {
    ingest.apply(ingest.api.store.delete_engine(&engine)).await?;
    Ok(NoContent)
}

pub(super) async fn list_types(
    caller: Extension<Caller>,
    engine: Extension<Engine>,
    options: Options,
) -> Result<Json<Value>> {
    let page = options.page(DEFAULT_PER_PAGE)?;
    let types = engine.types.iter().filter(|one| one.is_visible_to(caller.binding));
    Ok(Json(types.skip(page.offset()).take(page.size).map(render_type).collect()))
}

pub(super) async fn create_type(
    ingest: Ingest,
    engine: Extension<Engine>,
    options: Options,
) -> Result<Json<Value>> {
    let name = read_name(&options, "document_type")?;
    let slug = slug(name);
    let index = format!("{}_{slug}", engine.slug);
    let invalid =
        |reason: &str| Problem::invalid(format!("its index would be {index}, but {reason}"));
    let index = index.parse::<Slug>().map_err(|error| invalid(&error.to_string()))?;
    match ingest.apply(ingest.api.store.create_document_type(&engine, &index, &slug, name)).await {
        Err(problem) if problem.refusal == Refusal::IndexExists => {
            Err(invalid("that name has already been taken"))
        }
        created => Ok(Json(render_type(&created?))),
    }
}

pub(super) async fn get_type(document_type: Extension<DocumentType>) -> Json<Value> {
    Json(render_type(&document_type))
}

pub(super) async fn delete_type(
    ingest: Ingest,
    document_type: Extension<DocumentType>,
    key: IdempotencyKey,
) -> Result<NoContent> {
    ingest
        .delete_index(&document_type.index, key.for_request(Some(document_type.index.id), &[])?)
        .await?;
    Ok(NoContent)
}

/// Reads and checks the name in a body such as `{"engine": {"name": …}}`.
fn read_name<'a>(options: &'a Options, object: &str) -> Result<&'a str> {
    let name = options.0.get(object).and_then(|new| new["name"].as_str());
    let name =
        name.ok_or_else(|| Problem::invalid(missing_parameter(&format!("{object}[name]"))))?;
    if slug(name).is_empty() || name.len() > 200 || name.contains(char::is_control) {
        let rule = "a name is up to 200 bytes of printable text, with an ASCII letter or digit";
        return Err(Problem::invalid(rule));
    }
    Ok(name)
}

fn render_engine(engine: &Engine, caller: &Caller) -> Value {
    let types = engine.types.iter().filter(|one| one.is_visible_to(caller.binding));
    // Only a caller who could make such a key sees the engine's. Any other would gain access by it.
    let may_make_keys =
        caller.binding == Binding::Unrestricted && Scope::Admin.is_granted_by(&caller.scopes);
    json!({
        "name": engine.name,
        "slug": engine.slug,
        "key": engine.key.as_ref().filter(|_| may_make_keys),
        "id": engine.id,
        "_id": engine.id,
        "language": engine.language,
        "updated_at": timestamp(engine.created_at),
        "document_count": types.map(|one| one.documents).sum::<i64>(),
    })
}

fn render_type(document_type: &DocumentType) -> Value {
    let typed = fields::typed(document_type.index.live.schema.fields());
    let mut mapping: Map<_, _> =
        typed.map(|(field, of_type)| (field.name.clone(), of_type.to_string().into())).collect();
    if !mapping.is_empty() {
        mapping.insert("external_id".into(), "enum".into());
        mapping.entry("updated_at").or_insert("date".into());
    }
    json!({
        "id": document_type.index.id,
        "name": document_type.name,
        "slug": document_type.slug,
        "engine_id": document_type.engine,
        "updated_at": timestamp(document_type.created_at),
        "document_count": document_type.documents,
        "field_mapping": mapping,
    })
}
