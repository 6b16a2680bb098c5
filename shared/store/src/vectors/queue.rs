//! One turn at a queue of texts: claim it, read its head, and save what the provider said.

use std::{collections::HashMap, time::Duration};

use penstock_domain::embed::VectorKey;
use penstock_wire::{CollectionId, DocumentId, IndexId, OrganizationId};
use uuid::Uuid;

use super::{lookup::encode, waiting::free_writes};
use crate::{
    Result, Store,
    gate::call_worker,
    settle::lock_lease,
    statement::{Statement, sql},
};

/// The right to call the provider for one embedded field. Two holders would only waste a call.
#[derive(Debug)]
pub struct TextLease {
    pub index: IndexId,
    pub model: String,
    pub dimensions: usize,
    pub outages: i32,
    pub call_limit: Option<usize>,
    /// Its collection has been replaced or deleted, so its texts need no vectors any more.
    pub obsolete: bool,
    pub organization: OrganizationId,
    collection: CollectionId,
    field: String,
    token: Uuid,
}

#[derive(Debug)]
pub struct QueuedText {
    pub key: VectorKey,
    /// Absent if it needs no call after all.
    pub text: Option<String>,
    /// Calls that it has broken by itself.
    pub attempts: i16,
    document: DocumentId,
    live: bool,
}

#[derive(Debug, Clone)]
pub enum TextOutcome {
    Vector(Vec<f32>),
    Refused(String),
    /// Costs an attempt.
    Again(Duration),
}

/// How the queue is left.
#[derive(Debug, Default)]
pub struct TextRelease {
    pub pause: Duration,
    /// The provider asked for the pause, so every queue of this model keeps it.
    pub asked_for: bool,
    pub outages: i32,
    pub call_limit: Option<usize>,
    pub error: Option<String>,
}

impl Store {
    /// Takes the due queue whose organization, and then itself, has waited longest for a turn.
    pub async fn claim_texts(
        &self,
        only: Option<CollectionId>,
        duration: Duration,
    ) -> Result<Option<TextLease>> {
        let token = Uuid::now_v7();
        let statement = sql("
            WITH next AS (
                 SELECT collection_id, field, obsolete FROM text_queues q, LATERAL (
                     SELECT NOT EXISTS (
                         SELECT FROM collections c JOIN indexes i ON i.id = c.index_id
                         WHERE c.id = q.collection_id AND c.state <> 'retired' AND i.deleted_at IS NULL
                     ) AS obsolete) state
                 WHERE due_at <= clock() AND coalesce(collection_id = $1, true)
                   AND (available_at <= clock() OR obsolete AND token IS NULL)
                 ORDER BY (SELECT max(last_turn_at) FROM text_queues
                           WHERE organization_id = q.organization_id), last_turn_at
                 LIMIT 1 FOR UPDATE OF q SKIP LOCKED
            )
            UPDATE text_queues q
            SET token = $2, last_turn_at = clock(), available_at = clock() + $3 * interval '1 second'
            FROM next WHERE q.collection_id = next.collection_id AND q.field = next.field
            RETURNING q.*, obsolete")
        .bind(only.map(|collection| collection.0))
        .bind(token)
        .bind(duration.as_secs_f64());
        Ok(self.query_row(statement).await?.map(|row| TextLease {
            index: IndexId(row.get("index_id")),
            model: row.get("model"),
            dimensions: row.get::<_, i32>("dimensions") as usize,
            outages: row.get("outages"),
            call_limit: row.get::<_, Option<i32>>("call_limit").map(|texts| texts as usize),
            obsolete: row.get("obsolete"),
            organization: OrganizationId(row.get("organization_id")),
            collection: CollectionId(row.get("collection_id")),
            field: row.get("field"),
            token,
        }))
    }

    /// Due texts, oldest first from each lane in turn, so that an edit passes a load or a reindex.
    pub async fn read_texts(&self, lease: &TextLease, rows: usize) -> Result<Vec<QueuedText>> {
        let statement = sql("
            SELECT document_id, key, lane = 'live' AS live, attempts,
                   CASE WHEN NOT $4 AND (SELECT true FROM vectors WHERE key = head.key) IS NULL
                        THEN text END AS text
            FROM unnest('{live,bulk,reindex}'::text_lane[]) AS each_lane, LATERAL (
                SELECT *, row_number() OVER (ORDER BY due_at ROWS UNBOUNDED PRECEDING) AS place
                FROM texts WHERE collection_id = $1 AND field = $2 AND lane = each_lane
                  AND due_at <= clock()
                ORDER BY due_at LIMIT $3
            ) head
            ORDER BY place, lane LIMIT $3");
        let statement = statement.bind(lease.collection.0).bind(lease.field.as_str());
        let rows = self.page(statement.bind(rows as i64).bind(lease.obsolete)).await?;
        let read = rows.iter().map(|row| QueuedText {
            key: row.get::<_, &[u8]>("key").try_into().unwrap_or_default(),
            text: row.get("text"),
            attempts: row.get("attempts"),
            document: DocumentId::trusted(row.get("document_id")),
            live: row.get("live"),
        });
        Ok(read.collect())
    }

    /// Keeps the vectors, frees what waited for them and gives the lease back, all at once.
    /// A text with no outcome stays as it was.
    pub async fn settle_texts(
        &self,
        lease: &TextLease,
        texts: &[QueuedText],
        outcomes: &HashMap<VectorKey, TextOutcome>,
        release: &TextRelease,
    ) -> Result<()> {
        let (mut done, mut troubled, mut freed) = (Vec::new(), Vec::new(), Vec::new());
        for text in texts {
            let outcome = outcomes.get(&text.key);
            match outcome {
                None if text.text.is_some() => continue,
                None | Some(TextOutcome::Vector(_)) => done.push(text),
                Some(TextOutcome::Refused(why)) => troubled.push((text, Some(&**why), 0.0)),
                Some(TextOutcome::Again(pause)) => troubled.push((text, None, pause.as_secs_f64())),
            }
            if !matches!(outcome, Some(TextOutcome::Again(_))) {
                freed.push((&text.document, text.live));
            }
        }
        let vectors = outcomes.iter().filter_map(|(key, outcome)| match outcome {
            TextOutcome::Vector(vector) => Some((key, encode(vector))),
            _ => None,
        });
        let vectors: Vec<_> = vectors.collect();

        // An index's turn sets writes aside under this lock, so none can slip in unseen.
        let mut statements = vec![lock_lease(lease.index), sql("SELECT walk_in_order()")];
        statements.extend((!vectors.is_empty()).then(|| keep(lease, &vectors)));
        statements.extend((!done.is_empty()).then(|| remove(lease, &done)));
        statements.extend((!troubled.is_empty()).then(|| mark(lease, &troubled)));
        statements.extend(give_back(lease, release));
        if !freed.is_empty() {
            let revisits = sql("UPDATE revisits SET waiting = false
                                WHERE collection_id = $1 AND document_id = ANY ($2)");
            statements
                .push(revisits.bind(lease.collection.0).column(&freed, |(id, _)| id.as_str()));
            statements.extend([free_writes(lease.index, freed), call_worker(lease.index)]);
        }
        self.atomically(statements).await.map(drop)
    }
}

/// In the order of their keys, since two indexes of one organization may bring the same ones.
fn keep<'a>(lease: &TextLease, vectors: &'a [(&VectorKey, Vec<u8>)]) -> Statement<'a> {
    sql("INSERT INTO vectors (organization_id, key, vector)
         SELECT $1, key, vector FROM unnest($3, $4) AS v (key, vector)
         WHERE EXISTS (SELECT FROM indexes WHERE id = $2 AND deleted_at IS NULL)
         ORDER BY key ON CONFLICT DO NOTHING")
    .bind(lease.organization.0)
    .bind(lease.index.0)
    .column(vectors, |(key, _)| &key[..])
    .column(vectors, |(_, vector)| &vector[..])
}

/// The rows of queue `$1` to `$3` for `r (id, key)`, unless the document has another text by now.
const ROW_OF_TEXT: &str = "
    (SELECT ctid FROM texts WHERE index_id = $3 AND document_id = r.id
       AND (collection_id, field, key) IS NOT DISTINCT FROM ($1, $2, r.key))";

fn of_queue(lease: &TextLease, text: String) -> Statement<'_> {
    sql(text).bind(lease.collection.0).bind(lease.field.as_str())
}

fn remove<'a>(lease: &'a TextLease, done: &[&'a QueuedText]) -> Statement<'a> {
    let delete = format!(
        "DELETE FROM texts
         WHERE ctid = ANY (ARRAY(SELECT {ROW_OF_TEXT} FROM unnest($4, $5) AS r (id, key)))"
    );
    (of_queue(lease, delete).bind(lease.index.0))
        .column(done, |text| text.document.as_str())
        .column(done, |text| &text.key[..])
}

/// Each with why it was refused, or else the seconds until its next try.
fn mark<'a>(
    lease: &'a TextLease,
    troubled: &[(&'a QueuedText, Option<&'a str>, f64)],
) -> Statement<'a> {
    let update = format!(
        "WITH marks AS MATERIALIZED (
             SELECT {ROW_OF_TEXT} AS place, r.* FROM unnest($4, $5, $6, $7) AS r (id, key, why, pause)
         )
         UPDATE texts t
         SET refusal = why, lane = CASE WHEN why IS NULL THEN lane ELSE 'refused' END,
             attempts = attempts + 1, due_at = clock() + pause * interval '1 second'
         FROM marks WHERE t.ctid = place AND t.ctid = ANY (ARRAY(SELECT place FROM marks))"
    );
    (of_queue(lease, update).bind(lease.index.0))
        .column(troubled, |(text, ..)| text.document.as_str())
        .column(troubled, |(text, ..)| &text.key[..])
        .column(troubled, |(_, why, _)| *why)
        .column(troubled, |(.., pause)| *pause)
}

fn give_back<'a>(lease: &'a TextLease, release: &'a TextRelease) -> Vec<Statement<'a>> {
    let own = "
        UPDATE text_queues
        SET token = NULL, available_at = clock() + $4 * interval '1 second', outages = $5,
            call_limit = $6, last_error = $7, served_at = CASE WHEN $7 IS NULL THEN clock() END,
            due_at = (SELECT min((SELECT due_at FROM texts
                                  WHERE collection_id = $1 AND field = $2 AND lane = each_lane
                                  ORDER BY due_at LIMIT 1))
                      FROM unnest('{live,bulk,reindex}'::text_lane[]) AS each_lane)
        WHERE collection_id = $1 AND field = $2 AND token = $3";
    let (pause, error) = (release.pause.as_secs_f64(), release.error.as_deref());
    let own = (of_queue(lease, own.to_owned()).bind(lease.token).bind(pause))
        .bind(release.outages)
        .bind(release.call_limit.map(|texts| texts as i32))
        .bind(error);
    let others = sql("
        UPDATE text_queues
        SET available_at = greatest(available_at, clock() + $2 * interval '1 second'), last_error = $3
        WHERE (collection_id, field) IN (
            SELECT collection_id, field FROM text_queues
            WHERE model = $1 AND token IS NULL FOR UPDATE SKIP LOCKED)");
    let others = release.asked_for.then(|| others.bind(&*lease.model).bind(pause).bind(error));
    [own].into_iter().chain(others).collect()
}
