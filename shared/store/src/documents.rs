//! Stored documents.

use penstock_domain::{document::ContentHash, plan};
use penstock_wire::{DocumentId, DocumentState, IndexId, JobId, Status, WriteError, limits};
use serde_json::value::RawValue;
use tokio_postgres::Row;

use crate::{
    Result, Store,
    statement::{Statement, sql},
};

pub enum Lookup {
    Found(DocumentState),
    /// Never stored, or deleted by this job. The errors are those of a write that was refused.
    Absent {
        deleted_by: Option<JobId>,
        errors: Vec<WriteError>,
    },
}

pub(crate) fn hash(row: &Row) -> Option<ContentHash> {
    row.get::<_, Option<&[u8]>>("hash").and_then(|hash| hash.try_into().ok())
}

/// A row with no position only has its source version moved.
pub(crate) fn store(index: IndexId, job: JobId, rows: &[plan::Row]) -> Statement<'_> {
    const OR_UPDATE: &str = "
        ON CONFLICT (index_id, id) DO UPDATE SET
            source_version = excluded.source_version,
            forgettable_at = excluded.forgettable_at,
            hash = excluded.hash,
            body = CASE WHEN excluded.position IS NULL THEN d.body ELSE excluded.body END,
            job_id = coalesce(excluded.job_id, d.job_id),
            position = coalesce(excluded.position, d.position),
            rejected = d.rejected AND excluded.position IS NULL,
            updated_at = excluded.updated_at";
    // The locks keep anyone else from adding these ids, and a plain insert costs a third less.
    let or_update = if rows.iter().all(|row| row.is_new) { "" } else { OR_UPDATE };
    sql(format!(
        "INSERT INTO documents AS d
             (index_id, job_id, position, id, source_version, hash, body, forgettable_at)
         SELECT $1, CASE WHEN position IS NOT NULL THEN $2 END, position, id, version, hash, body,
                CASE WHEN body IS NULL AND version IS NULL THEN clock() END
         FROM (
             SELECT unnest($3), unnest($4), unnest($5), unnest($6), unnest($7)
         ) AS w (position, id, version, hash, body)
         {or_update}"
    ))
    .bind(index.0)
    .bind(job.0)
    .column(rows, |row| row.changed_by.map(|position| position as i32))
    .column(rows, |row| row.id.as_str())
    .column(rows, |row| row.version)
    .column(rows, |row| row.document.as_ref().map(|document| &document.hash[..]))
    .column(rows, |row| row.document.as_ref().map(|document| document.body.as_str()))
}

impl Store {
    pub async fn document(&self, index: IndexId, id: &DocumentId) -> Result<Lookup> {
        let statement = sql("
            SELECT d.body, d.source_version, d.job_id, d.updated_at, d.rejected,
                   EXISTS (SELECT FROM outbox WHERE job_id = d.job_id AND position = d.position)
                       OR NOT d.rejected AND EXISTS (
                           SELECT FROM collections
                           WHERE index_id = $1 AND state = 'live' AND health = 'lost') AS pending,
                   (SELECT errors FROM failures WHERE index_id = $1 AND document_id = $2 AND open
                    ORDER BY failed_at DESC, position DESC LIMIT 1) AS errors
            FROM (SELECT) always
            LEFT JOIN documents d ON d.index_id = $1 AND d.id = $2");
        let row = self.query_row(statement.bind(index.0).bind(id.as_str())).await?;
        let row = row.ok_or(crate::Error::NotFound("document"))?;
        let errors = serde_json::from_str(row.get::<_, Option<&str>>("errors").unwrap_or("[]"))?;
        let job_id = row.get::<_, Option<_>>("job_id").map(JobId);
        let Some(body) = row.get("body") else {
            return Ok(Lookup::Absent { deleted_by: job_id, errors });
        };
        Ok(Lookup::Found(DocumentState {
            document: RawValue::from_string(body)?,
            status: match (row.get("pending"), row.get("rejected")) {
                (true, _) => Status::Pending,
                (_, true) => Status::Failed,
                _ => Status::Complete,
            },
            version: row.get("source_version"),
            errors,
            job_id,
            updated_at: row.get("updated_at"),
        }))
    }

    /// Documents in id order, each with its `_version` if it has one, and whether more follow.
    pub async fn documents(
        &self,
        index: IndexId,
        after: &str,
        limit: usize,
    ) -> Result<(Vec<(DocumentId, Box<RawValue>)>, bool)> {
        let statement = sql("
            SELECT id, source_version,
                   CASE WHEN row_number() OVER so_far <= $3
                         AND sum(octet_length(body) + 32) OVER so_far <= $4 THEN body END AS body
            FROM (
                SELECT id, source_version, body FROM documents
                WHERE index_id = $1 AND id > $2 AND body IS NOT NULL ORDER BY id LIMIT $3 + 1
            ) page
            WINDOW so_far AS (ORDER BY id ROWS UNBOUNDED PRECEDING)")
        .bind(index.0)
        .bind(after)
        .bind(limit as i64)
        .bind(limits::RESPONSE_BYTES as i64);
        let mut page = Vec::new();
        for row in self.page(statement).await? {
            let Some(mut body) = row.get::<_, Option<String>>("body") else {
                return Ok((page, true));
            };
            if let Some(version) = row.get::<_, Option<i64>>("source_version") {
                body.insert_str(body.len() - 1, &format!(r#","_version":{version}"#));
            }
            page.push((DocumentId::trusted(row.get("id")), RawValue::from_string(body)?));
        }
        Ok((page, false))
    }
}
