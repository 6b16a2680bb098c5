//! Aliases. A key whose rights cover only some collections sees and moves only the aliases of those.

use penstock_domain::name::IndexName;
use penstock_store::{Error, catalog::Alias};
use penstock_wire::Refusal;

use super::errors;
use crate::{auth::permission::check_name, prelude::*};

#[derive(Deserialize)]
struct Target {
    collection_name: String,
}

pub(super) async fn list(cx: Context) -> Result<Json<Value>> {
    let aliases = cx.store.catalog.aliases(cx.caller.organization).await?;
    let visible = aliases.iter().filter(|alias| cx.caller.may_name(&alias.target_name));
    Ok(Json(json!({"aliases": Vec::from_iter(visible.map(show))})))
}

pub(super) async fn get(cx: Context, path: PathId<String>) -> Result<Json<Value>> {
    let name = path.id.parse().map_err(|_| Problem::not_found("alias"))?;
    Ok(Json(show(&find(&cx, &name).await?.ok_or(Problem::not_found("alias"))?)))
}

pub(super) async fn put(cx: Context, path: PathId<String>, body: Payload) -> Result<Json<Value>> {
    let Target { collection_name } = errors::parse(&body)?;
    let name: IndexName = path.id.parse().map_err(Problem::invalid)?;
    let target = collection_name.parse().map_err(Problem::invalid)?;
    check_name(&cx.caller, &collection_name)?;
    find(&cx, &name).await?;
    match cx.store.catalog.put_alias(&cx.caller, &name, &target).await {
        Err(Error::IndexExists) => Err(Problem::new(
            Refusal::AlreadyExists,
            format!("Name `{}` conflicts with an existing collection name.", path.id),
        )),
        stored => {
            stored?;
            Ok(Json(show(&Alias { name: path.id, target_name: collection_name })))
        }
    }
}

pub(super) async fn delete(cx: Context, path: PathId<String>) -> Result<Json<Value>> {
    let name = path.id.parse().map_err(|_| Problem::not_found("alias"))?;
    find(&cx, &name).await?;
    Ok(Json(show(&cx.store.catalog.delete_alias(cx.caller.organization, &name).await?)))
}

/// Fails if the alias leads to a collection that the caller may not use.
async fn find(cx: &Context, name: &IndexName) -> Result<Option<Alias>> {
    match cx.store.catalog.alias(cx.caller.organization, name).await? {
        Some(alias) if !cx.caller.may_name(&alias.target_name) => {
            Err(Problem::forbidden("the key may not use this alias's collection"))
        }
        found => Ok(found),
    }
}

fn show(alias: &Alias) -> Value {
    json!({"collection_name": alias.target_name, "name": alias.name})
}
