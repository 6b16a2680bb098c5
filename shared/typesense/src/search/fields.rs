//! Finds the fields that a name in a search stands for.
//!
//! Wildcards are expanded here and not by Typesense, which would include Penstock's own fields and
//! those that the caller's key hides.

use penstock_domain::schema::path;
use penstock_wire::{Field, Kind, limits};

use super::{syntax::split_list, translator::Translator};
use crate::names;

const MAX_LISTED_FIELDS: usize = limits::SCHEMA_FIELDS + limits::FOUND_FIELDS;

/// Why a search cannot use a name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("this key hides the field {0:?}")]
    Hidden(String),
    #[error("this key hides a part of the field {0:?}")]
    HiddenPart(String),
    #[error("the index does not declare the field {0:?}")]
    Undeclared(String),
    #[error("no document has the field {0:?} yet; declare it to search by it before one does")]
    NotFoundYet(String),
    #[error("the field {0:?} is declared with index: false")]
    NotIndexed(String),
    #[error("the name of the field {0:?} has a symbol that a search would read as syntax")]
    Unnameable(String),
    #[error("Penstock has no joins, since one reads another collection")]
    Join,
}

impl From<Unusable> for String {
    fn from(reason: Unusable) -> Self {
        reason.to_string()
    }
}

impl<'a> Translator<'a> {
    /// The one field with this name.
    pub fn field(&self, name: &str) -> Result<&'a Field, Unusable> {
        let (schema, name) = (self.schema, name.trim());
        let reason = match schema.field(name) {
            _ if name.starts_with('$') => return Err(Unusable::Join),
            _ if self.hidden.hides(name) => Unusable::Hidden,
            // Typesense takes `name` for `name.internal` too, even if it is no object.
            Some(field)
                if field.field_type.kind != Kind::Object && self.hidden.hides_part_of(name) =>
            {
                Unusable::HiddenPart
            }
            Some(field) if !field.index => Unusable::NotIndexed,
            Some(_) if !path::is_nameable(name) => Unusable::Unnameable,
            Some(field) => return Ok(field),
            None if self.template_of(name).is_some() => Unusable::NotFoundYet,
            None => Unusable::Undeclared,
        };
        Err(reason(name.to_owned()))
    }

    /// Like `field`, but `None` for an unknown one if the search has asked to pass those over.
    pub fn field_unless_skipped(&self, name: &str) -> Result<Option<&'a Field>, Unusable> {
        match self.field(name) {
            Err(Unusable::Undeclared(_) | Unusable::NotFoundYet(_))
                if self.skips_unknown_fields =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// The object or the pattern whose options a field of this name will have, once a document has it.
    pub fn template_of(&self, name: &str) -> Option<&'a Field> {
        if !path::is_field_name(name) {
            return None;
        }
        let object = self.schema.objects_around(name).last();
        object.or_else(|| self.schema.patterns_matching(name).next()).filter(|field| field.index)
    }

    /// The fields that a name stands for if it ends in `*` or leads to other fields, in the order of
    /// the schema. `None` for any other name.
    pub fn expand(&self, name: &str) -> Option<Vec<&'a Field>> {
        let (schema, prefix) = (self.schema, name.strip_suffix('*'));
        let own = schema.field(name);
        if prefix.is_none()
            && (own.is_some_and(|it| !it.is_indexed_object()) || self.hidden.hides(name))
        {
            return None;
        }
        let is_named = |field: &&Field| match prefix {
            Some(prefix) => field.name.starts_with(prefix),
            None => path::is_within(&field.name, name),
        };
        let mut named = schema.concrete_fields().filter(is_named).peekable();
        let stands_for_others = prefix.is_some() || named.peek().is_some();
        stands_for_others.then(|| named.filter(|field| self.field(&field.name).is_ok()).collect())
    }

    /// Refuses a list that stands for more fields than any index has. Each `*` in it would cost memory.
    pub fn check_field_count(&self, list: &str) -> Result<(), String> {
        let count = |total: usize, name| {
            let total = total + self.expand(name).map_or(1, |fields| fields.len().max(1));
            (total <= MAX_LISTED_FIELDS).then_some(total)
        };
        let too_many = || format!("it stands for over {MAX_LISTED_FIELDS} fields");
        split_list(list).try_fold(0, count).map(drop).ok_or_else(too_many)
    }

    /// Translates a name in `group_by` or `facet_return_parent`.
    pub fn facet_names(&self, name: &str) -> Result<Vec<String>, String> {
        let fields = match self.expand(name).filter(|_| name.ends_with('*')) {
            Some(fields) => fields.into_iter().filter(|field| has_facet_values(field)).collect(),
            // A group's key would have every value inside the object.
            None if self.hidden.hides_part_of(name) => {
                return Err(Unusable::HiddenPart(name.to_owned()).into());
            }
            None => Vec::from_iter(self.field_unless_skipped(name)?),
        };
        Ok(fields.into_iter().map(stored_name).collect())
    }

    /// Translates a name among the fields to highlight. As in Typesense, an unknown one is passed over:
    /// InstantSearch's adapter sends the same list for every index.
    pub fn highlighted_names(&self, name: &str) -> Vec<String> {
        let fields = self.expand(name).unwrap_or_else(|| Vec::from_iter(self.field(name).ok()));
        fields
            .into_iter()
            .filter(|it| it.field_type.kind != Kind::Object)
            .map(stored_name)
            .collect()
    }
}

/// An object's `facet` is for the fields inside it.
pub(super) fn has_facet_values(field: &Field) -> bool {
    field.facet && field.field_type.kind != Kind::Object
}

pub(super) fn stored_name(field: &Field) -> String {
    names::stored_key(&field.name).into_owned()
}
