//! Adds optional fields to an index, which Typesense can do without a rebuild.
//!
//! Stored documents may already have those keys, undeclared and with any type, so all are checked
//! first. That check holds no lock. What is written meanwhile is checked again under the locks.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use penstock_domain::{
    collection::Collection,
    queue::BatchSize,
    run::{Cursor, RefreshStage, RefreshState, RunState},
    schema::Schema,
    schema_change::{extended, fields_with_digests, new_fields},
};
use penstock_wire::{CollectionId, Field, IndexId, JobId};

use super::{Catalog, collections::COLLECTION, indexes::IndexRecord};
use crate::{
    db::{One, result_row, statements},
    error::{Error, Result},
    ingest::{
        gate::{self, NewJob},
        idempotency::Attempt,
    },
    queue::{
        batch::{self, BYTES_BEFORE, CONTENT, DocumentRow},
        outbox, schedule,
    },
    runs::start,
};

/// Leaves time to answer before API Gateway gives up.
const FULL_CHECK_TIMEOUT: Duration = Duration::from_secs(15);
/// The index's writes wait during the second check.
const LOCKED_CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const SLICE: BatchSize = BatchSize { tasks: 10_000, bytes: 4 << 20 };

result_row! {
    struct CollectionInUse {
        collection: Collection,
        is_live: bool,
    }
}

statements! {
    /// Waits for the writes in progress, and returns a time before which no later write's job is made.
    fn wait_for_writes(index: IndexId) -> One<DateTime<Utc>> =
        "SELECT clock() FROM lock_stripes({index}, NULL)";

    fn collections_in_use(index: IndexId) -> Vec<CollectionInUse> = "
        SELECT {COLLECTION}, state = 'live' AS is_live FROM collections
        WHERE index_id = {index} AND state <> 'retired' ORDER BY is_live DESC";

    /// A slice of the documents that jobs have named since a time, in the order of their ids.
    fn written_since(
        index: IndexId, since: DateTime<Utc>, after: &str, rows: usize, bytes: usize,
    ) -> Vec<DocumentRow> = r#"
        SELECT * FROM (
            SELECT document_id, d.*, false AS rejected, {BYTES_BEFORE} AS bytes_before FROM (
                SELECT DISTINCT named COLLATE "C" AS document_id FROM jobs, unnest(document_ids) named
                WHERE index_id = {index} AND created_at >= {since} AND named COLLATE "C" > {after}
                ORDER BY 1 LIMIT {rows}
            ) written
            LEFT JOIN LATERAL (
                SELECT {CONTENT} FROM documents WHERE index_id = {index} AND id = document_id LIMIT 1
            ) d ON true
        ) measured WHERE bytes_before < {bytes}"#;

    fn set_fields(id: CollectionId, schema: &Schema, added: usize) =
        "UPDATE collections SET fields = {schema}, unapplied = unapplied + {added} WHERE id = {id}";
}

impl Catalog {
    /// Adds fields to an index's schema. Writes are checked against them from now on, and the worker
    /// adds them in Typesense before it sends any more documents.
    pub async fn add_fields(&self, index: &IndexRecord, fields: &[Field]) -> Result<()> {
        let new = Schema::trusted(new_fields(&index.live.schema, fields)?);
        if new.fields().is_empty() {
            return Ok(());
        }
        let since = self.db.transact(wait_for_writes(index.id)).await?;
        let read_stored = async |after: String| {
            let slice =
                batch::read_slice(index.id, index.live.id, &after, SLICE.tasks, SLICE.bytes);
            self.db.transact(slice).await
        };
        check_documents(read_stored, &new, FULL_CHECK_TIMEOUT).await?;

        let job = NewJob::for_run(index, None);
        let reads = (collections_in_use(index.id), outbox::count_documents(index.id));
        let Attempt::First((transaction, _, (collections, documents))) =
            gate::enter(&self.db, &job, reads).await?
        else {
            return Ok(());
        };
        let read_written = async |after: String| {
            transaction.run(written_since(index.id, since, &after, SLICE.tasks, SLICE.bytes)).await
        };
        if let Err(refusal) = check_documents(read_written, &new, LOCKED_CHECK_TIMEOUT).await {
            return transaction.rollback(Err(refusal)).await;
        }

        let (mut statements, mut added) = (Vec::new(), Vec::new());
        for CollectionInUse { collection, is_live } in collections {
            if is_live {
                added = match new_fields(&collection.schema, fields) {
                    Ok(added) => added,
                    Err(refusal) => return transaction.rollback(Err(refusal.into())).await,
                };
            }
            let extended = extended(&collection.schema, &added);
            let count = extended.fields().len() - collection.schema.fields().len();
            statements.push(set_fields(collection.id, &extended, count));
        }
        let fields = fields_with_digests(added);
        if documents > 0 && !fields.is_empty() {
            let cursor = Cursor::new(RefreshStage::Refresh, documents);
            let refresh = RunState::Refresh(RefreshState { cursor, fields });
            statements.push(start::insert_run(JobId::generate(), &job, &refresh));
        }
        transaction.commit((statements, schedule::request_turn(index.id))).await.map(drop)
    }
}

/// Checks documents against new fields. `read_after` gives the slice that follows an id.
async fn check_documents<Read: Future<Output = Result<Vec<DocumentRow>>>>(
    read_after: impl Fn(String) -> Read,
    new: &Schema,
    timeout: Duration,
) -> Result<()> {
    let (mut after, deadline) = (String::new(), Instant::now() + timeout);
    while Instant::now() < deadline {
        let slice = read_after(after).await?;
        for row in &slice {
            let errors = row.content.as_ref().and_then(|document| document.check(new).err());
            if let Some(error) = errors.iter().flatten().next() {
                let field = error.field.as_deref().unwrap_or_default();
                let (id, reason) = (row.document_id.as_str(), &error.message);
                return Err(Error::NeedsReindex(format!(
                    "{field} of the stored document {id:?}: {reason}"
                )));
            }
        }
        let Some(last) = slice.last() else { return Ok(()) };
        after = last.document_id.to_string();
    }
    Err(Error::NeedsReindex("the index is too large to check in one request".to_owned()))
}
