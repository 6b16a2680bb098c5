//! Where each family of clients puts its key, and how it expects to be refused.

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use penstock_domain::code::Refusal;
use url::form_urlencoded;

use crate::problem::{Problem, Result};

pub(crate) const TYPESENSE_KEY: &str = "x-typesense-api-key";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Penstock,
    Typesense,
}

impl Dialect {
    pub fn secret(self, request: &Parts) -> Result<String> {
        let bearer = bearer(&request.headers).map(str::to_owned);
        let (secret, advice) = match self {
            Self::Penstock => (bearer, "send `Authorization: Bearer KEY`"),
            Self::Typesense => (typesense_key(request).or(bearer), "send X-TYPESENSE-API-KEY"),
        };
        secret.ok_or_else(|| Problem::new(Refusal::Unauthorized, advice))
    }

    /// Typesense's clients show `message`, and only from plain `application/json`.
    pub fn reword(self, mut response: Response) -> Response {
        let problem = response.extensions().get::<Problem>().filter(|_| self == Self::Typesense);
        let Some(problem) = problem.cloned() else { return response };
        let message = problem.detail.clone();
        *response.body_mut() =
            Json(problem.with("message", message).document()).into_response().into_body();
        let headers = response.headers_mut();
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

fn typesense_key(request: &Parts) -> Option<String> {
    if let Some(header) = request.headers.get(TYPESENSE_KEY) {
        return header.to_str().ok().map(str::to_owned);
    }
    let mut query = form_urlencoded::parse(request.uri.query()?.as_bytes());
    query.find(|(name, _)| name.eq_ignore_ascii_case(TYPESENSE_KEY)).map(|(_, key)| key.into())
}
