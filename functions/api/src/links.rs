//! Jobs and receipts as callers see them, with absolute links.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts, uri::Authority},
};
use penstock_store::{JobRecord, ReceiptRecord};
use penstock_wire::{DocumentId, IndexId, Job, JobLinks, Receipt, ReceiptLinks, Receipts};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    Api, page,
    problem::{Problem, Result},
};

pub(crate) struct Links {
    /// With no slash at the end.
    pub base: String,
}

impl FromRequestParts<Arc<Api>> for Links {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        if let Some(url) = &api.settings.public_url {
            return Ok(Self { base: url.as_str().trim_end_matches('/').to_owned() });
        }
        let host = parts.headers.get(header::HOST);
        let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.or(parts.uri.authority().cloned()).filter(|host| host.as_str().len() < 300);
        let host = host.ok_or_else(|| Problem::invalid("the request has no valid Host header"))?;
        let secure = match parts.headers.get("x-forwarded-proto") {
            Some(protocol) => protocol.as_bytes().starts_with(b"https"),
            None => parts.uri.scheme_str() == Some("https"),
        };
        Ok(Self { base: format!("{}://{host}", if secure { "https" } else { "http" }) })
    }
}

impl Links {
    pub fn job(&self, job: JobRecord) -> Job {
        let this = format!("{}/v1/jobs/{}", self.base, job.id);
        Job {
            job_id: job.id,
            index_id: job.index,
            kind: job.kind,
            status: job.status,
            counts: job.counts,
            results: job.results,
            progress: job.progress,
            error: job.error,
            created_at: job.created_at,
            links: JobLinks { receipts: format!("{this}/receipts"), this },
        }
    }

    pub fn receipt(&self, receipt: ReceiptRecord) -> Receipt {
        Receipt {
            links: ReceiptLinks {
                this: format!("{}/v1/receipts/{}", self.base, receipt.id),
                document: receipt.document.as_ref().map(|id| self.document(receipt.index, id)),
            },
            id: receipt.id,
            document_id: receipt.document,
            status: receipt.status,
            result: receipt.result,
            errors: receipt.errors,
        }
    }

    pub fn receipts(&self, records: Vec<ReceiptRecord>, limit: usize) -> Receipts {
        let (receipts, next) =
            page::with_cursor(records.into_iter().map(|r| self.receipt(r)), limit, |receipt| {
                receipt.id
            });
        Receipts { receipts, next }
    }

    /// Gateways decode and tidy paths, so any id that they might change goes in the query.
    fn document(&self, index: IndexId, id: &DocumentId) -> String {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        if id.as_str().bytes().all(plain) {
            format!("{}/v1/indexes/{index}/documents/{id}", self.base)
        } else {
            let id = utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC);
            format!("{}/v1/indexes/{index}/documents:lookup?id={id}", self.base)
        }
    }
}
