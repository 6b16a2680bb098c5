//! The routes that write documents. Each handler only says what its writes are.

use penstock_domain::{
    request_body::{self, InvalidBody},
    write::{Operation, Submitted},
};
use penstock_wire::DocumentId;

use super::{
    accepted::{JobAccepted, NativeWrite, WRITE_ERRORS},
    documents::QueryId,
};
use crate::{
    openapi::raw_schemas::{Batch, Deletions, DocumentWrite},
    prelude::*,
};

/// A body is JSON Lines if its `Content-Type` holds one of these.
const JSON_LINES_TYPES: [&str; 4] = ["ndjson", "jsonl", "json-lines", "jsonlines"];

pub(super) fn routes() -> Vec<Route> {
    let batch_example =
        || json!({"documents": [{"id": "oar-1", "name": "Ash paddle", "price": 74.5}]});
    let routes = [
        Route::new(Method::POST, "/v1/indexes/{index}/documents:batch", Ingest, upsert_many)
            .operation("upsertDocuments", "Store whole documents")
            .body::<Batch>(JsonOrLines, batch_example),
        Route::new(Method::POST, "/v1/indexes/{index}/documents:batchUpdate", Ingest, patch_many)
            .operation("patchDocuments", "Patch documents")
            .body::<Batch>(JsonOrLines, || json!({"documents": [{"id": "oar-1", "price": 69}]})),
        Route::new(Method::POST, "/v1/indexes/{index}/documents:batchDelete", Ingest, delete_many)
            .operation("deleteDocuments", "Delete documents")
            .body::<Deletions>(
                JsonOrLines,
                || json!({"ids": ["oar-2", {"id": "oar-3", "_version": 7}]}),
            ),
        Route::new(Method::PUT, "/v1/indexes/{index}/documents/{id}", Ingest, upsert)
            .operation("upsertDocument", "Store a whole document")
            .body::<DocumentWrite>(Required, || json!({"name": "Ash paddle", "price": 74.5})),
        Route::new(Method::PATCH, "/v1/indexes/{index}/documents/{id}", Ingest, patch)
            .operation("patchDocument", "Patch a document")
            .body::<DocumentWrite>(Required, || json!({"price": 69})),
        Route::new(Method::DELETE, "/v1/indexes/{index}/documents/{id}", Ingest, delete)
            .operation("deleteDocument", "Delete a document"),
        Route::new(Method::PATCH, "/v1/indexes/{index}/documents", Ingest, patch_by_query)
            .operation("patchDocumentByQuery", "Patch a document")
            .note(QueryId::NOTE)
            .body::<DocumentWrite>(Required, || json!({"price": 69})),
        Route::new(Method::DELETE, "/v1/indexes/{index}/documents", Ingest, delete_by_query)
            .operation("deleteDocumentByQuery", "Delete a document")
            .note(QueryId::NOTE),
    ];
    routes.map(|route| route.errors(WRITE_ERRORS)).into()
}

/// A document's id that may be invalid. That fails the write's receipt, as it would in a batch.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct UncheckedId(#[schemars(with = "DocumentId")] String);

impl UncheckedId {
    /// Returns the id, unless API Gateway may have changed another document's id into it.
    async fn unambiguous(&self, write: &NativeWrite) -> Result<&str> {
        let advice =
            "use `PATCH …/documents?id=…`, `DELETE …/documents?id=…` or `POST …/documents:batch`";
        write.request.refuse_ambiguous_id(&self.0, "", advice).await.map(|()| &*self.0)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PatchOptions {
    /// Apply a patch whose document is not stored to an empty one, instead of failing it.
    #[serde(default)]
    create_missing: bool,
}

/// The query of a delete, which is also the JSON of its write.
#[derive(serde::Serialize, Deserialize, JsonSchema)]
struct DeleteOptions {
    /// The source's version of this delete.
    #[serde(rename = "_version")]
    version: Option<i64>,
}

async fn upsert_many(write: NativeWrite) -> Result<JobAccepted> {
    accept_many(&write, Operation::Upsert).await
}

async fn patch_many(options: Query<PatchOptions>, write: NativeWrite) -> Result<JobAccepted> {
    let operation =
        if options.create_missing { Operation::PatchOrCreate } else { Operation::Patch };
    accept_many(&write, operation).await
}

async fn delete_many(write: NativeWrite) -> Result<JobAccepted> {
    accept_many(&write, Operation::Delete).await
}

async fn upsert(path: PathId<UncheckedId>, write: NativeWrite) -> Result<JobAccepted> {
    let id = path.id.unambiguous(&write).await?;
    accept_one(&write, Operation::Upsert, id, request_body::single(&write.request.body.0)?).await
}

async fn patch(path: PathId<UncheckedId>, write: NativeWrite) -> Result<JobAccepted> {
    let id = path.id.unambiguous(&write).await?;
    accept_one(&write, Operation::Patch, id, request_body::single(&write.request.body.0)?).await
}

async fn patch_by_query(query: QueryId, write: NativeWrite) -> Result<JobAccepted> {
    let patch = request_body::single(&write.request.body.0)?;
    accept_one(&write, Operation::Patch, query.id.as_str(), patch).await
}

async fn delete(
    path: PathId<UncheckedId>,
    options: Query<DeleteOptions>,
    write: NativeWrite,
) -> Result<JobAccepted> {
    let id = path.id.unambiguous(&write).await?;
    accept_one(&write, Operation::Delete, id, &json!(options.0).to_string()).await
}

async fn delete_by_query(
    query: QueryId,
    options: Query<DeleteOptions>,
    write: NativeWrite,
) -> Result<JobAccepted> {
    accept_one(&write, Operation::Delete, query.id.as_str(), &json!(options.0).to_string()).await
}

async fn accept_one(
    write: &NativeWrite,
    operation: Operation,
    id: &str,
    json: &str,
) -> Result<JobAccepted> {
    let submitted = match id.parse::<DocumentId>() {
        Ok(id) => Submitted::new(operation, Some(id), json),
        Err(_) => Submitted::new(operation, None, json!({"id": id}).to_string()),
    };
    Ok(write.respond(write.request.accept(operation, vec![submitted]).await?))
}

async fn accept_many(write: &NativeWrite, operation: Operation) -> Result<JobAccepted> {
    let (headers, body) = (&write.request.parts.headers, &write.request.body.0);
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_lowercase();
    let writes = if JSON_LINES_TYPES.iter().any(|name| content_type.contains(name)) {
        request_body::lines(body, operation)?
    } else {
        let split = if operation == Operation::Delete {
            request_body::ids
        } else {
            request_body::documents
        };
        let items = split(body).map_err(suggest_json_lines)?;
        items.into_iter().map(|json| Submitted::new(operation, None, json)).collect()
    };
    Ok(write.respond(write.request.accept(operation, writes).await?))
}

/// Adds advice to the error that JSON Lines cause when they are sent as JSON.
fn suggest_json_lines(error: InvalidBody) -> Problem {
    let unexpected_key = error.to_string().starts_with("unknown field");
    let mut problem = Problem::from(error);
    if unexpected_key {
        problem.detail += "; JSON Lines needs `Content-Type: application/x-ndjson`";
    }
    problem
}
