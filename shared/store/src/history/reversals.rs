//! Finds the states to which an undo or a restore returns documents, a slice at a time, and writes them.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use penstock_domain::{
    document::ContentHash,
    plan::{self, Stored},
    queue::BatchSize,
    run::{RevertState, Reverted},
    schema::Schema,
    write::Write,
};
use penstock_wire::{DocumentId, ImportId, IndexId, JobId};

use super::History;
use crate::{
    db::{Statement, input_row, result_row, statements},
    error::Result,
    ingest::{gate::NewJob, receipts, syncs},
    queue::batch::BYTES_BEFORE,
    runs::own_writes::OwnWrites,
    tenancy::usage,
};

result_row! {
    /// What is to become of one document that the reverted writes have changed.
    #[derive(Debug)]
    pub struct Reversal {
        /// A later write has changed it, so it is left alone.
        is_changed_since: bool,
        id: DocumentId,
        /// The state that it returns to. `None` if it did not exist.
        body: Option<String>,
        /// Its state when it was read, and the time of the write that had stored that.
        hash: Option<ContentHash>,
        updated_at: DateTime<Utc>,
    }
}

/// The reversals in one slice of an index.
pub struct ReversalSlice {
    pub reversals: Vec<Reversal>,
    /// The id that the next slice follows, or `None` if this is the last.
    pub next_after: Option<DocumentId>,
}

result_row! {
    struct SliceRow { id: DocumentId, reversal: Option<Reversal> }
}

input_row! {
    struct ReadState<'a> { id: &'a DocumentId, updated_at: DateTime<Utc> }
}

/// The columns of `documents` that a slice needs.
const CURRENT: &str =
    "id, job_id, hash, coalesce(changed_at, updated_at) AS changed_at, updated_at";

statements! {
    /// It goes through the documents of the `listed` job, or else through all of the index's.
    #[expect(clippy::too_many_arguments, reason = "the slice, and what is undone")]
    fn undo_slice(
        index: IndexId, after: &str, rows: usize, bytes: usize, listed: Option<JobId>,
        job: Option<JobId>, import: Option<ImportId>, since: DateTime<Utc>,
    ) -> Vec<SliceRow> = r#"
        SELECT * FROM (
            SELECT *, {BYTES_BEFORE} AS bytes_before FROM (
                (SELECT {CURRENT} FROM documents
                 WHERE {listed} IS NULL AND index_id = {index} AND id > {after} ORDER BY id LIMIT {rows})
                UNION ALL
                (SELECT d.* FROM (SELECT DISTINCT unnest(document_ids) COLLATE "C" AS id FROM jobs WHERE id = {listed}) named,
                 LATERAL (SELECT {CURRENT} FROM documents WHERE index_id = {index} AND id = named.id LIMIT 1) d
                 WHERE named.id > {after} ORDER BY named.id LIMIT {rows})
            ) slice
            LEFT JOIN reversal_by_undo({index}, id, job_id, changed_at, updated_at, hash, {job}, {import}, {since},
                                       (SELECT last_undone_write({index}, {job}, {import}))) ON true
        ) measured WHERE bytes_before < {bytes}"#;

    #[expect(clippy::too_many_arguments, reason = "the slice, and what is restored")]
    fn restore_slice(
        index: IndexId, after: &str, rows: usize, bytes: usize, time: DateTime<Utc>, cut_jobs: Vec<&JobId>,
        requested_at: DateTime<Utc>, earlier_runs: Vec<&JobId>, since: DateTime<Utc>,
    ) -> Vec<SliceRow> = "
        SELECT * FROM (
            SELECT *, {BYTES_BEFORE} AS bytes_before
            FROM (SELECT {CURRENT} FROM documents WHERE index_id = {index} AND id > {after} ORDER BY id LIMIT {rows}) slice
            LEFT JOIN reversal_by_restore(
                {index}, id, job_id, changed_at, updated_at, {time}, {cut_jobs}, {requested_at}, {earlier_runs},
                {since}) ON true
        ) measured WHERE bytes_before < {bytes}";

    /// An erased document has no row, and counts as changed.
    fn list_changed(index: IndexId, states: Vec<ReadState>) -> Vec<DocumentId> = "
        SELECT id FROM {states} WHERE updated_at IS DISTINCT FROM (
            SELECT d.updated_at FROM documents d WHERE index_id = {index} AND d.id = states.id)";
}

impl History {
    /// Reads the slice that follows a run's cursor. It takes no lock.
    pub async fn next_reversals(
        &self,
        index: IndexId,
        state: &RevertState,
        size: BatchSize,
    ) -> Result<ReversalSlice> {
        let (after, since, BatchSize { tasks: rows, bytes }) =
            (&*state.cursor.after, state.since, size);
        let undo =
            |listed, job, import| undo_slice(index, after, rows, bytes, listed, job, import, since);
        let read = match &state.reverted {
            Reverted::Request(job) => undo(Some(*job), Some(*job), None),
            Reverted::Run(job) => undo(None, Some(*job), None),
            Reverted::Import(import) => undo(None, None, Some(*import)),
            Reverted::After { time, cut_jobs, requested_at } => {
                let (cut_jobs, earlier) =
                    (cut_jobs.iter().collect(), state.earlier_runs.iter().collect());
                restore_slice(
                    index,
                    after,
                    rows,
                    bytes,
                    *time,
                    cut_jobs,
                    *requested_at,
                    earlier,
                    since,
                )
            }
        };
        let slice = self.db.transact(read).await?;
        let (scanned, last) = (slice.len(), slice.last().map(|row| row.id.clone()));
        let reversals = Vec::from_iter(slice.into_iter().filter_map(|row| row.reversal));
        let read_bytes: usize =
            reversals.iter().filter_map(|it| Some(it.body.as_ref()?.len())).sum();
        Ok(ReversalSlice {
            reversals,
            next_after: last.filter(|_| scanned >= rows || read_bytes >= bytes),
        })
    }
}

impl ReversalSlice {
    /// Counts what writing this slice would do.
    pub fn survey(&self, state: &mut RevertState, schema: &Schema) -> Result<()> {
        let writes = writes_of(&self.reversals, &HashSet::new(), state, schema);
        let stored = |it: &Reversal| (it.id.clone(), Stored { hash: it.hash, ..Stored::default() });
        state.count(&plan::plan(
            schema,
            writes,
            HashMap::from_iter(self.reversals.iter().map(stored)),
        )?);
        Ok(())
    }
}

/// Writes reversals under the document locks, and counts them in their run's state.
pub(crate) async fn write(
    step: OwnWrites<'_>,
    state: &mut RevertState,
    reversals: &[Reversal],
) -> Result<Vec<Statement>> {
    let index = &step.lease.index;
    let read = reversals.iter().map(|it| ReadState { id: &it.id, updated_at: it.updated_at });
    let changed = step.transaction.run(list_changed(index.id, read.collect())).await?;
    let writes = writes_of(reversals, &HashSet::from_iter(changed), state, step.schema());
    let stored = step.read_stored(&writes).await?;
    // A sync that is open must not take a document that has just returned for one that it has left out.
    let job = NewJob::for_run(index, None);
    let noted = step.gate.sync_under_way.map(|sync| syncs::note_ids(sync, &job, &writes, &stored));

    let mut plan = plan::plan(step.schema(), writes, stored)?;
    // A write that has been refused is newer than the state that returns, and may still be replayed.
    plan.supersedes.clear();
    let failed =
        receipts::record_refused_writes_of_run(step.first_receipt, &plan, state.findings.misfits);
    state.count(&plan);
    let mut statements = step.store(&plan).await?;
    statements.extend(noted.into_iter().chain(failed));
    if plan.growth > 0 {
        statements.push(usage::check_documents(index.organization, state.deletes_to_come()));
    }
    Ok(statements)
}

/// The writes of the reversals that go ahead. It counts the others, which include those `changed` since they were read.
fn writes_of(
    reversals: &[Reversal],
    changed: &HashSet<DocumentId>,
    state: &mut RevertState,
    schema: &Schema,
) -> Vec<Write<'static>> {
    let mut writes = Vec::new();
    for Reversal { is_changed_since, id, body, .. } in reversals {
        match *is_changed_since || changed.contains(id) {
            true => state.count_skipped(id),
            false => writes.push(Write::revert(id, body.as_deref(), schema)),
        }
    }
    writes
}
