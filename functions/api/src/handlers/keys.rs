//! Keys, and the scoped tokens that they sign.

use axum::{Extension, Json, http::StatusCode};
use chrono::{Datelike, TimeDelta};
use penstock_domain::filter;
use penstock_store::Caller;
use penstock_typesense::Search;
use penstock_wire::{Key, KeyId, Keys, NewKey, NewToken, Token};

use crate::{
    Shared,
    auth::{self, Proof},
    body::Payload,
    cors,
    extract::{PathId, Query},
    page::{self, Page},
    problem::{Problem, Result},
    token::Claims,
};

const ORIGINS: usize = 100;
const TOKEN_SECONDS: u32 = 366 * 86_400;
/// A token has to fit in a header or a URL.
const TOKEN_FILTER_BYTES: usize = 2_000;

pub(crate) async fn create(
    api: Shared,
    caller: Extension<Caller>,
    body: Payload,
) -> Result<(StatusCode, Json<Key>)> {
    let new = checked(body.parse()?).map_err(Problem::invalid)?;
    let index = match &new.index {
        Some(name) => Some(auth::open(&api, &caller, name).await?.id),
        None => None,
    };
    Ok((StatusCode::CREATED, Json(api.store.create_key(caller.organization, &new, index).await?)))
}

fn checked(mut new: NewKey) -> Result<NewKey, String> {
    if !(1..=200).contains(&new.name.chars().count()) || new.name.contains(char::is_control) {
        return Err("name must be 1 to 200 printable characters".to_owned());
    }
    new.scopes.sort();
    new.scopes.dedup();
    if new.scopes.is_empty() {
        return Err("scopes must hold at least one of admin, ingest and search".to_owned());
    }
    if new.rate_limit_per_minute.is_some_and(|limit| limit < 1) {
        return Err("rateLimitPerMinute must be at least 1; leave it out for no limit".to_owned());
    }
    if new.expires_at.is_some_and(|time| !(1970..=9999).contains(&time.year())) {
        return Err("expiresAt must be in the years 1970 to 9999".to_owned());
    }
    if new.allowed_origins.as_ref().is_some_and(|origins| origins.len() > ORIGINS) {
        return Err(format!("allowedOrigins holds at most {ORIGINS} origins"));
    }
    for origin in new.allowed_origins.iter_mut().flatten() {
        *origin = cors::normalize(origin).ok_or_else(|| {
            format!("{origin:?} is not an origin such as https://shop.example, with no path or *")
        })?;
    }
    Ok(new)
}

pub(crate) async fn list(
    api: Shared,
    caller: Extension<Caller>,
    Query(page): Query<Page>,
) -> Result<Json<Keys>> {
    let limit = page.limit()?;
    let found = api.store.keys(caller.organization, page.cursor()?, limit + 1).await?;
    let (keys, next) = page::with_cursor(found, limit, |key| key.id);
    Ok(Json(Keys { keys, next }))
}

pub(crate) async fn revoke(
    api: Shared,
    caller: Extension<Caller>,
    PathId(id): PathId<KeyId>,
) -> Result<StatusCode> {
    api.store.revoke_key(caller.organization, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) async fn create_token(
    api: Shared,
    caller: Extension<Caller>,
    Extension(proof): Extension<Proof>,
    body: Payload,
) -> Result<(StatusCode, Json<Token>)> {
    let Proof::Key { hash, now } = proof else {
        return Err(auth::forbidden("a token cannot make another token"));
    };
    let NewToken { index, filter_by, expires_in } = body.parse()?;
    let index = auth::open(&api, &caller, &index).await?;
    let seconds = expires_in.unwrap_or(3_600);
    if !(1..=TOKEN_SECONDS).contains(&seconds) {
        return Err(Problem::invalid(format!("expiresIn must be from 1 to {TOKEN_SECONDS}")));
    }
    if filter_by.len() > TOKEN_FILTER_BYTES {
        return Err(Problem::invalid(format!("filter_by is over {TOKEN_FILTER_BYTES} bytes")));
    }
    let filter =
        filter::parse(&filter_by).map_err(|e| Problem::invalid(format!("filter_by: {e}")))?;
    Search::check_token_filter(&filter, &index.live.schema)?;

    let expires_at = now + TimeDelta::seconds(seconds.into());
    let expires = expires_at.timestamp_millis();
    let claims = Claims { key: caller.key, index: index.id, filter: filter_by, expires };
    Ok((StatusCode::CREATED, Json(Token { token: claims.sign(&hash), expires_at })))
}
