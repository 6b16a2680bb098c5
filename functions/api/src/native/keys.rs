//! Creating, listing and revoking API keys, and signing scoped tokens with them.

use chrono::{Datelike, TimeDelta};
use penstock_domain::{filter, hidden::HiddenFields};
use penstock_typesense::Search;
use penstock_wire::{Key, KeyId, Keys, NewKey, NewToken, Refusal, Scope, Token};

use super::page::{self, PageQuery};
use crate::{
    admission::limits::FREE_BYTES,
    auth::{
        credential::{Credential, check_token_size, refuse_hidden_fields},
        token::Claims,
    },
    http::cors,
    prelude::*,
};

const MAX_ORIGINS: usize = 100;
const DEFAULT_TOKEN_SECONDS: u32 = 3_600;
const MAX_TOKEN_SECONDS: u32 = 366 * 86_400;

pub(super) fn routes() -> Vec<Route> {
    let key_example = || json!({"name": "Storefront", "scopes": ["search"], "index": "sample"});
    vec![
        Route::new(Method::POST, "/v1/keys", UnboundAdmin, create)
            .operation("createKey", "Create a key")
            .body::<NewKey>(Required, key_example)
            .errors(&[Refusal::NotFound]),
        Route::new(Method::GET, "/v1/keys", UnboundAdmin, list).operation("listKeys", "List keys"),
        Route::new(Method::DELETE, "/v1/keys/{id}", UnboundAdmin, revoke)
            .operation("revokeKey", "Revoke a key and its tokens"),
        Route::new(Method::POST, "/v1/tokens", Search, create_token)
            // A public key opens this route, and must not be able to take the room for uploads.
            .body_limit(FREE_BYTES)
            .operation("createToken", "Make a search token that sees part of an index")
            .body::<NewToken>(Required, || json!({"index": "sample", "filter_by": "price:<100"}))
            .errors(&[Refusal::NotFound]),
    ]
}

async fn create(cx: Context, body: Payload) -> Result<Created<Key>> {
    let new = validate(body.parse()?).map_err(Problem::invalid)?;
    let binding = match &new.index {
        Some(name) => Binding::Index(cx.find_index(name).await?.id),
        None => Binding::Unrestricted,
    };
    let key = cx.store.tenancy.create_key(cx.caller.organization, &new, binding).await?;
    Ok(Created::new((), key))
}

/// Checks a new key's options, and normalizes its scopes and origins.
fn validate(mut new: NewKey) -> Result<NewKey, String> {
    if !(1..=200).contains(&new.name.chars().count()) || new.name.contains(char::is_control) {
        return Err("name must be 1 to 200 printable characters".to_owned());
    }
    new.scopes.sort();
    new.scopes.dedup();
    if new.scopes.is_empty() {
        return Err("scopes must hold at least one of admin, ingest and search".to_owned());
    }
    HiddenFields::check(&new.hidden_fields)?;
    if !new.hidden_fields.is_empty() && new.scopes != [Scope::Search] {
        return Err(
            "hiddenFields is for a key with only the scope search: any other reads whole documents"
                .to_owned(),
        );
    }
    if new.rate_limit_per_minute.is_some_and(|limit| limit < 1) {
        return Err("rateLimitPerMinute must be at least 1; leave it out for no limit".to_owned());
    }
    if new.expires_at.is_some_and(|time| !(1970..=9999).contains(&time.year())) {
        return Err("expiresAt must be in the years 1970 to 9999".to_owned());
    }
    if new.allowed_origins.as_ref().is_some_and(|origins| origins.len() > MAX_ORIGINS) {
        return Err(format!("allowedOrigins holds at most {MAX_ORIGINS} origins"));
    }
    for origin in new.allowed_origins.iter_mut().flatten() {
        *origin = cors::normalize_origin(origin).ok_or_else(|| {
            format!("{origin:?} is not an origin such as https://shop.example, with no path or *")
        })?;
    }
    Ok(new)
}

async fn list(cx: Context, query: Query<PageQuery>) -> Result<Json<Keys>> {
    let limit = query.limit()?;
    let found = cx.store.tenancy.keys(cx.caller.organization, query.cursor()?, limit + 1).await?;
    let page = page::take(found, limit);
    Ok(Json(Keys { next: page.cursor(|key| key.id), keys: page.items }))
}

async fn revoke(cx: Context, path: PathId<KeyId>) -> Result<NoContent> {
    cx.store.tenancy.revoke_key(cx.caller.organization, path.id).await?;
    cx.api.memory.forget_key(path.id);
    Ok(NoContent)
}

async fn create_token(cx: Context, body: Payload) -> Result<Created<Token>> {
    let Credential::Key { hash } = &cx.credential else {
        return Err(Problem::forbidden("a token cannot make another token"));
    };
    let NewToken { index, filter_by, hidden_fields, expires_in } = body.parse()?;
    let index = cx.find_index(&index).await?;
    let seconds @ 1..=MAX_TOKEN_SECONDS = expires_in.unwrap_or(DEFAULT_TOKEN_SECONDS) else {
        return Err(Problem::invalid(format!("expiresIn must be from 1 to {MAX_TOKEN_SECONDS}")));
    };
    check_token_size(filter_by.as_deref(), &hidden_fields)?;
    match &filter_by {
        Some(text) => {
            let filter =
                filter::parse(text).map_err(|e| Problem::invalid(format!("filter_by: {e}")))?;
            refuse_hidden_fields(&filter, &cx.caller.hidden_fields)?;
            Search::check_token_filter(&filter, &index.live.schema)?;
        }
        None if hidden_fields.is_empty() => {
            return Err(Problem::invalid("give filter_by, hiddenFields or both"));
        }
        None => {}
    }

    let expires_at = cx.caller.checked_at + TimeDelta::seconds(seconds.into());
    let expires = expires_at.timestamp_millis();
    let claims = Claims {
        key: cx.caller.key,
        index: index.id,
        filter: filter_by,
        hidden: hidden_fields,
        expires,
    };
    Ok(Created::new((), Token { token: claims.sign(hash), expires_at }))
}
