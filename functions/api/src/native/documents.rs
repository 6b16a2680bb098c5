//! Reading stored documents, from PostgreSQL.

use aide::{OperationInput, generate::GenContext, openapi::Operation};
use axum::{
    Extension, Json,
    extract::FromRequestParts,
    http::{Method, request::Parts},
};
use penstock_store::{Lookup, OpenIndex};
use penstock_wire::{DocumentId, DocumentState, Documents, Refusal};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;

use super::page::{PageQuery, encode_cursor};
use crate::{
    auth::permission::Permission::Ingest,
    http::{
        extract::{PathId, Query},
        problem::{Problem, Result},
    },
    routing::route::{Route, tagged},
    state::ApiState,
};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::GET, "/v1/indexes/{index}/documents/{id}", Ingest, get)
            .operation("getDocument", "Get a stored document")
            .errors(&[Refusal::DocumentNotFound]),
        Route::new(Method::GET, "/v1/indexes/{index}/documents:lookup", Ingest, get_by_query)
            .operation("lookUpDocument", "Get a stored document")
            .note(QueryId::NOTE)
            .errors(&[Refusal::DocumentNotFound]),
        Route::new(Method::GET, "/v1/indexes/{index}/documents", Ingest, list)
            .operation("listDocuments", "List stored documents by id"),
    ];
    tagged("Documents", routes)
}

async fn get(
    api: ApiState,
    index: Extension<OpenIndex>,
    PathId { id }: PathId<DocumentId>,
) -> Result<Json<DocumentState>> {
    get_by_query(api, index, QueryId { id }).await
}

async fn get_by_query(
    api: ApiState,
    index: Extension<OpenIndex>,
    QueryId { id }: QueryId,
) -> Result<Json<DocumentState>> {
    match api.store.document(index.id, &id).await? {
        Lookup::Found(state) => Ok(Json(state)),
        Lookup::Absent { deleted_by, errors } => {
            let problem = Problem::new(Refusal::DocumentNotFound, "no such document");
            Err(problem.with("jobId", deleted_by).with("errors", errors))
        }
    }
}

async fn list(
    api: ApiState,
    index: Extension<OpenIndex>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Documents>> {
    let after = query.cursor::<DocumentId>()?;
    let after = after.as_ref().map_or("", DocumentId::as_str);
    let (found, more) = api.store.documents(index.id, after, query.limit()?).await?;
    let next = found.last().filter(|_| more).map(|(id, _)| encode_cursor(id));
    Ok(Json(Documents { documents: found.into_iter().map(|(_, body)| body).collect(), next }))
}

/// The document that `?id=` names. A gateway leaves a query alone, so any id is safe there.
#[derive(Deserialize, JsonSchema)]
pub(super) struct QueryId {
    /// The document's id.
    pub id: DocumentId,
}

impl QueryId {
    pub const NOTE: &str =
        "For ids that a gateway would change in a path, such as `page?id=2` or `50%`.";
}

impl<S: Sync> FromRequestParts<S> for QueryId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        // The query's parser would replace invalid bytes, and so name another document.
        if percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8().is_err() {
            return Err(Problem::invalid("the query must be percent-encoded UTF-8"));
        }
        Query::parse(&parts.uri)
    }
}

impl OperationInput for QueryId {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Query::<Self>::operation_input(context, operation);
    }
}
