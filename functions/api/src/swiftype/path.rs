//! Looks up the engine and the document type that a path names, if the caller may use them.

use axum::extract::{MatchedPath, RawPathParams};
use penstock_store::catalog::{DocumentType, Engine, EngineRef};

use super::conventions::slug;
use crate::{auth::permission::bound_to_another_index, prelude::*};

/// The `{id}` at the end of a path, without `.json`.
#[derive(Clone)]
pub(super) struct TrailingId(pub String);

/// The extractors for what [`resolve`] finds.
pub(super) type PathEngine = Extension<Engine>;
pub(super) type PathType = Extension<DocumentType>;
pub(super) type PathEnd = Extension<TrailingId>;

/// Adds to the request's extensions whichever of these the path names: an `Engine`, a
/// `DocumentType` with its `IndexRecord`, and a `TrailingId`.
pub(super) async fn resolve(cx: &Context, path: &RawPathParams, parts: &mut Parts) -> Result<()> {
    let Context { lookups, caller, .. } = cx;
    let parameter = |wanted| {
        let (_, value) = path.iter().find(|(name, _)| *name == wanted)?;
        Some(value.strip_suffix(".json").unwrap_or(value))
    };
    if let Some(id) = parameter("id") {
        parts.extensions.insert(TrailingId(id.to_owned()));
    }
    let route = parts.extensions.get::<MatchedPath>();
    let is_public = route.is_some_and(|route| route.as_str().contains("/public/"));
    let engine = match (parameter("engine"), caller.binding) {
        (Some(name), _) => name.parse().map_or_else(|_| EngineRef::Slug(slug(name)), EngineRef::Id),
        (None, _) if !is_public => return Ok(()),
        // The public routes name no engine: the key says which.
        (None, Binding::Engine(id)) => EngineRef::Id(id),
        (None, Binding::Index(id)) => EngineRef::Containing(id),
        (None, Binding::Unrestricted) => {
            let advice = "this route needs an engine's key, or a key bound to a document type";
            return Err(Problem::forbidden(advice));
        }
    };
    let engine = lookups.engine(caller.organization, engine).await?;
    if !engine.is_visible_to(caller.binding) {
        return Err(bound_to_another_index());
    }
    if let Some(name) = parameter("type") {
        let doc_type = find_type(&engine, name).ok_or(Problem::not_found("document type"))?;
        if !doc_type.is_visible_to(caller.binding) {
            return Err(bound_to_another_index());
        }
        parts.extensions.insert(doc_type.index.clone());
        parts.extensions.insert(doc_type.clone());
    }
    parts.extensions.insert(engine);
    Ok(())
}

/// Finds a document type by its id, its slug or its name.
pub(super) fn find_type<'a>(engine: &'a Engine, name: &str) -> Option<&'a DocumentType> {
    let (id, slug) = (name.parse().ok(), slug(name));
    let by_id = engine.types.iter().find(|one| Some(one.index.id) == id);
    by_id.or_else(|| engine.types.iter().find(|one| one.slug == slug))
}
