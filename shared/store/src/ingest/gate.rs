//! The gate: what every request that makes a job does first. It takes its idempotency key and its
//! document locks, and then reads what may have changed since it looked its index up.

use std::collections::BTreeSet;

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_domain::schema::Schema;
use penstock_wire::{CollectionId, DocumentId, ImportId, IndexId, KeyId, SyncId};
use sha2::{Digest, Sha256};

use super::idempotency::{self, Attempt, Idempotency};
use crate::{
    catalog::indexes::IndexRecord,
    db::{Database, Pipeline, Statement, Transaction, result_row, statements},
    error::{Error, Result},
};

/// A job that a request is about to make.
pub struct NewJob<'a> {
    pub index: &'a IndexRecord,
    pub idempotency: Option<Idempotency<'a>>,
    /// The full sync that the request is a page of.
    pub sync: Option<SyncId>,
    /// `None` for a job that writes no documents.
    pub author: Option<Author>,
}

/// Who asks for a job's writes, and as a part of what.
#[derive(Debug, Clone, Copy)]
pub struct Author {
    pub key: KeyId,
    pub import: Option<ImportId>,
    pub part: Option<RequestPart>,
}

/// A job's place in a request that is stored as several. A restore never cuts between those.
#[derive(Debug, Clone, Copy)]
pub struct RequestPart {
    /// The time of the request's first job, or `None` if this is that job.
    pub started_at: Option<DateTime<Utc>>,
    /// The longest that the next job can take to follow, or `None` if this is the last.
    pub next_within: Option<Duration>,
}

impl From<KeyId> for Author {
    fn from(key: KeyId) -> Self {
        Self { key, import: None, part: None }
    }
}

impl<'a> NewJob<'a> {
    pub(crate) fn for_run(index: &'a IndexRecord, idempotency: Option<Idempotency<'a>>) -> Self {
        Self { index, idempotency, sync: None, author: None }
    }

    /// The job of a run that changes documents.
    pub fn by(
        author: Author,
        index: &'a IndexRecord,
        idempotency: Option<Idempotency<'a>>,
    ) -> Self {
        Self { author: Some(author), ..Self::for_run(index, idempotency) }
    }

    pub(crate) fn key(&self) -> Option<KeyId> {
        self.author.map(|author| author.key)
    }

    /// The import that it is a part of. A page belongs to its sync, whatever else its request names.
    pub(crate) fn import(&self) -> Option<ImportId> {
        self.sync.map(ImportId::from).or(self.author?.import)
    }
}

/// Which of an index's document locks to take, in ascending order. Each lock covers a sixteenth of
/// all possible ids. These locks put writes in order, and an id needs no row to be locked.
pub(crate) struct Stripes(pub Option<Vec<i32>>);

impl Stripes {
    pub const ALL: Self = Self(None);

    /// The stripes of these ids. Releases that run side by side have to agree on an id's stripe, so
    /// this rule may never change.
    pub fn of<'a>(ids: impl Iterator<Item = &'a DocumentId>) -> Self {
        let mut stripes = BTreeSet::new();
        for id in ids {
            stripes.insert(i32::from(Sha256::digest(id.as_str())[0] % 16));
            if stripes.len() == 16 {
                return Self::ALL;
            }
        }
        // Even a request with no usable id has to wait for a deletion of the index.
        Self(Some(if stripes.is_empty() { vec![0] } else { stripes.into_iter().collect() }))
    }
}

result_row! {
    /// What is true of the index for as long as the request holds its locks.
    pub(crate) struct Gate {
        pub has_dead_letters: bool,
        /// The sync that has to be told of every id that is written.
        pub sync_under_way: Option<SyncId>,
        /// Whether the sync that the request is a page of is open, if there is such a sync.
        named_sync_is_open: Option<bool>,
        /// The index's schema, if it is no longer the one that the request looked up.
        pub changed_schema: Option<Schema>,
        pub live_collection: CollectionId,
        /// The revision of that collection's schema. A request with other locks may still move it,
        /// but only by finding or widening fields, which makes no valid document invalid.
        pub revision: i32,
        /// The live collection may not hold what PostgreSQL says that it does: it is lost, a search
        /// has missed it, or its audit is held.
        pub collection_in_doubt: bool,
        /// The index is asleep and has yet to start waking, so whatever is stored now will be copied.
        pub is_asleep: bool,
        /// Some of its documents have been erased, or are being erased.
        pub has_erasures: bool,
        /// The time of whatever is written under these locks.
        pub now: DateTime<Utc>,
    }
}

statements! {
    fn read_gate(
        index: IndexId, sync: Option<SyncId>, collection: CollectionId, revision: i32,
    ) -> Option<Gate> = "SELECT * FROM read_gate({index}, {sync}, {collection}, {revision})";

    pub(crate) fn lock_all_documents(index: IndexId) = "SELECT lock_stripes({index}, NULL)";
}

/// Reads the gate for a run's step, which holds all the document locks.
pub(crate) fn read(index: &IndexRecord) -> Statement<Option<Gate>> {
    read_gate(index.id, None, index.live.id, index.live.revision)
}

/// Begins a job's transaction, and runs `reads` under all the document locks in the same round trip.
pub(crate) async fn enter<P: Pipeline>(
    db: &Database,
    job: &NewJob<'_>,
    reads: P,
) -> Result<Attempt<(Transaction, Gate, P::Output)>> {
    Ok(match enter_by(db, job, (lock_all_documents(job.index.id), reads)).await? {
        Attempt::First((transaction, gate, ((), read))) => {
            Attempt::First((transaction, gate, read))
        }
        Attempt::Repeated(earlier) => Attempt::Repeated(earlier),
    })
}

/// Like [`enter`], for `reads` that take the document locks which they need themselves.
pub(super) async fn enter_by<P: Pipeline>(
    db: &Database,
    job: &NewJob<'_>,
    reads: P,
) -> Result<Attempt<(Transaction, Gate, P::Output)>> {
    let IndexRecord { id, organization, live, .. } = job.index;
    let key = idempotency::take(*organization, job.idempotency);
    let gate = read_gate(*id, job.sync, live.id, live.revision);
    let (transaction, (earlier, read, gate)) = db.begin((key, reads, gate)).await?;

    let refusal = match (gate, earlier.flatten()) {
        (None, _) => Error::NotFound("index"),
        (Some(_), Some(earlier)) => return transaction.rollback(earlier.repeated()).await,
        (Some(gate), None) => match (job.sync, gate.named_sync_is_open) {
            (Some(_), None) => Error::NotFound("sync"),
            (Some(_), Some(false)) => Error::SyncClosed,
            _ => return Ok(Attempt::First((transaction, gate, read))),
        },
    };
    transaction.rollback(Err(refusal)).await
}
