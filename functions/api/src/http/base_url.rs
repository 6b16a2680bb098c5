//! The address at which callers reach the API, for absolute links in answers.

use std::sync::Arc;

use aide::OperationInput;
use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts, uri::Authority},
};

use super::problem::{Problem, Result};
use crate::state::Api;

/// The host is repeated in every receipt's links, so its length multiplies an answer's size.
const MAX_HOST_BYTES: usize = 299;

/// `PENSTOCK_PUBLIC_URL`, or else the request's own scheme and host. It has no trailing slash.
pub(crate) struct BaseUrl(pub String);

impl OperationInput for BaseUrl {}

impl FromRequestParts<Arc<Api>> for BaseUrl {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        if let Some(url) = &api.settings.public_url {
            return Ok(Self(url.as_str().trim_end_matches('/').to_owned()));
        }
        let host = (parts.headers.get(header::HOST))
            .and_then(|host| Authority::try_from(host.as_bytes()).ok())
            .or(parts.uri.authority().cloned())
            .filter(|host| host.as_str().len() <= MAX_HOST_BYTES)
            .ok_or_else(|| Problem::invalid("the request has no valid Host header"))?;
        let secure = match parts.headers.get("x-forwarded-proto") {
            Some(protocol) => protocol.as_bytes().starts_with(b"https"),
            None => parts.uri.scheme_str() == Some("https"),
        };
        Ok(Self(format!("{}://{host}", if secure { "https" } else { "http" })))
    }
}
