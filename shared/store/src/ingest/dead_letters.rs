//! Dead letters: the record of what is wrong now. The API calls the listed ones failures.
//!
//! A *refused write* never reached the stored document. It is kept, with its payload, until a newer
//! write supersedes it. A *rejection* says that a collection did not take a document's stored state.
//! It is kept until that state changes or the collection takes it.
//!
//! Both are added and removed under the document's lock, so a replay never brings back an older value.

use penstock_domain::{
    allowance::{Payloads, replay_payload},
    format::DirtyValues,
    plan::{Outcome, WritePlan},
    queue::Settlement,
    write::{Operation, Submitted},
};
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId, SyncId, WriteError};

use crate::db::{Statement, input_row, statements};

input_row! {
    #[derive(Clone)]
    pub(crate) struct RefusedWrite<'a> {
        position: i32,
        document_id: Option<&'a DocumentId>,
        errors: &'a [WriteError],
        source_version: Option<i64>,
        /// `None` if it cannot be replayed.
        operation: Option<Operation>,
        payload: Option<&'a str>,
        /// Set if the payload is in Typesense's format.
        dirty_values: Option<DirtyValues>,
    }
}

input_row! {
    struct NewRejection<'a> {
        document_id: &'a DocumentId,
        writer_job: JobId,
        writer_position: i32,
        job_id: Option<JobId>,
        position: Option<i32>,
        errors: &'a [WriteError],
        violates_schema: bool,
    }
}

input_row! {
    struct Superseded<'a> { id: &'a DocumentId, up_to_version: i64 }
}

/// True for a rejection by a collection that is not retired. Leaving the others alone avoids a
/// deadlock with the removal of their collection.
const IN_USE: &str = "(SELECT state <> 'retired' FROM collections WHERE id = collection_id)";

statements! {
    pub(crate) fn insert_refused(index: IndexId, job: JobId, writes: Vec<RefusedWrite>) = "
        INSERT INTO dead_letters
            (index_id, job_id, position, document_id, errors, source_version, operation, payload, dirty_values)
        SELECT {index}, {job}, * FROM {writes}";

    /// One probe for each id: given a long list of them, the planner would scan the index's rows.
    fn delete_superseded(index: IndexId, superseded: Vec<Superseded>) = "
        DELETE FROM dead_letters WHERE ctid = ANY (ARRAY(
            SELECT found.ctid FROM {superseded}, LATERAL (
                SELECT ctid FROM dead_letters
                WHERE index_id = {index} AND document_id = superseded.id AND collection_id IS NULL
                  AND coalesce(source_version <= up_to_version, true) OFFSET 0
            ) found))";

    /// Deletes the refused writes of the ids that a sync leaves out. A replay would bring back
    /// a document that the source no longer has.
    pub(crate) fn delete_left_out_of_sync(index: IndexId, sync: SyncId) = "
        DELETE FROM dead_letters d
        WHERE index_id = {index} AND collection_id IS NULL AND document_id IS NOT NULL
          AND (SELECT true FROM sync_ids WHERE sync_id = {sync} AND document_id = d.document_id) IS NULL";

    /// Skips a document that has been written again since the rejected state was read.
    fn upsert_rejections(index: IndexId, collection: CollectionId, rejections: Vec<NewRejection>) = "
        INSERT INTO dead_letters
            (index_id, collection_id, operation, document_id, job_id, position, errors, violates_schema)
        SELECT {index}, {collection}, 'resend', document_id, job_id, position, errors, violates_schema
        FROM {rejections}
        WHERE (SELECT (d.job_id, d.position) = (writer_job, writer_position) FROM documents d
               WHERE index_id = {index} AND id = document_id)
        ON CONFLICT (collection_id, document_id) WHERE collection_id IS NOT NULL DO UPDATE
        SET (job_id, position, errors, violates_schema, failed_at) =
            (excluded.job_id, excluded.position, excluded.errors, excluded.violates_schema, clock())";

    fn delete_rejections(index: IndexId, only: Option<CollectionId>, ids: Vec<&DocumentId>) = "
        DELETE FROM dead_letters WHERE ctid = ANY (ARRAY(
            SELECT found.ctid FROM unnest({ids}) AS named, LATERAL (
                SELECT ctid FROM dead_letters WHERE index_id = {index} AND document_id = named
                  AND {IN_USE} AND coalesce(collection_id = {only}, true) OFFSET 0
            ) found))";

    /// Takes rejections off the list of failures while their documents are sent again.
    fn unlist_rejections(index: IndexId, ids: Vec<&DocumentId>) = "
        UPDATE dead_letters SET job_id = NULL, position = NULL WHERE ctid = ANY (ARRAY(
            SELECT found.ctid FROM unnest({ids}) AS named, LATERAL (
                SELECT ctid FROM dead_letters WHERE index_id = {index} AND document_id = named
                  AND {IN_USE} AND job_id IS NOT NULL OFFSET 0
            ) found))";
}

/// The dead letters of the writes that a plan refuses, unless later writes in it supersede them.
pub(super) fn refused_writes<'a>(
    plan: &'a WritePlan,
    submitted: &'a [Submitted],
    payloads: Payloads,
) -> Vec<RefusedWrite<'a>> {
    let refused = (0..).zip(submitted.iter().zip(&plan.writes));
    let refused = refused.filter_map(|(position, (write, planned))| {
        let Outcome::Failed { errors, superseded: false, version } = &planned.outcome else {
            return None;
        };
        let payload = replay_payload(write).filter(|_| payloads == Payloads::Kept);
        let replayable =
            payload.is_some() && planned.id.is_some() && write.operation != Operation::Create;
        Some(RefusedWrite {
            position,
            document_id: planned.id.as_ref(),
            errors,
            source_version: *version,
            operation: replayable.then_some(write.operation),
            payload,
            dirty_values: write.format.dirty_values(),
        })
    });
    refused.collect()
}

/// Brings an index's dead letters up to date with a plan that is being stored.
pub(super) fn after_plan(index: IndexId, plan: &WritePlan) -> [Statement; 3] {
    let superseded = plan.supersedes.iter();
    let superseded = superseded.map(|(id, version)| Superseded { id, up_to_version: *version });
    let changed = plan.documents.iter().filter(|planned| planned.changed_by.is_some());
    [
        delete_superseded(index, superseded.collect()),
        delete_rejections(index, None, changed.map(|planned| &planned.id).collect()),
        unlist_rejections(index, plan.queued().map(|(_, id)| id).collect()),
    ]
}

/// Brings a collection's rejections up to date with a batch that is being settled.
pub(crate) fn after_batch(
    index: IndexId,
    collection: CollectionId,
    settlement: &Settlement,
) -> [Statement; 2] {
    let rejections = settlement.rejections.iter().map(|rejection| NewRejection {
        document_id: rejection.document,
        writer_job: rejection.written_by.job,
        writer_position: rejection.written_by.position,
        job_id: rejection.receipt.map(|receipt| receipt.job),
        position: rejection.receipt.map(|receipt| receipt.position),
        errors: rejection.errors,
        violates_schema: rejection.violates_schema(),
    });
    [
        upsert_rejections(index, collection, rejections.collect()),
        delete_rejections(index, Some(collection), settlement.recovered.clone()),
    ]
}
