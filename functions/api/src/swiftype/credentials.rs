//! The places where Swiftype's clients put a key.

use axum::body::Body;
use base64::{Engine, prelude::BASE64_STANDARD};
use penstock_domain::request_body::InvalidBody;
use penstock_wire::Refusal;
use url::form_urlencoded;

use crate::{admission::ticket::Ticket, http::body, prelude::*};

/// The parameters, in a query or a body, that hold a key.
pub(super) const KEY_PARAMETERS: [&str; 2] = ["auth_token", "engine_key"];

/// Looks in the `Authorization` header and the query. Only if the key is in neither does it read
/// the body, which it then puts back.
pub(super) async fn find_key(parts: &Parts, body: &mut Body) -> Result<String> {
    let bearer = authorization(&parts.headers, "bearer").map(str::to_owned);
    if let Some(key) = bearer.or_else(|| in_basic_auth(parts)).or_else(|| in_query(parts)) {
        return Ok(key);
    }
    let ticket = Ticket::of(&parts.extensions)?;
    let received = body::receive(&ticket, std::mem::take(body)).await?;
    *body = received.clone().into();
    let key = in_body(&Payload::decode(&ticket, &parts.headers, received).await?)?;
    key.ok_or_else(|| Problem::new(Refusal::Unauthorized, "send auth_token"))
}

/// The key is the user name. PHP's client sends no colon after it.
fn in_basic_auth(parts: &Parts) -> Option<String> {
    let decoded = BASE64_STANDARD.decode(authorization(&parts.headers, "basic")?).ok()?;
    let key = str::from_utf8(&decoded).ok()?.split(':').next();
    key.filter(|key| !key.is_empty()).map(str::to_owned)
}

fn in_query(parts: &Parts) -> Option<String> {
    let mut query = form_urlencoded::parse(parts.uri.query()?.as_bytes());
    query.find(|(name, _)| KEY_PARAMETERS.contains(&&**name)).map(|(_, key)| key.into())
}

/// Skips every other member, so that an unauthenticated body is never parsed into a tree.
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
        let detail = format!("no key can be read from the body: {}", InvalidBody::from(error));
        Problem::new(Refusal::Unauthorized, detail)
    })?;
    Ok(keys.auth_token.or(keys.engine_key))
}
