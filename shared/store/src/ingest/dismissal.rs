//! Dismisses failures: refused writes that no one is going to replay, or that have no id to erase them by.

use penstock_wire::{FailureCode, IndexId, JobId, ReceiptId, WriteError};

use super::{Ingest, gate};
use crate::{
    db::{One, statements},
    error::Result,
};

statements! {
    /// A receipt's messages may quote the payload, so they go too.
    fn dismiss(index: IndexId, jobs: Vec<JobId>, positions: Vec<i32>, errors: &[WriteError]) -> One<i64> = "
        WITH gone AS (
            DELETE FROM dead_letters WHERE ctid = ANY (ARRAY(
                SELECT found.ctid FROM unnest({jobs}, {positions}) AS named (job, place), LATERAL (
                    SELECT ctid FROM dead_letters
                    WHERE index_id = {index} AND job_id = job AND position = place AND collection_id IS NULL OFFSET 0
                ) found))
            RETURNING job_id, position
        ), receipts AS (
            UPDATE failed_receipts SET errors = {errors} WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM failed_receipts r WHERE r.job_id = gone.job_id AND r.position = gone.position)
                FROM gone))
        )
        SELECT count(*) FROM gone";
}

impl Ingest {
    /// Drops the refused writes with these receipts, and returns how many there were. The receipts stay failed.
    pub async fn dismiss_failures(&self, index: IndexId, ids: &[ReceiptId]) -> Result<i64> {
        let (jobs, positions) = ids.iter().map(|id| (id.job, id.position)).unzip();
        let errors = [WriteError::new(
            FailureCode::Erased,
            "the write failed, and its failure has been dismissed",
        )];
        let dismiss = (gate::lock_all_documents(index), dismiss(index, jobs, positions, &errors));
        Ok(self.db.transact(dismiss).await?.1)
    }
}
