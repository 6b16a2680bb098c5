//! Adds the stored vectors to a batch's documents. It never calls the embeddings provider.

use penstock_domain::{
    collection::Collection,
    embed::EmbeddingInput,
    queue::{Batch, BatchReport, Verdict},
};
use penstock_store::{Result, vectors::VectorLookup};
use penstock_wire::{DocumentId, FailureCode, WriteError};

use crate::{import::Contents, turn_context::Turn};

/// A vector that a document is to be sent with.
pub(crate) struct FoundVector<'a> {
    document: &'a DocumentId,
    field: String,
    json: String,
}

/// Returns the vectors that are kept for these documents. One that lacks a vector gets a verdict.
pub(crate) async fn look_up<'a>(
    turn: Turn<'_>,
    collection: &Collection,
    batch: &'a Batch,
    contents: &Contents<'_>,
    report: &mut BatchReport<'a>,
) -> Result<Vec<FoundVector<'a>>> {
    let (mut texts, mut found) = (Vec::new(), Vec::new());
    if !collection.schema.embeds() {
        return Ok(found);
    }
    for id in batch.documents.keys() {
        let Some(content) = contents.get(id) else { continue };
        for field in collection.schema.embedded() {
            let Some(text) = field.text_of(&content.entries) else { continue };
            let key = field.key(turn.lease.index.organization, &text);
            texts.push((id, EmbeddingInput { field: field.name.to_owned(), key, text }));
        }
    }
    let lookups = turn.store().vectors.look_up(turn.lease, collection, batch, &texts).await?;

    for ((id, text), lookup) in texts.into_iter().zip(lookups) {
        match lookup {
            VectorLookup::Found(vector) => {
                let json = serde_json::to_string(&vector)?;
                found.push(FoundVector { document: id, field: text.field, json });
            }
            VectorLookup::Refused(reason) => {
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
    Ok(found)
}

/// Adds vectors to their documents, whose hashes stay as they are. If a document has the key already,
/// that is a null, which an import omits.
pub(crate) fn attach<'a>(mut contents: Contents<'a>, vectors: &'a [FoundVector]) -> Contents<'a> {
    for FoundVector { document, field, json } in vectors {
        if let Some(content) = contents.get_mut(document) {
            content.entries.push((field.into(), json));
        }
    }
    contents
}
