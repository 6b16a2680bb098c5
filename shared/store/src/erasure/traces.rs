//! The stages of an erasure that change only PostgreSQL. Each step removes a bounded part, and counts it.

use penstock_domain::run::{EraseStage, EraseState};
use penstock_wire::{DocumentId, IndexId, JobId, OrganizationId};

use super::{copies, curations, jobs};
use crate::{
    db::{One, Statement, Transaction, result_row, statements},
    error::Result,
    queue::{lease::Lease, repairs},
};

const STATES_A_STEP: usize = 1_000;
const VECTORS_A_STEP: usize = 5_000;

result_row! {
    struct DeletedHistory { found: i64, deleted: i64 }
}

result_row! {
    struct SweptVectors { removed: i64, last_key: Option<String> }
}

statements! {
    /// Expiry may be deleting the same rows, so it can find more than it deletes.
    fn delete_history(index: IndexId, ids: Vec<&DocumentId>) -> One<DeletedHistory> = "
        WITH found AS MATERIALIZED (
            SELECT place FROM unnest({ids}) AS named,
            LATERAL (SELECT ctid AS place FROM history WHERE index_id = {index} AND document_id = named OFFSET 0) states
            LIMIT {STATES_A_STEP}
        ), gone AS (
            DELETE FROM history WHERE ctid = ANY (ARRAY(SELECT place FROM found)) RETURNING history_size(body) AS bytes
        )
        SELECT (SELECT count(*) FROM found) AS found, count(*) AS deleted, shrink_history({index}, sum(bytes)::bigint) FROM gone";

    /// Returns how many texts there were. A dropped collection is still known by its queue of texts.
    fn delete_texts_and_sync_ids(index: IndexId, ids: Vec<&DocumentId>) -> One<i64> = "
        WITH texts AS (
            DELETE FROM texts WHERE index_id = {index} AND document_id = ANY ({ids}) RETURNING true
        ), uses AS (
            DELETE FROM vector_uses WHERE document_id = ANY ({ids})
              AND collection_id = ANY (ARRAY(SELECT collection_id FROM text_queues WHERE index_id = {index}))
        ), synced AS (
            DELETE FROM sync_ids WHERE document_id = ANY ({ids}) AND sync_id = ANY (ARRAY(
                SELECT id FROM syncs s WHERE index_id = {index} AND (SELECT true FROM sync_ids WHERE sync_id = s.id LIMIT 1)))
        )
        SELECT count(*) FROM texts";

    /// Nothing says which vectors a document's earlier states had, so all that no document uses go.
    fn delete_unused_vectors(organization: OrganizationId, after: &str) -> One<SweptVectors> = "
        WITH slice AS MATERIALIZED (
            SELECT key FROM vectors WHERE organization_id = {organization} AND key > decode({after}, 'hex')
            ORDER BY key LIMIT {VECTORS_A_STEP}
        ), gone AS (
            DELETE FROM vectors WHERE key = ANY (ARRAY(
                SELECT key FROM slice WHERE (SELECT true FROM vector_uses WHERE key = slice.key LIMIT 1) IS NULL))
            RETURNING true
        )
        SELECT (SELECT count(*) FROM gone) AS removed,
               (SELECT encode(key, 'hex') FROM slice ORDER BY key DESC LIMIT 1) AS last_key";

    /// Returns how many of the index's failures have no id.
    ///
    /// A repair that is left is for a delete, since no document has been stored under the ids. Another erasure
    /// of the same ids has nothing left to do for them, and must not be what still holds them.
    fn finish(index: IndexId, job: JobId, ids: Vec<&DocumentId>) -> One<i64> = "
        WITH repairs AS (
            DELETE FROM repairs WHERE document_id = ANY ({ids})
              AND collection_id = ANY (ARRAY(SELECT id FROM collections WHERE index_id = {index}))
        ), listed AS (
            DELETE FROM erasures WHERE index_id = {index} AND document_id = ANY ({ids}) RETURNING job_id, document_id
        ), keys AS (
            UPDATE jobs j SET idempotency_key = erased_key(idempotency_key)
            WHERE id = ANY (ARRAY(SELECT DISTINCT job_id FROM listed)) AND idempotency_key NOT LIKE '…%'
              AND EXISTS (SELECT FROM listed WHERE strpos(j.idempotency_key, document_id) > 0)
        ), unmarked AS (
            UPDATE indexes SET has_erasures = false
            WHERE id = {index} AND NOT EXISTS (SELECT FROM erased_versions WHERE index_id = {index})
              AND NOT EXISTS (SELECT FROM erasures WHERE index_id = {index} AND job_id <> {job})
        )
        SELECT count(*) FROM dead_letters WHERE index_id = {index} AND document_id IS NULL";
}

/// Takes an erasure's stage one step further, and returns the statements that are left to commit.
pub(crate) async fn erase_some(
    transaction: &Transaction,
    lease: &Lease,
    job: JobId,
    state: &mut EraseState,
) -> Result<Vec<Statement>> {
    let (index, listed) = (lease.index.id, transaction.run(copies::ids_after(job, 0)).await?);
    let ids = Vec::from_iter(listed.iter().map(|it| &it.document_id));
    let EraseState { cursor, erased, .. } = state;
    match cursor.stage {
        EraseStage::History => {
            let deletes =
                (delete_history(index, ids.clone()), delete_texts_and_sync_ids(index, ids.clone()));
            let (DeletedHistory { found, deleted }, texts) = transaction.run(deletes).await?;
            (erased.history, erased.texts) = (erased.history + deleted, erased.texts + texts);
            if found == 0 {
                cursor.stage = EraseStage::Curations;
            }
            return Ok(vec![repairs::resume_waiting(index, ids)]);
        }
        EraseStage::Curations => {
            let changes = curations::without_ids(transaction, index, job, &ids).await?;
            (erased.curations, cursor.stage) = (changes.len() as i64, EraseStage::Rules);
            return Ok(changes);
        }
        EraseStage::Jobs => {
            let slice = jobs::erase_slice(transaction, index, state.after_job, &ids).await?;
            (erased.receipts, state.after_job) = (erased.receipts + slice.receipts, slice.last_job);
            if slice.is_last {
                cursor.stage = EraseStage::Vectors;
            }
            return Ok(slice.statements);
        }
        EraseStage::Vectors => {
            let swept = transaction
                .run(delete_unused_vectors(lease.index.organization, &state.after_vector))
                .await?;
            erased.vectors += swept.removed;
            state.after_vector = swept.last_key.unwrap_or_default();
            if state.after_vector.is_empty() {
                cursor.stage = EraseStage::Finish;
            }
        }
        EraseStage::Finish => {
            erased.failures_without_id = transaction.run(finish(index, job, ids)).await?;
            cursor.enter_after_passes(EraseStage::Done);
        }
        // The worker takes these steps, which call Typesense or only wait.
        EraseStage::Delete
        | EraseStage::Rules
        | EraseStage::Retired
        | EraseStage::LateImports
        | EraseStage::Done => {}
    }
    Ok(Vec::new())
}
