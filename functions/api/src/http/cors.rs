//! CORS, which lets pages on other sites call the API. No cookie is ever read, so the key alone
//! decides which origins are allowed.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header::*},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

const EXPOSED_HEADERS: &str = "location, retry-after, x-request-id, x-ratelimit-limit, \
                               x-ratelimit-remaining, x-ratelimit-reset, penstock-quota-warning";

/// Middleware that answers preflight requests. A preflight carries no key, so every origin passes
/// it, and the request that follows is checked.
pub(crate) async fn preflight(request: Request, next: Next) -> Response {
    let sent = request.headers();
    if request.method() != Method::OPTIONS || !sent.contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
        return next.run(request).await;
    }
    let mut headers = response_headers(sent.get(ORIGIN));
    let methods = HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE");
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, methods);
    headers.insert(ACCESS_CONTROL_MAX_AGE, 7200.into());
    let requested = sent.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    headers.extend(requested.map(|names| (ACCESS_CONTROL_ALLOW_HEADERS, names)));
    (StatusCode::NO_CONTENT, headers).into_response()
}

/// Returns the headers that let pages of `origin` read a response. With `None`, no page can.
pub(crate) fn response_headers(origin: Option<&HeaderValue>) -> HeaderMap {
    let mut headers = HeaderMap::from_iter([(VARY, HeaderValue::from_static("origin"))]);
    if let Some(origin) = origin {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED_HEADERS));
    }
    headers
}

/// Whether a key that is limited to the `allowed` origins may be used from `origin`. A request with
/// no origin passes: it is not from another site's page, and a program could claim any origin.
pub(crate) fn is_allowed(origin: Option<&HeaderValue>, allowed: Option<&[String]>) -> bool {
    origin.zip(allowed).is_none_or(|(origin, allowed)| allowed.iter().any(|one| origin == one))
}

/// Returns an origin as a browser spells it, or `None` if the text is not an origin.
pub(crate) fn normalize_origin(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.path(), "" | "/"))?;
    let host = url.host_str().filter(|host| !host.contains('*') && host.len() <= 255)?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{host}{port}", url.scheme()))
}

#[cfg(test)]
mod tests {
    use super::normalize_origin;

    #[test]
    fn an_origin_is_spelt_as_a_browser_sends_it() {
        for (text, origin) in [
            ("HTTPS://Shop.Example:443/", Some("https://shop.example")),
            ("http://localhost:3000", Some("http://localhost:3000")),
            ("https://shop.example/cart", None),
            ("https://*.example", None),
            ("shop.example", None),
        ] {
            assert_eq!(normalize_origin(text).as_deref(), origin, "{text}");
        }
    }
}
