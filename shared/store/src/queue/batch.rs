//! Reads the next batch for a collection.

use penstock_domain::{
    document::Document,
    queue::{Batch, BatchDocument, BatchSize, Half, QueuedWrite, Repair, Source, Task},
};
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId, ReceiptId};

use super::{Queue, lease::Lease};
use crate::{
    db::{decode_fields, result_row, statements},
    error::{Error, Result},
};

/// The columns of `documents` that a [`DocumentRow`] needs.
pub(crate) const CONTENT: &str = "body, hash, job_id AS writer_job, position AS writer_position";

/// The size of the bodies in the rows before this one.
pub(crate) const BYTES_BEFORE: &str =
    "coalesce(sum(octet_length(body)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)";

result_row! {
    /// A document's current state.
    pub(crate) struct DocumentRow {
        pub document_id: DocumentId,
        pub content: Option<Document>,
        writer_job: Option<JobId>,
        writer_position: Option<i32>,
        rejected: bool,
    }
}

result_row! {
    /// A task, which is either a write or a repair.
    struct TaskRow {
        document: DocumentRow,
        attempts: i16,
        write: Option<QueuedWrite>,
        repair: Option<Repair>,
    }
}

decode_fields!(Document { body, hash });
decode_fields!(QueuedWrite { receipt, lane, queued_at, deferred, first_position, awaited_by });
decode_fields!(Repair { reason, passes, revision });

statements! {
    fn read_tasks(
        index: IndexId, collection: CollectionId, half: Option<i32>, tasks: usize, bytes: usize,
    ) -> Vec<TaskRow> = "SELECT * FROM read_due_tasks({index}, {collection}, {half}, {tasks}, {bytes})";

    /// The stored documents that follow an id.
    pub(crate) fn read_slice(
        index: IndexId, collection: CollectionId, after: &str, rows: usize, bytes: usize,
    ) -> Vec<DocumentRow> = "
        SELECT * FROM (
            SELECT *, {BYTES_BEFORE} AS bytes_before,
                   (SELECT true FROM dead_letters WHERE collection_id = {collection}
                      AND document_id = d.document_id) IS NOT NULL AS rejected
            FROM (SELECT id AS document_id, {CONTENT} FROM documents
                  WHERE index_id = {index} AND id > {after} AND body IS NOT NULL
                  ORDER BY id LIMIT {rows}) d
        ) measured WHERE bytes_before < {bytes}";
}

impl Queue {
    /// Reads the work that is due for one of the leased index's collections.
    pub async fn read_batch(
        &self,
        lease: &Lease,
        collection: CollectionId,
        half: Option<Half>,
        size: BatchSize,
    ) -> Result<Batch> {
        let read = read_tasks(
            lease.index.id,
            collection,
            half.map(|it| it as i32),
            size.tasks,
            size.bytes,
        );
        let mut batch = Batch { half, ..Batch::default() };
        for row in self.db.transact(read).await? {
            let source = row.write.map(Source::Write).or(row.repair.map(Source::Repair));
            let source = source.ok_or_else(|| Error::corrupt("a task has no source"))?;
            row.document.add_to(&mut batch, source, row.attempts);
        }
        Ok(batch)
    }

    /// Reads the stored documents that follow an id, as a batch that copies them to `collection`.
    pub async fn read_batch_to_copy(
        &self,
        lease: &Lease,
        collection: CollectionId,
        after: &str,
        size: BatchSize,
    ) -> Result<Batch> {
        let mut batch = Batch::default();
        for row in self
            .db
            .transact(read_slice(lease.index.id, collection, after, size.tasks, size.bytes))
            .await?
        {
            row.add_to(&mut batch, Source::Repair(Repair::CATCH_UP), 0);
        }
        Ok(batch)
    }
}

impl DocumentRow {
    fn add_to(self, batch: &mut Batch, source: Source, failed_attempts: i16) {
        let Self { document_id: document, content, rejected, .. } = self;
        let written_by = self.writer_job.zip(self.writer_position);
        let written_by = written_by.map(|(job, position)| ReceiptId { job, position });
        let state = BatchDocument { content, written_by, rejected, attempts: 0 };
        batch.push(Task { document, failed_attempts, source }, state);
    }
}
