//! The routes for engines and their document types.

use axum::{Extension, Json, http::StatusCode};
use penstock_store::{Caller, DocumentType, Engine, EngineRef, Error};
use penstock_wire::Scope;
use serde_json::{Map, Value, json};

use super::{fields, missing, options::Options, place, timestamp};
use crate::{
    Shared,
    problem::{Problem, Result},
};

const PER_PAGE: usize = 100;
/// An index's slug is 64 at most, and has to hold a type's too.
const ENGINE_SLUG: usize = 48;

pub(super) async fn list(
    api: Shared,
    caller: Extension<Caller>,
    options: Options,
) -> Result<Json<Value>> {
    let page = options.page(PER_PAGE)?;
    let engines = api.store.engines(&caller, page.offset(), page.size).await?;
    Ok(Json(engines.iter().map(|engine| show(engine, &caller)).collect()))
}

pub(super) async fn create(
    api: Shared,
    caller: Extension<Caller>,
    options: Options,
) -> Result<Json<Value>> {
    let (name, slug) = name(&options, "engine")?;
    if slug.len() > ENGINE_SLUG {
        return Err(Problem::invalid(format!("an engine's slug is {ENGINE_SLUG} letters at most")));
    }
    let language = match &options.0["engine"]["language"] {
        Value::Null => None,
        Value::String(code) if code.len() <= 20 && !code.contains(char::is_control) => {
            Some(&**code)
        }
        _ => return Err(Problem::invalid("language must be a code such as en")),
    };
    let id = api.store.create_engine(caller.organization, &slug, name, language).await?;
    Ok(Json(show(&api.store.engine(caller.organization, &EngineRef::Id(id)).await?, &caller)))
}

pub(super) async fn get(caller: Extension<Caller>, engine: Extension<Engine>) -> Json<Value> {
    Json(show(&engine, &caller))
}

pub(super) async fn delete(api: Shared, engine: Extension<Engine>) -> Result<StatusCode> {
    api.store.delete_engine(&engine).await?;
    api.wake.wake().await;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn list_types(
    caller: Extension<Caller>,
    engine: Extension<Engine>,
    options: Options,
) -> Result<Json<Value>> {
    let page = options.page(PER_PAGE)?;
    let types = engine.types.iter().filter(|kind| engine.opens(kind, &caller));
    Ok(Json(types.skip(page.offset()).take(page.size).map(show_type).collect()))
}

pub(super) async fn create_type(
    api: Shared,
    engine: Extension<Engine>,
    options: Options,
) -> Result<Json<Value>> {
    let (name, slug) = name(&options, "document_type")?;
    let index = format!("{}_{slug}", engine.slug);
    let refusal = |reason: &dyn ToString| {
        Problem::invalid(format!("its index would be {index}, but {}", reason.to_string()))
    };
    let index = index.parse().map_err(|error| refusal(&error))?;
    match api.store.create_document_type(&engine, &index, &slug, name).await {
        Err(Error::IndexExists) => Err(refusal(&"that name has already been taken")),
        created => {
            api.wake.wake().await;
            Ok(Json(show_type(&created?)))
        }
    }
}

pub(super) async fn get_type(kind: Extension<DocumentType>) -> Json<Value> {
    Json(show_type(&kind))
}

/// The name in `{"engine": {"name": …}}`, and its slug.
fn name<'a>(options: &'a Options, of: &str) -> Result<(&'a str, String)> {
    let name = options.0.get(of).and_then(|new| new["name"].as_str());
    let name = name.ok_or_else(|| Problem::invalid(missing(&format!("{of}[name]"))))?;
    let slug = place::slug(name);
    if slug.is_empty() || name.len() > 200 || name.contains(char::is_control) {
        let rule = "a name is up to 200 bytes of printable text, with an ASCII letter or digit";
        return Err(Problem::invalid(rule));
    }
    Ok((name, slug))
}

fn show(engine: &Engine, caller: &Caller) -> Value {
    let types = engine.types.iter().filter(|kind| engine.opens(kind, caller));
    // The engine's key would let any other caller search where its own key may not.
    let may_make_keys = caller.index.is_none() && Scope::Admin.is_granted_by(&caller.scopes);
    json!({
        "name": engine.name,
        "slug": engine.slug,
        "key": engine.key.as_ref().filter(|_| may_make_keys),
        "id": engine.id,
        "_id": engine.id,
        "language": engine.language,
        "updated_at": timestamp(engine.created_at),
        "document_count": types.map(|kind| kind.documents).sum::<i64>(),
    })
}

fn show_type(kind: &DocumentType) -> Value {
    let typed = fields::typed(kind.index.live.schema.fields());
    let mut mapping: Map<_, _> =
        typed.map(|(field, kind)| (field.name.clone(), kind.name().into())).collect();
    if !mapping.is_empty() {
        mapping.insert("external_id".into(), "enum".into());
        mapping.entry("updated_at").or_insert("date".into());
    }
    json!({
        "id": kind.index.id,
        "name": kind.name,
        "slug": kind.slug,
        "engine_id": kind.engine,
        "updated_at": timestamp(kind.created_at),
        "document_count": kind.documents,
        "field_mapping": mapping,
    })
}
