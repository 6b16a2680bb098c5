//! The places where Swiftype's clients put a key.

use axum::{
    body::Body,
    extract::{FromRequest, Request},
    http::{header, request::Parts},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use penstock_domain::batch::InvalidBatch;
use penstock_wire::Refusal;
use serde::Deserialize;
use url::form_urlencoded;

use crate::{
    body::{self, Payload},
    dialect::bearer,
    problem::{Problem, Result},
};

pub(super) const PARAMETERS: [&str; 2] = ["auth_token", "engine_key"];

/// Reads the body only if the key is nowhere else, and then puts it back.
pub(crate) async fn find(parts: &Parts, body: &mut Body) -> Result<Option<String>> {
    let in_header = bearer(&parts.headers).map(str::to_owned).or_else(|| basic(parts));
    if let Some(key) = in_header.or_else(|| in_query(parts)) {
        return Ok(Some(key));
    }
    let sent = body::receive(std::mem::take(body)).await?;
    *body = sent.clone().into();
    let request = Request::from_parts(parts.clone(), sent.into());
    in_body(&Payload::from_request(request, &()).await?)
}

/// The key is the user name. PHP's client sends no colon after it.
fn basic(parts: &Parts) -> Option<String> {
    let value = parts.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (_, encoded) = value.split_once(' ').filter(|(s, _)| s.eq_ignore_ascii_case("basic"))?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    decoded.split(':').next().filter(|key| !key.is_empty()).map(str::to_owned)
}

fn in_query(parts: &Parts) -> Option<String> {
    let mut query = form_urlencoded::parse(parts.uri.query()?.as_bytes());
    query.find(|(name, _)| PARAMETERS.contains(&&**name)).map(|(_, key)| key.into())
}

/// Passes over everything else, so that a stranger's body is never built into a tree.
fn in_body(body: &Payload) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Keys {
        auth_token: Option<String>,
        engine_key: Option<String>,
    }
    if !body.0.trim_ascii_start().starts_with(b"{") {
        return Ok(None);
    }
    let keys: Keys = serde_json::from_slice(&body.0).map_err(|error| {
        let detail = format!("no key can be read from the body: {}", InvalidBatch::from(error));
        Problem::new(Refusal::Unauthorized, detail)
    })?;
    Ok(keys.auth_token.or(keys.engine_key))
}
