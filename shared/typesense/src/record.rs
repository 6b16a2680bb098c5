//! Writes a stored document as a record: a line of an import, with Penstock's own fields added.

use std::fmt::Write;

use penstock_domain::{
    document::{ContentHash, ParsedDocument},
    json::{self, Entry},
    layout::Layout,
    schema::{Schema, path},
};
use penstock_wire::{DocumentId, Field, FieldType, Kind};

use crate::{Target, equality::Digests, names};

/// The start of a document's content hash, which is what its record holds for the audit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShortHash([u8; 8]);

impl ShortHash {
    pub fn of(hash: ContentHash) -> Self {
        Self(std::array::from_fn(|place| hash[place]))
    }

    /// Reads a record's `_ps_hash`. Older records have the whole hash there.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        hex::decode(text).ok()?.first_chunk().copied().map(Self)
    }
}

pub(crate) fn push_line(
    out: &mut String,
    target: Target,
    id: &DocumentId,
    document: &ParsedDocument,
) -> serde_json::Result<()> {
    let (schema, entries) = (target.schema, &document.entries);
    let mut digests = RecordDigests { digests: Digests::default(), layout: target.layout };
    out.extend([r#"{"id":""#, &names::stored_id(id.as_str()), "\""]);
    for (key, value) in entries.iter().filter(|(key, _)| key != "id") {
        let field = schema.field(key).filter(|field| field.index);
        match (field, *value) {
            (Some(_), "null") => continue,
            // It told no type, and so was stored before the key was found to hold single values.
            (Some(Field { field_type: FieldType { list: false, .. }, .. }), "[]") => {
                json::push_key(out, &names::unindexed_key(key));
                out.push_str(value);
                continue;
            }
            _ => json::push_key(out, &names::stored_key(key)),
        }
        match value.starts_with(['{', '[']) && leads_to_fields(schema, key) {
            true => path::push_indexable(out, value)?,
            false => out.push_str(value),
        }
        if let Some(field) = field.filter(|field| field.field_type.kind == Kind::String) {
            digests.add(key, Some(field), &[value])?;
        }
    }
    for (key, value) in document.misfits.iter().map(|misfit| &misfit.entry) {
        json::push_key(out, &names::unindexed_key(key));
        out.push_str(value);
    }
    if schema.nests() && target.layout == Layout::FoldedDigests {
        digests.add_nested(schema, entries)?;
    }

    let digests = digests.digests;
    if !digests.symbols.is_empty() {
        json::push_key(out, names::SYMBOLS);
        out.push_str(&serde_json::to_string(&digests.symbols)?);
    }
    let _ = writeln!(
        out,
        r#","{}":"{}","{}":"{}","{}":{},"{}":{}}}"#,
        names::TENANT,
        names::tenant(target.tenant),
        names::HASH,
        hex::encode(ShortHash::of(document.hash).0),
        names::SLOT,
        names::slot(id.as_str()),
        names::EXACT,
        serde_json::to_string(&digests.exact)?,
    );
    Ok(())
}

/// Whether Typesense looks inside the value of this key.
fn leads_to_fields(schema: &Schema, key: &str) -> bool {
    let is_inside = |field: &Field| field.name != key && path::is_within(&field.name, key);
    schema.nests()
        && (schema.field(key).is_some_and(Field::is_indexed_object)
            || schema.fields().iter().any(is_inside))
}

/// The digests of a record's text, as far as its layout has them.
struct RecordDigests {
    digests: Digests,
    layout: Layout,
}

impl RecordDigests {
    /// Adds all of a field's values: JSON strings, or lists of them.
    fn add(
        &mut self,
        name: &str,
        field: Option<&Field>,
        values: &[&str],
    ) -> serde_json::Result<()> {
        let mut texts = Vec::with_capacity(values.len());
        for value in values {
            let items = if value.starts_with('[') { &json::items(value)?[..] } else { &[*value] };
            for item in items.iter().filter(|item| item.starts_with('"')) {
                texts.push(json::text(item)?);
            }
        }
        if texts.is_empty() {
            return Ok(());
        }
        self.digests.add_exact(name, &texts);
        if self.layout == Layout::FoldedDigests {
            let reduces_words = field.is_some_and(|it| it.stem || it.locale.is_some());
            self.digests.add_folded(name, &texts, reduces_words);
        }
        Ok(())
    }

    /// Adds the text inside objects, except where a flat key takes its place.
    fn add_nested(&mut self, schema: &Schema, entries: &[Entry]) -> serde_json::Result<()> {
        let is_flat = |name: &str| json::value_of(entries, name).is_some_and(|it| it != "null");
        for field in schema.concrete_fields().filter(|field| field.index) {
            let Field { name, field_type: FieldType { kind, .. }, .. } = field;
            let is_nested_text = *kind == Kind::String && name.contains('.');
            if !(is_nested_text || *kind == Kind::Object) || schema.is_inside_indexed_object(name) {
                continue;
            }
            for (name, values) in path::leaves(name, &path::values_at(entries, name, true)) {
                if !is_flat(&name) {
                    self.add(&name, schema.field(&name), &values.items)?;
                }
            }
        }
        Ok(())
    }
}
