//! A document in the form that is stored.

use penstock_wire::{DocumentId, FailureCode, WriteError, limits};
use sha2::{Digest, Sha256};

use crate::{
    json::{self, Entry},
    schema::Schema,
    validate,
};

/// The first half of a SHA-256 of the content. The order of top-level keys does not count.
pub type ContentHash = [u8; 16];

/// Compact JSON that fits its schema, with the id first and no `_version`.
#[derive(Debug, Clone)]
pub struct Document {
    pub body: String,
    pub hash: ContentHash,
}

impl Document {
    /// Builds and validates a document. `entries` must hold neither the id nor `_version`.
    pub(crate) fn new(
        id: &DocumentId,
        entries: &[Entry],
        schema: &Schema,
    ) -> Result<Self, Vec<WriteError>> {
        let document = canonicalize(id, entries).map_err(|error| vec![error])?;
        if document.body.len() > limits::DOCUMENT_BYTES {
            return Err(vec![too_large(document.body.len())]);
        }
        validate::check(schema, entries)?;
        Ok(document)
    }

    /// Parses a stored document and validates it, since it may have been accepted under another schema.
    pub fn check(&self, schema: &Schema) -> Result<ParsedDocument<'_>, Vec<WriteError>> {
        let entries =
            json::entries(&self.body).map_err(|error| vec![json::invalid_escape(error)])?;
        validate::check(schema, &entries)?;
        Ok(ParsedDocument { entries, hash: self.hash })
    }

    /// Applies a merge patch to a stored body, and validates the result.
    pub(crate) fn patched(
        id: &DocumentId,
        body: &str,
        patch: &str,
        schema: &Schema,
    ) -> Result<Self, Vec<WriteError>> {
        let unreadable = |error| vec![json::invalid_escape(error)];
        let merged = json::merge(body, patch).map_err(unreadable)?;
        let mut entries = json::entries(&merged).map_err(unreadable)?;
        entries.retain(|(key, _)| key != "id" && key != "_version");
        Self::new(id, &entries, schema)
    }
}

/// A stored document with its keys and values found, so that all who read it share that work.
#[derive(Debug)]
pub struct ParsedDocument<'a> {
    pub entries: Vec<Entry<'a>>,
    pub hash: ContentHash,
}

/// Writes a document in its stored form and hashes it, without checking it against a schema.
pub(crate) fn canonicalize(id: &DocumentId, entries: &[Entry]) -> Result<Document, WriteError> {
    let size: usize = entries.iter().map(|(key, value)| key.len() + value.len() + 4).sum();
    let mut body = String::with_capacity(size + id.as_str().len() + 9);
    body.push_str(r#"{"id":"#);
    json::push_string(&mut body, id.as_str());

    let mut spans = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let start = body.len();
        json::push_key(&mut body, key);
        json::push_canonical(&mut body, value, 1).map_err(|error| error.at(key))?;
        spans.push((key, start..body.len()));
    }
    body.push('}');

    spans.sort_unstable_by_key(|(key, _)| *key);
    let mut hasher = Sha256::new();
    for (_, span) in spans {
        hasher.update(&body[span]);
    }
    let mut hash = ContentHash::default();
    hash.copy_from_slice(&hasher.finalize()[..size_of::<ContentHash>()]);
    Ok(Document { body, hash })
}

pub(crate) fn too_large(bytes: usize) -> WriteError {
    let message = format!("the document has {bytes} bytes, and the limit is 1 MiB");
    WriteError::new(FailureCode::DocumentTooLarge, message)
}

#[cfg(test)]
mod tests;
