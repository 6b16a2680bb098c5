//! Claims the queue of one embedded field's texts, and reads its head.

use std::time::Duration;

use penstock_domain::embed::VectorKey;
use penstock_wire::{CollectionId, DocumentId, IndexId, OrganizationId};
use uuid::Uuid;

use super::Vectors;
use crate::{
    db::{result_row, statements},
    error::Result,
};

result_row! {
    /// The right to call the provider for one embedded field. A second holder would only waste a call.
    #[derive(Debug)]
    pub struct TextLease {
        pub index_id: IndexId,
        pub organization_id: OrganizationId,
        pub model: String,
        pub dimensions: usize,
        /// How many turns in a row the provider has not served.
        pub outages: i32,
        /// The most texts in a call, while calls are being halved.
        pub call_limit: Option<usize>,
        /// Its collection has been replaced or deleted, so its texts need no vectors any more.
        pub obsolete: bool,
        pub(super) collection_id: CollectionId,
        pub(super) field: String,
        pub(super) token: Uuid,
    }
}

result_row! {
    #[derive(Debug)]
    pub struct QueuedText {
        pub key: VectorKey,
        /// `None` if it needs no call after all: its vector is stored, or its queue is obsolete.
        pub text: Option<String>,
        /// How many calls have failed with this text alone in them.
        pub attempts: i16,
        pub(super) document_id: DocumentId,
        /// A small request waits for it.
        pub(super) urgent: bool,
    }
}

statements! {
    fn claim(only: Option<CollectionId>, token: Uuid, duration: Duration) -> Option<TextLease> = "
        WITH next AS (
            SELECT collection_id, field, obsolete FROM text_queues q, LATERAL (
                SELECT NOT EXISTS (
                    SELECT FROM collections c JOIN indexes i ON i.id = c.index_id
                    WHERE c.id = q.collection_id AND c.state <> 'retired' AND i.deleted_at IS NULL
                ) AS obsolete) state
            WHERE due_at <= clock() AND coalesce(collection_id = {only}, true)
              AND (available_at <= clock() OR obsolete AND token IS NULL)
            ORDER BY (SELECT max(last_turn_at) FROM text_queues
                      WHERE organization_id = q.organization_id), last_turn_at
            LIMIT 1 FOR UPDATE OF q SKIP LOCKED
        )
        UPDATE text_queues q SET token = {token}, last_turn_at = clock(), available_at = clock() + {duration}
        FROM next WHERE q.collection_id = next.collection_id AND q.field = next.field
        RETURNING index_id, organization_id, model, dimensions::bigint, outages, call_limit::bigint,
                  obsolete, q.collection_id, q.field, token";

    fn read_head(collection: CollectionId, field: &str, obsolete: bool, rows: usize) -> Vec<QueuedText> = "
        SELECT document_id, key, lane = 'small' AS urgent, attempts,
               CASE WHEN NOT {obsolete} AND (SELECT true FROM vectors WHERE key = head.key) IS NULL
                    THEN text END AS text
        FROM unnest(ARRAY['small', 'bulk', 'reindex']::text_lane[]) AS each_lane, LATERAL (
            SELECT *, row_number() OVER (ORDER BY due_at ROWS UNBOUNDED PRECEDING) AS place
            FROM texts WHERE collection_id = {collection} AND field = {field} AND lane = each_lane
              AND due_at <= clock()
            ORDER BY due_at LIMIT {rows}
        ) head
        ORDER BY place, lane LIMIT {rows}";
}

impl Vectors {
    /// Leases the due queue whose organization, and then which itself, has waited longest for a turn.
    pub async fn claim_texts(
        &self,
        only: Option<CollectionId>,
        duration: Duration,
    ) -> Result<Option<TextLease>> {
        self.db.query(claim(only, Uuid::now_v7(), duration)).await
    }

    /// The oldest due texts of each lane in turn, so that a small write passes a load or a reindex.
    pub async fn read_texts(&self, lease: &TextLease, rows: usize) -> Result<Vec<QueuedText>> {
        self.db.transact(read_head(lease.collection_id, &lease.field, lease.obsolete, rows)).await
    }
}
