//! Repairs: documents to send to a collection again, with no receipt waiting for it.
//!
//! They are read, sent and settled in the same batches as writes. Whoever changes them has locked
//! their index's lease.

use std::time::Duration;

use penstock_domain::{
    queue::{Repair, RepairReason, Settlement, Source, TaskOutcome},
    retry::REPAIR_PAUSES,
};
use penstock_wire::{CollectionId, DocumentId, IndexId};

use super::{Queue, lease};
use crate::{
    db::{Statement, input_row, statements},
    error::Result,
};

input_row! {
    struct Leaving<'a> { document_id: &'a DocumentId, reason: RepairReason, revision: i32 }
}

input_row! {
    struct Requeued<'a> {
        document_id: &'a DocumentId,
        reason: RepairReason,
        attempts: i16,
        passes: i16,
        /// `None` for a repair that waits for a vector.
        pause: Option<Duration>,
    }
}

statements! {
    fn queue_late_imports(index: IndexId, only: Option<CollectionId>, ids: Vec<&DocumentId>, pause: Duration) =
        "SELECT repair_late_imports({index}, {only}, {ids}, {pause})";

    fn request_turn_after(index: IndexId, pause: Duration) = "SELECT request_turn({index}, clock() + {pause})";

    /// Records that the collection being built, if there is one, lacks these documents' current state.
    pub(crate) fn queue_catch_up(index: IndexId, ids: Vec<&DocumentId>) = "
        INSERT INTO repairs AS r (collection_id, document_id, reason, due_at)
        SELECT id, unnest({ids}), 'catch_up', clock() FROM collections
        WHERE index_id = {index} AND state = 'building'
        ON CONFLICT (collection_id, document_id, reason) DO UPDATE SET due_at = clock()
        WHERE r.due_at IS NULL";

    fn remove(collection: CollectionId, leaving: Vec<Leaving>) = "
        DELETE FROM repairs WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM repairs r
                    WHERE collection_id = {collection} AND r.document_id = leaving.document_id
                      AND r.reason = leaving.reason AND r.revision = leaving.revision)
            FROM {leaving}))";

    /// A repair that still has its row, because it is kept or has started over, stays as it is.
    fn requeue(collection: CollectionId, repairs: Vec<Requeued>) = "
        INSERT INTO repairs (collection_id, document_id, reason, attempts, passes, due_at)
        SELECT {collection}, document_id, reason, attempts, passes, clock() + pause FROM {repairs}
        ON CONFLICT DO NOTHING";

    /// Makes the waiting repairs of these documents due, in all of an index's collections.
    pub(crate) fn resume_waiting(index: IndexId, ids: Vec<&DocumentId>) = "
        UPDATE repairs SET due_at = clock()
        WHERE collection_id = ANY (ARRAY(
                  SELECT id FROM collections WHERE index_id = {index} AND state <> 'retired'))
          AND document_id = ANY ({ids}) AND due_at IS NULL";
}

/// Gives each repair of a settled batch its outcome, and queues those that the batch makes necessary.
pub(super) fn settle(
    index: IndexId,
    collection: CollectionId,
    settlement: &Settlement,
) -> Vec<Statement> {
    let (mut leaving, mut requeued) = (Vec::new(), Vec::new());
    for (task, outcome) in &settlement.tasks {
        let Source::Repair(Repair { reason, revision, .. }) = task.source else { continue };
        let document_id = &task.document;
        if let TaskOutcome::Kept = outcome {
            let pause = Some(Duration::ZERO);
            requeued.push(Requeued { document_id, reason, attempts: 0, passes: 0, pause });
            continue;
        }
        leaving.push(Leaving { document_id, reason, revision });
        if let TaskOutcome::Requeued { pause, failed_attempts: attempts, passes } = *outcome {
            requeued.push(Requeued { document_id, reason, attempts, passes, pause });
        }
    }
    let late = settlement.may_land_late.clone();
    let statements = [
        (!leaving.is_empty()).then(|| remove(collection, leaving)),
        (!requeued.is_empty()).then(|| requeue(collection, requeued)),
        (!late.is_empty())
            .then(|| queue_late_imports(index, Some(collection), late, REPAIR_PAUSES[0])),
    ];
    statements.into_iter().flatten().collect()
}

impl Queue {
    /// Queues repairs for documents that a worker sent before it found its lease gone. They may
    /// have landed after the repairs that the new holder made.
    pub async fn repair_after_lost_lease(
        &self,
        index: IndexId,
        ids: Vec<&DocumentId>,
    ) -> Result<()> {
        let pause = REPAIR_PAUSES[0];
        let repairs = queue_late_imports(index, None, ids, pause);
        self.db.transact(vec![lease::lock(index), repairs, request_turn_after(index, pause)]).await
    }
}
