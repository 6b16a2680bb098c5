//! Lets pages on other sites call the API. No cookie is ever read, so the key alone decides.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header::*},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

const READABLE: &str = "location, retry-after, x-request-id, x-ratelimit-limit, \
                        x-ratelimit-remaining, x-ratelimit-reset, penstock-quota-warning";

/// A preflight carries no key, so every origin passes it. The request that follows is checked.
pub(crate) async fn preflight(request: Request, next: Next) -> Response {
    let asked = request.headers();
    if request.method() != Method::OPTIONS || !asked.contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
        return next.run(request).await;
    }
    let mut headers = allow(asked.get(ORIGIN));
    let methods = HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE");
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, methods);
    headers.insert(ACCESS_CONTROL_MAX_AGE, 7200.into());
    let wanted = asked.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    headers.extend(wanted.map(|names| (ACCESS_CONTROL_ALLOW_HEADERS, names)));
    (StatusCode::NO_CONTENT, headers).into_response()
}

pub(crate) fn allow(origin: Option<&HeaderValue>) -> HeaderMap {
    let mut headers = HeaderMap::from_iter([(VARY, HeaderValue::from_static("origin"))]);
    if let Some(origin) = origin {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(READABLE));
    }
    headers
}

/// A request with no origin is from no other site's page, and a program could name any origin.
pub(crate) fn is_allowed(origin: Option<&HeaderValue>, allowed: Option<&[String]>) -> bool {
    origin.zip(allowed).is_none_or(|(origin, allowed)| allowed.iter().any(|one| origin == one))
}

/// An origin as a browser spells it, if the text is one.
pub(crate) fn normalize(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.path(), "" | "/"))?;
    let host = url.host_str().filter(|host| !host.contains('*') && host.len() <= 255)?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{host}{port}", url.scheme()))
}
