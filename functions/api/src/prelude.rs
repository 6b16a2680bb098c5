//! The names that a dialect's handlers are written with. Only dialects import this module.

pub(crate) use aide::{OperationInput, generate::GenContext, operation::ParamLocation};
pub(crate) use axum::{
    Extension, Json,
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, NoContent, Response},
};
pub(crate) use penstock_store::{
    catalog::IndexRecord,
    tenancy::{Binding, Caller},
};
pub(crate) use schemars::JsonSchema;
pub(crate) use serde::Deserialize;
pub(crate) use serde_json::{Value, json};

pub(crate) use crate::{
    auth::{context::Context, permission::Permission::*},
    http::{
        base_url::BaseUrl,
        body::Payload,
        extract::{PathId, Query, authorization},
        problem::{ErrorFormat, Problem, Result},
        response::{Created, JsonResponse},
    },
    ingest::{self, accept::AcceptedWrites, idempotency::IdempotencyKey, request::WriteRequest},
    openapi::raw_schemas,
    routing::{
        dialect::Dialect,
        route::{BodyKind::*, InputCheck, Route},
    },
    search::searcher::Searcher,
    state::{Api, ApiState},
};

/// The extractor for the index that a route's path names, which the guard has found.
pub(crate) type PathIndex = Extension<IndexRecord>;
