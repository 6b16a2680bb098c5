//! All of Penstock's SQL.
//!
//! Statements are unnamed and nothing is kept on the session, so connections may pass through
//! PgBouncer in transaction mode or RDS Proxy. Locks are taken in one order everywhere: idempotency
//! key, documents, lease, text queue, run, sync, tally, usage, organization.

mod accept;
#[path = "tenancy/access.rs"]
mod access;
mod allowance;
mod backlog;
#[path = "tenancy/binding.rs"]
mod binding;
mod claim;
mod collections;
mod connect;
mod connectors;
mod database_url;
mod documents;
mod error;
mod failures;
mod fields;
mod gate;
mod idempotency;
mod indexes;
mod jobs;
#[path = "tenancy/keys.rs"]
mod keys;
mod layouts;
mod lookalikes;
mod migrate;
mod organizations;
mod outbox;
mod plans;
mod removal;
mod retention;
mod run;
mod session;
mod settle;
mod statement;
#[path = "catalog/engines.rs"]
mod swiftype;
mod syncs;
mod throughput;
mod usage;
mod vectors;

pub use accept::{Acceptance, Writes};
pub use access::{Access, Caller, KeyLookup, Rate};
pub use binding::Binding;
pub use claim::{Batch, Current, Half, Lease};
pub use collections::{Collection, Health};
pub use documents::Lookup;
pub use error::{Error, Result};
pub use gate::NewJob;
pub use idempotency::Idempotency;
pub use indexes::OpenIndex;
pub use jobs::{JobRecord, ReceiptRecord};
pub use lookalikes::Spellings;
pub use organizations::{NewOrganization, Organization};
pub use outbox::OutboxRow;
pub use plans::Plan;
pub use run::{Advance, Effect, Fingerprint, Remainder, Run, RunState, Setback, Stage};
pub use settle::{Release, Settled, Verdict};
pub use swiftype::{DocumentType, Engine, EngineRef};
pub use vectors::{Kept, QueuedText, Text, TextLease, TextOutcome, TextRelease};

/// A pool of connections. Cloning it is cheap.
#[derive(Clone)]
pub struct Store {
    pool: deadpool_postgres::Pool,
    url: penstock_runtime::secret::Secret,
}
