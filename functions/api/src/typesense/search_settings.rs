//! Presets and sets of stop words, which belong to the organization.

use penstock_store::tenancy::SearchSetting;
use penstock_wire::{Preset, StopWords, limits};

use super::errors;
use crate::{
    http::named::{Name, take_id},
    prelude::*,
};

/// A setting as Typesense shows it.
pub(super) trait Shown: SearchSetting + Send + Sync + 'static {
    /// The key of a list of them.
    const PLURAL: &str;

    fn id_mut(&mut self) -> &mut String;

    fn show(&self) -> Value;
}

impl Shown for Preset {
    const PLURAL: &str = "presets";

    fn id_mut(&mut self) -> &mut String {
        &mut self.id
    }

    fn show(&self) -> Value {
        json!({"name": self.id, "value": self.value})
    }
}

impl Shown for StopWords {
    const PLURAL: &str = "stopwords";

    fn id_mut(&mut self) -> &mut String {
        &mut self.id
    }

    fn show(&self) -> Value {
        json!(self)
    }
}

pub(super) async fn list<T: Shown>(cx: Context) -> Result<Json<Value>> {
    let tenancy = &cx.store.tenancy;
    let all: Vec<T> = tenancy.settings(cx.caller.organization, "", limits::SEARCH_SETTINGS).await?;
    Ok(Json(json!({T::PLURAL: Vec::from_iter(all.iter().map(T::show))})))
}

pub(super) async fn put<T: Shown>(
    cx: Context,
    path: PathId<Name>,
    body: Payload,
) -> Result<Json<Value>> {
    let mut setting: T = errors::parse_setting(&body)?;
    take_id(setting.id_mut(), &path.id)?;
    cx.store.tenancy.put_setting(cx.caller.organization, &setting).await?;
    Ok(Json(setting.show()))
}

pub(super) async fn get_preset(cx: Context, path: PathId<Name>) -> Result<Json<Value>> {
    find::<Preset>(&cx, &path.id).await.map(Json)
}

pub(super) async fn get_stop_words(cx: Context, path: PathId<Name>) -> Result<Json<Value>> {
    Ok(Json(json!({"stopwords": find::<StopWords>(&cx, &path.id).await?})))
}

pub(super) async fn delete_preset(cx: Context, path: PathId<Name>) -> Result<Json<Value>> {
    let preset = find::<Preset>(&cx, &path.id).await?;
    cx.store.tenancy.delete_setting::<Preset>(cx.caller.organization, &path.id).await?;
    Ok(Json(preset))
}

pub(super) async fn delete_stop_words(cx: Context, path: PathId<Name>) -> Result<Json<Value>> {
    cx.store.tenancy.delete_setting::<StopWords>(cx.caller.organization, &path.id).await?;
    Ok(Json(json!({"id": *path.id})))
}

async fn find<T: Shown>(cx: &Context, id: &str) -> Result<Value> {
    Ok(cx.store.tenancy.setting::<T>(cx.caller.organization, id).await?.show())
}
