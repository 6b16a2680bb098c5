//! Reads an index a slice at a time, in the order of its ids.

use penstock_domain::document::ContentHash;
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId};
use tokio_postgres::Row;

use crate::{
    Batch, Result, Store,
    claim::{CURRENT, within_bytes},
    documents,
    statement::sql,
};

/// What a collection should hold for one id.
#[derive(Debug)]
pub struct Fingerprint {
    pub id: DocumentId,
    /// Absent if it should hold nothing.
    pub hash: Option<ContentHash>,
    /// A write or a copy of it is on its way, so a difference is expected.
    pub pending: bool,
    /// The collection did not take its stored state.
    pub rejected: bool,
    /// An open failure says that it does not fit the schema, which sending it again cannot change.
    pub listed_as_misfit: bool,
}

/// For document `d` with the id `w.id`, in the collection `$2` being built or else the live one.
const FINGERPRINT: &str = "
    w.id, d.hash,
    (SELECT true FROM outbox WHERE job_id = d.job_id AND position = d.position) IS NOT NULL
        OR (SELECT true FROM revisits
            WHERE collection_id = $2 AND document_id = w.id AND due) IS NOT NULL AS pending,
    coalesce(CASE WHEN $2 IS NULL THEN d.rejected
                  ELSE (SELECT errors IS NOT NULL FROM revisits
                        WHERE collection_id = $2 AND document_id = w.id) END, false) AS rejected,
    -- The fourth piece of a failure's JSON, between quotation marks, is its first code.
    CASE WHEN d.rejected THEN EXISTS (
        SELECT FROM failures
        WHERE index_id = $1 AND document_id = w.id AND open AND operation = 'reproject'
          AND split_part(errors, chr(34), 4) NOT IN ('rejected', 'retries_exhausted', 'embedding_failed')
    ) ELSE false END AS listed_as_misfit";

fn fingerprint(row: &Row) -> Fingerprint {
    Fingerprint {
        id: DocumentId::trusted(row.get("id")),
        hash: documents::hash(row),
        pending: row.get("pending"),
        rejected: row.get("rejected"),
        listed_as_misfit: row.get("listed_as_misfit"),
    }
}

impl Store {
    pub async fn read_slice(
        &self,
        index: IndexId,
        after: &str,
        (rows, bytes): (usize, usize),
    ) -> Result<Batch> {
        let statement = sql(within_bytes(format!(
            "SELECT id AS document_id, 0::smallint AS attempts, {CURRENT} FROM documents
             WHERE index_id = $1 AND id > $4 AND body IS NOT NULL ORDER BY id LIMIT $2"
        )));
        let statement = statement.bind(index.0).bind(rows as i64).bind(bytes as i64).bind(after);
        Ok(Batch::of_documents(&self.page(statement).await?))
    }

    /// For the live collection, this includes the deleted documents whose delete it has rejected.
    pub async fn fingerprints_after(
        &self,
        index: IndexId,
        built: Option<CollectionId>,
        after: &str,
        rows: usize,
    ) -> Result<Vec<Fingerprint>> {
        let statement = sql(format!(
            "SELECT {FINGERPRINT} FROM documents d, LATERAL (SELECT d.id) w
             WHERE d.index_id = $1 AND d.id > $3
               AND (d.body IS NOT NULL OR d.rejected AND $2 IS NULL)
             ORDER BY d.id LIMIT $4"
        ));
        let statement = statement.bind(index.0).bind(built.map(|built| built.0));
        let rows = self.page(statement.bind(after).bind(rows as i64)).await?;
        Ok(rows.iter().map(fingerprint).collect())
    }

    pub async fn fingerprints_of(
        &self,
        index: IndexId,
        built: Option<CollectionId>,
        ids: &[DocumentId],
    ) -> Result<Vec<Fingerprint>> {
        let statement = sql(format!(
            "SELECT {FINGERPRINT} FROM unnest($3) AS w (id)
             LEFT JOIN LATERAL (
                 SELECT hash, rejected, job_id, position FROM documents
                 WHERE index_id = $1 AND id = w.id LIMIT 1
             ) d ON true"
        ));
        let statement = statement.bind(index.0).bind(built.map(|built| built.0));
        let rows = self.page(statement.column(ids, DocumentId::as_str)).await?;
        Ok(rows.iter().map(fingerprint).collect())
    }

    /// Each id, and whether the sync that `job` commits has yet to hear of it.
    pub async fn unsent_after(
        &self,
        index: IndexId,
        job: JobId,
        after: &str,
        rows: usize,
    ) -> Result<Vec<(DocumentId, bool)>> {
        let statement = sql("
            SELECT id, (SELECT true FROM sync_ids
                        WHERE sync_id = (SELECT id FROM syncs WHERE job_id = $2)
                          AND document_id = d.id) IS NULL
            FROM documents d
            WHERE index_id = $1 AND id > $3 AND body IS NOT NULL ORDER BY id LIMIT $4");
        let statement = statement.bind(index.0).bind(job.0).bind(after).bind(rows as i64);
        Ok(self.page(statement).await?.iter().map(marked).collect())
    }

    /// Each id, and whether its document may have one of these keys.
    pub async fn holders_after(
        &self,
        index: IndexId,
        keys: &[String],
        after: &str,
        rows: usize,
    ) -> Result<Vec<(DocumentId, bool)>> {
        let statement = sql("
            SELECT id, EXISTS (SELECT FROM unnest($2) AS key WHERE strpos(body, key) > 0)
            FROM documents
            WHERE index_id = $1 AND id > $3 AND body IS NOT NULL ORDER BY id LIMIT $4");
        // A declared name needs no escapes, and keys are stored in one spelling.
        let statement = statement.bind(index.0).column(keys, |key| format!("\"{key}\":"));
        Ok(self.page(statement.bind(after).bind(rows as i64)).await?.iter().map(marked).collect())
    }
}

fn marked(row: &Row) -> (DocumentId, bool) {
    (DocumentId::trusted(row.get(0)), row.get(1))
}
