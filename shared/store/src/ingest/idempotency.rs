//! Idempotency keys. A request that makes a job keeps its key on that job, and any other request
//! keeps it in `idempotency_keys`. Both share one space of keys for each organization.

use penstock_wire::OrganizationId;
use uuid::Uuid;

use crate::{
    db::{Database, Statement, Transaction, result_row, statements},
    error::{Error, Result},
};

/// A request's `Idempotency-Key`.
#[derive(Clone, Copy)]
pub struct Idempotency<'a> {
    pub key: &'a str,
    /// A hash of the request, which tells a retry from another request with the same key.
    pub fingerprint: [u8; 32],
}

/// Whether a request is the first with its key.
pub(crate) enum Attempt<T> {
    /// It is the first, and has a transaction that holds the key until it ends.
    First(T),
    /// It repeats a request that made or joined the job, sync or index with this id.
    Repeated(Uuid),
}

result_row! {
    /// An earlier request that used the same key.
    pub(crate) struct EarlierRequest {
        subject: Uuid,
        same_request: bool,
    }
}

statements! {
    fn take_key(organization: OrganizationId, key: &str, fingerprint: &[u8]) -> Option<EarlierRequest> =
        "SELECT * FROM take_idempotency_key({organization}, {key}, {fingerprint})";

    fn insert_key(organization: OrganizationId, key: &str, fingerprint: &[u8], subject: Uuid) = "
        INSERT INTO idempotency_keys (organization_id, key, fingerprint, subject)
        VALUES ({organization}, {key}, {fingerprint}, {subject})";
}

impl EarlierRequest {
    /// The outcome of the request that has used its key again.
    pub fn repeated<T>(self) -> Result<Attempt<T>> {
        self.same_request
            .then_some(Attempt::Repeated(self.subject))
            .ok_or(Error::IdempotencyConflict)
    }
}

/// Locks the request's key, if it has one, and looks for an earlier use of it.
pub(crate) fn take(
    organization: OrganizationId,
    idempotency: Option<Idempotency>,
) -> Option<Statement<Option<EarlierRequest>>> {
    idempotency.map(|Idempotency { key, fingerprint }| take_key(organization, key, &fingerprint))
}

/// Begins the transaction of a request that makes no job.
pub(crate) async fn begin(
    db: &Database,
    organization: OrganizationId,
    idempotency: Option<Idempotency<'_>>,
) -> Result<Attempt<Transaction>> {
    let (transaction, earlier) = db.begin(take(organization, idempotency)).await?;
    match earlier.flatten() {
        Some(earlier) => transaction.rollback(earlier.repeated()).await,
        None => Ok(Attempt::First(transaction)),
    }
}

/// Records the key, if there is one, of a request that made or joined `subject`.
pub(crate) fn record(
    organization: OrganizationId,
    idempotency: Option<Idempotency>,
    subject: Uuid,
) -> Option<Statement> {
    idempotency.map(|it| insert_key(organization, it.key, &it.fingerprint, subject))
}
