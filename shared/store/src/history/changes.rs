//! Reads the changes to one document, with who made each.

use chrono::{DateTime, Utc};
use penstock_domain::history::{Replacement, Timeline, Version};
use penstock_wire::{DocumentChange, DocumentId, IndexId, JobId, KeyId, limits};

use super::{History, coverage};
use crate::{
    db::{decode_fields, result_row, statements},
    error::{Error, Result},
    queue::batch::BYTES_BEFORE,
};

/// Some of a document's changes, newest first.
pub struct ChangePage {
    pub changes: Vec<DocumentChange>,
    /// The time of the change that follows the last, if there is one.
    pub continues_at: Option<DateTime<Utc>>,
    pub history_from: DateTime<Utc>,
}

decode_fields!(Version { body, written_at, written_by, replacement });
decode_fields!(Replacement { at: replaced_at, by: replaced_by });

result_row! {
    struct Writer { job_id: JobId, kind: String, key_id: Option<KeyId>, key_name: Option<String> }
}

statements! {
    fn find_document(index: IndexId, id: &DocumentId) -> Option<()> =
        "SELECT FROM documents WHERE index_id = {index} AND id = {id}";

    /// The states that were written up to a time, newest first. One that does not fit the page is null.
    fn read_versions(
        index: IndexId, id: &DocumentId, up_to: Option<DateTime<Utc>>, rows: usize, bytes: usize,
    ) -> Vec<Option<Version>> = "
        SELECT CASE WHEN row_number() OVER () < {rows} AND {BYTES_BEFORE} < {bytes} THEN body END AS body,
               written_at, written_by, replaced_at, replaced_by
        FROM (
            SELECT body, coalesce(changed_at, updated_at) AS written_at, job_id AS written_by,
                   NULL AS replaced_at, NULL AS replaced_by
            FROM documents WHERE index_id = {index} AND id = {id} AND body IS NOT NULL
              AND coalesce(changed_at, updated_at) <= coalesce({up_to}, 'infinity')
            UNION ALL (
                SELECT body, written_at, written_by, replaced_at, replaced_by FROM history
                WHERE index_id = {index} AND document_id = {id} AND written_at <= coalesce({up_to}, 'infinity')
                  AND replaced_at BETWEEN (SELECT history_starts_at({index})) AND next_replacement({index}, {id}, {up_to})
                ORDER BY replaced_at DESC LIMIT {rows})
            ORDER BY written_at DESC LIMIT {rows}
        ) versions";

    fn read_writers(jobs: Vec<JobId>) -> Vec<Writer> = "
        SELECT j.* FROM (SELECT DISTINCT unnest({jobs}) AS id) named, LATERAL (
            SELECT id AS job_id, kind, key_id, (SELECT name FROM api_keys WHERE id = key_id) AS key_name
            FROM jobs WHERE id = named.id LIMIT 1) j";
}

impl History {
    /// At least `limit` of the changes up to a time, if they fit a response. `None` if nothing is known of the id.
    pub async fn changes(
        &self,
        index: IndexId,
        id: &DocumentId,
        up_to: Option<DateTime<Utc>>,
        limit: usize,
    ) -> Result<Option<ChangePage>> {
        // One more state is needed for the last diff, and another to tell whether that is the oldest.
        let versions = read_versions(index, id, up_to, limit + 2, limits::RESPONSE_BYTES);
        let (rows, history_from, known) = self
            .db
            .transact((versions, coverage::starts_at(index), find_document(index, id)))
            .await?;
        let history_from = history_from.ok_or(Error::NotFound("index"))?;
        // An erasure removes the document at once, and its history a moment later.
        if known.is_none() {
            return Ok(None);
        }
        let is_whole = rows.iter().all(Option::is_some);
        let timeline =
            Timeline { versions: rows.into_iter().flatten().collect(), is_whole, history_from };
        let mut changes = timeline.changes()?;
        changes.retain(|change| up_to.is_none_or(|time| change.at <= time));

        let jobs = changes.iter().filter_map(|change| change.job_id).collect();
        for Writer { job_id, kind, key_id, key_name } in
            self.db.transact(read_writers(jobs)).await?
        {
            for change in changes.iter_mut().filter(|change| change.job_id == Some(job_id)) {
                (change.job_kind, change.key_id, change.key_name) =
                    (Some(kind.clone()), key_id, key_name.clone());
            }
        }
        Ok(Some(ChangePage { changes, continues_at: timeline.continues_at(), history_from }))
    }
}
