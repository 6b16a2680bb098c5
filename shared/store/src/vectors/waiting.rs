//! Queues the texts of documents that wait, in the transaction that sets those documents aside.

use std::collections::{HashMap, HashSet};

use penstock_wire::{CollectionId, DocumentId, IndexId};

use crate::{
    Batch, Lease, Result, Store, Verdict,
    statement::{Statement, sql},
};

type Verdicts<'a> = HashMap<&'a DocumentId, Verdict>;

/// Why texts of index `i` are not being embedded, if they are not.
pub(crate) const TEXT_ERROR: &str = "
    (SELECT last_error FROM text_queues q
     WHERE index_id = i.index_id AND last_error IS NOT NULL
       AND (SELECT true FROM texts
            WHERE collection_id = q.collection_id AND field = q.field AND lane < 'refused'
            LIMIT 1)
     LIMIT 1)";

/// A document that has been decided needs no vector that an earlier write to it was waiting for.
pub(crate) fn after_batch<'a>(
    lease: &Lease,
    batch: &Batch,
    verdicts: &'a Verdicts,
) -> Vec<Statement<'a>> {
    let (index, live) = (lease.index.id, &lease.index.live);
    if verdicts.is_empty() || !live.schema.embeds() {
        return Vec::new();
    }
    let edits: HashSet<_> = batch.rows.iter().filter(|r| r.live).map(|r| &r.document).collect();
    let lane = |id: &DocumentId| if edits.contains(id) { "live" } else { "bulk" };
    let mut statements = vec![sql("SELECT walk_in_order()"), forget(index, None, verdicts)];
    let freed = decided(verdicts).map(|id| (id, edits.contains(id)));
    statements.push(free_writes(index, freed.collect()));
    statements.extend(queue(index, live.id, verdicts, lane));
    statements
}

pub(crate) fn after_copy<'a>(
    index: IndexId,
    built: CollectionId,
    verdicts: &'a Verdicts,
) -> Vec<Statement<'a>> {
    let mut statements = vec![sql("SELECT walk_in_order()"), forget(index, Some(built), verdicts)];
    statements.extend(queue(index, built, verdicts, |_| "reindex"));
    statements
}

fn decided<'a>(verdicts: &'a Verdicts) -> impl Iterator<Item = &'a DocumentId> {
    let is_final = |verdict: &Verdict| matches!(verdict, Verdict::Projected | Verdict::Rejected(_));
    verdicts.iter().filter(move |(_, verdict)| is_final(verdict)).map(|(id, _)| *id)
}

fn forget<'a>(index: IndexId, only: Option<CollectionId>, verdicts: &'a Verdicts) -> Statement<'a> {
    sql("DELETE FROM texts WHERE index_id = $1 AND document_id = ANY ($3)
           AND coalesce(collection_id = $2, true)")
    .bind(index.0)
    .bind(only.map(|collection| collection.0))
    .column(decided(verdicts), DocumentId::as_str)
}

/// Puts waiting writes back in line, at the place that their age gives them. True marks an edit.
pub(super) fn free_writes(index: IndexId, documents: Vec<(&DocumentId, bool)>) -> Statement<'_> {
    sql("UPDATE outbox SET lane = CASE WHEN document_id = ANY ($3) THEN 'live' ELSE 'bulk' END::lane
         WHERE index_id = $1 AND lane = 'waiting' AND document_id = ANY ($2)")
    .bind(index.0)
    .column(&documents, |(id, _)| id.as_str())
    .column(documents.iter().filter(|(_, live)| *live), |(id, _)| id.as_str())
}

/// A document that is written again keeps its place, or frequent writes would starve it.
fn queue<'a>(
    index: IndexId,
    collection: CollectionId,
    verdicts: &'a Verdicts,
    lane: impl Fn(&DocumentId) -> &'static str,
) -> Option<Statement<'a>> {
    let mut texts = Vec::new();
    for (id, verdict) in verdicts {
        if let Verdict::Waiting(lacking) = verdict {
            texts.extend(lacking.iter().map(|text| (*id, text)));
        }
    }
    (!texts.is_empty()).then(|| {
        sql("WITH queued AS (
                 INSERT INTO texts AS t (index_id, collection_id, document_id, lane, field, key, text)
                 SELECT $1, $2, * FROM unnest($3, $4::text_lane[], $5, $6, $7)
                 ON CONFLICT (index_id, document_id, collection_id, field) DO UPDATE
                 SET lane = least(t.lane, excluded.lane), key = excluded.key, text = excluded.text,
                     attempts = CASE WHEN t.key = excluded.key THEN t.attempts ELSE 0 END,
                     due_at = CASE WHEN t.key = excluded.key THEN t.due_at
                                   ELSE least(t.due_at, clock()) END,
                     refusal = NULL
             )
             UPDATE text_queues SET due_at = least(due_at, clock())
             WHERE collection_id = $2 AND field = ANY ($5)")
        .bind(index.0)
        .bind(collection.0)
        .column(&texts, |(id, _)| id.as_str())
        .column(&texts, |(id, _)| lane(id))
        .column(&texts, |(_, text)| text.field.as_str())
        .column(&texts, |(_, text)| &text.key[..])
        .column(&texts, |(_, text)| text.text.as_str())
    })
}

impl Store {
    /// How many texts a collection waits for, counted up to `most`, and whether the provider has
    /// just been seen to serve it.
    pub async fn awaited(&self, collection: CollectionId, most: usize) -> Result<(usize, bool)> {
        let statement = sql("
            SELECT (SELECT count(*) FROM (
                        SELECT FROM texts WHERE collection_id = $1 AND lane < 'refused' LIMIT $2
                    ) some_texts),
                   (SELECT bool_and(coalesce(served_at > clock() - interval '5 seconds', false))
                    FROM text_queues WHERE collection_id = $1 AND due_at IS NOT NULL) IS TRUE");
        let row = self.page(statement.bind(collection.0).bind(most as i64)).await?.pop();
        Ok(row.map_or((0, false), |row| (row.get::<_, i64>(0) as usize, row.get(1))))
    }
}
