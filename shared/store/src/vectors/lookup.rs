//! Finds the stored vectors of a batch's documents.

use penstock_domain::{collection::Collection, embed::EmbeddingInput, queue::Batch};
use penstock_wire::{CollectionId, DocumentId, IndexId, OrganizationId};

use super::Vectors;
use crate::{
    catalog::indexes::IndexRecord,
    db::{input_row, result_row, statements},
    error::Result,
    queue::lease::Lease,
};

/// What is stored for one text.
#[derive(Debug)]
pub enum VectorLookup {
    Found(Vec<f32>),
    /// The provider has refused the text, for this reason.
    Refused(String),
    Missing,
}

input_row! {
    struct EmbeddedField<'a> { field: &'a str, model: &'a str, dimensions: i32 }
}

input_row! {
    #[derive(Clone)]
    struct VectorUse<'a> { document_id: &'a DocumentId, key: &'a [u8] }
}

result_row! {
    struct LookupRow { vector: Option<Vec<u8>>, refusal: Option<String> }
}

statements! {
    fn ensure_queues(
        collection: CollectionId, index: IndexId, organization: OrganizationId, fields: Vec<EmbeddedField>,
    ) = "
        INSERT INTO text_queues (collection_id, index_id, organization_id, field, model, dimensions)
        SELECT {collection}, {index}, {organization}, * FROM {fields} ON CONFLICT DO NOTHING";

    /// Makes `uses` the only vectors that these documents use in the collection.
    fn replace_uses(collection: CollectionId, ids: Vec<&DocumentId>, uses: Vec<VectorUse>) = "
        WITH disused AS (
            DELETE FROM vector_uses WHERE collection_id = {collection} AND document_id = ANY ({ids})
              AND (document_id, key) NOT IN (SELECT * FROM {uses})
        )
        INSERT INTO vector_uses (collection_id, document_id, key)
        SELECT {collection}, * FROM {uses} ON CONFLICT DO NOTHING";

    /// One row for each use, in their order.
    fn read(index: IndexId, uses: Vec<VectorUse>) -> Vec<LookupRow> = "
        SELECT (SELECT vector FROM vectors WHERE key = uses.key),
               (SELECT max(refusal) FROM texts
                WHERE index_id = {index} AND document_id = uses.document_id AND key = uses.key) AS refusal
        FROM {uses}";
}

impl Vectors {
    /// Looks up each text's vector, in order. From now on these are the vectors that the batch's
    /// documents use in this collection, and maintenance keeps them for that.
    pub async fn look_up(
        &self,
        lease: &Lease,
        collection: &Collection,
        batch: &Batch,
        texts: &[(&DocumentId, EmbeddingInput)],
    ) -> Result<Vec<VectorLookup>> {
        let IndexRecord { id: index, organization, .. } = lease.index;
        let fields = collection.schema.embedded().map(|field| EmbeddedField {
            field: field.name,
            model: &field.embed.model,
            dimensions: field.dimensions as i32,
        });
        let uses =
            texts.iter().map(|(document_id, text)| VectorUse { document_id, key: &text.key });
        let uses: Vec<_> = uses.collect();
        let changes = vec![
            lease.lock_or_abort(),
            ensure_queues(collection.id, index, organization, fields.collect()),
            replace_uses(collection.id, batch.documents.keys().collect(), uses.clone()),
        ];
        let ((), rows) = self.db.transact((changes, read(index, uses))).await?;
        let lookup = |row: LookupRow| match (row.vector, row.refusal) {
            (Some(bytes), _) => VectorLookup::Found(decode_vector(&bytes)),
            (None, Some(reason)) => VectorLookup::Refused(reason),
            (None, None) => VectorLookup::Missing,
        };
        Ok(rows.into_iter().map(lookup).collect())
    }
}

pub(super) fn encode_vector(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn decode_vector(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
