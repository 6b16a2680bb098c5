//! Reading documents, from PostgreSQL.

use axum::{Extension, Json};
use penstock_store::{Lookup, OpenIndex};
use penstock_wire::{DocumentId, DocumentState, Documents, Refusal};

use crate::{
    Shared,
    extract::{PathId, Query, QueryId},
    page::{self, Page},
    problem::{Problem, Result},
};

pub(crate) async fn get(
    api: Shared,
    index: Extension<OpenIndex>,
    PathId(id): PathId<DocumentId>,
) -> Result<Json<DocumentState>> {
    lookup(api, index, QueryId(id)).await
}

pub(crate) async fn lookup(
    api: Shared,
    index: Extension<OpenIndex>,
    QueryId(id): QueryId,
) -> Result<Json<DocumentState>> {
    match api.store.document(index.id, &id).await? {
        Lookup::Found(state) => Ok(Json(state)),
        Lookup::Absent { deleted_by, errors } => {
            let problem = Problem::new(Refusal::DocumentNotFound, "no such document");
            Err(problem.with("jobId", deleted_by).with("errors", errors))
        }
    }
}

pub(crate) async fn list(
    api: Shared,
    index: Extension<OpenIndex>,
    Query(page): Query<Page>,
) -> Result<Json<Documents>> {
    let after = page.cursor::<DocumentId>()?;
    let after = after.as_ref().map_or("", DocumentId::as_str);
    let (found, more) = api.store.documents(index.id, after, page.limit()?).await?;
    let next = found.last().filter(|_| more).map(|(id, _)| page::cursor(id));
    Ok(Json(Documents { documents: found.into_iter().map(|(_, body)| body).collect(), next }))
}
