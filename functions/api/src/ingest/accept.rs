//! Accepts writes to documents: one transaction for a request, then the metrics and a wake-up.

use std::collections::HashMap;

use penstock_domain::{
    schema::Schema,
    write::{Operation, Submitted},
};
use penstock_store::{
    Error,
    ingest::{Acceptance, JobRecord, NewJob, ReceiptRecord, WriteJob, Writes},
};
use penstock_wire::{Field, ReceiptId, SyncId, WriteError, limits};
use schemars::JsonSchema;
use serde::Deserialize;

use super::request::WriteRequest;
use crate::{
    auth::context::Context,
    http::{
        extract::Query,
        problem::{Problem, Result},
    },
};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct SyncParameter {
    /// The open full sync of which this is a page.
    #[schemars(with = "Option<SyncId>")]
    sync: Option<String>,
}

/// The writes of a dialect whose documents can add fields to their index.
pub(crate) struct TranslatedWrites<'a> {
    pub writes: Vec<Submitted<'a>>,
    /// Why some writes could not be translated, by position. Each fails its own receipt.
    pub errors: HashMap<usize, WriteError>,
    /// The fields that the index needs before it can take the writes.
    pub new_fields: Vec<Field>,
}

/// A request that is durable, with a receipt for each of its writes.
pub(crate) struct AcceptedWrites {
    pub job: JobRecord,
    pub receipts: Vec<ReceiptRecord>,
    /// The header to add to the response if the quota is nearly spent.
    pub quota_warning: QuotaWarning,
    /// The documents of the writes that asked for them, by position. A retry gets none.
    pub returned: HashMap<usize, String>,
}

pub(crate) type QuotaWarning = Option<[(&'static str, String); 1]>;

pub(super) fn quota_warning(text: Option<String>) -> QuotaWarning {
    text.map(|text| [("penstock-quota-warning", text)])
}

impl AcceptedWrites {
    /// A job with none of its receipts.
    pub fn of(job: JobRecord) -> Self {
        Self { job, receipts: Vec::new(), quota_warning: None, returned: HashMap::new() }
    }
}

impl WriteRequest {
    /// Makes the writes durable. A retry with the same `Idempotency-Key` gets the first one's job.
    pub async fn accept(
        &self,
        operation: Operation,
        writes: Vec<Submitted<'_>>,
    ) -> Result<AcceptedWrites> {
        self.store(job_kind(operation), Writes::Submitted(writes)).await
    }

    /// Like [`Self::accept`], with an error for each position that could not even be read.
    pub async fn accept_screened(
        &self,
        operation: Operation,
        writes: Vec<Submitted<'_>>,
        errors: HashMap<usize, WriteError>,
    ) -> Result<AcceptedWrites> {
        self.store(job_kind(operation), Writes::Screened(writes, errors)).await
    }

    /// Accepts failed writes again: those with these receipt or document ids, or else the oldest.
    pub async fn accept_replay(&self, ids: Option<Vec<String>>) -> Result<AcceptedWrites> {
        self.store("replay", Writes::Replay(ids)).await
    }

    /// Adds the fields that the writes need, and then accepts them.
    ///
    /// If another request adds a conflicting field first, `translate` runs again with the new
    /// schema, so that only the documents which disagree with it fail.
    pub async fn accept_adding_fields<'a>(
        &mut self,
        operation: Operation,
        translate: impl Fn(&Schema) -> TranslatedWrites<'a>,
    ) -> Result<AcceptedWrites> {
        let api = &self.cx.api;
        loop {
            let TranslatedWrites { writes, errors, new_fields } =
                translate(&self.index.live.schema);
            let writes = Writes::Screened(writes, errors);
            if new_fields.is_empty() {
                return self.store(job_kind(operation), writes).await;
            }
            let added = self.cx.store.catalog.add_fields(&self.index, &new_fields).await;
            let current = self.cx.find_index(&self.index.id.to_string()).await?;
            let schema_changed = current.live.schema != self.index.live.schema;
            self.index = current;
            match added {
                Err(Error::NeedsReindex(_) | Error::Invalid(_)) if schema_changed => continue,
                added => added?,
            }
            let accepted = self.store(job_kind(operation), writes).await;
            // The new fields need the worker even if no write does.
            if !accepted.as_ref().is_ok_and(|accepted| accepted.job.counts.pending > 0) {
                api.wake.wake().await;
            }
            return accepted;
        }
    }

    /// The job that this request is about to make.
    pub(super) fn write_job(&self, kind: &'static str) -> Result<WriteJob<'_>> {
        let Self { cx: Context { api, caller, awaited_by, .. }, index, .. } = self;
        let idempotency = self.idempotency()?;
        let SyncParameter { sync } = Query::parse(&self.parts.uri)?;
        let sync = sync.map(|id| id.parse().map_err(|_| Problem::not_found("sync"))).transpose()?;
        Ok(WriteJob {
            job: NewJob { index, idempotency, sync, author: Some(self.author()?) },
            kind,
            arrived_at: caller.checked_at,
            backlog_cap: api.settings.backlog_cap,
            awaited_by: *awaited_by,
        })
    }

    async fn store(&self, kind: &'static str, writes: Writes<'_>) -> Result<AcceptedWrites> {
        let (Context { api, store, caller, .. }, request) = (&self.cx, self.write_job(kind)?);
        if may_read_much(&writes) {
            self.cx.ticket.admit_bulk_write().await?;
        }
        let (accepted, needs_wake_up) = match store.ingest.accept(&request, writes).await? {
            Acceptance::New { job, receipts, charged, returned } => {
                api.metrics.accepted.add((job.counts.total - job.counts.failed) as usize);
                api.metrics.failed.add(job.counts.failed as usize);
                let quota_warning = quota_warning(charged.quota_warning);
                (AcceptedWrites { job, receipts, quota_warning, returned }, charged.needs_wake_up)
            }
            Acceptance::Repeated(job) => {
                let first = ReceiptId { job, position: 0 };
                let receipts =
                    store.ingest.receipts(caller, first, None, i32::MAX as usize).await?;
                let job = store.ingest.job(caller, job).await?;
                let is_pending = job.counts.pending > 0;
                (AcceptedWrites { receipts, ..AcceptedWrites::of(job) }, is_pending)
            }
        };
        tracing::Span::current().record("job_id", accepted.job.id.to_string());
        if needs_wake_up {
            api.wake.wake().await;
        }
        Ok(accepted)
    }
}

/// Whether the writes may bring many megabytes of stored documents into memory, however small their body.
fn may_read_much(writes: &Writes) -> bool {
    let (Writes::Submitted(writes) | Writes::Screened(writes, _)) = writes else { return true };
    let is_patch =
        |write: &&Submitted| matches!(write.operation, Operation::Patch | Operation::PatchOrCreate);
    writes.iter().filter(is_patch).count() * limits::DOCUMENT_BYTES > limits::REQUEST_BYTES
}

/// The `kind` that a job of such writes shows.
fn job_kind(operation: Operation) -> &'static str {
    match operation {
        Operation::Upsert | Operation::Create => "upsert",
        Operation::Patch | Operation::PatchOrCreate => "patch",
        Operation::Delete => "delete",
        Operation::Resend => "replay",
    }
}
