//! The places where Typesense's clients put a key.

use penstock_wire::Refusal;
use url::form_urlencoded;

use crate::prelude::*;

/// The name of the header, or of the query parameter, that holds the key.
pub(super) const KEY_NAME: &str = "x-typesense-api-key";

/// Looks in Typesense's header or else the query, and then for a bearer token.
pub(super) fn find_key(parts: &Parts) -> Result<String> {
    let key = match parts.headers.get(KEY_NAME) {
        Some(header) => header.to_str().ok().map(str::to_owned),
        None => form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
            .find(|(name, _)| name.eq_ignore_ascii_case(KEY_NAME))
            .map(|(_, key)| key.into_owned()),
    };
    key.or_else(|| authorization(&parts.headers, "bearer").map(str::to_owned))
        .ok_or_else(|| Problem::new(Refusal::Unauthorized, "send X-TYPESENSE-API-KEY"))
}
