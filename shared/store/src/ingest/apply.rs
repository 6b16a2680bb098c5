//! The two halves around [`plan`](penstock_domain::plan::plan): reading the states that it needs,
//! and storing what it decides. Every change to a document goes through here, under its lock.

use std::collections::{BTreeMap, HashMap};

use penstock_domain::{
    plan::{PlannedDocument, Stored, TooMuchToPatch, WritePlan},
    queue::Lane,
    write::Write,
};
use penstock_wire::{DocumentId, IndexId, JobId, ReceiptId, limits};

use super::dead_letters::{self, RefusedWrite};
use crate::{
    db::{Statement, Transaction, decode_fields, input_row, result_row, statements},
    error::Result,
    queue::{
        batch::BYTES_BEFORE,
        outbox::{self, IS_PENDING},
    },
};

/// Where a plan's writes belong.
#[derive(Clone, Copy)]
pub(crate) struct PlanTarget {
    pub index: IndexId,
    /// The receipt of the plan's first write. The others follow it.
    pub first_receipt: ReceiptId,
    pub lane: Lane,
    /// False if the index is known to have none, which saves looking for them.
    pub has_dead_letters: bool,
}

input_row! {
    struct Wanted<'a> { id: &'a DocumentId, with_body: bool }
}

result_row! {
    pub(crate) struct StoredRow {
        id: DocumentId,
        state: Stored,
        /// The bodies up to this one add up to more than a request may patch.
        over_limit: bool,
    }
}

decode_fields!(Stored { unprojected, hash, body, version: source_version });

input_row! {
    struct NewState<'a> {
        id: &'a DocumentId,
        /// The write that changed the content. Null if only the source version has moved.
        position: Option<i32>,
        source_version: Option<i64>,
        hash: Option<&'a [u8]>,
        body: Option<&'a str>,
    }
}

/// The values of a row of `documents`, from a row of [`NewState`].
const NEW_VALUES: &str = "id, position, source_version, hash, body,
    CASE WHEN body IS NULL AND source_version IS NULL THEN clock() END";
const COLUMNS: &str =
    "(index_id, job_id, id, position, source_version, hash, body, forgettable_at)";

statements! {
    /// LIMIT 1 forces one probe for each id. As a join, the plan turns quadratic on a search index
    /// that is newer than the table's statistics.
    fn read_states(index: IndexId, wanted: Vec<Wanted>, any_body: bool, bytes: usize) -> Vec<StoredRow> = "
        SELECT id, hash, source_version, unprojected, over_limit,
               CASE WHEN NOT over_limit THEN body END AS body
        FROM (
            SELECT wanted.id, d.*,
                   {IS_PENDING} OR (
                       SELECT true FROM dead_letters WHERE document_id = wanted.id AND collection_id = (
                           SELECT id FROM collections WHERE index_id = {index} AND state = 'live')
                   ) IS NOT NULL AS unprojected,
                   {any_body} AND {BYTES_BEFORE} + coalesce(octet_length(body), 0) > {bytes} AS over_limit
            FROM {wanted}, LATERAL (
                SELECT hash, source_version, job_id, position, CASE WHEN with_body THEN body END AS body
                FROM documents WHERE index_id = {index} AND id = wanted.id LIMIT 1
            ) d
        ) found";

    /// For ids that have no row. The locks keep others from adding them, and this costs a third less.
    fn insert(index: IndexId, job: JobId, states: Vec<NewState>) = "
        INSERT INTO documents {COLUMNS}
        SELECT {index}, CASE WHEN position IS NOT NULL THEN {job} END, {NEW_VALUES} FROM {states}";

    fn upsert(index: IndexId, job: JobId, states: Vec<NewState>) = "
        INSERT INTO documents AS d {COLUMNS}
        SELECT {index}, CASE WHEN position IS NOT NULL THEN {job} END, {NEW_VALUES} FROM {states}
        ON CONFLICT (index_id, id) DO UPDATE SET
            source_version = excluded.source_version,
            forgettable_at = excluded.forgettable_at,
            hash = excluded.hash,
            body = CASE WHEN excluded.position IS NULL THEN d.body ELSE excluded.body END,
            job_id = coalesce(excluded.job_id, d.job_id),
            position = coalesce(excluded.position, d.position),
            updated_at = excluded.updated_at";
}

/// Reads the stored state of each document that these writes name, with its body if one patches it.
pub(crate) fn read_stored(index: IndexId, writes: &[Write]) -> Statement<Vec<StoredRow>> {
    // Sorted, since neighbouring ids share pages of the primary key.
    let mut needs_body = BTreeMap::<&DocumentId, bool>::new();
    for write in writes {
        if let Some(id) = write.id() {
            *needs_body.entry(id).or_default() |= write.needs_body();
        }
    }
    let any_body = needs_body.values().any(|needed| *needed);
    let wanted = needs_body.into_iter().map(|(id, with_body)| Wanted { id, with_body });
    read_states(index, wanted.collect(), any_body, limits::INFLATED_BYTES)
}

pub(crate) fn by_id(rows: Vec<StoredRow>) -> Result<HashMap<DocumentId, Stored>, TooMuchToPatch> {
    let entry =
        |row: StoredRow| if row.over_limit { Err(TooMuchToPatch) } else { Ok((row.id, row.state)) };
    rows.into_iter().map(entry).collect()
}

/// Appends the statements that store a plan: its documents, the end of the dead letters that it
/// outdates, those of its own `refused` writes, and its outbox row.
///
/// For a large plan, it runs the earlier chunks now instead of appending them.
pub(crate) async fn apply_plan(
    transaction: &Transaction,
    statements: &mut Vec<Statement>,
    target: PlanTarget,
    plan: &WritePlan,
    refused: &[RefusedWrite<'_>],
) -> Result<()> {
    let PlanTarget { index, first_receipt, lane, .. } = target;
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
    statements.extend(outbox::enqueue(index, first_receipt, lane, plan));
    Ok(())
}

fn store(target: PlanTarget, documents: &[PlannedDocument]) -> Statement {
    let ReceiptId { job, position: first } = target.first_receipt;
    let states = documents.iter().map(|planned| NewState {
        id: &planned.id,
        position: planned.changed_by.map(|place| first + place as i32),
        source_version: planned.version,
        hash: planned.document.as_ref().map(|document| &document.hash[..]),
        body: planned.document.as_ref().map(|document| document.body.as_str()),
    });
    let statement = if documents.iter().all(|planned| planned.is_new) { insert } else { upsert };
    statement(target.index, job, states.collect())
}
