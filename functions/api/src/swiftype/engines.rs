//! The routes for engines and their document types.

use penstock_store::catalog::{DocumentType, Engine, EngineRef};
use penstock_wire::{Refusal, Scope, Slug};
use serde_json::Map;

use super::{
    conventions::{missing_parameter, slug, timestamp},
    fields,
    options::Options,
    path::{PathEngine, PathType},
};
use crate::prelude::*;

const DEFAULT_PER_PAGE: usize = 100;
/// An index's slug is at most 64 bytes, and holds both its engine's slug and its type's.
const MAX_ENGINE_SLUG: usize = 48;

pub(super) async fn list(cx: Context, options: Options) -> Result<Json<Value>> {
    let page = options.page(DEFAULT_PER_PAGE)?;
    let engines = cx.store.catalog.engines(&cx.caller, page.offset(), page.size).await?;
    Ok(Json(engines.iter().map(|engine| render_engine(engine, &cx.caller)).collect()))
}

pub(super) async fn create(cx: Context, options: Options) -> Result<Json<Value>> {
    let name = read_name(&options, "engine")?;
    let slug = slug(name);
    if slug.len() > MAX_ENGINE_SLUG {
        let rule = format!("an engine's slug is {MAX_ENGINE_SLUG} letters at most");
        return Err(Problem::invalid(rule));
    }
    let language = match &options.0["engine"]["language"] {
        Value::Null => None,
        Value::String(code) if code.len() <= 20 && !code.contains(char::is_control) => {
            Some(&**code)
        }
        _ => return Err(Problem::invalid("language must be a code such as en")),
    };
    let id = cx.store.catalog.create_engine(cx.caller.organization, &slug, name, language).await?;
    let engine = cx.store.catalog.engine(cx.caller.organization, &EngineRef::Id(id)).await?;
    Ok(Json(render_engine(&engine, &cx.caller)))
}

pub(super) async fn get(cx: Context, engine: PathEngine) -> Json<Value> {
    Json(render_engine(&engine, &cx.caller))
}

pub(super) async fn delete(cx: Context, engine: PathEngine) -> Result<NoContent> {
    let revoked = ingest::indexes::then_wake(&cx, cx.store.catalog.delete_engine(&engine)).await?;
    revoked.into_iter().for_each(|key| cx.api.memory.forget_key(key));
    Ok(NoContent)
}

pub(super) async fn list_types(
    cx: Context,
    engine: PathEngine,
    options: Options,
) -> Result<Json<Value>> {
    let page = options.page(DEFAULT_PER_PAGE)?;
    let types = engine.types.iter().filter(|one| one.is_visible_to(cx.caller.binding));
    Ok(Json(types.skip(page.offset()).take(page.size).map(render_type).collect()))
}

pub(super) async fn create_type(
    cx: Context,
    engine: PathEngine,
    options: Options,
) -> Result<Json<Value>> {
    let name = read_name(&options, "document_type")?;
    let slug = slug(name);
    let index = format!("{}_{slug}", engine.slug);
    let invalid =
        |reason: &str| Problem::invalid(format!("its index would be {index}, but {reason}"));
    let index = index.parse::<Slug>().map_err(|error| invalid(&error.to_string()))?;
    let create = cx.store.catalog.create_document_type(&engine, &index, &slug, name);
    match ingest::indexes::then_wake(&cx, create).await {
        Err(problem) if problem.refusal == Refusal::IndexExists => {
            Err(invalid("that name has already been taken"))
        }
        created => Ok(Json(render_type(&created?))),
    }
}

pub(super) async fn get_type(doc_type: PathType) -> Json<Value> {
    Json(render_type(&doc_type))
}

pub(super) async fn delete_type(request: WriteRequest) -> Result<NoContent> {
    ingest::indexes::delete(&request).await.map(|()| NoContent)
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

fn render_type(doc_type: &DocumentType) -> Value {
    let typed = fields::typed(doc_type.index.live.schema.fields());
    let mut mapping: Map<_, _> =
        typed.map(|(field, kind)| (field.name.clone(), kind.to_string().into())).collect();
    if !mapping.is_empty() {
        mapping.insert("external_id".into(), "enum".into());
        mapping.entry("updated_at").or_insert("date".into());
    }
    json!({
        "id": doc_type.index.id,
        "name": doc_type.name,
        "slug": doc_type.slug,
        "engine_id": doc_type.engine,
        "updated_at": timestamp(doc_type.created_at),
        "document_count": doc_type.documents,
        "field_mapping": mapping,
    })
}
