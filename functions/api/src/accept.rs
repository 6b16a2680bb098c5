//! What every write request goes through: one transaction, a wake-up, and a 202.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use penstock_store::{
    Acceptance, Caller, Idempotency, JobRecord, NewJob, OpenIndex, ReceiptRecord, Writes,
};
use penstock_wire::{Accepted, JobId, ReceiptId, Refusal, Status, SyncId};
use serde::Deserialize;

use crate::{
    Api,
    body::Payload,
    extract::Query,
    idempotency,
    links::Links,
    problem::{Problem, Result},
};

pub(crate) struct WriteRequest {
    pub api: Arc<Api>,
    pub caller: Caller,
    pub index: OpenIndex,
    pub links: Links,
    pub parts: Parts,
    pub body: Payload,
}

impl FromRequest<Arc<Api>> for WriteRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let links = Links::from_request_parts(&mut parts, api).await?;
        let (caller, index) = (parts.extensions.remove().zip(parts.extensions.remove()))
            .ok_or(Problem::new(Refusal::Internal, "a write route names no index"))?;
        let body = Payload::from_request(Request::from_parts(parts.clone(), body), api).await?;
        Ok(Self { api: api.clone(), caller, index, links, parts, body })
    }
}

/// A request that is durable.
pub(crate) struct Stored {
    pub job: JobRecord,
    pub receipts: Vec<ReceiptRecord>,
    /// For the response: a warning when the quota is nearly spent.
    pub headers: Option<[(&'static str, String); 1]>,
}

impl WriteRequest {
    pub async fn accept(&self, kind: &'static str, writes: Writes<'_>) -> Result<Response> {
        let Stored { job, mut receipts, headers } = self.store(kind, writes).await?;
        if self.prefers_minimal() {
            receipts.retain(|receipt| receipt.status == Status::Failed);
        }
        Ok((headers, self.answer(job, receipts)).into_response())
    }

    /// The answer for a job that works through the whole index.
    pub async fn started(&self, job: JobId) -> Result<Response> {
        tracing::Span::current().record("job_id", job.to_string());
        self.api.wake.wake().await;
        Ok(self.answer(self.api.store.job(&self.caller, job).await?, Vec::new()))
    }

    fn answer(&self, job: JobRecord, receipts: Vec<ReceiptRecord>) -> Response {
        let (job, page) = (self.links.job(job), self.links.receipts(receipts, usize::MAX));
        let location = [(header::LOCATION, job.links.this.clone())];
        (StatusCode::ACCEPTED, location, Json(Accepted { job, page })).into_response()
    }

    /// Makes the writes durable, or finds the job of the request that this one repeats.
    pub async fn store(&self, kind: &'static str, writes: Writes<'_>) -> Result<Stored> {
        let Self { api, caller, index, .. } = self;
        let backlog_cap = api.settings.backlog_cap;
        let (idempotency, sync) = (self.idempotency()?, self.sync()?);
        let job = NewJob { index, kind, idempotency, backlog_cap, sync };
        let stored = match api.store.accept(&job, writes).await? {
            Acceptance::New { job, receipts, quota_warning } => {
                api.metrics.accepted.add((job.counts.total - job.counts.failed) as usize);
                api.metrics.failed.add(job.counts.failed as usize);
                let headers = quota_warning.map(|warning| [("penstock-quota-warning", warning)]);
                Stored { job, receipts, headers }
            }
            Acceptance::Repeated(job) => {
                let first = ReceiptId { job, position: 0 };
                let receipts = api.store.receipts(caller, first, None, i32::MAX as usize).await?;
                Stored { job: api.store.job(caller, job).await?, receipts, headers: None }
            }
        };
        tracing::Span::current().record("job_id", stored.job.id.to_string());
        if stored.job.counts.pending > 0 {
            api.wake.wake().await;
        }
        Ok(stored)
    }

    fn sync(&self) -> Result<Option<SyncId>> {
        #[derive(Deserialize)]
        struct InSync {
            sync: Option<String>,
        }
        let Query(InSync { sync }) = Query::of(&self.parts.uri)?;
        sync.map(|id| id.parse().map_err(|_| Problem::not_found("sync"))).transpose()
    }

    pub fn idempotency(&self) -> Result<Option<Idempotency<'_>>> {
        idempotency::of_request(&self.parts, Some(self.index.id), &self.body.0)
    }

    fn prefers_minimal(&self) -> bool {
        let values = self.parts.headers.get_all("prefer").iter().filter_map(|v| v.to_str().ok());
        let mut preferences = values.flat_map(|value| value.split([',', ';']));
        preferences.any(|preference| preference.trim().eq_ignore_ascii_case("return=minimal"))
    }
}
