//! What every request that makes a job does first: it takes its idempotency key and its locks, and
//! then reads what may have changed since it opened the index.

use penstock_domain::schema::Schema;
use penstock_wire::{IndexId, JobId, SyncId};
use tokio_postgres::Row;

use crate::{
    Error, Idempotency, OpenIndex, Result, Store,
    idempotency::Attempt,
    session::Transaction,
    statement::{Statement, sql},
};

pub struct NewJob<'a> {
    pub index: &'a OpenIndex,
    pub kind: &'static str,
    pub idempotency: Option<Idempotency<'a>>,
    /// Unless the organization's plan has its own.
    pub backlog_cap: i64,
    /// The full sync that this is a page of.
    pub sync: Option<SyncId>,
}

impl<'a> NewJob<'a> {
    pub(crate) fn for_run(
        index: &'a OpenIndex,
        kind: &'static str,
        idempotency: Option<Idempotency<'a>>,
    ) -> Self {
        Self { index, kind, idempotency, backlog_cap: i64::MAX, sync: None }
    }
}

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Entry<T> {
    New(Transaction, T),
    /// The idempotency key belongs to this earlier job.
    Repeated(JobId),
}

/// What holds for the index while the request has its locks.
pub(crate) struct Gate {
    pub has_failures: bool,
    /// The sync that has to hear of every id written.
    pub sync: Option<SyncId>,
    /// The schema that holds under the locks, if it is no longer the one that the request opened.
    pub changed_schema: Option<Schema>,
    /// The live collection may not hold what PostgreSQL says: it is lost, a read has missed it, or
    /// its audit is held.
    pub collection_in_doubt: bool,
}

impl Gate {
    /// The schema that the request's writes have to fit.
    pub fn schema<'a>(&'a self, job: &'a NewJob) -> &'a Schema {
        self.changed_schema.as_ref().unwrap_or(&job.index.live.schema)
    }
}

impl Store {
    /// Locks some stripes of the index, or all, and runs `read` under them in the same round trip.
    pub(crate) async fn pass_gate(
        &self,
        job: &NewJob<'_>,
        stripes: Option<Vec<i32>>,
        read: Statement<'_>,
    ) -> Result<Entry<(Gate, Vec<Row>)>> {
        let gate = sql("SELECT * FROM pass_gate($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(job.index.organization.0)
            .bind(job.index.id.0)
            .bind(stripes)
            .bind(job.idempotency.as_ref().map(|idempotency| idempotency.key))
            .bind(job.idempotency.as_ref().map(|idempotency| &idempotency.fingerprint[..]))
            .bind(job.sync.map(|sync| sync.0))
            .bind(job.index.live.id.0)
            .bind(job.index.live.schema.fields().len() as i32);
        let (transaction, mut replies) = self.begin(vec![gate, read]).await?;
        let rows = replies.pop().unwrap_or_default();
        let Some(seen) = replies.pop().and_then(|mut rows| rows.pop()) else {
            return transaction.refuse(Error::NotFound("index")).await;
        };
        let transaction = match Attempt::read(transaction, Some(&seen)).await? {
            Attempt::First(transaction) => transaction,
            Attempt::Repeated(job) => return Ok(Entry::Repeated(JobId(job))),
        };
        match (job.sync, seen.get("page_is_welcome")) {
            (Some(_), None) => return transaction.refuse(Error::NotFound("sync")).await,
            (Some(_), Some(false)) => return transaction.refuse(Error::SyncClosed).await,
            _ => {}
        }
        let changed_fields: Option<&str> = seen.get("changed_fields");
        let gate = Gate {
            has_failures: seen.get("has_failures"),
            sync: seen.get::<_, Option<_>>("sync").map(SyncId),
            changed_schema: changed_fields.map(serde_json::from_str).transpose()?,
            collection_in_doubt: seen.get("collection_in_doubt"),
        };
        Ok(Entry::New(transaction, (gate, rows)))
    }

    /// The same, with all the stripes and a `read` that gives one row.
    pub(crate) async fn enter(&self, job: &NewJob<'_>, read: Statement<'_>) -> Result<Entry<Row>> {
        match self.pass_gate(job, None, read).await? {
            Entry::Repeated(job) => Ok(Entry::Repeated(job)),
            Entry::New(transaction, (_, mut rows)) => match rows.pop() {
                Some(row) => Ok(Entry::New(transaction, row)),
                None => transaction.refuse(Error::NotFound("index")).await,
            },
        }
    }
}

/// All of the index's stripes.
pub(crate) fn lock_documents<'a>(index: IndexId) -> Statement<'a> {
    sql("SELECT lock_documents($1, NULL)").bind(index.0)
}

/// Goes last in its transaction: see `tallies`.
pub(crate) fn call_worker<'a>(index: IndexId) -> Statement<'a> {
    sql("UPDATE tallies SET due_at = least(due_at, clock()) WHERE index_id = $1").bind(index.0)
}
