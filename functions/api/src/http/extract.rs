//! Extractors for paths and queries, which reject with a [`Problem`] and describe their parameters
//! in the OpenAPI document.

use std::ops::Deref;

use aide::{OperationInput, generate::GenContext, openapi::Operation, operation::ParamLocation};
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Uri, header, request::Parts},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::problem::{Problem, Result};
use crate::openapi::parameters;

/// The query's parameters, as the fields of `T`. A handler may take several of these.
pub(crate) struct Query<T>(pub T);

impl<T> Deref for Query<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: DeserializeOwned> Query<T> {
    pub fn parse(uri: &Uri) -> Result<T> {
        let query = axum::extract::Query::try_from_uri(uri);
        query.map(|query| query.0).map_err(|error| Problem::invalid(error.body_text()))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::parse(&parts.uri).map(Self)
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        parameters::add_fields::<T>(context, operation, ParamLocation::Query);
    }
}

/// The `{id}` in a route's path. Text that is not a valid id names nothing, so it gives a 404.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct PathId<T> {
    pub id: T,
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for PathId<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| path.0).map_err(|e| Problem::not_found(&format!("id: {}", e.body_text())))
    }
}

impl<T: JsonSchema> OperationInput for PathId<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        parameters::add_fields::<Self>(context, operation, ParamLocation::Path);
    }
}

/// Returns the credential in `Authorization: SCHEME CREDENTIAL`, if the scheme is the given one.
pub(crate) fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (sent, credential) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    sent.eq_ignore_ascii_case(scheme).then(|| credential.trim())
}
