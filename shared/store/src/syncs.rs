//! Full syncs. While one is under way, every write notes its ids, so that the commit deletes only
//! what no one has mentioned. Opening takes all the document locks, so no write is missed.

use std::collections::HashMap;

use penstock_domain::{plan::Stored, write::Write};
use penstock_wire::{DocumentId, FullSync, IndexId, JobId, SyncId};
use tokio_postgres::Row;

use crate::{
    Caller, Error, Idempotency, NewJob, OpenIndex, Result, RunState, Stage, Store, failures,
    gate::{Entry, lock_documents},
    idempotency::{self, Attempt},
    run,
    statement::{Statement, sql},
};

const EXPIRY: &str = "clock() + interval '1 hour'";
pub(crate) const END_EXPIRED: &str = "
    UPDATE syncs SET ended_at = clock()
    WHERE ended_at IS NULL AND job_id IS NULL AND expires_at <= clock()";

fn describe<'a>(condition: &'static str) -> Statement<'a> {
    sql(format!(
        "SELECT s.*, is_open(s) AS open, t.documents
         FROM syncs s JOIN tallies t USING (index_id) WHERE {condition}"
    ))
}

fn read(row: &Row) -> FullSync {
    FullSync {
        sync_id: SyncId(row.get("id")),
        index_id: IndexId(row.get("index_id")),
        open: row.get("open"),
        would_delete: row.get("unsent"),
        documents: row.get("documents"),
        created_at: row.get("created_at"),
        expires_at: row.get("expires_at"),
        job_id: row.get::<_, Option<_>>("job_id").map(JobId),
    }
}

impl Store {
    /// An index has one sync under way at a time.
    pub async fn open_sync(
        &self,
        caller: &Caller,
        index: IndexId,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<FullSync> {
        let transaction = match self.begin_once(caller.organization, idempotency).await? {
            Attempt::First(transaction) => transaction,
            Attempt::Repeated(id) => return self.sync(caller, SyncId(id)).await,
        };
        let id = SyncId::generate();
        let open = sql(format!(
            "INSERT INTO syncs (id, index_id, organization_id, key_id, expires_at, unsent)
             SELECT $2, i.id, i.organization_id, $3, {EXPIRY}, t.documents
             FROM indexes i JOIN tallies t ON t.index_id = i.id
             WHERE i.id = $1 AND i.deleted_at IS NULL
             ON CONFLICT DO NOTHING"
        ));
        let statements = vec![
            lock_documents(index),
            sql(format!("{END_EXPIRED} AND index_id = $1")).bind(index.0),
            open.bind(index.0).bind(id.0).bind(caller.key.0),
            describe("index_id = $1 AND ended_at IS NULL").bind(index.0),
        ];
        let under_way = transaction.run(statements).await?.pop().and_then(|mut rows| rows.pop());
        match under_way.as_ref().map(read) {
            Some(sync) if sync.sync_id == id => {
                let key = idempotency::record(caller.organization, idempotency.as_ref(), id.0);
                transaction.commit(key.into_iter().collect()).await.map(|_| sync)
            }
            Some(other) => transaction.refuse(Error::SyncUnderWay(other.sync_id)).await,
            None => transaction.refuse(Error::NotFound("index")).await,
        }
    }

    pub async fn sync(&self, caller: &Caller, id: SyncId) -> Result<FullSync> {
        let statement =
            describe("s.id = $1 AND s.organization_id = $2 AND index_id = coalesce($3, index_id)")
                .bind(id.0)
                .bind(caller.organization.0)
                .bind(caller.binding.stored_id());
        self.query_row(statement).await?.as_ref().map(read).ok_or(Error::NotFound("sync"))
    }

    /// Nothing is deleted, and what its pages wrote stays.
    pub async fn abandon_sync(&self, id: SyncId) -> Result<()> {
        let statement = sql("UPDATE syncs SET ended_at = coalesce(ended_at, clock())
                             WHERE id = $1 AND job_id IS NULL RETURNING true");
        self.query_row(statement.bind(id.0)).await?.map(drop).ok_or(Error::SyncClosed)
    }

    /// A second commit gives the first one's job.
    pub async fn commit_sync(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
        id: SyncId,
        force: bool,
    ) -> Result<JobId> {
        let job = NewJob::for_run(index, "sync", idempotency);
        let look = describe("s.id = $1 FOR UPDATE OF s").bind(id.0);
        let (transaction, sync) = match self.enter(&job, look).await? {
            Entry::New(transaction, row) => (transaction, read(&row)),
            Entry::Repeated(job) => return Ok(job),
        };
        let FullSync { would_delete, documents, .. } = sync;
        if let Some(job) = sync.job_id {
            let key = idempotency::record(index.organization, idempotency.as_ref(), job.0);
            return transaction.commit(key.into_iter().collect()).await.map(|_| job);
        } else if !sync.open {
            return transaction.refuse(Error::SyncClosed).await;
        } else if !force && would_delete * 5 > documents {
            return transaction.refuse(Error::SyncHeld { would_delete, documents }).await;
        }
        let job_id = JobId::generate();
        let mut statements = vec![
            sql("UPDATE syncs SET job_id = $2 WHERE id = $1").bind(id.0).bind(job_id.0),
            failures::close_left_out(index.id, id),
        ];
        statements.extend(run::insert(
            job_id,
            &job,
            None,
            &RunState::new(Stage::Prune, would_delete),
        )?);
        transaction.commit(statements).await.map(|_| job_id)
    }
}

/// Notes every id of a request, whatever became of its write. Only a page puts the expiry off.
pub(crate) fn note<'a>(
    sync: SyncId,
    is_page: bool,
    writes: &[Write],
    stored: &HashMap<DocumentId, Stored>,
) -> Statement<'a> {
    let (held, new): (Vec<_>, Vec<_>) = (writes.iter().filter_map(Write::id))
        .partition(|id| stored.get(id).is_some_and(|stored| stored.hash.is_some()));
    sql(format!(
        "WITH held AS (
             INSERT INTO sync_ids SELECT $1, unnest($2) ON CONFLICT DO NOTHING RETURNING true
         ), new AS (
             INSERT INTO sync_ids SELECT $1, unnest($3) ON CONFLICT DO NOTHING
         )
         UPDATE syncs SET unsent = unsent - (SELECT count(*) FROM held),
                          expires_at = CASE WHEN $4 THEN {EXPIRY} ELSE expires_at END
         WHERE id = $1"
    ))
    .bind(sync.0)
    .column(held, DocumentId::to_string)
    .column(new, DocumentId::to_string)
    .bind(is_page)
}

pub(crate) fn finish<'a>(job: JobId) -> Statement<'a> {
    sql("WITH ended AS (
             UPDATE syncs SET ended_at = clock(), unsent = 0 WHERE job_id = $1
             RETURNING index_id, key_id
         )
         INSERT INTO connectors (index_id, key_id, synced_at)
         SELECT ended.index_id, k.id, clock() FROM ended JOIN api_keys k ON k.id = ended.key_id
         FOR KEY SHARE OF k
         ON CONFLICT (index_id, key_id) DO UPDATE SET synced_at = clock()")
    .bind(job.0)
}
