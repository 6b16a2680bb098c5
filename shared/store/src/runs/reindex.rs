//! The collection that a reindex builds: what it still lacks, and its switch to live.
//!
//! A write goes to the live collection alone, and settling it queues a catch-up repair for the one
//! being built. Only the lease holder settles, so once it sees no catch-up left it may switch.

use std::time::Duration;

use penstock_domain::schema::Schema;
use penstock_wire::{ClusterId, CollectionId, IndexId, JobId};

use super::Runs;
use crate::{
    db::{One, statements},
    error::Result,
};

/// A retired collection outlasts any search that has just read its name, and any import on its way.
const RETIRE: &str = "state = 'retired', drop_at = clock() + interval '60 seconds'";

/// A reindex that does not switch gives no more failed receipts than this.
const MOST_REPORTED: usize = 10_000;

/// The rejections `r` by a collection `c` being built, of documents that the live collection has not
/// rejected. These documents would leave search at the switch.
const NEWLY_REJECTED: &str = "
    collections c JOIN dead_letters r ON r.collection_id = c.id AND (
        SELECT true FROM dead_letters WHERE document_id = r.document_id AND collection_id = (
            SELECT id FROM collections WHERE index_id = c.index_id AND state = 'live')) IS NULL";

/// How far a collection that is being built is from its switch.
#[derive(Debug)]
pub enum BuildProgress {
    /// Some documents have to be sent again. The first is due after this long, or `None` if they all
    /// wait for vectors.
    Behind(Option<Duration>),
    /// It holds every document's current state, except for this many that it has rejected.
    CaughtUp { rejected: i64 },
}

statements! {
    /// Adds a collection to build: on the `target` of a move, or else where it belongs.
    pub(super) fn insert_collection(index: IndexId, id: CollectionId, schema: &Schema, target: Option<ClusterId>) = "
        INSERT INTO collections (id, index_id, version, state, schema, cluster_id)
        SELECT {id}, {index}, max(version) + 1, 'building', {schema}, coalesce({target}, cluster_for_build({index}))
        FROM collections WHERE index_id = {index}";

    /// Adds an empty collection with the schema and layout of one that has just been retired.
    pub(super) fn insert_replacement(retired: CollectionId, id: CollectionId, cluster: ClusterId) = "
        INSERT INTO collections (id, index_id, version, state, schema, layout, cluster_id)
        SELECT {id}, index_id, version + 1, 'building', schema, layout, {cluster} FROM collections
        WHERE id = {retired}";

    fn choose_cluster(index: IndexId) -> One<ClusterId> = "SELECT cluster_for_build({index})";

    pub(super) fn retire(building: CollectionId) =
        "UPDATE collections SET {RETIRE} WHERE id = {building} AND state = 'building'";

    /// Also keeps the live collection's schema for a rollback, if the new one is declared otherwise.
    pub(super) fn retire_live(index: IndexId, built: CollectionId) = "
        WITH old AS (
            UPDATE collections SET {RETIRE} WHERE index_id = {index} AND state = 'live' RETURNING schema
        )
        UPDATE indexes SET previous_schema = old.schema FROM old, collections new
        WHERE indexes.id = {index} AND new.id = {built}
          AND (old.schema::jsonb -> 'fields', old.schema::jsonb -> 'options')
           <> (new.schema::jsonb -> 'fields', new.schema::jsonb -> 'options')";

    /// Ends the pauses of the writes that wait for a switch, and of any other that is to be retried.
    pub(super) fn hasten_retries(index: IndexId) =
        "UPDATE outbox SET due_at = clock() WHERE index_id = {index} AND lane = 'retry' AND due_at > clock()";

    /// The reindex has just compared the collection with PostgreSQL, as an audit's survey would.
    pub(super) fn make_live(built: CollectionId) =
        "UPDATE collections SET state = 'live', passed_survey = true WHERE id = {built}";

    /// Gives a reindex that does not switch a failed receipt for each document that stood in its way.
    /// They are not failures of the index, since they are sound under the live schema.
    pub(super) fn report_rejections(job: JobId, building: CollectionId) = "
        INSERT INTO failed_receipts (job_id, position, document_id, errors)
        SELECT {job}, row_number() OVER (ORDER BY r.document_id) - 1, r.document_id, r.errors
        FROM {NEWLY_REJECTED} WHERE c.id = {building} ORDER BY r.document_id LIMIT {MOST_REPORTED}";

    /// The seconds until the first catch-up is due. They are null if all that is left waits for
    /// vectors, and there is no row if nothing is left.
    fn next_catch_up(building: CollectionId) -> Option<Option<f64>> = "
        SELECT extract(epoch FROM due_at - clock())::float8 FROM repairs
        WHERE collection_id = {building} AND reason = 'catch_up' ORDER BY due_at LIMIT 1";

    fn count_newly_rejected(building: CollectionId) -> One<i64> =
        "SELECT count(*) FROM {NEWLY_REJECTED} WHERE c.id = {building}";
}

impl Runs {
    /// The cluster on which a reindex that started now would build.
    pub async fn cluster_for_build(&self, index: IndexId) -> Result<ClusterId> {
        self.db.query(choose_cluster(index)).await
    }

    pub async fn build_progress(&self, building: CollectionId) -> Result<BuildProgress> {
        if let Some(seconds) = self.db.transact(next_catch_up(building)).await? {
            return Ok(BuildProgress::Behind(
                seconds.map(|it| Duration::from_secs_f64(it.max(0.0))),
            ));
        }
        Ok(BuildProgress::CaughtUp { rejected: self.count_rejected(building).await? })
    }

    /// How many documents would leave search at a switch to this collection.
    pub async fn count_rejected(&self, building: CollectionId) -> Result<i64> {
        self.db.transact(count_newly_rejected(building)).await
    }
}
