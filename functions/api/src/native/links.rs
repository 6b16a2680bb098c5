//! Turns the store's jobs and receipts into the API's, which have absolute links.

use penstock_store::ingest::{JobRecord, ReceiptRecord};
use penstock_wire::{DocumentId, IndexId, Job, JobLinks, Receipt, ReceiptLinks, Receipts};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::page;
use crate::prelude::*;

pub(super) fn job(BaseUrl(base): &BaseUrl, job: JobRecord) -> Job {
    let this = format!("{base}/v1/jobs/{}", job.id);
    Job {
        dry_run: job.is_dry_run(),
        samples: job.samples().to_vec(),
        erased: job.erased(),
        key_id: job.key,
        import_id: job.import,
        job_id: job.id,
        index_id: job.index,
        kind: job.kind,
        status: job.status,
        counts: job.counts,
        results: job.results,
        progress: job.progress,
        error: job.error,
        idempotency_key: None,
        created_at: job.created_at,
        links: JobLinks { receipts: format!("{this}/receipts"), this },
    }
}

pub(super) fn receipt(base: &BaseUrl, receipt: ReceiptRecord) -> Receipt {
    Receipt {
        links: ReceiptLinks {
            this: format!("{}/v1/receipts/{}", base.0, receipt.id),
            document: receipt.document.as_ref().map(|id| document_url(base, receipt.index, id)),
        },
        id: receipt.id,
        document_id: receipt.document,
        status: receipt.status,
        result: receipt.result,
        errors: receipt.errors,
    }
}

/// Returns a page of up to `limit` receipts.
pub(super) fn receipts(base: &BaseUrl, records: Vec<ReceiptRecord>, limit: usize) -> Receipts {
    let page = page::take(records.into_iter().map(|record| receipt(base, record)), limit);
    Receipts { next: page.cursor(|receipt| receipt.id), receipts: page.items }
}

/// Gateways decode and normalize paths, so an id that they might change goes in the query.
pub(crate) fn document_url(BaseUrl(base): &BaseUrl, index: IndexId, id: &DocumentId) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if id.as_str().bytes().all(is_safe) {
        format!("{base}/v1/indexes/{index}/documents/{id}")
    } else {
        let id = utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC);
        format!("{base}/v1/indexes/{index}/documents:lookup?id={id}")
    }
}
