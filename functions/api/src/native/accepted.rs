//! The 202 that answers every request which makes a job.

use std::sync::Arc;

use aide::openapi::Operation;
use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::HeaderMap,
};
use penstock_store::ingest::JobRecord;
use penstock_wire::{Accepted, IMPORT_HEADER, Refusal, Status};

use super::links;
use crate::{ingest::accept::SyncParameter, openapi::parameters, prelude::*};

/// The errors that any route which writes documents may give.
pub(super) const WRITE_ERRORS: &[Refusal] =
    &[Refusal::QuotaExceeded, Refusal::SyncClosed, Refusal::BacklogFull];

/// A 202 with the job and its first receipts. `Location` is the job.
pub(super) type JobAccepted = JsonResponse<Accepted, 202>;

/// Answers a request whose job works through a whole index, and so has no receipts.
pub(super) fn job_started(base: &BaseUrl, job: JobRecord) -> JobAccepted {
    respond(base, AcceptedWrites::of(job))
}

pub(super) fn respond(base: &BaseUrl, accepted: AcceptedWrites) -> JobAccepted {
    let job = links::job(base, accepted.job);
    let page = links::receipts(base, accepted.receipts, usize::MAX);
    let headers = ([(header::LOCATION, job.links.this.clone())], accepted.quota_warning);
    JsonResponse::new(headers, Accepted { job, page })
}

/// A request that writes documents, with what it takes to answer it.
pub(super) struct NativeWrite {
    pub request: WriteRequest,
    base: BaseUrl,
}

impl NativeWrite {
    pub fn respond(&self, mut accepted: AcceptedWrites) -> JobAccepted {
        if prefers_minimal(&self.request.parts.headers) {
            accepted.receipts.retain(|receipt| receipt.status == Status::Failed);
        }
        respond(&self.base, accepted)
    }
}

impl FromRequest<Arc<Api>> for NativeWrite {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let base = BaseUrl::from_request_parts(&mut parts, api).await?;
        let request = WriteRequest::from_request(Request::from_parts(parts, body), api).await?;
        Ok(Self { request, base })
    }
}

impl OperationInput for NativeWrite {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let prefer = json!({
            "description": "`return=minimal` lists only the failed receipts.",
            "type": "string", "examples": ["return=minimal"],
        });
        let import = json!({
            "description": "An id of your choice. The requests that have it can be undone together.",
            "type": "string", "pattern": "^imp_[0-9a-f]{32}$",
        });
        IdempotencyKey::operation_input(context, operation);
        parameters::add_one(context, operation, ParamLocation::Header, IMPORT_HEADER, import);
        parameters::add_one(context, operation, ParamLocation::Header, "Prefer", prefer);
        Query::<SyncParameter>::operation_input(context, operation);
    }
}

fn prefers_minimal(headers: &HeaderMap) -> bool {
    let values = headers.get_all("prefer").iter().filter_map(|value| value.to_str().ok());
    let mut preferences = values.flat_map(|value| value.split([',', ';']));
    preferences.any(|preference| preference.trim().eq_ignore_ascii_case("return=minimal"))
}
