//! Accepting writes, and reading what has become of them: documents, jobs, receipts and failures.

pub(crate) mod accept;
pub(crate) mod apply;
pub(crate) mod by_filter;
pub(crate) mod dead_letters;
pub(crate) mod dismissal;
pub(crate) mod documents;
pub(crate) mod gate;
pub(crate) mod idempotency;
pub(crate) mod jobs;
pub(crate) mod lookalikes;
pub(crate) mod one_call;
pub(crate) mod receipts;
pub(crate) mod replay;
pub(crate) mod scan;
pub(crate) mod small_request;
pub(crate) mod stored;
pub(crate) mod syncs;

pub use accept::{Acceptance, WriteJob, Writes};
pub use by_filter::{ByFilter, FilterJob, WrittenBatch};
pub use documents::{DatedBody, DocumentPage, Lookup};
pub use gate::{Author, NewJob, RequestPart};
pub use idempotency::Idempotency;
pub use jobs::JobRecord;
pub use lookalikes::Spellings;
pub use receipts::ReceiptRecord;
pub use scan::{Scan, StoredDocument};

/// Polls of jobs that wait to share a call.
pub(crate) type SharedPolls =
    crate::db::SharedCalls<penstock_wire::OrganizationId, penstock_wire::JobId, bool>;

/// The store's operations on writes.
#[derive(Clone)]
pub struct Ingest {
    pub(crate) db: crate::db::Database,
    pub(crate) small_requests: std::sync::Arc<small_request::SharedRequests>,
    pub(crate) job_polls: std::sync::Arc<SharedPolls>,
}
