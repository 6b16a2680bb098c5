//! A document in the form that is stored.

use std::borrow::Cow;

use penstock_wire::{DocumentId, FailureCode, Field, WriteError, limits};
use sha2::{Digest, Sha256};

use crate::{
    format::{DirtyValues, Format},
    increment::{self, OPERATIONS},
    json::{self, Entry},
    schema::{self, Coercion, Origin, Schema, path},
};

/// The first half of a SHA-256 of the content. The order of top-level keys does not count.
pub type ContentHash = [u8; 16];

/// Compact JSON that fits its schema, with the id first. A source version is kept apart from it.
#[derive(Debug, Clone)]
pub struct Document {
    pub body: String,
    pub hash: ContentHash,
}

/// A document that a write brings, once it has passed a schema.
#[derive(Debug)]
pub(crate) struct ValidDocument {
    pub document: Document,
    /// Whether that schema has to gain or widen a field for it.
    pub changes_schema: bool,
}

/// A write whose result depends on the stored body.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Patch<'a> {
    /// An RFC 7396 merge patch, borrowed from the request, since copying would double its memory.
    pub json: &'a str,
    pub format: Format,
    /// False for a whole document, which needs the stored one only for its increments.
    pub keeps_other_keys: bool,
}

impl Document {
    /// Builds and validates a document. `entries` must not hold the id.
    pub(crate) fn validated(
        id: &DocumentId,
        entries: &[Entry],
        schema: &Schema,
    ) -> Result<ValidDocument, Vec<WriteError>> {
        let document = canonicalize(id, entries).map_err(|error| vec![error])?;
        if document.body.len() > limits::DOCUMENT_BYTES {
            return Err(vec![too_large(document.body.len())]);
        }
        let changes_schema = !schema::check(schema, entries, Origin::Request)?.is_empty();
        Ok(ValidDocument { document, changes_schema })
    }

    /// Like [`Self::validated`], for Typesense's format, in which values may be converted or dropped.
    pub(crate) fn coerced(
        id: &DocumentId,
        entries: &[Entry],
        schema: &Schema,
        dirty_values: DirtyValues,
    ) -> Result<ValidDocument, Vec<WriteError>> {
        let may_have_null = |(_, value): &Entry| !value.starts_with('"') && value.contains("null");
        if !entries.iter().any(may_have_null)
            && let Ok(as_sent) = Self::validated(id, entries, schema)
        {
            return Ok(as_sent);
        }
        let coerced = Coercion { schema, dirty_values, keeps_nulls: false }.apply(entries);
        Self::validated(id, &json::entries(&coerced).map_err(unreadable)?, schema)
    }

    /// Applies a patch to a stored body, and validates the result.
    pub(crate) fn patched(
        id: &DocumentId,
        stored: &str,
        patch: Patch,
        schema: &Schema,
    ) -> Result<ValidDocument, Vec<WriteError>> {
        let mut entries = json::entries(patch.json).map_err(unreadable)?;
        let coerced;
        match patch.format {
            Format::Native if schema.version_field() == Some("_version") => {}
            Format::Native => entries.retain(|(key, _)| key != "_version"),
            // With nothing stored it is a whole document, whose nulls are values like any other.
            Format::Typesense(dirty_values)
                if stored == "{}" && json::value_of(&entries, OPERATIONS).is_none() =>
            {
                entries.retain(|(key, _)| key != "id");
                return Self::coerced(id, &entries, schema, dirty_values);
            }
            Format::Typesense(dirty_values) => {
                let sums = increment::sums(&entries, stored).map_err(|error| vec![error])?;
                // Of two entries with one key, a merge keeps the later.
                let sent = entries.into_iter().filter(|(key, _)| key != OPERATIONS);
                let sums = sums.iter().map(|(key, sum)| (key.into(), sum.as_str()));
                let coercion = Coercion { schema, dirty_values, keeps_nulls: true };
                coerced = coercion.apply(&Vec::from_iter(sent.chain(sums)));
                entries = json::entries(&coerced).map_err(unreadable)?;
            }
        }
        let kept = if patch.keeps_other_keys { stored } else { "{}" };
        let merged = json::merge(kept, entries).map_err(unreadable)?;
        let mut entries = json::entries(&merged).map_err(unreadable)?;
        entries.retain(|(key, _)| key != "id");
        Self::validated(id, &entries, schema).or_else(|errors| match patch.format {
            // A stored value may be from before its field was altered.
            Format::Typesense(dirty_values) if dirty_values.coerces() => {
                Self::coerced(id, &entries, schema, DirtyValues::CoerceOrReject)
            }
            _ => Err(errors),
        })
    }

    /// Whether it fits a schema once its values have been converted.
    pub fn can_be_converted(&self, id: &DocumentId, schema: &Schema) -> bool {
        self.coerced_again(id, schema, DirtyValues::CoerceOrReject).is_ok()
    }

    /// The value of the schema's version field, if the document has a whole number there.
    pub(crate) fn source_version(&self, schema: &Schema) -> Option<i64> {
        let field = schema.version_field()?;
        json::value_of(&json::entries(&self.body).ok()?, field)?.trim_matches('"').parse().ok()
    }

    /// Converts its values again, for a schema that has gained fields since it was read.
    pub(crate) fn coerced_again(
        &self,
        id: &DocumentId,
        schema: &Schema,
        dirty_values: DirtyValues,
    ) -> Result<Self, Vec<WriteError>> {
        let entries = json::entries(&self.body).map_err(unreadable)?;
        Ok(Self::coerced(id, &entries[1..], schema, dirty_values)?.document)
    }

    /// Gives a schema the fields that this new document brings or widens, if the document fits it.
    pub(crate) fn admit_to(&self, schema: &mut Cow<Schema>) -> Result<(), Vec<WriteError>> {
        let entries = json::entries(&self.body).map_err(unreadable)?;
        let changes = schema::check(schema, &entries, Origin::Request)?;
        if !changes.is_empty() {
            schema.to_mut().take_in(&changes);
        }
        Ok(())
    }

    /// Parses a stored document and validates it, since it may have been accepted under another schema.
    pub fn check(&self, schema: &Schema) -> Result<ParsedDocument<'_>, Vec<WriteError>> {
        let mut entries = json::entries(&self.body).map_err(unreadable)?;
        let mut misfits = Vec::new();
        loop {
            let errors = match schema::check(schema, &entries, Origin::Store) {
                Ok(changes) => {
                    return Ok(ParsedDocument { entries, misfits, changes, hash: self.hash });
                }
                Err(errors) => errors,
            };
            // A field that was added unchecked must not take a stored document out of search.
            let excused = errors.iter().find_map(|error| {
                let name = error.field.as_deref()?.trim_end_matches('…');
                let field = schema.unchecked_field_of(name)?.to_owned();
                let flat = entries.iter().position(|(key, _)| key == name);
                let nested = || entries.iter().position(|(key, _)| path::is_within(name, key));
                Some((field, flat.or_else(nested)?))
            });
            let Some((field, place)) = excused else { return Err(errors) };
            misfits.push(MisfitValue { field, entry: entries.remove(place) });
        }
    }
}

fn unreadable(error: serde_json::Error) -> Vec<WriteError> {
    vec![json::invalid_escape(error)]
}

/// A stored document with its keys and values found, so that all who read it share that work.
#[derive(Debug)]
pub struct ParsedDocument<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The entries that are to be kept and not indexed. They are not among `entries`.
    pub misfits: Vec<MisfitValue<'a>>,
    /// The fields that the schema has to gain or widen before the document can be sent.
    pub changes: Vec<Field>,
    pub hash: ContentHash,
}

/// A stored value that does not fit a field which was added after it.
#[derive(Debug)]
pub struct MisfitValue<'a> {
    /// The name under which that field was declared.
    pub field: String,
    pub entry: Entry<'a>,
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
