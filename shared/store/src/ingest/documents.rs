//! Reads stored documents for the API.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use penstock_domain::json::{self, Entry};
use penstock_wire::{DocumentId, DocumentState, IndexId, JobId, Status, WriteError, limits};
use serde_json::value::RawValue;

use super::Ingest;
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
    queue::outbox::IS_PENDING,
};

/// What is stored under one id.
pub enum Lookup {
    Found(DocumentState),
    /// The document was never stored, or has been deleted.
    Absent {
        deleted_by: Option<JobId>,
        /// The errors of its latest dead letter.
        errors: Vec<WriteError>,
    },
}

/// A page of documents in the order of their ids.
pub struct DocumentPage {
    /// Each with its `_version`, if it has one.
    pub documents: Vec<Box<RawValue>>,
    /// The id that the next page follows, if there is another page.
    pub next_after: Option<DocumentId>,
}

result_row! {
    struct LookupRow {
        pending: bool,
        rejected: bool,
        collection_is_lost: bool,
        errors: Option<Vec<WriteError>>,
        job_id: Option<JobId>,
        content: Option<DatedBody>,
        source_version: Option<i64>,
    }
}

result_row! {
    /// A document's JSON, and when it was last written.
    pub struct DatedBody {
        pub body: String,
        pub updated_at: DateTime<Utc>,
    }
}

result_row! {
    struct PageRow {
        id: DocumentId,
        source_version: Option<i64>,
        /// Null from the first document that does not fit on the page.
        body: Option<String>,
    }
}

result_row! {
    struct UpdateTime { id: String, updated_at: DateTime<Utc> }
}

statements! {
    fn look_up(index: IndexId, id: &DocumentId) -> Option<LookupRow> = "
        SELECT d.body, d.source_version, d.job_id, d.updated_at, {IS_PENDING} AS pending,
               live.health = 'lost' AS collection_is_lost,
               EXISTS (SELECT FROM dead_letters
                       WHERE collection_id = live.id AND document_id = {id}) AS rejected,
               (SELECT errors FROM dead_letters
                WHERE index_id = {index} AND document_id = {id} AND coalesce(collection_id = live.id, true)
                ORDER BY failed_at DESC, position DESC LIMIT 1) AS errors
        FROM collections live LEFT JOIN documents d ON d.index_id = {index} AND d.id = {id}
        WHERE live.index_id = {index} AND live.state = 'live'";

    fn page_after(index: IndexId, after: &str, limit: usize, bytes: usize) -> Vec<PageRow> = "
        SELECT id, source_version,
               CASE WHEN row_number() OVER so_far <= {limit}
                     AND sum(octet_length(body) + 32) OVER so_far <= {bytes} THEN body END AS body
        FROM (
            SELECT id, source_version, body FROM documents
            WHERE index_id = {index} AND id > {after} AND body IS NOT NULL ORDER BY id LIMIT {limit} + 1
        ) page
        WINDOW so_far AS (ORDER BY id ROWS UNBOUNDED PRECEDING)";

    /// Every row is null if the page is larger than `bytes`.
    fn page_at(index: IndexId, offset: usize, limit: usize, bytes: usize) -> Vec<Option<DatedBody>> = "
        SELECT CASE WHEN sum(octet_length(body)) OVER () <= {bytes} THEN body END AS body, updated_at
        FROM (SELECT id, body, updated_at FROM documents WHERE index_id = {index} AND body IS NOT NULL
              ORDER BY id OFFSET {offset} LIMIT {limit}) page
        ORDER BY id";

    fn update_times(index: IndexId, ids: Vec<&str>) -> Vec<UpdateTime> = "
        SELECT d.* FROM unnest({ids}) AS named, LATERAL (
            SELECT id, updated_at FROM documents WHERE index_id = {index} AND id = named LIMIT 1) d";
}

impl Ingest {
    pub async fn document(&self, index: IndexId, id: &DocumentId) -> Result<Lookup> {
        let row = self.db.query(look_up(index, id)).await?.ok_or(Error::NotFound("index"))?;
        let errors = row.errors.unwrap_or_default();
        let Some(DatedBody { body, updated_at }) = row.content else {
            return Ok(Lookup::Absent { deleted_by: row.job_id, errors });
        };
        Ok(Lookup::Found(DocumentState {
            document: RawValue::from_string(body)?,
            status: match (row.pending, row.rejected, row.collection_is_lost) {
                (false, true, _) => Status::Failed,
                (false, false, false) => Status::Complete,
                _ => Status::Pending,
            },
            version: row.source_version,
            errors,
            job_id: row.job_id,
            updated_at,
        }))
    }

    /// The documents that follow an id: up to `limit`, and no more than fit in a response.
    pub async fn documents(
        &self,
        index: IndexId,
        after: &str,
        limit: usize,
    ) -> Result<DocumentPage> {
        let (mut documents, mut last) = (Vec::new(), None);
        for row in self.db.transact(page_after(index, after, limit, limits::RESPONSE_BYTES)).await?
        {
            let Some(mut body) = row.body else {
                return Ok(DocumentPage { documents, next_after: last });
            };
            // A document from Typesense's routes may have a `_version` of its own.
            let has_own = |entries: Vec<Entry>| json::value_of(&entries, "_version").is_some();
            let has_own =
                || body.contains(r#""_version":"#) && json::entries(&body).is_ok_and(has_own);
            if let Some(version) = row.source_version.filter(|_| !has_own()) {
                body.insert_str(body.len() - 1, &format!(r#","_version":{version}"#));
            }
            documents.push(RawValue::from_string(body)?);
            last = Some(row.id);
        }
        Ok(DocumentPage { documents, next_after: None })
    }

    /// The documents from an offset on, in the order of their ids. The page is whole or refused.
    pub async fn numbered_page(
        &self,
        index: IndexId,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<DatedBody>> {
        let rows = self.db.transact(page_at(index, offset, limit, limits::RESPONSE_BYTES)).await?;
        let page: Option<_> = rows.into_iter().collect();
        page.ok_or(Error::invalid("the page is over 2.5 MiB: lower per_page"))
    }

    /// When each of these documents was last written.
    pub async fn updated_at(
        &self,
        index: IndexId,
        ids: &[&str],
    ) -> Result<HashMap<String, DateTime<Utc>>> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let rows = self.db.query(update_times(index, ids.to_vec())).await?;
        Ok(rows.into_iter().map(|row| (row.id, row.updated_at)).collect())
    }
}
