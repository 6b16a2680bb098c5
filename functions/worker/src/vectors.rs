//! Adds the stored vectors to a batch's documents. It never calls the embeddings provider.

use std::collections::HashMap;

use penstock_domain::{
    collection::Collection,
    document::Document,
    embed::EmbeddingInput,
    json,
    queue::{Batch, BatchReport, Verdict},
};
use penstock_store::{Result, vectors::VectorLookup};
use penstock_wire::{DocumentId, FailureCode, WriteError};

use crate::turn_context::Turn;

/// Documents as they are sent: with their vectors, but with the hash that they have without them.
pub(crate) type WithVectors<'a> = HashMap<&'a DocumentId, Document>;

/// Returns the documents that have vectors added. One that lacks a vector gets a verdict instead.
pub(crate) async fn attach<'a>(
    turn: Turn<'_>,
    collection: &Collection,
    batch: &'a Batch,
    report: &mut BatchReport<'a>,
) -> Result<WithVectors<'a>> {
    let mut with_vectors = WithVectors::new();
    if !collection.schema.embeds() {
        return Ok(with_vectors);
    }
    let mut texts = Vec::new();
    for (id, document) in batch.documents.iter().filter(|(id, _)| !report.verdicts.contains_key(id))
    {
        let Some(content) = &document.content else { continue };
        let entries = json::entries(&content.body)?;
        for field in collection.schema.embedded() {
            let Some(text) = field.text_of(&entries) else { continue };
            let key = field.key(turn.lease.index.organization, &text);
            texts.push((id, EmbeddingInput { field: field.name.to_owned(), key, text }));
        }
    }
    let lookups = turn.store().vectors.look_up(turn.lease, collection, batch, &texts).await?;

    for ((id, text), lookup) in texts.into_iter().zip(lookups) {
        match (lookup, &batch.documents[id].content) {
            (VectorLookup::Found(vector), Some(stored)) => {
                let document = with_vectors.entry(id).or_insert_with(|| stored.clone());
                append(&mut document.body, &text.field, &vector)?;
            }
            (VectorLookup::Refused(reason), _) => {
                let error = WriteError::new(FailureCode::EmbeddingFailed, reason);
                report.verdicts.insert(id, Verdict::Rejected(vec![error.at(&text.field)]));
            }
            _ => {
                let verdict = report.verdicts.entry(id).or_insert(Verdict::Waiting(Vec::new()));
                if let Verdict::Waiting(lacking) = verdict {
                    lacking.push(text);
                }
            }
        }
    }
    Ok(with_vectors)
}

/// Adds a vector to a JSON object. If that has the key already, it is a null, which an import omits.
fn append(body: &mut String, field: &str, vector: &[f32]) -> Result<()> {
    let numbers = serde_json::to_string(vector)?;
    body.pop();
    body.reserve_exact(field.len() + numbers.len() + 5);
    json::push_key(body, field);
    body.extend([&numbers, "}"]);
    Ok(())
}
