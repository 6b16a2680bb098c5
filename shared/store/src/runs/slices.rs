//! Reads an index a slice at a time, in the order of its ids, for the steps of runs.

use penstock_domain::{
    document::{ContentHash, Document},
    queue::BatchSize,
};
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId};

use super::Runs;
use crate::{
    db::{Statement, result_row, statements},
    error::Result,
    queue::{batch::BYTES_BEFORE, outbox::IS_PENDING},
};

result_row! {
    /// What a collection should hold under one id, according to PostgreSQL.
    #[derive(Debug)]
    pub struct ExpectedDocument {
        pub id: DocumentId,
        /// `None` if it should hold nothing.
        pub hash: Option<ContentHash>,
        /// A write, a catch-up or an erasure is on its way, so a difference is no fault.
        pub pending: bool,
        /// The collection has rejected the stored state.
        pub rejected: bool,
        /// That is listed as a failure, and is a schema violation, which sending it again cannot mend.
        pub listed_violation: bool,
    }
}

/// A slice of ids, and those of them that a run has to act on.
#[derive(Debug)]
pub struct Selection {
    /// The id that the next slice follows, or `None` if this slice is not full.
    pub next_after: Option<DocumentId>,
    pub scanned: usize,
    pub selected: Vec<DocumentId>,
}

result_row! {
    /// A stored document, with its content if a collection is known to hold that.
    pub struct SearchableDocument { pub id: DocumentId, pub content: Option<Document> }
}

result_row! {
    struct Candidate { id: DocumentId, selected: bool }
}

// These fragments are about the document `d`, and the id and the collection in `wanted`.
const COLUMNS: &str = "wanted.id, d.hash, r.listed_violation IS NOT NULL AS rejected,
    r.listed_violation IS TRUE AS listed_violation";
const AWAITS_CATCH_UP: &str = "
    (SELECT true FROM repairs WHERE collection_id = wanted.collection AND document_id = wanted.id
       AND reason = 'catch_up') IS NOT NULL";
const JOIN_REJECTION: &str = "LEFT JOIN LATERAL (
    SELECT violates_schema AND job_id IS NOT NULL AS listed_violation FROM dead_letters
    WHERE collection_id = wanted.collection AND document_id = wanted.id LIMIT 1) r ON true";

statements! {
    /// Includes deleted documents whose delete the collection has rejected.
    fn expected_after(
        index: IndexId, collection: CollectionId, after: &str, rows: usize,
    ) -> Vec<ExpectedDocument> = "
        SELECT {COLUMNS}, {AWAITS_CATCH_UP} OR {IS_PENDING} AS pending
        FROM documents d CROSS JOIN LATERAL (SELECT d.id, {collection} AS collection) wanted {JOIN_REJECTION}
        WHERE d.index_id = {index} AND d.id > {after}
          AND (d.body IS NOT NULL OR r.listed_violation IS NOT NULL)
        ORDER BY d.id LIMIT {rows}";

    fn expected_of(index: IndexId, collection: CollectionId, ids: Vec<&DocumentId>) -> Vec<ExpectedDocument> = "
        SELECT {COLUMNS}, {AWAITS_CATCH_UP} OR {IS_PENDING} OR d.hash IS NULL AND (
                   SELECT true FROM erasures WHERE index_id = {index} AND document_id = wanted.id LIMIT 1
               ) IS NOT NULL AS pending
        FROM (SELECT unnest({ids}) AS id, {collection} AS collection) wanted {JOIN_REJECTION}
        LEFT JOIN LATERAL (
            SELECT hash, job_id, position FROM documents WHERE index_id = {index} AND id = wanted.id LIMIT 1
        ) d ON true";

    fn searchable_after(
        index: IndexId, live: CollectionId, after: &str, rows: usize, bytes: usize,
    ) -> Vec<SearchableDocument> = "
        SELECT * FROM (
            SELECT *, {BYTES_BEFORE} AS bytes_before FROM (
                SELECT d.id, d.hash,
                       CASE WHEN r.listed_violation IS NULL AND NOT {IS_PENDING} THEN d.body END AS body
                FROM documents d CROSS JOIN LATERAL (SELECT d.id, {live} AS collection) wanted {JOIN_REJECTION}
                WHERE d.index_id = {index} AND d.id > {after} AND d.body IS NOT NULL
                ORDER BY d.id LIMIT {rows}
            ) slice
        ) measured WHERE bytes_before < {bytes}";

    fn unsynced(index: IndexId, job: JobId, after: &str, rows: usize) -> Vec<Candidate> = "
        SELECT id, (SELECT true FROM sync_ids
                    WHERE sync_id = (SELECT id FROM syncs WHERE job_id = {job})
                      AND document_id = d.id) IS NULL AS selected
        FROM documents d WHERE index_id = {index} AND id > {after} AND body IS NOT NULL
        ORDER BY id LIMIT {rows}";

    fn containing(index: IndexId, texts: Vec<String>, after: &str, rows: usize) -> Vec<Candidate> = "
        SELECT id, EXISTS (SELECT FROM unnest({texts}) AS text WHERE strpos(body, text) > 0) AS selected
        FROM documents WHERE index_id = {index} AND id > {after} AND body IS NOT NULL
        ORDER BY id LIMIT {rows}";

    fn unlisted_rejections(collection: CollectionId, after: &str, rows: usize) -> Vec<Candidate> = "
        SELECT document_id AS id, job_id IS NULL AS selected FROM dead_letters
        WHERE collection_id = {collection} AND document_id > {after} ORDER BY document_id LIMIT {rows}";
}

impl Runs {
    /// What a collection should hold for the stored documents that follow an id.
    pub async fn expected_after(
        &self,
        index: IndexId,
        collection: CollectionId,
        after: &str,
        rows: usize,
    ) -> Result<Vec<ExpectedDocument>> {
        self.db.transact(expected_after(index, collection, after, rows)).await
    }

    /// What a collection should hold for each of these ids.
    pub async fn expected_of(
        &self,
        index: IndexId,
        collection: CollectionId,
        ids: &[DocumentId],
    ) -> Result<Vec<ExpectedDocument>> {
        self.db.transact(expected_of(index, collection, ids.iter().collect())).await
    }

    /// The stored documents that follow an id, without the content of those that `live` does not hold.
    pub async fn searchable_after(
        &self,
        index: IndexId,
        live: CollectionId,
        after: &str,
        size: BatchSize,
    ) -> Result<Vec<SearchableDocument>> {
        self.db.transact(searchable_after(index, live, after, size.tasks, size.bytes)).await
    }

    /// Selects the documents that no write has named since the sync that `job` commits was opened.
    pub async fn select_unsynced(
        &self,
        index: IndexId,
        job: JobId,
        after: &str,
        rows: usize,
    ) -> Result<Selection> {
        self.select(unsynced(index, job, after, rows), rows).await
    }

    /// Selects the documents that may have one of these fields.
    pub async fn select_with_fields(
        &self,
        index: IndexId,
        fields: &[String],
        after: &str,
        rows: usize,
    ) -> Result<Selection> {
        // Keys are stored in one spelling. A dotted name is a flat key, or lies inside its first part.
        let keys = fields.iter().flat_map(|name| [name, name.split('.').next().unwrap_or(name)]);
        let keys = keys.map(|key| format!("{}:", serde_json::Value::from(key))).collect();
        self.select(containing(index, keys, after, rows), rows).await
    }

    /// Selects the documents that a collection has rejected, and that are not listed as failures.
    pub async fn select_unlisted_rejections(
        &self,
        collection: CollectionId,
        after: &str,
        rows: usize,
    ) -> Result<Selection> {
        self.select(unlisted_rejections(collection, after, rows), rows).await
    }

    async fn select(&self, slice: Statement<Vec<Candidate>>, rows: usize) -> Result<Selection> {
        let slice = self.db.transact(slice).await?;
        let next_after = slice.get(rows - 1).map(|last| last.id.clone());
        let scanned = slice.len();
        let selected = slice.into_iter().filter(|it| it.selected).map(|it| it.id).collect();
        Ok(Selection { next_after, scanned, selected })
    }
}
