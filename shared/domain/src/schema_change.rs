//! Which changes to a schema can be made without a reindex: only the addition of optional fields.

use penstock_wire::{Field, Kind};

use crate::schema::{InvalidSchema, Schema};

#[derive(Debug, thiserror::Error)]
pub enum CannotAddFields {
    #[error(transparent)]
    Invalid(#[from] InvalidSchema),
    #[error("{0}")]
    NeedsReindex(String),
}

/// Those of `fields` that a schema does not have yet, provided that all can be added in place.
pub fn new_fields(schema: &Schema, fields: &[Field]) -> Result<Vec<Field>, CannotAddFields> {
    let mut new = Vec::new();
    for field in Schema::partial(fields.to_vec())?.fields() {
        let obstacle = match schema.field(&field.name) {
            Some(existing) if existing.is_same_as(field) => continue,
            Some(_) => "exists with another type or other options",
            None if field.embed.is_some() => "is embedded",
            None if !field.optional => "is not optional",
            None => {
                new.push(field.clone());
                continue;
            }
        };
        return Err(CannotAddFields::NeedsReindex(format!(
            "the field {:?} {obstacle}",
            field.name
        )));
    }
    Schema::new([schema.fields(), &new].concat())?;
    Ok(new)
}

/// A schema with new fields at its end. If it has one of them already, as the schema of a reindex
/// under way may, it keeps its own form of that field.
pub fn extended(schema: &Schema, new: &[Field]) -> Schema {
    let lacking = new.iter().filter(|field| schema.field(&field.name).is_none());
    Schema::trusted(schema.fields().iter().chain(lacking).cloned().collect())
}

/// The names of those new fields that can hold text, for which records need new digests.
pub fn fields_with_digests(new: Vec<Field>) -> Vec<String> {
    let has_text = |field: &Field| matches!(field.field_type.kind, Kind::String | Kind::Object);
    new.into_iter().filter(has_text).map(|field| field.name).collect()
}
