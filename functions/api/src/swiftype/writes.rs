//! The routes that write documents. Each answers as soon as its writes are durable.

use axum::{
    Extension, Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use penstock_domain::{
    batch::{self, InvalidBatch},
    write::Operation::{self, Create, Delete, Patch, Upsert},
};
use penstock_store::{DocumentType, Error, ReceiptRecord};
use penstock_wire::{FailureCode, Status, WriteResult};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{convert::convert, documents, missing, place::Last, receipts};
use crate::{
    accept::{Stored, WriteRequest},
    auth,
    gateway::refuse_ambiguous_id,
    problem::{Problem, Result},
};

type Kind = Extension<DocumentType>;

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    document: Option<&'a RawValue>,
    documents: Option<&'a RawValue>,
    fields: Option<&'a RawValue>,
}

pub(super) async fn create(kind: Kind, request: WriteRequest) -> Result<Response> {
    let body = request.body.0.clone();
    one(kind.0, request, Create, required(parse(&body)?.document, "document")?).await
}

pub(super) async fn create_or_update(kind: Kind, request: WriteRequest) -> Result<Response> {
    let body = request.body.0.clone();
    one(kind.0, request, Upsert, required(parse(&body)?.document, "document")?).await
}

pub(super) async fn update_fields(
    kind: Kind,
    Extension(Last(path)): Extension<Last>,
    request: WriteRequest,
) -> Result<Response> {
    let id = path.strip_suffix("/update_fields").ok_or(Problem::not_found("route"))?;
    refuse_ambiguous_id(&request, id, "/update_fields", "use bulk_update").await?;
    let fields = required(parse(&request.body.0)?.fields, "fields")?;
    let patch = format!(r#"{{"external_id":{},"fields":{fields}}}"#, json!(id));
    one(kind.0, request, Patch, &patch).await
}

pub(super) async fn destroy(
    Extension(Last(id)): Extension<Last>,
    mut request: WriteRequest,
) -> Result<Response> {
    let suffix = if request.parts.uri.path().ends_with(".json") { ".json" } else { "" };
    refuse_ambiguous_id(&request, &id, suffix, "use bulk_destroy").await?;
    let stored = write(&mut request, Delete, &[&json!(id).to_string()]).await?;
    stored.receipts.iter().try_for_each(succeeded)?;
    Ok((StatusCode::NO_CONTENT, stored.headers, ()).into_response())
}

pub(super) async fn bulk_create(request: WriteRequest) -> Result<Response> {
    each(request, Create, |receipt| json!(receipt.status != Status::Failed)).await
}

pub(super) async fn bulk_upsert(request: WriteRequest) -> Result<Response> {
    each(request, Upsert, |receipt| json!(receipt.status != Status::Failed)).await
}

pub(super) async fn bulk_update(request: WriteRequest) -> Result<Response> {
    each(request, Patch, |receipt| json!(receipt.status != Status::Failed)).await
}

pub(super) async fn bulk_verbose(request: WriteRequest) -> Result<Response> {
    each(request, Upsert, |receipt| {
        succeeded(receipt).map_or_else(|p| json!(p.detail), |()| json!(true))
    })
    .await
}

pub(super) async fn bulk_destroy(request: WriteRequest) -> Result<Response> {
    each(request, Delete, |receipt| json!(receipt.result == Some(WriteResult::Deleted))).await
}

pub(super) async fn bulk_async(mut request: WriteRequest) -> Result<Response> {
    let stored = many(&mut request, Upsert).await?;
    let answer = receipts::accepted(&request.links, &stored);
    Ok((StatusCode::ACCEPTED, stored.headers, Json(answer)).into_response())
}

async fn one(
    mut kind: DocumentType,
    mut request: WriteRequest,
    operation: Operation,
    document: &str,
) -> Result<Response> {
    let stored = write(&mut request, operation, &[document]).await?;
    stored.receipts.iter().try_for_each(succeeded)?;
    let id = stored.receipts.first().and_then(|receipt| receipt.document.as_ref());
    let id = id.ok_or(Problem::not_found("document"))?;
    kind.index = request.index;
    // Another request may have deleted it already. This one has succeeded all the same.
    let bare = || documents::show(&kind, &json!({"id": id}), stored.job.created_at);
    let document = documents::read(&request.api, &kind, id).await?.unwrap_or_else(bare);
    Ok((stored.headers, Json(document)).into_response())
}

async fn each(
    mut request: WriteRequest,
    operation: Operation,
    outcome: fn(&ReceiptRecord) -> Value,
) -> Result<Response> {
    let Stored { receipts, headers, .. } = many(&mut request, operation).await?;
    Ok((headers, Json(receipts.iter().map(outcome).collect::<Value>())).into_response())
}

async fn many(request: &mut WriteRequest, operation: Operation) -> Result<Stored> {
    let body = request.body.0.clone();
    let documents = required(parse(&body)?.documents, "documents")?;
    if !documents.starts_with('[') {
        return Err(Problem::invalid("documents must be an array"));
    }
    write(request, operation, &batch::items(documents)?).await
}

/// Adds the fields that the documents introduce, then stores them. A request that loses a race for
/// a field starts over with the winner's, so that only the documents which disagree fail.
async fn write(
    request: &mut WriteRequest,
    operation: Operation,
    documents: &[&str],
) -> Result<Stored> {
    let kind = match operation {
        Patch => "patch",
        Delete => "delete",
        _ => "upsert",
    };
    loop {
        let (writes, new) = convert(&request.index.live.schema, operation, documents);
        if new.is_empty() {
            return request.store(kind, writes).await;
        }
        let added = request.api.store.add_fields(&request.index, &new).await;
        let now = auth::open(&request.api, &request.caller, &request.index.id.to_string()).await?;
        let overtaken = now.live.schema != request.index.live.schema;
        request.index = now;
        match added {
            Ok(()) => {
                let stored = request.store(kind, writes).await;
                // The fields need the worker even if no write does.
                if !stored.as_ref().is_ok_and(|stored| stored.job.counts.pending > 0) {
                    request.api.wake.wake().await;
                }
                return stored;
            }
            Err(Error::NeedsReindex(_) | Error::Invalid(_)) if overtaken => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn parse(body: &[u8]) -> Result<Body<'_>> {
    // Serde would also fill a struct from an array, by position.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::invalid("the body must be a JSON object"));
    }
    Ok(serde_json::from_slice(body).map_err(InvalidBatch::from)?)
}

fn required<'a>(value: Option<&'a RawValue>, name: &str) -> Result<&'a str> {
    value.map(RawValue::get).ok_or_else(|| Problem::invalid(missing(name)))
}

fn succeeded(receipt: &ReceiptRecord) -> Result<()> {
    match receipt.errors.first() {
        None => Ok(()),
        Some(error) if error.code == FailureCode::DocumentNotFound => {
            Err(Problem::not_found("document"))
        }
        Some(error) => Err(Problem::invalid(receipts::explain(error))),
    }
}
