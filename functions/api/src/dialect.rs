//! Where each family of clients puts its key, and how it expects to be refused.

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use penstock_wire::Refusal;
use serde_json::json;
use url::form_urlencoded;

use crate::{
    problem::{Problem, Result},
    swiftype::credentials,
};

pub(crate) const TYPESENSE_KEY: &str = "x-typesense-api-key";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Penstock,
    Typesense,
    Swiftype,
}

impl Dialect {
    pub async fn secret(self, request: &Parts, body: &mut Body) -> Result<String> {
        let bearer = bearer(&request.headers).map(str::to_owned);
        let (secret, advice) = match self {
            Self::Penstock => (bearer, "send `Authorization: Bearer KEY`"),
            Self::Typesense => (typesense_key(request).or(bearer), "send X-TYPESENSE-API-KEY"),
            Self::Swiftype => (credentials::find(request, body).await?, "send auth_token"),
        };
        secret.ok_or_else(|| Problem::new(Refusal::Unauthorized, advice))
    }

    /// Typesense's clients show `message` and Swiftype's `error`, only from plain `application/json`.
    pub fn reword(self, mut response: Response) -> Response {
        let document = match (self, response.extensions().get::<Problem>()) {
            (Self::Penstock, _) | (_, None) => return response,
            (Self::Typesense, Some(p)) => json!(p.clone().with("message", &p.detail).document()),
            (Self::Swiftype, Some(p)) => json!({"error": p.detail}),
        };
        *response.body_mut() = Json(document).into_response().into_body();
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
