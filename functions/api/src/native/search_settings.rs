//! An organization's sets of stop words and its presets. A change takes effect at once.

use penstock_store::tenancy::SearchSetting;
use penstock_wire::{Preset, Presets, StopWordSets, StopWords, limits};

use super::page::{self, PageQuery};
use crate::{
    http::{
        body::parse_strictly,
        named::{Name, take_id},
    },
    prelude::*,
};

pub(super) fn routes() -> Vec<Route> {
    let (stop_words, preset) = ("/v1/stopwords/{id}", "/v1/presets/{id}");
    vec![
        Route::new(Method::GET, "/v1/stopwords", UnboundAdmin, list_stop_words)
            .operation("listStopWords", "List sets of stop words"),
        Route::new(Method::GET, stop_words, UnboundAdmin, get::<StopWords>)
            .operation("getStopWords", "Get a set of stop words"),
        Route::new(Method::PUT, stop_words, UnboundAdmin, put_stop_words)
            .body_limit(limits::RULE_BYTES)
            .operation("putStopWords", "Create or replace a set of stop words")
            .body::<StopWords>(Required, || json!({"stopwords": ["the", "a"]})),
        Route::new(Method::DELETE, stop_words, UnboundAdmin, delete::<StopWords>)
            .operation("deleteStopWords", "Delete a set of stop words"),
        Route::new(Method::GET, "/v1/presets", UnboundAdmin, list_presets)
            .operation("listPresets", "List presets"),
        Route::new(Method::GET, preset, UnboundAdmin, get::<Preset>)
            .operation("getPreset", "Get a preset"),
        Route::new(Method::PUT, preset, UnboundAdmin, put_preset)
            .body_limit(limits::RULE_BYTES)
            .operation("putPreset", "Create or replace a preset")
            .body::<Preset>(Required, || json!({"value": {"query_by": "name", "per_page": 24}})),
        Route::new(Method::DELETE, preset, UnboundAdmin, delete::<Preset>)
            .operation("deletePreset", "Delete a preset"),
    ]
}

async fn list_stop_words(cx: Context, query: Query<PageQuery>) -> Result<Json<StopWordSets>> {
    let (stopwords, next) = list(&cx, &query).await?;
    Ok(Json(StopWordSets { stopwords, next }))
}

async fn list_presets(cx: Context, query: Query<PageQuery>) -> Result<Json<Presets>> {
    let (presets, next) = list(&cx, &query).await?;
    Ok(Json(Presets { presets, next }))
}

/// Returns a page of settings, and the cursor of the next.
async fn list<T: SearchSetting>(
    cx: &Context,
    query: &PageQuery,
) -> Result<(Vec<T>, Option<String>)> {
    let (from, limit) = (query.cursor::<Name>()?.unwrap_or_default(), query.limit()?);
    let found = cx.store.tenancy.settings::<T>(cx.caller.organization, &from, limit + 1).await?;
    let page = page::take(found, limit);
    let next = page.cursor(|setting| setting.id().to_owned());
    Ok((page.items, next))
}

async fn get<T: SearchSetting>(cx: Context, path: PathId<Name>) -> Result<Json<T>> {
    Ok(Json(cx.store.tenancy.setting(cx.caller.organization, &path.id).await?))
}

async fn put_stop_words(cx: Context, path: PathId<Name>, body: Payload) -> Result<Json<StopWords>> {
    let mut set: StopWords = parse_strictly(&body)?;
    take_id(&mut set.id, &path.id)?;
    cx.store.tenancy.put_setting(cx.caller.organization, &set).await?;
    Ok(Json(set))
}

async fn put_preset(cx: Context, path: PathId<Name>, body: Payload) -> Result<Json<Preset>> {
    let mut preset: Preset = parse_strictly(&body)?;
    take_id(&mut preset.id, &path.id)?;
    cx.store.tenancy.put_setting(cx.caller.organization, &preset).await?;
    Ok(Json(preset))
}

async fn delete<T: SearchSetting>(cx: Context, path: PathId<Name>) -> Result<NoContent> {
    cx.store.tenancy.delete_setting::<T>(cx.caller.organization, &path.id).await?;
    Ok(NoContent)
}
