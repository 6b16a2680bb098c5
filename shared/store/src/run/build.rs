//! What a collection being built still lacks.
//!
//! A write goes to the live collection alone, and settling it leaves a revisit for the one being
//! built. Only the lease holder does that, so with no revisit due it may switch and lose nothing.

use std::collections::HashMap;

use penstock_wire::{CollectionId, DocumentId, IndexId, JobId};

use crate::{
    Batch, Collection, Lease, Result, Store, Verdict,
    claim::{CURRENT, within_bytes},
    outbox,
    settle::hold,
    statement::{Statement, sql},
    vectors,
};

/// A reindex that does not switch lists no more misfits than this.
const LISTED: i64 = 10_000;

/// Those of collection `$2` that hold for the document as it is, and are searchable today.
const MISFITS: &str = "
    revisits r WHERE collection_id = $2 AND errors IS NOT NULL
    AND (SELECT hash = r.hash AND NOT rejected FROM documents
         WHERE index_id = $1 AND id = r.document_id)";

#[derive(Debug)]
pub enum Remainder {
    /// Some documents have to be copied again.
    Due,
    Misfits(i64),
}

impl Store {
    pub async fn read_revisits(
        &self,
        index: IndexId,
        built: CollectionId,
        (rows, bytes): (usize, usize),
    ) -> Result<Batch> {
        let statement = sql(within_bytes(format!(
            "SELECT r.*, d.* FROM (
                 SELECT document_id, attempts FROM revisits
                 WHERE collection_id = $4 AND due AND NOT waiting ORDER BY attempts LIMIT $2
             ) r
             LEFT JOIN LATERAL (
                 SELECT {CURRENT} FROM documents WHERE index_id = $1 AND id = r.document_id LIMIT 1
             ) d ON true"
        )));
        let statement = statement.bind(index.0).bind(rows as i64).bind(bytes as i64).bind(built.0);
        Ok(Batch::of_documents(&self.page(statement).await?))
    }

    /// A document with no verdict, a fault or a vector to wait for stays due.
    pub async fn note_copied(
        &self,
        lease: &Lease,
        built: &Collection,
        batch: &Batch,
        verdicts: &HashMap<&DocumentId, Verdict>,
        unknown: bool,
    ) -> Result<()> {
        let (mut done, mut kept) = (Vec::new(), Vec::new());
        for (id, current) in &batch.documents {
            let hash = current.document.as_ref().map(|document| &document.hash[..]);
            let (due, attempts, errors) = match verdicts.get(id) {
                Some(Verdict::Projected) if !current.rejected => {
                    done.push(id);
                    continue;
                }
                Some(Verdict::Projected) => (false, 0, None),
                Some(Verdict::Rejected(errors)) => (false, 0, Some(serde_json::to_string(errors)?)),
                Some(Verdict::Faulted) => (true, current.attempts + 1, None),
                Some(Verdict::Waiting(_)) | None => (true, current.attempts, None),
            };
            kept.push((id, due, attempts, hash, errors));
        }
        let forget =
            sql("DELETE FROM revisits WHERE collection_id = $1 AND document_id = ANY ($2)")
                .bind(built.id.0)
                .column(done, DocumentId::as_str);
        let keep = sql("
            INSERT INTO revisits (collection_id, document_id, due, attempts, hash, errors, waiting)
            SELECT c.id, r.* FROM collections c, unnest($2, $3, $4, $5, $6, $7) r WHERE c.id = $1
            ON CONFLICT (collection_id, document_id) DO UPDATE
            SET (due, attempts, hash, errors, waiting) =
                (excluded.due, excluded.attempts, excluded.hash, excluded.errors, excluded.waiting)")
        .bind(built.id.0)
        .column(&kept, |(id, ..)| id.as_str())
        .column(&kept, |(_, due, ..)| *due)
        .column(&kept, |(_, _, attempts, ..)| *attempts)
        .column(&kept, |(.., hash, _)| *hash)
        .column(&kept, |(.., errors)| errors.as_deref())
.column(&kept, |(id, ..)| matches!(verdicts.get(id), Some(Verdict::Waiting(_))));
        let unanswered = batch.unanswered(verdicts, unknown);
        let mut statements = vec![hold(lease), forget, keep];
        if built.schema.embeds() {
            statements.extend(vectors::after_copy(lease.index.id, built.id, verdicts));
        }
        statements.extend(outbox::queue_repairs(lease.index.id, &unanswered));
        self.atomically(statements).await.map(drop)
    }

    pub async fn revisit(&self, lease: &Lease, ids: &[DocumentId]) -> Result<()> {
        self.atomically(vec![hold(lease), Self::revisits(lease.index.id, ids)]).await.map(drop)
    }

    pub(crate) fn revisits<'a>(
        index: IndexId,
        ids: impl IntoIterator<Item = &'a DocumentId>,
    ) -> Statement<'a> {
        sql("INSERT INTO revisits (collection_id, document_id, due)
             SELECT id, unnest($2), true FROM collections WHERE index_id = $1 AND state = 'building'
             ON CONFLICT (collection_id, document_id) DO UPDATE
             SET due = true, errors = NULL, waiting = false")
        .bind(index.0)
        .column(ids, DocumentId::as_str)
    }

    pub async fn remainder(&self, index: IndexId, built: CollectionId) -> Result<Remainder> {
        let statement = sql(format!(
            "SELECT CASE WHEN NOT EXISTS (SELECT FROM revisits WHERE collection_id = $2 AND due)
                         THEN (SELECT count(*) FROM {MISFITS}) END"
        ));
        let row = self.query_row(statement.bind(index.0).bind(built.0)).await?;
        Ok(row
            .and_then(|row| row.get::<_, Option<_>>(0))
            .map_or(Remainder::Due, Remainder::Misfits))
    }

    /// After the switch: the documents that may fare otherwise in the new collection than the old.
    pub async fn revisited(
        &self,
        built: CollectionId,
        after: &str,
        rows: usize,
    ) -> Result<Vec<DocumentId>> {
        let statement = sql("SELECT document_id FROM revisits
                             WHERE collection_id = $1 AND document_id > $2 ORDER BY 1 LIMIT $3");
        let rows = self.page(statement.bind(built.0).bind(after).bind(rows as i64)).await?;
        Ok(rows.iter().map(|row| DocumentId::trusted(row.get(0))).collect())
    }
}

/// Gives a reindex that does not switch a failed receipt for each misfit. They are not open failures
/// of the index, since these documents are sound under the live schema.
pub(super) fn list_misfits<'a>(index: IndexId, job: JobId, built: CollectionId) -> Statement<'a> {
    sql(format!(
        "INSERT INTO failures (index_id, job_id, open, position, document_id, errors)
         SELECT $1, $3, false, row_number() OVER (ORDER BY document_id) - 1, document_id, errors
         FROM {MISFITS} ORDER BY document_id LIMIT {LISTED}"
    ))
    .bind(index.0)
    .bind(built.0)
    .bind(job.0)
}
