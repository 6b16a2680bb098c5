//! An index's schema: the fields and options that were declared, and the fields that were found.
//!
//! Penstock decides every type. A leaf inside an object, or a key that matches a pattern, gets its
//! type from the first write that has it, and is declared to Typesense before that write is sent.
//! Typesense would take the type from whichever document it saw first, which a rebuild changes.

pub mod alteration;
pub mod change;
mod coerce;
mod declaration;
pub mod path;
mod pattern;
#[cfg(test)]
mod tests;
mod validate;
mod value;

use std::{collections::HashMap, sync::OnceLock};

use penstock_wire::{Field, Index, IndexOptions, Kind, limits};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

pub use self::declaration::{InvalidSchema, check_summary};
pub(crate) use self::{
    coerce::Coercion,
    declaration::{SYMBOLS_RULE, are_symbols, is_locale},
    validate::{Origin, check},
};
use crate::embed::Embedded;

/// What splits words in a new index, so that `theft` finds `anti-theft`.
pub const DEFAULT_SEPARATORS: [char; 2] = ['-', '/'];

/// It is stored as JSON, so a later release may add a field with a default, and may rename none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    fields: Vec<Field>,
    options: IndexOptions,
    /// In the order in which they were found.
    found: Vec<Field>,
    /// The declared fields that were added without a look at every stored document. A stored value
    /// that does not fit one is left unindexed, so that its document stays in search.
    unchecked: Vec<String>,
    /// Set for a collection from before types were found. Typesense has chosen those inside its
    /// objects, and goes on doing so until a reindex finds room for them all.
    typed_by_typesense: bool,
    #[serde(skip)]
    lookup: Lookup,
}

/// What is worked out from a schema when it is first needed.
#[derive(Debug, Clone, Default)]
struct Lookup {
    /// Each field's place among the declared and then the found ones. Patterns are left out.
    places: OnceLock<HashMap<String, usize>>,
    /// Each pattern's place among the declared fields, with its expression.
    patterns: OnceLock<Vec<(usize, Regex)>>,
    nests: OnceLock<bool>,
    has_patterns: OnceLock<bool>,
}

impl PartialEq for Lookup {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Lookup {}

impl Schema {
    /// A schema with the default options and no field, as a new Swiftype document type has.
    pub fn without_fields() -> Self {
        let token_separators = Some(DEFAULT_SEPARATORS.into());
        Self { options: IndexOptions { token_separators, ..Default::default() }, ..Self::default() }
    }

    /// Wraps an existing index's fields unchecked, as they may have a newer release's options.
    pub fn trusted(fields: Vec<Field>) -> Self {
        Self { fields, ..Self::default() }
    }

    /// The schema that an index shows.
    pub fn of(index: &Index) -> Self {
        let (fields, options) = (index.fields.clone(), index.options.clone());
        Self { fields, options, found: index.found_fields.clone(), ..Self::default() }
    }

    /// The same schema, with these as its declared fields, unchecked.
    pub fn with_fields(self, fields: Vec<Field>) -> Self {
        Self { fields, lookup: Lookup::default(), ..self }
    }

    /// The same schema, with these as the fields that have been found.
    pub fn with_found(self, found: Vec<Field>) -> Self {
        Self { found, lookup: Lookup::default(), ..self }
    }

    /// The declared fields, patterns included.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn found(&self) -> &[Field] {
        &self.found
    }

    pub fn options(&self) -> &IndexOptions {
        &self.options
    }

    /// The top-level key whose value is a document's source version, if one has been named.
    pub fn version_field(&self) -> Option<&str> {
        self.options.version_field.as_deref()
    }

    /// The declared fields other than patterns, and then the found ones.
    pub fn concrete_fields(&self) -> impl Iterator<Item = &Field> {
        self.declared_fields().chain(&self.found)
    }

    /// The declared fields other than patterns.
    pub fn declared_fields(&self) -> impl Iterator<Item = &Field> {
        let has_patterns = self.has_patterns();
        self.fields.iter().filter(move |field| !(has_patterns && field.is_pattern()))
    }

    /// The field with this name, whether it was declared or found.
    pub fn field(&self, name: &str) -> Option<&Field> {
        let place = self.place(name)?;
        self.fields.get(place).or_else(|| self.found.get(place - self.fields.len()))
    }

    pub fn is_declared(&self, name: &str) -> bool {
        self.place(name).is_some_and(|place| place < self.fields.len())
    }

    fn place(&self, name: &str) -> Option<usize> {
        let places = self.lookup.places.get_or_init(|| {
            let fields = self.fields.iter().chain(&self.found).enumerate();
            let concrete = fields.filter(|(_, field)| !field.is_pattern());
            concrete.map(|(place, field)| (field.name.clone(), place)).collect()
        });
        places.get(name).copied()
    }

    /// The patterns that match a whole name, in their order, but with `.*` last.
    pub fn patterns_matching(&self, name: &str) -> impl Iterator<Item = &Field> {
        let patterns = self.lookup.patterns.get_or_init(|| {
            let patterns = self.fields.iter().enumerate().filter(|(_, field)| field.is_pattern());
            let compile = |(place, field)| Some((place, pattern::compile(field).ok()?));
            let mut patterns: Vec<_> = patterns.filter_map(compile).collect();
            patterns.sort_by_key(|(place, _)| self.fields[*place].name == ".*");
            patterns
        });
        let matching = patterns.iter().filter(move |(_, pattern)| pattern.is_match(name));
        matching.map(|(place, _)| &self.fields[*place])
    }

    /// The objects that a dotted path such as `brand.name` leads through, outermost first.
    pub fn objects_around(&self, name: &str) -> impl Iterator<Item = &Field> {
        let parents = path::parents(name).filter_map(|parent| self.field(parent));
        parents.filter(|field| field.field_type.kind == Kind::Object)
    }

    /// Whether Typesense reads this path out of an object, and would choose its type if not told it.
    pub fn is_inside_indexed_object(&self, name: &str) -> bool {
        self.objects_around(name).any(|object| object.index)
    }

    /// Whether a dotted name can lead into an object, and is not only a flat key.
    pub fn nests(&self) -> bool {
        *self.lookup.nests.get_or_init(|| {
            let enabled = self.options.enable_nested_fields;
            let nests = |field: &Field| match (field.field_type.kind, field.is_pattern()) {
                (Kind::Object, _) => true,
                (Kind::Auto, _) => enabled != Some(false),
                (_, true) => enabled == Some(true),
                (_, false) => enabled != Some(false) && field.name.contains('.'),
            };
            self.fields.iter().any(nests)
        })
    }

    pub fn has_patterns(&self) -> bool {
        *self.lookup.has_patterns.get_or_init(|| self.fields.iter().any(Field::is_pattern))
    }

    /// Whether a document can add a field to it or widen one.
    pub fn can_change_with_documents(&self) -> bool {
        let can_widen = |field: &Field| field.inferred && field.field_type.kind.is_whole_number();
        self.fields.iter().any(|field| brings_fields(field) || can_widen(field))
    }

    /// Whether it has no room for another found field.
    pub fn is_full(&self) -> bool {
        self.found.len() >= limits::FOUND_FIELDS
    }

    pub fn is_typed_by_typesense(&self) -> bool {
        self.typed_by_typesense
    }

    /// The fields that were added without a look at every stored document.
    pub fn unchecked(&self) -> &[String] {
        &self.unchecked
    }

    /// The field in `unchecked` that this name is, or lies inside, or was found under.
    pub(crate) fn unchecked_field_of(&self, name: &str) -> Option<&str> {
        let mut names = path::parents(name).chain([name]).flat_map(|name| {
            let pattern = self.patterns_matching(name).next().filter(|_| !self.is_declared(name));
            pattern.map(|pattern| pattern.name.as_str()).into_iter().chain([name])
        });
        names.find_map(|name| self.unchecked.iter().find(|it| *it == name)).map(String::as_str)
    }

    /// Takes in the new and widened fields that a document needs. One that would change an existing
    /// field in any other way is ignored, since another document has been there first.
    pub fn take_in(&mut self, changes: &[Field]) {
        for change in changes {
            match self.place(&change.name) {
                Some(place) => {
                    let field = self.fields.iter_mut().chain(&mut self.found).nth(place);
                    if let Some(field) = field.filter(|field| is_widening(field, change)) {
                        field.field_type.kind = Kind::Float;
                    }
                }
                None if !self.is_full() => {
                    let place = self.fields.len() + self.found.len();
                    if let Some(places) = self.lookup.places.get_mut() {
                        places.insert(change.name.clone(), place);
                    }
                    self.found.push(change.clone());
                }
                None => {}
            }
        }
    }

    pub fn embedded(&self) -> impl Iterator<Item = Embedded<'_>> {
        self.fields().iter().filter_map(|field| {
            let (embed, dimensions) = (field.embed.as_ref()?, field.num_dim? as usize);
            Some(Embedded { name: &field.name, dimensions, embed })
        })
    }

    pub fn embeds(&self) -> bool {
        self.embedded().next().is_some()
    }
}

/// Whether documents can bring fields under this one.
fn brings_fields(field: &Field) -> bool {
    field.is_pattern() || field.field_type.kind == Kind::Object
}

fn is_widening(field: &Field, change: &Field) -> bool {
    let (from, to) = (field.field_type, change.field_type);
    field.inferred && from.kind.is_whole_number() && to.kind == Kind::Float && from.list == to.list
}
