//! Deleting an index or an organization. The request only marks it; the rest goes in bounded steps.

use penstock_wire::{CollectionId, FailureCode, IndexId, OrganizationId, WriteError};

use crate::{
    Error, Idempotency, Lease, OpenIndex, Result, Store,
    gate::lock_documents,
    idempotency::{self, Attempt},
    run,
    settle::hold,
    statement::{Statement, sql},
};

const ROWS_A_STEP: i64 = 10_000;

impl Store {
    /// Deletes an index for a caller. The key keeps a late retry from deleting a newer index that
    /// has the same slug.
    pub async fn delete_index_once(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<()> {
        let Attempt::First(transaction) = self.begin_once(index.organization, idempotency).await?
        else {
            return Ok(());
        };
        let mut statements = mark_deleted(index.id)?;
        statements.extend(idempotency::record(
            index.organization,
            idempotency.as_ref(),
            index.id.0,
        ));
        transaction.commit(statements).await.map(drop)
    }

    pub(crate) async fn delete_index(&self, index: IndexId) -> Result<()> {
        self.atomically(mark_deleted(index)?).await.map(drop)
    }

    /// One step of emptying a deleted index. True when nothing of it is left in these tables.
    pub async fn empty_index(&self, lease: &Lease) -> Result<bool> {
        let index = lease.index.id;
        let step = |statement| sql(statement).bind(index.0).bind(ROWS_A_STEP);
        let replies = self
            .atomically(vec![
                hold(lease),
                step(
                    "WITH gone AS (
                          DELETE FROM documents WHERE ctid = ANY (ARRAY(
                              SELECT ctid FROM documents WHERE index_id = $1 LIMIT $2))
                          RETURNING true)
                      SELECT count(*) FROM gone",
                ),
                // The failures stay with their jobs, whose receipts need them. Their content goes.
                step(
                    "WITH gone AS (
                          UPDATE failures SET open = false, payload = NULL WHERE ctid = ANY (ARRAY(
                              SELECT ctid FROM failures WHERE index_id = $1 AND open LIMIT $2))
                          RETURNING true)
                      SELECT count(*) FROM gone",
                ),
                fail_pending(index)?,
            ])
            .await?;
        Ok(replies.iter().skip(1).flatten().all(|row| row.get::<_, i64>(0) < ROWS_A_STEP))
    }

    pub async fn collections(&self, index: IndexId) -> Result<Vec<CollectionId>> {
        let statement = sql("SELECT id FROM collections WHERE index_id = $1").bind(index.0);
        Ok(self.query(statement).await?.iter().map(|row| CollectionId(row.get(0))).collect())
    }

    /// The last step, once the index is empty and its collections are dropped. It takes the lease too.
    pub async fn forget_index(&self, lease: &Lease) -> Result<()> {
        let index = lease.index.id.0;
        self.atomically(vec![
            hold(lease),
            sql("DELETE FROM indexes WHERE id = $1").bind(index),
            sql("DELETE FROM outbox WHERE index_id = $1 AND lane = 'repair'").bind(index),
        ])
        .await
        .map(drop)
    }

    /// Its keys stop working at once. Retention finishes the work, also if this is interrupted.
    pub async fn delete_organization(&self, id: OrganizationId) -> Result<()> {
        let mark = sql("UPDATE organizations SET deleted_at = coalesce(deleted_at, clock())
                        WHERE id = $1 RETURNING true");
        let revoke = sql("DELETE FROM api_keys WHERE organization_id = $1");
        if self.atomically(vec![mark.bind(id.0), revoke.bind(id.0)]).await?.concat().is_empty() {
            return Err(Error::NotFound("organization"));
        }
        while self.delete_orphaned_indexes().await? {}
        Ok(())
    }

    /// Deletes some indexes of deleted organizations. True if there were any.
    pub(crate) async fn delete_orphaned_indexes(&self) -> Result<bool> {
        let orphans = sql("
            SELECT i.id FROM indexes i JOIN organizations o ON o.id = i.organization_id
            WHERE o.deleted_at IS NOT NULL AND i.deleted_at IS NULL LIMIT 20");
        let orphans = self.query(orphans).await?;
        for row in &orphans {
            self.delete_index(IndexId(row.get(0))).await?;
        }
        Ok(!orphans.is_empty())
    }
}

/// Frees the slug at once, and starts failing the pending writes.
fn mark_deleted<'a>(index: IndexId) -> Result<Vec<Statement<'a>>> {
    let error = WriteError::new(FailureCode::IndexDeleted, "the index was deleted");
    let [end_runs, end_syncs] = run::end_runs(index, None, &error)?;
    Ok(vec![
        lock_documents(index),
        // A worker in mid-turn can no longer settle, and no other starts until it has stopped.
        sql("UPDATE leases
             SET token = CASE WHEN token IS NOT NULL THEN gen_random_uuid() END,
                 available_at = CASE WHEN token IS NULL THEN clock() ELSE available_at END
             WHERE index_id = $1")
        .bind(index.0),
        sql("UPDATE indexes SET deleted_at = coalesce(deleted_at, clock()) WHERE id = $1")
            .bind(index.0),
        end_runs,
        end_syncs,
        fail_pending(index)?,
    ])
}

/// Removing an outbox row with no failure in its place would make its receipt read `complete`.
fn fail_pending<'a>(index: IndexId) -> Result<Statement<'a>> {
    let message = "the index was deleted before this write was searchable";
    Ok(sql("
        WITH gone AS (
            DELETE FROM outbox WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM outbox WHERE index_id = $1 LIMIT $2))
            RETURNING job_id, position, document_id, lane
        ), failed AS (
            INSERT INTO failures (job_id, position, document_id, index_id, open, errors)
            SELECT job_id, position, document_id, $1, false, $3 FROM gone WHERE lane <> 'repair'
        )
        UPDATE tallies
        SET backlog = backlog - (SELECT count(*) FROM gone WHERE lane <> 'repair'),
            due_at = clock()
        WHERE index_id = $1
        RETURNING (SELECT count(*) FROM gone)")
    .bind(index.0)
    .bind(ROWS_A_STEP)
    .bind(serde_json::to_string(&[WriteError::new(FailureCode::IndexDeleted, message)])?))
}
