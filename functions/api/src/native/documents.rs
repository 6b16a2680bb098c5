//! Reading stored documents, from PostgreSQL.

use aide::openapi::Operation;
use axum::extract::FromRequestParts;
use penstock_store::ingest::Lookup;
use penstock_wire::{DocumentId, DocumentState, Documents, Refusal};
use percent_encoding::percent_decode_str;

use super::page::{PageQuery, encode_cursor};
use crate::prelude::*;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/v1/indexes/{index}/documents/{id}", Ingest, get)
            .operation("getDocument", "Get a stored document")
            .errors(&[Refusal::DocumentNotFound]),
        Route::new(Method::GET, "/v1/indexes/{index}/documents:lookup", Ingest, get_by_query)
            .operation("lookUpDocument", "Get a stored document")
            .note(QueryId::NOTE)
            .errors(&[Refusal::DocumentNotFound]),
        Route::new(Method::GET, "/v1/indexes/{index}/documents", Ingest, list)
            .operation("listDocuments", "List stored documents by id"),
    ]
}

async fn get(
    cx: Context,
    index: PathIndex,
    path: PathId<DocumentId>,
) -> Result<Json<DocumentState>> {
    get_by_query(cx, index, QueryId { id: path.id }).await
}

async fn get_by_query(
    cx: Context,
    index: PathIndex,
    query: QueryId,
) -> Result<Json<DocumentState>> {
    match cx.store.ingest.document(index.id, &query.id).await? {
        Lookup::Found(state) => Ok(Json(state)),
        Lookup::Absent { deleted_by, errors } => {
            let problem = Problem::new(Refusal::DocumentNotFound, "no such document");
            Err(problem.with("jobId", deleted_by).with("errors", errors))
        }
    }
}

async fn list(cx: Context, index: PathIndex, query: Query<PageQuery>) -> Result<Json<Documents>> {
    let after = query.cursor::<DocumentId>()?;
    let after = after.as_ref().map_or("", DocumentId::as_str);
    let page = cx.store.ingest.documents(index.id, after, query.limit()?).await?;
    let next = page.next_after.as_ref().map(encode_cursor);
    Ok(Json(Documents { documents: page.documents, next }))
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
