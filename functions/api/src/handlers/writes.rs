//! The routes that write documents. Each only says what its writes are.

use std::borrow::Cow;

use axum::{http::header, response::Response};
use penstock_domain::{
    batch::{self, InvalidBatch},
    write::{Operation, Submitted},
};
use penstock_store::Writes;
use penstock_wire::DocumentId;
use serde::Deserialize;
use serde_json::json;

use crate::{
    accept::WriteRequest,
    extract::{PathId, Query, QueryId},
    gateway::refuse_ambiguous_id,
    problem::{Problem, Result},
};

const JSON_LINES: [&str; 4] = ["ndjson", "jsonl", "json-lines", "jsonlines"];
/// The advice for a write whose path is ambiguous.
const SAFE_ROUTES: &str =
    "use `PATCH …/documents?id=…`, `DELETE …/documents?id=…` or `POST …/documents:batch`";

pub(crate) async fn batch(request: WriteRequest) -> Result<Response> {
    many(&request, "upsert", Operation::Upsert, batch::documents).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PatchOptions {
    #[serde(default)]
    create_missing: bool,
}

pub(crate) async fn batch_update(
    Query(PatchOptions { create_missing }): Query<PatchOptions>,
    request: WriteRequest,
) -> Result<Response> {
    let operation = if create_missing { Operation::PatchOrCreate } else { Operation::Patch };
    many(&request, "patch", operation, batch::documents).await
}

pub(crate) async fn batch_delete(request: WriteRequest) -> Result<Response> {
    many(&request, "delete", Operation::Delete, batch::ids).await
}

pub(crate) async fn put(PathId(id): PathId<String>, request: WriteRequest) -> Result<Response> {
    refuse_ambiguous_id(&request, &id, "", SAFE_ROUTES).await?;
    one(&request, "upsert", Operation::Upsert, &id, batch::single(&request.body.0)?).await
}

pub(crate) async fn patch(PathId(id): PathId<String>, request: WriteRequest) -> Result<Response> {
    refuse_ambiguous_id(&request, &id, "", SAFE_ROUTES).await?;
    patch_one(&request, &id).await
}

pub(crate) async fn patch_by_query(
    QueryId(id): QueryId,
    request: WriteRequest,
) -> Result<Response> {
    patch_one(&request, id.as_str()).await
}

#[derive(Deserialize)]
pub(crate) struct Version {
    #[serde(rename = "_version")]
    version: Option<i64>,
}

pub(crate) async fn delete(
    PathId(id): PathId<String>,
    Query(Version { version }): Query<Version>,
    request: WriteRequest,
) -> Result<Response> {
    refuse_ambiguous_id(&request, &id, "", SAFE_ROUTES).await?;
    delete_one(&request, &id, version).await
}

pub(crate) async fn delete_by_query(
    QueryId(id): QueryId,
    Query(Version { version }): Query<Version>,
    request: WriteRequest,
) -> Result<Response> {
    delete_one(&request, id.as_str(), version).await
}

async fn patch_one(request: &WriteRequest, id: &str) -> Result<Response> {
    one(request, "patch", Operation::Patch, id, batch::single(&request.body.0)?).await
}

async fn delete_one(request: &WriteRequest, id: &str, version: Option<i64>) -> Result<Response> {
    let json = json!({"_version": version}).to_string();
    one(request, "delete", Operation::Delete, id, &json).await
}

async fn many(
    request: &WriteRequest,
    kind: &'static str,
    operation: Operation,
    split: fn(&[u8]) -> Result<Vec<&str>, InvalidBatch>,
) -> Result<Response> {
    let content_type = request.parts.headers.get(header::CONTENT_TYPE);
    let content_type = content_type.and_then(|value| value.to_str().ok()).unwrap_or_default();
    let items = match JSON_LINES.iter().any(|name| content_type.to_lowercase().contains(name)) {
        true => batch::lines(&request.body.0)?,
        false => split(&request.body.0).map_err(suggest_json_lines)?,
    };
    let submit = |json| Submitted { operation, id: None, json: Cow::Borrowed(json) };
    request.accept(kind, Writes::Submitted(items.into_iter().map(submit).collect())).await
}

fn suggest_json_lines(error: InvalidBatch) -> Problem {
    let unexpected_key = error.to_string().starts_with("unknown field");
    let mut problem = Problem::from(error);
    if unexpected_key {
        problem.detail += "; JSON Lines needs `Content-Type: application/x-ndjson`";
    }
    problem
}

async fn one(
    request: &WriteRequest,
    kind: &'static str,
    operation: Operation,
    id: &str,
    json: &str,
) -> Result<Response> {
    let write = match id.parse::<DocumentId>() {
        Ok(id) => Submitted { operation, id: Some(id), json: Cow::Borrowed(json) },
        // An unusable id fails its receipt, as it would in a batch.
        Err(_) => Submitted { operation, id: None, json: json!({"id": id}).to_string().into() },
    };
    request.accept(kind, Writes::Submitted(vec![write])).await
}
