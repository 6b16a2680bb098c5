//! Queues the texts of documents that lack a vector, in the transaction that sets them aside.
//!
//! Every waiting write or repair has a row in `texts`, and whatever removes that row resumes it.

use std::collections::HashSet;

use penstock_domain::queue::{Batch, BatchReport, Lane, Settlement, Task, Verdict};
use penstock_wire::{CollectionId, DocumentId, IndexId};

use super::Vectors;
use crate::{
    db::{One, Statement, input_row, result_row, statements},
    error::Result,
    queue::{lease::Lease, outbox, repairs},
};

/// Why the texts of the index `i` are not being embedded, if any are waiting.
pub(crate) const EMBEDDING_ERROR: &str = "(
    SELECT last_error FROM text_queues q
    WHERE index_id = i.index_id AND last_error IS NOT NULL
      AND (SELECT true FROM texts
           WHERE collection_id = q.collection_id AND field = q.field AND lane < 'refused' LIMIT 1)
    LIMIT 1)";

result_row! {
    /// The texts that a collection is waiting for.
    pub struct TextBacklog {
        pub texts: usize,
        /// The provider has served each of its queues within the last few seconds.
        pub provider_is_serving: bool,
    }
}

input_row! {
    struct NewText<'a> { document_id: &'a DocumentId, lane: &'a str, field: &'a str, key: &'a [u8], text: &'a str }
}

statements! {
    fn remove(index: IndexId, only: Option<CollectionId>, ids: Vec<&DocumentId>) = "
        DELETE FROM texts
        WHERE index_id = {index} AND document_id = ANY ({ids}) AND coalesce(collection_id = {only}, true)";

    /// A document that is written again keeps its place in line, or frequent writes would starve it.
    fn queue(index: IndexId, collection: CollectionId, new: Vec<NewText>) = "
        WITH queued AS (
            INSERT INTO texts AS t (index_id, collection_id, document_id, lane, field, key, text)
            SELECT {index}, {collection}, document_id, lane::text_lane, field, key, text FROM {new}
            ON CONFLICT (index_id, document_id, collection_id, field) DO UPDATE
            SET lane = least(t.lane, excluded.lane), key = excluded.key, text = excluded.text,
                attempts = CASE WHEN t.key = excluded.key THEN t.attempts ELSE 0 END,
                due_at = CASE WHEN t.key = excluded.key THEN t.due_at ELSE least(t.due_at, clock()) END,
                refusal = NULL
            RETURNING field
        )
        UPDATE text_queues SET due_at = least(due_at, clock())
        WHERE collection_id = {collection} AND field = ANY (ARRAY(SELECT DISTINCT field FROM queued))";

    fn count(collection: CollectionId, most: usize) -> One<TextBacklog> = "
        SELECT (SELECT count(*) FROM (
                    SELECT FROM texts WHERE collection_id = {collection} AND lane < 'refused' LIMIT {most}
                ) counted) AS texts,
               (SELECT bool_and(coalesce(served_at > clock() - interval '5 seconds', false))
                FROM text_queues WHERE collection_id = {collection} AND due_at IS NOT NULL
               ) IS TRUE AS provider_is_serving";

    fn find_stalled(collection: CollectionId) -> Option<()> = "
        SELECT FROM text_queues
        WHERE collection_id = {collection} AND due_at IS NOT NULL AND last_error IS NOT NULL LIMIT 1";
}

/// Queues the texts that a batch's documents lack. A document that the batch has decided needs no
/// vector that an earlier state of it was waiting for, so its texts go.
pub(crate) fn after_batch(
    lease: &Lease,
    collection: CollectionId,
    batch: &Batch,
    report: &BatchReport,
    settlement: &Settlement,
) -> Vec<Statement> {
    let (index, is_live) = (lease.index.id, collection == lease.index.live.id);
    let is_urgent = |task: &&Task| task.write().is_some_and(|write| write.lane == Lane::Small);
    let urgent: HashSet<_> =
        batch.tasks.iter().filter(is_urgent).map(|task| &task.document).collect();
    let mut new = Vec::new();
    for (document_id, verdict) in &report.verdicts {
        let Verdict::Waiting(lacking) = verdict else { continue };
        let lane = match (is_live, urgent.contains(document_id)) {
            (false, _) => "reindex",
            (true, true) => "small",
            (true, false) => "bulk",
        };
        let texts = lacking.iter();
        new.extend(texts.map(|it| NewText {
            document_id,
            lane,
            field: &it.field,
            key: &it.key,
            text: &it.text,
        }));
    }

    let decided = || settlement.decided.clone();
    let mut statements = vec![
        remove(index, (!is_live).then_some(collection), decided()),
        repairs::resume_waiting(index, decided()),
    ];
    statements.extend(
        is_live.then(|| outbox::resume_waiting(index, decided(), urgent.into_iter().collect())),
    );
    statements.extend((!new.is_empty()).then(|| queue(index, collection, new)));
    statements
}

impl Vectors {
    /// Counts the texts that a collection is waiting for, up to `most`.
    pub async fn text_backlog(&self, collection: CollectionId, most: usize) -> Result<TextBacklog> {
        self.db.transact(count(collection, most)).await
    }

    /// Whether the last try to embed some of a collection's texts has failed, or found the plan used up.
    pub async fn is_stalled(&self, collection: CollectionId) -> Result<bool> {
        Ok(self.db.query(find_stalled(collection)).await?.is_some())
    }
}
