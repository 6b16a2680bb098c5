//! Receipts in Swiftype's form. They have exactly its keys, since its clients' tests compare them.

use penstock_domain::request_body::InvalidBody;
use penstock_store::ingest::ReceiptRecord;
use penstock_wire::{
    FailureCode, JobId, ReceiptId, Status, WriteError, clip, limits::REQUEST_DOCUMENTS,
};

use super::{
    conventions::{BASE_PATH, as_list, missing_parameter},
    documents,
    options::Options,
    path::{PathEnd, TrailingId},
};
use crate::{native::links::document_url, prelude::*};

/// More ids than this would make a link too long for API Gateway, so the job's id stands for them.
const MAX_IDS_IN_LINK: usize = 100;

/// Returns the body of the 202 that answers an asynchronous write.
pub(super) fn render_accepted(base: &BaseUrl, accepted: &AcceptedWrites) -> Value {
    let AcceptedWrites { job, receipts, .. } = accepted;
    let base = format!("{}{BASE_PATH}/document_receipts", base.0);
    let ids = match receipts.len() {
        1..=MAX_IDS_IN_LINK => receipts.iter().map(|receipt| receipt.id.to_string()).collect(),
        _ => vec![job.id.to_string()],
    };
    let render = |receipt: &ReceiptRecord| {
        json!({
            "id": receipt.id,
            "external_id": receipt.document,
            "link": format!("{base}/{}.json", receipt.id),
            "status": receipt.status,
            "errors": error_messages(receipt),
        })
    };
    json!({
        "document_receipts": receipts.iter().map(render).collect::<Value>(),
        "batch_link": format!("{base}.json?ids={}", ids.join("%2C")),
    })
}

pub(super) async fn get(cx: Context, base: BaseUrl, end: PathEnd) -> Result<Json<Value>> {
    let TrailingId(id) = end.0;
    let found = find_all(&cx, &[&id]).await?;
    Ok(Json(render_polled(&cx, &base, found).await?[0].take()))
}

pub(super) async fn get_many(
    cx: Context,
    base: BaseUrl,
    options: Options,
) -> Result<JsonResponse<Value>> {
    let ids = options.0.get("ids").ok_or_else(|| Problem::invalid(missing_parameter("ids")))?;
    let ids: Option<Vec<_>> = as_list(ids).iter().map(Value::as_str).collect();
    let ids = ids.ok_or(Problem::invalid("ids must be strings"))?;
    let ids = ids.iter().flat_map(|ids| ids.split(',')).map(str::trim).filter(|id| !id.is_empty());
    let ids: Vec<_> = ids.take(REQUEST_DOCUMENTS + 1).collect();
    if ids.len() > REQUEST_DOCUMENTS {
        return Err(InvalidBody::TooMany.into());
    }
    let job = ids.first().filter(|_| ids.len() == 1).and_then(|id| id.parse::<JobId>().ok());
    let found = match job {
        Some(job) => {
            let first =
                ReceiptId { job: cx.store.ingest.job(&cx.caller, job).await?.id, position: 0 };
            cx.store.ingest.receipts(&cx.caller, first, None, REQUEST_DOCUMENTS).await?
        }
        None => find_all(&cx, &ids).await?,
    };
    let answer = render_polled(&cx, &base, found).await?;
    JsonResponse::within_size_limit(answer.to_string(), "ask for fewer ids")
}

/// Finds every receipt, or fails. Clients wait until none is pending, so they would take a receipt
/// that was left out for done.
async fn find_all(cx: &Context, ids: &[&str]) -> Result<Vec<ReceiptRecord>> {
    let parsed: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let found = cx.store.ingest.find_receipts(&cx.caller, &parsed).await?;
    let is_found = |n: usize| found.get(n).is_some_and(|receipt| ids[n].parse() == Ok(receipt.id));
    match (0..ids.len()).find(|n| !is_found(*n)) {
        Some(n) => Err(Problem::not_found(&format!("receipt: {}", clip(ids[n], 60)))),
        None => Ok(found),
    }
}

/// Renders receipts for a client that polls them. A complete one links to its document.
async fn render_polled(
    cx: &Context,
    base: &BaseUrl,
    receipts: Vec<ReceiptRecord>,
) -> Result<Value> {
    let indexes = receipts.iter().map(|receipt| receipt.index).collect();
    let engines = cx.store.catalog.engines_of(cx.caller.organization, indexes).await?;
    let link = |receipt: ReceiptRecord| {
        let (index, id) = (receipt.index, receipt.document?);
        // An index that is in no engine has no path in this dialect.
        let Some(engine) = engines.get(&index) else { return Some(document_url(base, index, &id)) };
        let id = documents::internal_id(index, id.as_str());
        let path = format!("engines/{engine}/document_types/{index}/documents/{id}.json");
        Some(format!("{}{BASE_PATH}/{path}", base.0))
    };
    let render = |receipt: ReceiptRecord| {
        let mut rendered = json!({"id": receipt.id, "status": receipt.status});
        match receipt.status {
            Status::Pending => {}
            Status::Complete => rendered["link"] = link(receipt).into(),
            Status::Failed => rendered["errors"] = error_messages(&receipt),
        }
        rendered
    };
    Ok(receipts.into_iter().map(render).collect())
}

fn error_messages(receipt: &ReceiptRecord) -> Value {
    let message = |error: &WriteError| match error.message.starts_with(&missing_parameter("")) {
        true => error.message.clone(),
        false => error_message(error),
    };
    receipt.errors.iter().map(message).collect()
}

/// Words a write's error as Swiftype does.
pub(super) fn error_message(WriteError { code, field, message }: &WriteError) -> String {
    match field.as_ref().filter(|_| *code != FailureCode::InvalidId) {
        Some(field) => format!("Invalid field definition: {field}: {message}"),
        None => message.clone(),
    }
}
