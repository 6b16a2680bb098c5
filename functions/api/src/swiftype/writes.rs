//! The routes that write documents. Each answers as soon as its writes are durable.

use penstock_domain::{
    request_body::{self, InvalidBody},
    write::Operation::{self, Create, Delete, Patch, Upsert},
};
use penstock_store::{catalog::DocumentType, ingest::ReceiptRecord};
use penstock_wire::{FailureCode, Status, WriteResult};
use serde_json::value::RawValue;

use super::{
    conventions::missing_parameter,
    convert, documents,
    path::{PathEnd, PathType, TrailingId},
    receipts,
};
use crate::prelude::*;

/// The body of any write. Each route requires one of its members.
#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    document: Option<&'a RawValue>,
    documents: Option<&'a RawValue>,
    fields: Option<&'a RawValue>,
}

pub(super) async fn create(doc_type: PathType, request: WriteRequest) -> Result<Response> {
    let body = request.body.0.clone();
    write_one(doc_type.0, request, Create, required(parse(&body)?.document, "document")?).await
}

pub(super) async fn upsert(doc_type: PathType, request: WriteRequest) -> Result<Response> {
    let body = request.body.0.clone();
    write_one(doc_type.0, request, Upsert, required(parse(&body)?.document, "document")?).await
}

pub(super) async fn update_fields(
    doc_type: PathType,
    end: PathEnd,
    request: WriteRequest,
) -> Result<Response> {
    let TrailingId(path) = end.0;
    let id = path.strip_suffix("/update_fields").ok_or(Problem::not_found("route"))?;
    request.refuse_ambiguous_id(id, "/update_fields", "use bulk_update").await?;
    let fields = required(parse(&request.body.0)?.fields, "fields")?;
    let patch = format!(r#"{{"external_id":{},"fields":{fields}}}"#, json!(id));
    write_one(doc_type.0, request, Patch, &patch).await
}

pub(super) async fn destroy(end: PathEnd, mut request: WriteRequest) -> Result<Response> {
    let TrailingId(id) = end.0;
    let suffix = if request.parts.uri.path().ends_with(".json") { ".json" } else { "" };
    request.refuse_ambiguous_id(&id, suffix, "use bulk_destroy").await?;
    let accepted = accept(&mut request, Delete, &[&json!(id).to_string()]).await?;
    accepted.receipts.iter().try_for_each(check_receipt)?;
    Ok((StatusCode::NO_CONTENT, accepted.quota_warning, ()).into_response())
}

pub(super) async fn bulk_create(request: WriteRequest) -> Result<Response> {
    write_many(request, Create, succeeded).await
}

pub(super) async fn bulk_upsert(request: WriteRequest) -> Result<Response> {
    write_many(request, Upsert, succeeded).await
}

pub(super) async fn bulk_update(request: WriteRequest) -> Result<Response> {
    write_many(request, Patch, succeeded).await
}

/// A bulk upsert that answers with each failure's message in place of `false`.
pub(super) async fn verbose(request: WriteRequest) -> Result<Response> {
    write_many(request, Upsert, |receipt| {
        check_receipt(receipt).map_or_else(|problem| json!(problem.detail), |()| json!(true))
    })
    .await
}

pub(super) async fn bulk_destroy(request: WriteRequest) -> Result<Response> {
    write_many(request, Delete, |receipt| json!(receipt.result == Some(WriteResult::Deleted))).await
}

pub(super) async fn bulk_async(base: BaseUrl, mut request: WriteRequest) -> Result<Response> {
    let accepted = accept_bulk(&mut request, Upsert).await?;
    let answer = receipts::render_accepted(&base, &accepted);
    Ok((StatusCode::ACCEPTED, accepted.quota_warning, Json(answer)).into_response())
}

/// Writes one document, and answers with it as it is stored, or with its error.
async fn write_one(
    mut doc_type: DocumentType,
    mut request: WriteRequest,
    operation: Operation,
    document: &str,
) -> Result<Response> {
    let accepted = accept(&mut request, operation, &[document]).await?;
    accepted.receipts.iter().try_for_each(check_receipt)?;
    let id = accepted.receipts.first().and_then(|receipt| receipt.document.as_ref());
    let id = id.ok_or(Problem::not_found("document"))?;
    // The write may have added fields.
    doc_type.index = request.index;
    // Another request may have deleted the document already. This one has succeeded all the same.
    let only_id = || documents::render(&doc_type, &json!({"id": id}), accepted.job.created_at);
    let stored = documents::read(&request.cx, &doc_type, id).await?;
    Ok((accepted.quota_warning, Json(stored.unwrap_or_else(only_id))).into_response())
}

/// Writes the body's documents, and answers with an array of the `outcome` of each.
async fn write_many(
    mut request: WriteRequest,
    operation: Operation,
    outcome: fn(&ReceiptRecord) -> Value,
) -> Result<Response> {
    let accepted = accept_bulk(&mut request, operation).await?;
    let outcomes: Value = accepted.receipts.iter().map(outcome).collect();
    Ok((accepted.quota_warning, Json(outcomes)).into_response())
}

async fn accept_bulk(request: &mut WriteRequest, operation: Operation) -> Result<AcceptedWrites> {
    let body = request.body.0.clone();
    let documents = required(parse(&body)?.documents, "documents")?;
    if !documents.starts_with('[') {
        return Err(Problem::invalid("documents must be an array"));
    }
    accept(request, operation, &request_body::items(documents)?).await
}

async fn accept(
    request: &mut WriteRequest,
    operation: Operation,
    documents: &[&str],
) -> Result<AcceptedWrites> {
    request
        .accept_adding_fields(operation, |schema| convert::to_writes(schema, operation, documents))
        .await
}

fn parse(body: &[u8]) -> Result<Body<'_>> {
    // Serde would also fill a struct from an array, by position.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::invalid("the body must be a JSON object"));
    }
    Ok(serde_json::from_slice(body).map_err(InvalidBody::from)?)
}

fn required<'a>(value: Option<&'a RawValue>, name: &str) -> Result<&'a str> {
    value.map(RawValue::get).ok_or_else(|| Problem::invalid(missing_parameter(name)))
}

fn succeeded(receipt: &ReceiptRecord) -> Value {
    json!(receipt.status != Status::Failed)
}

/// Turns a failed receipt into the error of a whole request.
fn check_receipt(receipt: &ReceiptRecord) -> Result<()> {
    match receipt.errors.first() {
        None => Ok(()),
        Some(error) if error.code == FailureCode::DocumentNotFound => {
            Err(Problem::not_found("document"))
        }
        Some(error) => Err(Problem::invalid(receipts::error_message(error))),
    }
}
