//! Path and query parameters, refused with problem documents.

use axum::{
    extract::FromRequestParts,
    http::{Uri, request::Parts},
};
use penstock_wire::DocumentId;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, de::DeserializeOwned};

use crate::problem::{Problem, Result};

pub(crate) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::of(&parts.uri)
    }
}

impl<T: DeserializeOwned> Query<T> {
    pub fn of(uri: &Uri) -> Result<Self> {
        match axum::extract::Query::try_from_uri(uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(error) => Err(Problem::invalid(error.body_text())),
        }
    }
}

/// The `{id}` of a route. What is not an id names nothing, so it is not found.
pub(crate) struct PathId<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for PathId<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        #[derive(Deserialize)]
        struct Parameters<T> {
            id: T,
        }
        match axum::extract::Path::<Parameters<T>>::from_request_parts(parts, state).await {
            Ok(path) => Ok(Self(path.0.id)),
            Err(error) => Err(Problem::not_found(&format!("id: {}", error.body_text()))),
        }
    }
}

/// The document that `?id=` names. A gateway leaves a query alone, so any id is safe there.
pub(crate) struct QueryId(pub DocumentId);

impl<S: Sync> FromRequestParts<S> for QueryId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        #[derive(Deserialize)]
        struct Parameters {
            id: DocumentId,
        }
        // The parser would replace such bytes, and so name another document.
        if percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8().is_err() {
            return Err(Problem::invalid("the query must be percent-encoded UTF-8"));
        }
        let Query(Parameters { id }) = Query::of(&parts.uri)?;
        Ok(Self(id))
    }
}
