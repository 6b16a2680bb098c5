//! Settles a batch: records in one transaction what became of each of its tasks.

use std::collections::BTreeSet;

use penstock_domain::{
    collection::Collection,
    queue::{Batch, BatchReport, Settlement},
};
use penstock_wire::{CollectionId, IndexId};

use super::{Queue, lease::Lease, outbox, repairs, throughput};
use crate::{
    db::{One, statements},
    error::Result,
    ingest::{dead_letters, gate},
    vectors::waiting,
    webhooks::events,
};

/// What settling a batch has decided.
#[derive(Debug)]
pub struct Settled {
    pub completed_writes: usize,
    pub failed_writes: usize,
    /// Another index, or a run of this one, is waiting for a turn.
    pub others_are_waiting: bool,
}

statements! {
    fn set_batch_limit(collection: CollectionId, limit: Option<usize>) =
        "UPDATE collections SET batch_limit = {limit} WHERE id = {collection}";

    fn others_are_waiting(index: IndexId) -> One<bool> = "SELECT others_are_waiting({index})";
}

impl Queue {
    /// Settles a batch that was sent to `collection`, and gives that its next `batch_limit`. Changes
    /// nothing, and fails with `LeaseLost`, if the lease has been taken over.
    ///
    /// It touches exactly the tasks that were read, so a write that arrived meanwhile is sent later.
    pub async fn settle(
        &self,
        lease: &Lease,
        collection: &Collection,
        batch: &Batch,
        report: &BatchReport<'_>,
        batch_limit: Option<usize>,
    ) -> Result<Settled> {
        let (index, settlement) = (lease.index.id, Settlement::new(batch, report));
        let (completed_writes, failed_writes) =
            (settlement.completed_writes(), settlement.failed_writes());
        let changes_dead_letters =
            !settlement.rejections.is_empty() || !settlement.recovered.is_empty();

        let mut statements = Vec::new();
        statements.extend(changes_dead_letters.then(|| gate::lock_all_documents(index)));
        statements.push(lease.lock_or_abort());
        statements.extend(outbox::settle(index, &settlement));
        statements.extend(repairs::settle(index, collection.id, &settlement));
        if changes_dead_letters {
            statements.extend(dead_letters::after_batch(index, collection.id, &settlement));
        }
        // A reindex learns of each write here, and that is why its switch loses none.
        if collection.id == lease.index.live.id && lease.status.building_run().is_some() {
            statements.push(repairs::queue_catch_up(index, settlement.decided.clone()));
        }
        if collection.schema.embeds() {
            statements.extend(waiting::after_batch(
                lease,
                collection.id,
                batch,
                report,
                &settlement,
            ));
        }
        if batch_limit != collection.batch_limit {
            statements.push(set_batch_limit(collection.id, batch_limit));
        }
        if let decided @ 1.. = completed_writes + failed_writes {
            statements.push(throughput::record(index, completed_writes, failed_writes));
            statements.push(outbox::change_counts(index, 0, -(decided as i64)));
            let jobs = batch.tasks.iter().filter_map(|task| Some(task.write()?.receipt.job));
            statements
                .push(events::announce_if_ended(index, Vec::from_iter(BTreeSet::from_iter(jobs))));
        }
        let all = (statements, lease.clear_in_flight(batch), others_are_waiting(index));
        let (_, _, others_are_waiting) = self.db.transact(all).await?;
        Ok(Settled { completed_writes, failed_writes, others_are_waiting })
    }
}
