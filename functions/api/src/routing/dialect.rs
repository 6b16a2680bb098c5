//! The interface between a dialect and the shared router.

use std::sync::Arc;

use async_trait::async_trait;
use axum::{Router, body::Body, extract::RawPathParams, http::request::Parts};
use serde_json::{Map, Value, json};

use super::route::Route;
use crate::{
    auth::context::Context,
    http::problem::{ErrorFormat, Result},
    state::Api,
};

/// A family of routes whose clients send keys and expect errors in the same way.
#[async_trait]
pub(crate) trait Dialect: Sync {
    fn routes(&self) -> Vec<Route>;

    /// Finds the key or token in a request, or fails with a 401 that says where to send it. A
    /// dialect that has to read the body for this puts it back.
    async fn find_key(&self, parts: &Parts, body: &mut Body) -> Result<String>;

    fn error_format(&self) -> ErrorFormat;

    /// Whether its clients expect a search to see what they have just changed, having no receipts.
    fn reads_own_writes(&self) -> bool {
        false
    }

    /// Runs after authorization, to look up what the path names and add it to the request's
    /// extensions. An `{index}` needs no code here: the guard has found it already.
    async fn resolve_path(&self, _: &Context, _: &RawPathParams, _: &mut Parts) -> Result<()> {
        Ok(())
    }

    /// The paths that are followed by `/{id}`, where a document's id may hold an escaped slash. API
    /// Gateway decodes those, and they have to be escaped again for the route to match.
    fn document_paths(&self) -> &'static [&'static str] {
        &[]
    }

    /// Adds any fallback or middleware that only this dialect has.
    fn extend_router(&self, router: Router<Arc<Api>>) -> Router<Arc<Api>> {
        router
    }

    fn description(&self) -> DialectDescription {
        DialectDescription::default()
    }
}

/// What the OpenAPI document says about all of a dialect's routes.
pub(crate) struct DialectDescription {
    /// The ways to send a key, as OpenAPI security schemes by name.
    pub security_schemes: Map<String, Value>,
    pub error_media_type: &'static str,
    /// Starts the names of the dialect's error responses, to keep them apart from other dialects'.
    pub error_name_prefix: &'static str,
}

impl Default for DialectDescription {
    fn default() -> Self {
        let bearer = json!({"type": "http", "scheme": "bearer"});
        Self {
            security_schemes: Map::from_iter([("key".to_owned(), bearer)]),
            error_media_type: "application/problem+json",
            error_name_prefix: "",
        }
    }
}
