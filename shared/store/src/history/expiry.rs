//! Removes history that has outlived its term or its plan's limit, a bounded batch at a time.

use std::time::Duration;

use penstock_wire::{IndexId, OrganizationId};

use crate::{
    db::{Database, result_row, statements},
    error::Result,
};

const ROWS_A_STEP: usize = 5_000;
/// Large documents make a step shorter.
const BYTES_A_STEP: usize = 64 << 20;

/// The time before which the index `i` may lose its history now.
const EXPIRED_BEFORE: &str = "
    least(greatest(i.history_from, (SELECT expired_before FROM retention_horizon)), history_needed_from(i.id))";

/// When the oldest state that the index `i` keeps was replaced.
const OLDEST: &str =
    "(SELECT replaced_at FROM history WHERE index_id = i.id ORDER BY replaced_at LIMIT 1)";

/// The indexes `i` that have ever kept a state.
const WITH_HISTORY: &str =
    "(SELECT DISTINCT index_id FROM history_sizes) sized JOIN indexes i ON i.id = index_id";

result_row! {
    struct Excess { organization_id: OrganizationId, bytes: i64 }
}

statements! {
    fn advance_horizon(term: Duration) =
        "UPDATE retention_horizon SET expired_before = greatest(expired_before, clock() - {term})";

    fn apply_own_terms() = "
        UPDATE indexes SET history_from = history_starts_at(id) WHERE id = ANY (ARRAY(
            SELECT i.id FROM {WITH_HISTORY} WHERE {OLDEST} < clock() - i.history_seconds * interval '1 second'
            FOR NO KEY UPDATE OF i SKIP LOCKED))";

    fn list_with_expired() -> Vec<IndexId> =
        "SELECT i.id FROM {WITH_HISTORY} WHERE i.deleted_at IS NULL AND {OLDEST} < {EXPIRED_BEFORE} LIMIT 50";

    /// Returns a row if it deleted anything.
    fn delete_expired(index: IndexId) -> Option<()> = "
        WITH gone AS (
            DELETE FROM history WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM (
                    SELECT ctid, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (
                        SELECT ctid, history_size(body) AS bytes FROM history
                        WHERE index_id = {index}
                          AND replaced_at < (SELECT {EXPIRED_BEFORE} FROM indexes i WHERE id = {index})
                        ORDER BY replaced_at LIMIT {ROWS_A_STEP} FOR UPDATE SKIP LOCKED) oldest
                ) measured WHERE bytes_before < {BYTES_A_STEP}))
            RETURNING history_size(body) AS bytes
        )
        SELECT shrink_history({index}, sum(bytes)::bigint) FROM gone HAVING count(*) > 0";

    /// An organization is left alone while an undo or a restore keeps what would have to go.
    fn list_over_limit() -> Vec<Excess> = "
        SELECT o.organization_id, history_used - history_limit AS bytes
        FROM (SELECT DISTINCT i.organization_id FROM {WITH_HISTORY}) o, history_usage(o.organization_id)
        WHERE history_used > history_limit AND NOT EXISTS (
            SELECT FROM indexes i WHERE i.organization_id = o.organization_id AND i.deleted_at IS NULL
              AND {OLDEST} < i.history_from)
        LIMIT 50";

    /// Moves the start of history past the organization's oldest states: a batch, or as many as make `bytes`.
    fn give_up_oldest(organization: OrganizationId, bytes: i64) -> Option<()> = "
        WITH oldest AS (
            SELECT *, sum(bytes) OVER (ORDER BY replaced_at ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before
            FROM (SELECT i.id, h.* FROM indexes i, LATERAL (
                      SELECT replaced_at, history_size(body) AS bytes FROM history WHERE index_id = i.id
                      ORDER BY replaced_at LIMIT {ROWS_A_STEP}) h
                  WHERE i.organization_id = {organization} AND i.deleted_at IS NULL
                  ORDER BY replaced_at LIMIT {ROWS_A_STEP}) states
        )
        UPDATE indexes i SET history_from = greatest(history_from, last + interval '1 microsecond')
        FROM (SELECT id, max(replaced_at) AS last FROM oldest WHERE bytes_before < {bytes} GROUP BY id) cut
        WHERE i.id = cut.id RETURNING true";
}

/// Moves the times before which jobs and history count as expired. Nothing is deleted until they have moved.
pub(crate) async fn advance(db: &Database, term: Duration) -> Result<()> {
    db.query(advance_horizon(term)).await?;
    db.transact(apply_own_terms()).await
}

/// Deletes some expired history or, if there is none, has some expire that is over a plan's limit. Returns
/// whether more may be left.
pub(crate) async fn delete_some(db: &Database) -> Result<bool> {
    let mut more = false;
    for index in db.transact(list_with_expired()).await? {
        more |= db.transact(delete_expired(index)).await?.is_some();
    }
    if !more {
        for Excess { organization_id, bytes } in db.transact(list_over_limit()).await? {
            more |= db.transact(give_up_oldest(organization_id, bytes)).await?.is_some();
        }
    }
    Ok(more)
}
