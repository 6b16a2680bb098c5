//! Records what the provider said about some texts, and gives their queue's lease back.

use std::{collections::HashMap, time::Duration};

use penstock_domain::embed::VectorKey;
use penstock_wire::{CollectionId, DocumentId, IndexId, OrganizationId};
use uuid::Uuid;

use super::{
    Vectors,
    lookup::encode_vector,
    text_queue::{QueuedText, TextLease},
};
use crate::{
    db::{input_row, statements},
    error::Result,
    queue::{lease, outbox, repairs, schedule},
};

/// What the provider did with one text.
#[derive(Debug, Clone)]
pub enum TextOutcome {
    Vector(Vec<f32>),
    Refused(String),
    /// It is tried again after this pause, which costs an attempt.
    Retry(Duration),
}

/// How a turn leaves its queue of texts.
#[derive(Debug, Default)]
pub struct TextRelease {
    pub pause: Duration,
    /// The provider asked for the pause, so every queue of this model keeps it.
    pub pause_whole_model: bool,
    pub outages: i32,
    pub call_limit: Option<usize>,
    pub error: Option<String>,
}

input_row! {
    struct NewVector<'a> { key: &'a [u8], vector: &'a [u8] }
}

input_row! {
    /// A text that needs no further call if it has neither a refusal nor a pause.
    struct SettledText<'a> {
        document_id: &'a DocumentId,
        key: &'a [u8],
        refusal: Option<&'a str>,
        pause: Option<Duration>,
    }
}

statements! {
    /// In the order of their keys, since two indexes of one organization may bring the same vectors.
    /// One that no document uses any more is not stored: its document may have been erased during the call.
    fn insert_vectors(organization: OrganizationId, index: IndexId, new: Vec<NewVector>) = "
        INSERT INTO vectors (organization_id, key, vector)
        SELECT {organization}, key, vector FROM {new}
        WHERE EXISTS (SELECT FROM indexes WHERE id = {index} AND deleted_at IS NULL)
          AND (SELECT true FROM vector_uses WHERE key = new.key LIMIT 1)
        ORDER BY key ON CONFLICT DO NOTHING";

    /// Leaves a row alone if its document has another text by now. A refused text stays until its
    /// document's next batch has seen why.
    fn settle(index: IndexId, collection: CollectionId, field: &str, settled: Vec<SettledText>) = "
        WITH found AS MATERIALIZED (
            SELECT refusal, pause, refusal IS NULL AND pause IS NULL AS done, (
                SELECT ctid FROM texts t WHERE index_id = {index} AND t.document_id = settled.document_id
                  AND (collection_id, field, t.key) IS NOT DISTINCT FROM ({collection}, {field}, settled.key)
            ) AS place
            FROM {settled}
        ), removed AS (
            DELETE FROM texts WHERE ctid = ANY (ARRAY(SELECT place FROM found WHERE done))
        )
        UPDATE texts t
        SET refusal = found.refusal, lane = CASE WHEN found.refusal IS NULL THEN lane ELSE 'refused' END,
            attempts = attempts + 1, due_at = coalesce(clock() + pause, clock())
        FROM found WHERE t.ctid = place AND t.ctid = ANY (ARRAY(SELECT place FROM found WHERE NOT done))";

    fn release_queue(
        collection: CollectionId, field: &str, token: Uuid, pause: Duration, outages: i32,
        call_limit: Option<usize>, error: Option<&str>,
    ) = "
        UPDATE text_queues
        SET token = NULL, available_at = clock() + {pause}, outages = {outages}, call_limit = {call_limit},
            last_error = {error}, served_at = CASE WHEN {error} IS NULL THEN clock() END,
            due_at = (SELECT min((SELECT due_at FROM texts
                                  WHERE collection_id = {collection} AND field = {field} AND lane = each_lane
                                  ORDER BY due_at LIMIT 1))
                      FROM unnest(ARRAY['small', 'bulk', 'reindex']::text_lane[]) AS each_lane)
        WHERE collection_id = {collection} AND field = {field} AND token = {token}";

    fn pause_model(model: &str, pause: Duration, error: Option<&str>) = "
        UPDATE text_queues SET available_at = greatest(available_at, clock() + {pause}), last_error = {error}
        WHERE (collection_id, field) IN (
            SELECT collection_id, field FROM text_queues
            WHERE model = {model} AND token IS NULL FOR UPDATE SKIP LOCKED)";
}

impl Vectors {
    /// Stores the new vectors, resumes what waited for them and gives the lease back, all at once.
    /// A text that needed a call and has no outcome stays as it was.
    pub async fn settle_texts(
        &self,
        lease: &TextLease,
        texts: &[QueuedText],
        outcomes: &HashMap<VectorKey, TextOutcome>,
        release: &TextRelease,
    ) -> Result<()> {
        let (mut settled, mut resumed, mut urgent) = (Vec::new(), Vec::new(), Vec::new());
        for text in texts {
            let (refusal, pause) = match outcomes.get(&text.key) {
                None if text.text.is_some() => continue,
                None | Some(TextOutcome::Vector(_)) => (None, None),
                Some(TextOutcome::Refused(reason)) => (Some(reason.as_str()), None),
                Some(TextOutcome::Retry(pause)) => (None, Some(*pause)),
            };
            settled.push(SettledText {
                document_id: &text.document_id,
                key: &text.key,
                refusal,
                pause,
            });
            resumed.extend(pause.is_none().then_some(&text.document_id));
            urgent.extend(text.urgent.then_some(&text.document_id));
        }
        let vectors = outcomes.iter().filter_map(|(key, outcome)| match outcome {
            TextOutcome::Vector(vector) => Some((key, encode_vector(vector))),
            _ => None,
        });
        let vectors: Vec<_> = vectors.collect();
        let vectors = vectors.iter().map(|(key, vector)| NewVector { key: *key, vector });

        let TextLease { index_id: index, collection_id: collection, token, .. } = *lease;
        let TextRelease { pause, outages, call_limit, .. } = *release;
        let error = release.error.as_deref();
        let mut statements = vec![
            // A batch sets writes aside under this lock, so none can start waiting unseen.
            lease::lock(index),
            insert_vectors(lease.organization_id, index, vectors.collect()),
            settle(index, collection, &lease.field, settled),
            release_queue(collection, &lease.field, token, pause, outages, call_limit, error),
        ];
        statements
            .extend(release.pause_whole_model.then(|| pause_model(&lease.model, pause, error)));
        if !resumed.is_empty() {
            statements.push(repairs::resume_waiting(index, resumed.clone()));
            statements.push(outbox::resume_waiting(index, resumed, urgent));
            statements.push(schedule::request_turn(index));
        }
        self.db.transact(statements).await
    }
}
