//! Gives a batch's documents the vectors that are kept for them. It never calls the provider.

use std::collections::HashMap;

use penstock_domain::{document::Document, json, schema::Schema};
use penstock_store::{Batch, Kept, Lease, Text, Verdict};
use penstock_typesense::Target;
use penstock_wire::{DocumentId, FailureCode, WriteError};

use crate::{Worker, turn::Step};

/// What one number of a vector takes in an import.
const NUMBER_BYTES: usize = 13;

/// Documents as they are sent: with their vectors, and with the hash that they have without them.
pub(crate) type Filled<'a> = HashMap<&'a DocumentId, Document>;

/// How many documents' vectors fit in `bytes`.
pub(crate) fn rows_within(bytes: usize, schema: &Schema) -> usize {
    let numbers: usize = schema.embedded().map(|field| field.dimensions).sum();
    bytes.checked_div(numbers * NUMBER_BYTES).unwrap_or(usize::MAX).max(1)
}

impl Worker {
    /// A document that lacks a vector gets a verdict instead.
    pub(crate) async fn fill<'a>(
        &self,
        lease: &Lease,
        target: Target<'_>,
        batch: &'a Batch,
        verdicts: &mut HashMap<&'a DocumentId, Verdict>,
    ) -> Step<Filled<'a>> {
        let mut filled = Filled::new();
        if batch.documents.is_empty() || !target.schema.embeds() {
            return Ok(filled);
        }
        let mut texts = Vec::new();
        for (id, current) in batch.documents.iter().filter(|(id, _)| !verdicts.contains_key(id)) {
            let Some(document) = &current.document else { continue };
            let entries = json::entries(&document.body).map_err(penstock_store::Error::from)?;
            for field in target.schema.embedded() {
                let Some(text) = field.text_of(&entries) else { continue };
                let key = field.key(target.tenant, &text);
                texts.push((id, Text { field: field.name.to_owned(), key, text }));
            }
        }
        let collection = (target.collection, target.schema);
        let kept = self.store.vectors(lease, collection, batch, &texts).await?;

        for ((id, text), kept) in texts.into_iter().zip(kept) {
            match (kept, &batch.documents[id].document) {
                (Kept::Vector(vector), Some(stored)) => {
                    let document = filled.entry(id).or_insert_with(|| stored.clone());
                    append(&mut document.body, &text.field, &vector)?;
                }
                (Kept::Refusal(reason), _) => {
                    let error = WriteError::new(FailureCode::EmbeddingFailed, reason);
                    verdicts.insert(id, Verdict::Rejected(vec![error.at(&text.field)]));
                }
                _ => {
                    let verdict = verdicts.entry(id).or_insert(Verdict::Waiting(Vec::new()));
                    if let Verdict::Waiting(lacking) = verdict {
                        lacking.push(text);
                    }
                }
            }
        }
        Ok(filled)
    }
}

/// The body may have the key already, with a null, which an import leaves out.
fn append(body: &mut String, field: &str, vector: &[f32]) -> Result<(), penstock_store::Error> {
    let numbers = serde_json::to_string(vector)?;
    body.pop();
    body.reserve_exact(field.len() + numbers.len() + 5);
    json::push_key(body, field);
    body.extend([&numbers, "}"]);
    Ok(())
}
