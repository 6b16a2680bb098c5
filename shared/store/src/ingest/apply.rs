//! Stores what [`plan`](penstock_domain::plan::plan) decides, under the documents' locks.

use chrono::{DateTime, Utc};
use penstock_domain::{
    plan::{PlannedDocument, WritePlan},
    queue::Lane,
};
use penstock_wire::{DocumentId, IndexId, JobId, KeyId, ReceiptId};

use super::dead_letters::{self, RefusedWrite};
use crate::{
    db::{Statement, Transaction, statements},
    error::Result,
    queue::outbox,
};

/// Where a plan's writes belong.
#[derive(Clone, Copy)]
pub(crate) struct PlanTarget {
    pub index: IndexId,
    /// The time of its writes, taken under their locks.
    pub at: DateTime<Utc>,
    /// The receipt of the plan's first write. The others follow it.
    pub first_receipt: ReceiptId,
    pub lane: Lane,
    /// False if the index is known to have none, which saves looking for them.
    pub has_dead_letters: bool,
    /// The key whose searches wait for the writes.
    pub awaited_by: Option<KeyId>,
}

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn store_documents(
        index: IndexId, at: DateTime<Utc>, all_are_new: bool, ids: Vec<&DocumentId>, jobs: Vec<Option<JobId>>,
        positions: Vec<Option<i32>>, versions: Vec<Option<i64>>, hashes: Vec<Option<&[u8]>>,
        bodies: Vec<Option<&str>>,
    ) = "
        SELECT store_documents({index}, {at}, {all_are_new}, {ids}, {jobs}, {positions}, {versions}, {hashes}, {bodies})";
}

/// Appends the statements that store a plan: its documents, the end of the dead letters that it
/// outdates, those of its own `refused` writes, and its outbox row. The caller counts the writes.
///
/// For a large plan, it runs the earlier chunks now instead of appending them.
pub(crate) async fn apply_plan(
    transaction: &Transaction,
    statements: &mut Vec<Statement>,
    target: PlanTarget,
    plan: &WritePlan,
    refused: &[RefusedWrite<'_>],
) -> Result<()> {
    let PlanTarget { index, first_receipt, lane, awaited_by, .. } = target;
    let size = |row: &PlannedDocument| row.document.as_ref().map_or(0, |it| it.body.len());
    transaction
        .append_in_chunks(statements, &plan.documents, size, |rows| store(target, rows))
        .await?;
    if target.has_dead_letters {
        statements.extend(dead_letters::after_plan(index, plan));
    }
    let size = |write: &RefusedWrite| write.payload.map_or(0, str::len);
    let insert = |writes: &[RefusedWrite]| {
        dead_letters::insert_refused(index, first_receipt.job, writes.to_vec())
    };
    transaction.append_in_chunks(statements, refused, size, insert).await?;
    statements.extend(outbox::enqueue(index, first_receipt, lane, awaited_by, plan));
    Ok(())
}

fn store(target: PlanTarget, documents: &[PlannedDocument]) -> Statement {
    let ReceiptId { job, position: first } = target.first_receipt;
    let contents = || documents.iter().map(|planned| planned.document.as_ref());
    store_documents(
        target.index,
        target.at,
        documents.iter().all(|planned| planned.is_new),
        documents.iter().map(|planned| &planned.id).collect(),
        documents.iter().map(|planned| planned.changed_by.and(Some(job))).collect(),
        documents.iter().map(|planned| Some(first + planned.changed_by? as i32)).collect(),
        documents.iter().map(|planned| planned.version).collect(),
        contents().map(|content| Some(&content?.hash[..])).collect(),
        contents().map(|content| Some(content?.body.as_str())).collect(),
    )
}
