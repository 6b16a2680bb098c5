//! Full syncs. While one is under way every write notes its ids, so that the commit deletes only the
//! documents that no one has named. Opening a sync takes all the document locks, so none is missed.

use std::{collections::HashMap, time::Duration};

use penstock_domain::{plan::Stored, write::Write};
use penstock_wire::{DocumentId, FullSync, IndexId, JobId, KeyId, OrganizationId, SyncId};

use super::{
    Ingest,
    gate::{self, NewJob},
    idempotency::{self, Attempt, Idempotency},
};
use crate::{
    db::{Statement, decode_fields, statements},
    error::{Error, Result},
    tenancy::{access::Caller, binding::Binding},
};

/// How long a sync stays open after its last page.
const IDLE_LIFETIME: Duration = Duration::from_secs(3_600);

/// Every sync, as a [`FullSync`].
const SYNCS: &str = "
    SELECT s.*, is_open(s) AS open, documents FROM syncs s, counts_of(s.index_id)";

decode_fields!(FullSync {
    sync_id: id,
    index_id,
    open,
    would_delete: unsent,
    documents,
    created_at,
    expires_at,
    job_id,
});

statements! {
    /// Ends the expired syncs of one index, or of all.
    pub(crate) fn end_expired(only: Option<IndexId>) = "
        UPDATE syncs SET ended_at = clock()
        WHERE ended_at IS NULL AND job_id IS NULL AND expires_at <= clock()
          AND ({only} IS NULL OR index_id = {only})";

    fn insert(id: SyncId, index: IndexId, key: KeyId, lifetime: Duration) = "
        INSERT INTO syncs (id, index_id, organization_id, key_id, expires_at, unsent)
        SELECT {id}, i.id, i.organization_id, {key}, clock() + {lifetime}, s.documents
        FROM indexes i, counts_of(i.id) s
        WHERE i.id = {index} AND i.deleted_at IS NULL
        ON CONFLICT DO NOTHING";

    fn find_under_way(index: IndexId) -> Option<FullSync> =
        "{SYNCS} WHERE index_id = {index} AND ended_at IS NULL";

    fn find(organization: OrganizationId, binding: Binding, id: SyncId) -> Option<FullSync> = "
        {SYNCS} WHERE s.id = {id} AND s.organization_id = {organization}
                  AND index_id = coalesce({binding}, index_id)";

    pub(crate) fn lock(id: SyncId) -> Option<FullSync> = "{SYNCS} WHERE s.id = {id} FOR UPDATE OF s";

    pub(crate) fn set_job(id: SyncId, job: JobId) = "UPDATE syncs SET job_id = {job} WHERE id = {id}";

    fn abandon(id: SyncId) -> Option<()> = "
        UPDATE syncs SET ended_at = coalesce(ended_at, clock()) WHERE id = {id} AND job_id IS NULL
        RETURNING id";

    /// `stored` are the ids that have a document, and `others` those that have none.
    fn insert_ids(
        sync: SyncId, stored: Vec<&DocumentId>, others: Vec<&DocumentId>, new_lifetime: Option<Duration>,
    ) = "
        WITH newly_named AS (
            INSERT INTO sync_ids SELECT {sync}, unnest({stored}) ON CONFLICT DO NOTHING RETURNING true
        ), others AS (
            INSERT INTO sync_ids SELECT {sync}, unnest({others}) ON CONFLICT DO NOTHING
        )
        UPDATE syncs SET unsent = unsent - (SELECT count(*) FROM newly_named),
                         expires_at = coalesce(clock() + {new_lifetime}, expires_at)
        WHERE id = {sync}";

    /// Those of these ids that no write has named since the sync that `job` commits was opened.
    pub(crate) fn unnamed_ids(job: JobId, ids: Vec<&DocumentId>) -> Vec<DocumentId> = "
        SELECT named FROM syncs s, unnest({ids}) AS named
        WHERE s.job_id = {job}
          AND (SELECT true FROM sync_ids WHERE sync_id = s.id AND document_id = named) IS NULL";

    /// Ends a committed sync, and notes the time on the connector that ran it.
    pub(crate) fn finish(job: JobId) = "
        WITH ended AS (
            UPDATE syncs SET ended_at = clock(), unsent = 0 WHERE job_id = {job} RETURNING index_id, key_id
        )
        INSERT INTO connectors (index_id, key_id, synced_at)
        SELECT ended.index_id, k.id, clock() FROM ended JOIN api_keys k ON k.id = ended.key_id
        FOR KEY SHARE OF k
        ON CONFLICT (index_id, key_id) DO UPDATE SET synced_at = clock()";
}

impl Ingest {
    /// Opens a sync. An index has one under way at a time.
    pub async fn open_sync(
        &self,
        caller: &Caller,
        index: IndexId,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<FullSync> {
        let transaction =
            match idempotency::begin(&self.db, caller.organization, idempotency).await? {
                Attempt::First(transaction) => transaction,
                Attempt::Repeated(id) => return self.sync(caller, SyncId(id)).await,
            };
        let id = SyncId::generate();
        let open = vec![
            gate::lock_all_documents(index),
            end_expired(Some(index)),
            insert(id, index, caller.key, IDLE_LIFETIME),
        ];
        let ((), under_way) = transaction.run((open, find_under_way(index))).await?;
        match under_way {
            Some(sync) if sync.sync_id == id => {
                transaction
                    .commit(idempotency::record(caller.organization, idempotency, id.0))
                    .await?;
                Ok(sync)
            }
            Some(other) => transaction.rollback(Err(Error::SyncUnderWay(other.sync_id))).await,
            None => transaction.rollback(Err(Error::NotFound("index"))).await,
        }
    }

    pub async fn sync(&self, caller: &Caller, id: SyncId) -> Result<FullSync> {
        self.db
            .query(find(caller.organization, caller.binding, id))
            .await?
            .ok_or(Error::NotFound("sync"))
    }

    /// Ends a sync without deleting anything. What its pages wrote stays.
    pub async fn abandon_sync(&self, id: SyncId) -> Result<()> {
        self.db.query(abandon(id)).await?.ok_or(Error::SyncClosed)
    }
}

/// Notes every id of a request, whatever becomes of its write. Only a page keeps the sync open longer.
pub(crate) fn note_ids(
    sync: SyncId,
    job: &NewJob,
    writes: &[Write],
    states: &HashMap<DocumentId, Stored>,
) -> Statement {
    let is_stored = |id: &&DocumentId| states.get(id).is_some_and(|state| state.hash.is_some());
    let (stored, others) = writes.iter().filter_map(Write::id).partition(is_stored);
    insert_ids(sync, stored, others, job.sync.map(|_| IDLE_LIFETIME))
}
