//! Receipts. Each form has exactly the keys that Swiftype's own had, which its clients' tests compare.

use axum::{Extension, Json, response::Response};
use penstock_domain::batch::InvalidBatch;
use penstock_store::{Caller, ReceiptRecord};
use penstock_wire::{
    FailureCode, JobId, ReceiptId, Status, WriteError, clip, limits::REQUEST_DOCUMENTS,
};
use serde_json::{Value, json};

use super::{
    BASE, documents, missing,
    options::{Options, list},
    place::Last,
};
use crate::{
    Api, Shared,
    accept::Stored,
    links::Links,
    page::whole,
    problem::{Problem, Result},
};

/// More ids than this would make a link too long for API Gateway, so the job's id stands for them.
const IDS_IN_A_LINK: usize = 100;

/// The body of a 202.
pub(super) fn accepted(links: &Links, Stored { job, receipts, .. }: &Stored) -> Value {
    let base = format!("{}{BASE}/document_receipts", links.base);
    let ids = match receipts.len() {
        1..=IDS_IN_A_LINK => receipts.iter().map(|receipt| receipt.id.to_string()).collect(),
        _ => vec![job.id.to_string()],
    };
    let show = |receipt: &ReceiptRecord| {
        json!({
            "id": receipt.id,
            "external_id": receipt.document,
            "link": format!("{base}/{}.json", receipt.id),
            "status": receipt.status,
            "errors": errors(receipt),
        })
    };
    json!({
        "document_receipts": receipts.iter().map(show).collect::<Value>(),
        "batch_link": format!("{base}.json?ids={}", ids.join("%2C")),
    })
}

pub(super) async fn one(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    Extension(Last(id)): Extension<Last>,
) -> Result<Json<Value>> {
    let found = find(&api, &caller, &[&id]).await?;
    Ok(Json(polled(&api, &caller, &links, found).await?[0].take()))
}

pub(super) async fn many(
    api: Shared,
    caller: Extension<Caller>,
    links: Links,
    options: Options,
) -> Result<Response> {
    let ids = options.0.get("ids").ok_or_else(|| Problem::invalid(missing("ids")))?;
    let ids: Option<Vec<_>> = list(ids).iter().map(Value::as_str).collect();
    let ids = ids.ok_or(Problem::invalid("ids must be strings"))?;
    let ids = ids.iter().flat_map(|ids| ids.split(',')).map(str::trim).filter(|id| !id.is_empty());
    let ids: Vec<_> = ids.take(REQUEST_DOCUMENTS + 1).collect();
    if ids.len() > REQUEST_DOCUMENTS {
        return Err(InvalidBatch::TooMany.into());
    }
    let job = ids.first().filter(|_| ids.len() == 1).and_then(|id| id.parse::<JobId>().ok());
    let found = match job {
        Some(job) => {
            let first = ReceiptId { job: api.store.job(&caller, job).await?.id, position: 0 };
            api.store.receipts(&caller, first, None, REQUEST_DOCUMENTS).await?
        }
        None => find(&api, &caller, &ids).await?,
    };
    whole(&polled(&api, &caller, &links, found).await?, "ask for fewer ids")
}

/// Clients wait until no receipt is pending, so leaving one out would pass it off as done.
async fn find(api: &Api, caller: &Caller, ids: &[&str]) -> Result<Vec<ReceiptRecord>> {
    let parsed: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let found = api.store.find_receipts(caller, &parsed).await?;
    let is_found = |n: usize| found.get(n).is_some_and(|receipt| ids[n].parse() == Ok(receipt.id));
    match (0..ids.len()).find(|n| !is_found(*n)) {
        Some(n) => Err(Problem::not_found(&format!("receipt: {}", clip(ids[n], 60)))),
        None => Ok(found),
    }
}

async fn polled(
    api: &Api,
    caller: &Caller,
    links: &Links,
    receipts: Vec<ReceiptRecord>,
) -> Result<Value> {
    let engines = api.store.engines_of(caller.organization, &receipts).await?;
    let link = |receipt: ReceiptRecord| match (engines.get(&receipt.index), &receipt.document) {
        (Some(engine), Some(id)) => {
            let (base, kind) = (&links.base, receipt.index);
            let id = documents::internal_id(kind, id.as_str());
            Some(format!("{base}{BASE}/engines/{engine}/document_types/{kind}/documents/{id}.json"))
        }
        _ => links.receipt(receipt).links.document,
    };
    let show = |receipt: ReceiptRecord| {
        let mut shown = json!({"id": receipt.id, "status": receipt.status});
        match receipt.status {
            Status::Pending => {}
            Status::Complete => shown["link"] = link(receipt).into(),
            Status::Failed => shown["errors"] = errors(&receipt),
        }
        shown
    };
    Ok(receipts.into_iter().map(show).collect())
}

fn errors(receipt: &ReceiptRecord) -> Value {
    let word = |error: &WriteError| match error.message.starts_with(&missing("")) {
        true => error.message.clone(),
        false => explain(error),
    };
    receipt.errors.iter().map(word).collect()
}

pub(super) fn explain(WriteError { code, field, message }: &WriteError) -> String {
    match field.as_ref().filter(|_| *code != FailureCode::InvalidId) {
        Some(field) => format!("Invalid field definition: {field}: {message}"),
        None => message.clone(),
    }
}
