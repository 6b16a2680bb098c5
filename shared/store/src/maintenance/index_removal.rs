//! Removes what a deleted index has left in PostgreSQL, a bounded step at a time.

use penstock_wire::IndexId;

use super::Maintenance;
use crate::{
    db::{One, statements},
    error::Result,
    queue::{lease::Lease, outbox},
};

const ROWS_A_STEP: usize = 10_000;

statements! {
    /// Returns whether more may be left. Jobs and their failed receipts stay until they expire.
    fn delete_some_rows(index: IndexId) -> One<bool> = "
        WITH documents AS (
            DELETE FROM documents WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM documents WHERE index_id = {index} LIMIT {ROWS_A_STEP}))
            RETURNING true
        ), dead_letters AS (
            DELETE FROM dead_letters WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM dead_letters WHERE index_id = {index} LIMIT {ROWS_A_STEP}))
            RETURNING true
        ), history AS (
            DELETE FROM history WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM history WHERE index_id = {index} LIMIT {ROWS_A_STEP}))
            RETURNING true
        )
        SELECT {ROWS_A_STEP} IN (
            (SELECT count(*) FROM documents), (SELECT count(*) FROM dead_letters), (SELECT count(*) FROM history))";

    fn delete_index(index: IndexId) = "DELETE FROM indexes WHERE id = {index}";
}

impl Maintenance {
    /// Removes some of a deleted index's rows, and fails some of its pending writes. Returns whether
    /// more may be left.
    pub async fn empty_deleted_index(&self, lease: &Lease) -> Result<bool> {
        let index = lease.index.id;
        let step =
            (lease.lock_or_abort(), delete_some_rows(index), outbox::fail_some_writes(index));
        let ((), more_rows, more_writes) = self.db.transact(step).await?;
        Ok(more_rows || more_writes)
    }

    /// Removes an index that is empty and has no collection left in Typesense. Its lease goes with it.
    pub async fn remove_index(&self, lease: &Lease) -> Result<()> {
        self.db.transact(vec![lease.lock_or_abort(), delete_index(lease.index.id)]).await
    }
}
