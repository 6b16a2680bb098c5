//! Finds the vectors of a batch.

use penstock_domain::{embed::VectorKey, schema::Schema};
use penstock_wire::{CollectionId, DocumentId};

use crate::{Batch, Lease, Result, Store, settle::hold, statement::sql};

/// What one field of one document is embedded from.
#[derive(Debug, Clone)]
pub struct Text {
    pub field: String,
    pub key: VectorKey,
    pub text: String,
}

#[derive(Debug)]
pub enum Kept {
    Vector(Vec<f32>),
    Refusal(String),
    Nothing,
}

impl Store {
    /// One answer for each text, in order. From now on these are the vectors that the batch's
    /// documents use in this collection, and are kept for them.
    pub async fn vectors(
        &self,
        lease: &Lease,
        (collection, schema): (CollectionId, &Schema),
        batch: &Batch,
        texts: &[(&DocumentId, Text)],
    ) -> Result<Vec<Kept>> {
        let fields: Vec<_> = schema.embedded().collect();
        let queues = sql("
            INSERT INTO text_queues (collection_id, index_id, organization_id, field, model, dimensions)
            SELECT $1, $2, $3, * FROM unnest($4, $5, $6) ON CONFLICT DO NOTHING")
        .bind(collection.0)
        .bind(lease.index.id.0)
        .bind(lease.index.organization.0)
        .column(&fields, |field| field.name)
        .column(&fields, |field| field.embed.model.as_str())
        .column(&fields, |field| field.dimensions as i32);
        let with_texts = |statement, owner| {
            (sql(statement).bind(owner))
                .column(texts, |(id, _)| id.as_str())
                .column(texts, |(_, text)| &text.key[..])
        };
        let disused = with_texts(
            "DELETE FROM vector_uses WHERE collection_id = $1 AND document_id = ANY ($4)
               AND (document_id, key) NOT IN (SELECT * FROM unnest($2, $3))",
            collection.0,
        );
        let used = with_texts(
            "INSERT INTO vector_uses (collection_id, document_id, key)
             SELECT $1, * FROM unnest($2, $3) ON CONFLICT DO NOTHING",
            collection.0,
        );
        let read = with_texts(
            "SELECT (SELECT vector FROM vectors WHERE key = t.key),
                    (SELECT max(refusal) FROM texts
                     WHERE index_id = $1 AND document_id = t.id AND key = t.key)
             FROM unnest($2, $3) WITH ORDINALITY AS t (id, key, place) ORDER BY place",
            lease.index.id.0,
        );
        let disused = disused.column(batch.documents.keys(), DocumentId::as_str);
        let all = vec![hold(lease), sql("SELECT walk_in_order()"), queues, disused, used, read];
        let rows = self.atomically(all).await?.pop().unwrap_or_default();
        let kept = rows.iter().map(|row| match (row.get(0), row.get(1)) {
            (Some(bytes), _) => Kept::Vector(decode(bytes)),
            (None, Some(reason)) => Kept::Refusal(reason),
            (None, None) => Kept::Nothing,
        });
        Ok(kept.collect())
    }
}

pub(super) fn encode(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn decode(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
