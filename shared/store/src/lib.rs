//! All of Penstock's SQL.
//!
//! Statements are unnamed and nothing is kept on the session, so connections may pass through
//! PgBouncer in transaction mode or RDS Proxy. Locks are taken in one order everywhere: idempotency
//! key, documents, lease, tally, usage, organization.

mod accept;
mod access;
mod claim;
mod connect;
mod documents;
mod error;
mod failures;
mod indexes;
mod jobs;
mod keys;
mod migrate;
mod organizations;
mod outbox;
mod plans;
mod removal;
mod retention;
mod session;
mod settle;
mod statement;
mod usage;

pub use accept::{Acceptance, Idempotency, NewJob, Writes};
pub use access::{Access, Caller, Credential, Rate};
pub use claim::{Batch, Current, Lease};
pub use documents::Lookup;
pub use error::{Error, Result};
pub use indexes::{Collection, OpenIndex};
pub use jobs::{JobRecord, ReceiptRecord};
pub use organizations::{NewOrganization, Organization};
pub use outbox::OutboxRow;
pub use plans::Plan;
pub use settle::{Release, Settled, Verdict};

/// A pool of connections. Cloning it is cheap.
#[derive(Clone)]
pub struct Store {
    pool: deadpool_postgres::Pool,
}
