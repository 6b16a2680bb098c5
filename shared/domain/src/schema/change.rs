//! Changes to a schema: optional fields that are added in place, and the schema of a reindex.

use penstock_wire::{Field, IndexOptions, Kind};

use super::{DEFAULT_SEPARATORS, InvalidSchema, Lookup, Schema, brings_fields, path};

#[derive(Debug, thiserror::Error)]
pub enum CannotAddFields {
    #[error(transparent)]
    Invalid(#[from] InvalidSchema),
    #[error("{0}")]
    NeedsReindex(String),
}

/// Whether every stored document is known to fit the fields that are added.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredValues {
    Checked,
    Unchecked,
}

impl Schema {
    /// The schema of a new index, with the default for each option that is not given.
    pub fn for_new_index(fields: Vec<Field>, options: IndexOptions) -> Result<Self, InvalidSchema> {
        Self::default().for_reindex(Some(fields), options)
    }

    /// The schema that a reindex builds. Options that are not `given` stay as they are. With new
    /// `fields`, types are found afresh, and an index that has never had separators gets the default.
    pub fn for_reindex(
        &self,
        fields: Option<Vec<Field>>,
        given: IndexOptions,
    ) -> Result<Self, InvalidSchema> {
        let own = self.options.clone();
        let usual_separators = fields.as_ref().map(|_| DEFAULT_SEPARATORS.into());
        let options = IndexOptions {
            default_sorting_field: (given.default_sorting_field.or(own.default_sorting_field))
                .filter(|name| !name.is_empty()),
            token_separators: given.token_separators.or(own.token_separators).or(usual_separators),
            symbols_to_index: given.symbols_to_index.or(own.symbols_to_index),
            enable_nested_fields: given.enable_nested_fields.or(own.enable_nested_fields),
            metadata: given.metadata.or(own.metadata),
            version_field: given.version_field.or(own.version_field).filter(|it| !it.is_empty()),
        };
        let Some(fields) = fields else {
            let kept = Self { typed_by_typesense: false, ..self.clone() };
            // A rebuild must always be able to start, so what is live already is not checked again.
            if options == self.options {
                return Ok(kept);
            }
            let kept = kept.with_options(options)?;
            return Ok(if kept.nests() == self.nests() {
                kept
            } else {
                kept.with_found(Vec::new())
            });
        };
        Self::new(fields, options)
    }

    /// Whether it has each of the options that are `given`.
    pub fn has_options(&self, given: &IndexOptions) -> bool {
        let changed = self.for_reindex(None, given.clone());
        changed.is_ok_and(|changed| changed.options == self.options)
    }

    /// Those of `fields` that the schema does not have yet, provided that all can be added in place.
    pub fn new_fields(&self, fields: &[Field]) -> Result<Vec<Field>, CannotAddFields> {
        let mut new = Vec::new();
        for field in Self::partial(fields.to_vec())?.fields {
            let obstacle = match self.counterpart(&field) {
                Some(existing) if existing.is_same_as(&field) => continue,
                Some(_) => "exists with another type or other options",
                None if field.embed.is_some() => "is embedded",
                None if !field.optional => "is not optional",
                None => {
                    new.push(field);
                    continue;
                }
            };
            let reason = format!("the field {:?} {obstacle}", field.name);
            return Err(CannotAddFields::NeedsReindex(reason));
        }
        Self::new([self.fields(), &new].concat(), self.options.clone())?;
        Ok(new)
    }

    /// Refuses a field that cannot be added unchecked. A stored value that does not fit is set aside
    /// with all else under its top-level key, so no other field may be under that.
    pub fn check_stands_alone(&self, new: &Field) -> Result<(), CannotAddFields> {
        let key_of =
            |field: &Field| path::parents(&field.name).next().unwrap_or(&field.name).to_owned();
        let alone = Self::trusted(vec![new.clone()]);
        let shares_key = |other: &&Field| {
            let key = key_of(other);
            key == key_of(new)
                || key != other.name && alone.patterns_matching(&key).next().is_some()
        };
        match self.concrete_fields().find(shares_key) {
            Some(other) => Err(CannotAddFields::NeedsReindex(format!(
                "the field {:?} shares an object with {:?}, and the index is too large to check at once",
                new.name, other.name
            ))),
            None => Ok(()),
        }
    }

    /// Gives up finding the types inside objects, and leaves those to Typesense.
    pub fn leave_types_to_typesense(&mut self) {
        (self.typed_by_typesense, self.found, self.lookup) = (true, Vec::new(), Lookup::default());
    }

    /// The schema with new fields at its end. If it has one of them already, as the schema of a
    /// reindex under way may, it keeps its own form of that field.
    pub fn extended(&self, new: &[Field], stored: StoredValues) -> Self {
        let mut extended = Self { lookup: Lookup::default(), ..self.clone() };
        for field in new.iter().filter(|field| self.counterpart(field).is_none()) {
            extended.fields.push(field.clone());
            // Where Typesense chooses the types inside objects, no check has seen them.
            if stored == StoredValues::Unchecked || self.typed_by_typesense && brings_fields(field)
            {
                extended.unchecked.push(field.name.clone());
            }
        }
        extended
    }

    /// Whether a collection that holds documents under the `applied` schema can be given this one by
    /// adding fields. A field cannot be changed without a gap in searches. Typesense would choose the
    /// types inside a new object from the documents that it holds, and those have no new vector.
    pub fn can_be_reached_in_place(&self, applied: &Self) -> bool {
        let is_new = |field: &&Field| applied.counterpart(field).is_none();
        let is_kept = |old: &Field| self.counterpart(old).is_some_and(|it| it.is_same_as(old));
        let needs_every_record = |field: &Field| brings_fields(field) || field.embed.is_some();
        self.nests() == applied.nests()
            && applied.fields.iter().chain(&applied.found).all(is_kept)
            && !self.fields.iter().filter(is_new).any(needs_every_record)
    }

    /// The field or pattern that a new one would take the place of.
    pub(super) fn counterpart(&self, new: &Field) -> Option<&Field> {
        let same_pattern = self.fields.iter().find(|it| it.is_pattern() && it.name == new.name);
        if new.is_pattern() { same_pattern } else { self.field(&new.name) }
    }
}

/// The names of the new fields for which records have to be written again: those that hold text,
/// which needs digests, and all if some stored values may not fit.
pub fn fields_to_refresh(new: &[Field], stored: StoredValues) -> Vec<String> {
    let is_stale =
        |field: &&Field| field.field_type.kind == Kind::String || stored == StoredValues::Unchecked;
    // A field that brings others arrives by a rebuild, which writes every record.
    let in_place = new.iter().filter(|field| !brings_fields(field));
    in_place.filter(is_stale).map(|field| field.name.clone()).collect()
}
