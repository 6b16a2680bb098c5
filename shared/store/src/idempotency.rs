//! Idempotency keys. A request that makes a job keeps its key on that job. Any other request
//! records it in `idempotency_keys`. Both share one space of keys for each organization.

use penstock_wire::OrganizationId;
use tokio_postgres::Row;
use uuid::Uuid;

use crate::{
    Error, Result, Store,
    session::Transaction,
    statement::{Statement, sql},
};

#[derive(Clone, Copy)]
pub struct Idempotency<'a> {
    pub key: &'a str,
    /// A hash of everything that makes the request what it is.
    pub fingerprint: [u8; 32],
}

/// Whether a request is the first with its key.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Attempt {
    /// It is, and the transaction holds the key until it ends.
    First(Transaction),
    /// It repeats a request that made or joined the job, sync or index with this id.
    Repeated(Uuid),
}

impl Attempt {
    /// Reads what `take_idempotency_key` found, and ends the transaction unless the key is new.
    pub(crate) async fn read(transaction: Transaction, found: Option<&Row>) -> Result<Self> {
        let earlier = found.and_then(|row| Some((row.get::<_, Option<_>>("earlier")?, row)));
        match earlier {
            None => Ok(Self::First(transaction)),
            Some((subject, row)) if row.get("same_request") => {
                transaction.commit(Vec::new()).await?;
                Ok(Self::Repeated(subject))
            }
            Some(_) => transaction.refuse(Error::IdempotencyConflict).await,
        }
    }
}

impl Store {
    /// Begins the transaction of a request that makes no job.
    pub(crate) async fn begin_once(
        &self,
        organization: OrganizationId,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<Attempt> {
        let take = idempotency.as_ref().map(|idempotency| {
            sql("SELECT * FROM take_idempotency_key($1, $2, $3)")
                .bind(organization.0)
                .bind(idempotency.key)
                .bind(&idempotency.fingerprint[..])
        });
        let (transaction, replies) = self.begin(take.into_iter().collect()).await?;
        Attempt::read(transaction, replies.iter().flatten().next()).await
    }
}

/// Records the key of a request that made or joined `subject`, if the request has a key.
pub(crate) fn record<'a>(
    organization: OrganizationId,
    idempotency: Option<&'a Idempotency<'_>>,
    subject: Uuid,
) -> Option<Statement<'a>> {
    let Idempotency { key, fingerprint } = idempotency?;
    let insert = sql("INSERT INTO idempotency_keys (organization_id, key, fingerprint, subject)
                      VALUES ($1, $2, $3, $4)");
    Some(insert.bind(organization.0).bind(*key).bind(&fingerprint[..]).bind(subject))
}
