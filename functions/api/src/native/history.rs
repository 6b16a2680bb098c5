//! Reading a document's history, undoing jobs, restoring an index, and erasing documents.

use chrono::{DateTime, Datelike, Utc};
use penstock_domain::request_body::InvalidBody;
use penstock_store::ingest::{Lookup, NewJob};
use penstock_wire::{DocumentId, Erase, History, ImportId, JobId, Refusal, Restore, Undo, limits};

use super::{
    accepted::{JobAccepted, job_started},
    documents::QueryId,
    page::{self, PageQuery, encode_cursor},
};
use crate::{
    http::gateway::target::{HISTORY_SUFFIX, PathEncoding},
    prelude::*,
};

const UNDO_NOTE: &str = "What it created goes, and what it changed or deleted returns. A document that has \
    been changed since is left alone, and counted in `progress.skipped`.";

pub(super) fn routes() -> Vec<Route> {
    let undo_example = || json!({"dryRun": true});
    vec![
        Route::new(Method::GET, "/v1/indexes/{index}/documents/{id}/history", Ingest, get)
            .operation("getHistory", "List the changes to a document, newest first")
            .errors(&[Refusal::DocumentNotFound]),
        Route::new(Method::GET, "/v1/indexes/{index}/documents:history", Ingest, get_by_query)
            .operation("lookUpHistory", "List the changes to a document, newest first")
            .note(QueryId::NOTE)
            .errors(&[Refusal::DocumentNotFound]),
        Route::new(Method::POST, "/v1/jobs/{id}/undo", Ingest, undo_job)
            .operation("undoJob", "Undo a job. A sync's commit stands for the whole sync")
            .note(UNDO_NOTE)
            .body::<Undo>(Optional, undo_example)
            .errors(&[Refusal::NotUndoable, Refusal::HistoryExpired, Refusal::Conflict]),
        Route::new(Method::POST, "/v1/imports/{id}/undo", Ingest, undo_import)
            .operation("undoImport", "Undo all the jobs of an import")
            .note(UNDO_NOTE)
            .body::<Undo>(Optional, undo_example)
            .errors(&[Refusal::HistoryExpired, Refusal::Conflict]),
        Route::new(Method::POST, "/v1/indexes/{index}/restore", Admin, restore)
            .operation("restoreIndex", "Restore an index's documents to an earlier time")
            .body::<Restore>(Required, || json!({"to": "2026-05-01T09:30:00Z", "dryRun": true}))
            .errors(&[Refusal::HistoryExpired, Refusal::Conflict]),
        Route::new(Method::POST, "/v1/indexes/{index}/documents:erase", Admin, erase)
            .operation("eraseDocuments", "Remove every trace of some documents")
            .note("It cannot be undone. Writes to these ids fail until its job is complete.")
            .body::<Erase>(Required, || json!({"ids": ["customer-1041"]})),
    ]
}

async fn get(
    cx: Context,
    index: PathIndex,
    path: PathId<DocumentId>,
    query: Query<PageQuery>,
    encoding: Option<Extension<PathEncoding>>,
) -> Result<JsonResponse<History>> {
    // A gateway that decodes paths delivers this one for the document whose id is `{id}/history` too.
    if encoding.is_some_and(|Extension(encoding)| encoding != PathEncoding::AsSent)
        && let Ok(longer) = format!("{}{HISTORY_SUFFIX}", path.id).parse()
        && let Lookup::Found(document) = cx.store.ingest.document(index.id, &longer).await?
    {
        return Ok(JsonResponse::in_place_of_declared(document));
    }
    let Json(history) = get_by_query(cx, index, QueryId { id: path.id }, query).await?;
    Ok(JsonResponse::new((), history))
}

async fn get_by_query(
    cx: Context,
    index: PathIndex,
    QueryId { id }: QueryId,
    query: Query<PageQuery>,
) -> Result<Json<History>> {
    let (up_to, limit) = (query.cursor::<DateTime<Utc>>()?, query.limit()?);
    if up_to.is_some_and(|time| !(1970..10_000).contains(&time.year())) {
        return Err(Problem::invalid("cursor must be the `next` of an earlier page"));
    }
    let found = cx.store.history.changes(index.id, &id, up_to, limit).await?;
    let found = found.ok_or_else(|| Problem::new(Refusal::DocumentNotFound, "no such document"))?;
    let page = page::take(found.changes, limit);
    let next = page.next.map(|change| change.at).or(found.continues_at).as_ref().map(encode_cursor);
    Ok(Json(History { changes: page.items, next, history_from: found.history_from }))
}

async fn undo_job(
    cx: Context,
    base: BaseUrl,
    path: PathId<JobId>,
    key: IdempotencyKey,
    body: Payload,
) -> Result<JobAccepted> {
    let undone = cx.store.ingest.job(&cx.caller, path.id).await?;
    let (index, options) = (cx.find_index(&undone.index.to_string()).await?, body.parse()?);
    let job = NewJob::by(cx.caller.key.into(), &index, key.for_request(Some(index.id), &body.0)?);
    let start = cx.store.history.undo_job(&job, &undone, options);
    Ok(job_started(&base, ingest::indexes::start_job(&cx, start).await?))
}

async fn undo_import(
    cx: Context,
    base: BaseUrl,
    path: PathId<ImportId>,
    key: IdempotencyKey,
    body: Payload,
) -> Result<JobAccepted> {
    let index = cx.store.history.index_of_import(&cx.caller, path.id).await?;
    let (index, options) = (cx.find_index(&index.to_string()).await?, body.parse()?);
    let job = NewJob::by(cx.caller.key.into(), &index, key.for_request(Some(index.id), &body.0)?);
    let start = cx.store.history.undo_import(&job, path.id, options);
    Ok(job_started(&base, ingest::indexes::start_job(&cx, start).await?))
}

async fn restore(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let WriteRequest { cx, index, body, .. } = &request;
    let job = NewJob::by(cx.caller.key.into(), index, request.idempotency()?);
    let start = cx.store.history.restore(&job, body.parse()?);
    Ok(job_started(&base, ingest::indexes::start_job(cx, start).await?))
}

async fn erase(base: BaseUrl, request: WriteRequest) -> Result<JobAccepted> {
    let WriteRequest { cx, index, body, .. } = &request;
    let Erase { ids } = body.parse()?;
    match ids.len() {
        0 => return Err(Problem::invalid("give at least one of `ids`")),
        count if count > limits::REQUEST_DOCUMENTS => return Err(InvalidBody::TooMany.into()),
        _ => {}
    }
    let job = NewJob::by(cx.caller.key.into(), index, request.idempotency()?);
    Ok(job_started(
        &base,
        ingest::indexes::start_job(cx, cx.store.erasure.start(&job, &ids)).await?,
    ))
}
