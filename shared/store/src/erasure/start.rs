//! Accepts an erasure. It is a write like any other: it removes what was accepted before it.

use std::collections::BTreeSet;

use penstock_domain::run::{EraseState, RunState};
use penstock_wire::{CollectionId, DocumentId, Erased, IndexId, JobId};

use super::Erasure;
use crate::{
    db::{One, result_row, statements},
    error::Result,
    ingest::{
        gate::{self, NewJob},
        idempotency::Attempt,
    },
    queue::schedule,
    runs::start::insert_run,
    tenancy::usage,
};

result_row! {
    struct Removed { documents: i64, failures: i64 }
}

statements! {
    /// Keeps the highest source version that each id has had, in a document or in a refused write.
    fn remove_documents(index: IndexId, ids: Vec<&DocumentId>) -> One<Removed> = "
        WITH documents AS (
            DELETE FROM documents WHERE index_id = {index} AND id = ANY ({ids})
            RETURNING id, source_version, body IS NOT NULL AS existed
        ), failures AS (
            DELETE FROM dead_letters d WHERE index_id = {index} AND document_id = ANY ({ids})
              AND (SELECT true FROM collections WHERE id = d.collection_id AND state = 'retired') IS NULL
            RETURNING document_id, source_version, job_id
        ), versions AS (
            INSERT INTO erased_versions AS v
            SELECT {index}, id_digest({index}, id), max(source_version)
            FROM (SELECT id, source_version FROM documents UNION ALL SELECT document_id, source_version FROM failures) seen
            WHERE source_version IS NOT NULL GROUP BY id
            ON CONFLICT (index_id, id_digest) DO UPDATE SET source_version = greatest(v.source_version, excluded.source_version)
        ), sync AS (
            UPDATE syncs s SET unsent = unsent - (
                SELECT count(*) FROM documents d
                WHERE existed AND (SELECT true FROM sync_ids WHERE sync_id = s.id AND document_id = d.id) IS NULL)
            WHERE index_id = {index} AND ended_at IS NULL
        )
        SELECT (SELECT count(*) FROM documents WHERE existed) AS documents, (SELECT count(job_id) FROM failures) AS failures";

    fn bar_ids(index: IndexId, job: JobId, ids: Vec<&DocumentId>) = "
        WITH marked AS (UPDATE indexes SET has_erasures = true WHERE id = {index} AND NOT has_erasures)
        INSERT INTO erasures (job_id, index_id, document_id, position)
        SELECT {job}, {index}, * FROM unnest({ids}) WITH ORDINALITY";

    /// A collection that is added later is filled from PostgreSQL, and so never gets the documents.
    fn collections_in_use(index: IndexId) -> Vec<CollectionId> =
        "SELECT id FROM collections WHERE index_id = {index} AND state <> 'retired' ORDER BY state <> 'live'";
}

impl Erasure {
    /// Removes documents with their failures, and starts the run that removes their other traces.
    pub async fn start(&self, job: &NewJob<'_>, ids: &[DocumentId]) -> Result<JobId> {
        let (index, ids) = (job.index.id, Vec::from_iter(BTreeSet::from_iter(ids)));
        let (transaction, _, collections) =
            match gate::enter(&self.db, job, collections_in_use(index)).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(JobId(job)),
            };
        let Removed { documents, failures } =
            transaction.run(remove_documents(index, ids.clone())).await?;
        let erased = Erased { documents, failures, ..Erased::default() };
        let (id, state) =
            (JobId::generate(), RunState::Erase(EraseState::new(ids.len(), collections, erased)));
        let start = vec![
            bar_ids(index, id, ids),
            insert_run(id, job, &state),
            schedule::request_turn(index),
        ];
        let count = usage::charge(job.index.organization, index, id, 0, -documents, 0, false, 0);
        transaction.commit((start, count)).await.map(|_| id)
    }
}
