//! Checks a document against a schema, and finds the fields that it brings or widens.

use penstock_wire::{FailureCode, Field, FieldType, Kind, WriteError, limits};

use super::{
    Schema,
    path::{self, Values},
    value::{self, Fit, kind_of, type_error},
};
use crate::json::{self, Entry};

/// Where a document that is checked comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Request,
    /// It may be from before types were found. So a leaf that no schema can hold, for its name or
    /// for lack of room, is left to Typesense as it was then, and does not cost the document.
    Store,
}

/// Returns the new and widened fields that the schema has to take in before it holds the document.
pub(crate) fn check(
    schema: &Schema,
    entries: &[Entry],
    origin: Origin,
) -> Result<Vec<Field>, Vec<WriteError>> {
    let mut check = Check { schema, entries, origin, changes: Vec::new(), errors: Vec::new() };
    let (nests, has_patterns) = (schema.nests(), schema.has_patterns());
    for (key, value) in entries {
        let outcome = check.check_key_name(key).and_then(|()| match has_patterns {
            true => check.check_undeclared(key, value),
            false => Ok(()),
        });
        check.note(key, outcome);
        if check.has_enough_errors() {
            break;
        }
    }
    for field in schema.declared_fields() {
        let outcome = check.check_declared(field, nests);
        check.note(&field.name, outcome);
    }
    if nests && check.errors.is_empty() && !schema.is_typed_by_typesense() {
        check.check_objects();
    }
    if check.errors.is_empty() { Ok(check.changes) } else { Err(check.errors) }
}

/// The check of one document, with the changes and errors that it has found so far.
struct Check<'a> {
    schema: &'a Schema,
    entries: &'a [Entry<'a>],
    origin: Origin,
    changes: Vec<Field>,
    errors: Vec<WriteError>,
}

type Checked = Result<(), WriteError>;

impl Check<'_> {
    fn has_enough_errors(&self) -> bool {
        self.errors.len() >= limits::ERRORS_PER_RECEIPT
    }

    /// Keeps the error, if there is one, under this field's name.
    fn note(&mut self, name: &str, outcome: Checked) {
        if !self.has_enough_errors() {
            self.errors.extend(outcome.err().map(|error| error.at(name)));
        }
    }

    fn check_key_name(&self, key: &str) -> Checked {
        let schema = self.schema;
        let has_pattern = |name| schema.patterns_matching(name).next().is_some();
        let is_or_may_become_object = |parent| match schema.is_declared(parent) {
            true => schema.field(parent).is_some_and(Field::is_indexed_object),
            false => has_pattern(parent) && !has_pattern(key) && schema.nests(),
        };
        let message = if key.starts_with('.') {
            "a key may not start with a dot, which Typesense keeps for itself"
        } else if path::parents(key).take(limits::DOCUMENT_DEPTH).any(is_or_may_become_object)
            && !schema.is_declared(key)
        {
            "Typesense would take this key for a part of an object; nest the value in that, or \
             declare the key"
        } else {
            return Ok(());
        };
        Err(WriteError::new(FailureCode::InvalidKey, message))
    }

    fn check_declared(&mut self, field: &Field, nests: bool) -> Checked {
        let flat = json::value_of(self.entries, &field.name).filter(|value| *value != "null");
        let fit = match flat {
            Some(value) => Some(value::check_whole(field, value)?),
            None => check_nested(field, &path::values_at(self.entries, &field.name, nests))?,
        };
        match fit {
            Some(fit) => self.widen_if(fit, field),
            None if field.optional || field.embed.is_some() => {}
            None => {
                return Err(WriteError::new(FailureCode::MissingField, "the field is required"));
            }
        }
        Ok(())
    }

    /// Checks a key against the field that was found for it, or finds one by a pattern.
    fn check_undeclared(&mut self, key: &str, value: &str) -> Checked {
        // These tell no type, so they may have been stored before the key had one.
        if matches!(value, "null" | "[]") || key == "id" || self.schema.is_declared(key) {
            return Ok(());
        }
        if let Some(field) = self.schema.field(key) {
            let is_only_stored = !field.index && !self.schema.is_inside_indexed_object(key);
            if !is_only_stored {
                self.widen_if(value::check_whole(field, value)?, field);
            }
            return Ok(());
        }
        let pattern = self.schema.patterns_matching(key).next();
        let Some(pattern) = pattern.filter(|it| it.index && path::is_field_name(key)) else {
            return Ok(());
        };
        let mut field = self.field_for_key(pattern, key, value)?;
        if field.index && value::check_whole(&field, value)? == Fit::IfWidened {
            field.field_type.kind = Kind::Float;
        }
        self.add_found_field(field)
    }

    fn field_for_key(&self, pattern: &Field, key: &str, value: &str) -> Result<Field, WriteError> {
        let list = value.starts_with('[');
        let first = if list { json::items(value).unwrap_or_default() } else { vec![value] };
        let kind = first.first().and_then(|first| kind_of(first));
        let field_type = match pattern.field_type.kind {
            Kind::StringOrList => FieldType { kind: Kind::String, list },
            Kind::Auto => {
                let expected = "a list of text, numbers, booleans or objects";
                FieldType { kind: kind.ok_or_else(|| type_error(expected, value))?, list }
            }
            // As in Typesense, `price.*` of the type float also stands for what is inside `price`.
            _ if kind == Some(Kind::Object) && pattern.name.strip_suffix(".*") == Some(key) => {
                FieldType { kind: Kind::Object, list }
            }
            _ => pattern.field_type,
        };
        let mut field = instantiate(pattern, key, field_type);
        if field_type.kind == Kind::Object && !self.schema.nests() {
            (field.index, field.facet) = (false, false);
        }
        Ok(field)
    }

    /// Checks the leaves of each indexed object that lies inside no other in this document.
    fn check_objects(&mut self) {
        let (schema, entries) = (self.schema, self.entries);
        let is_object = |field: &&Field| field.is_indexed_object();
        let new: Vec<_> = self.changes.iter().filter(is_object).cloned().collect();
        for object in schema.concrete_fields().filter(is_object).chain(&new) {
            let is_flat_key = || json::value_of(entries, &object.name).is_some();
            if schema.is_inside_indexed_object(&object.name) && !is_flat_key() {
                continue;
            }
            let leaves = path::leaves(&object.name, &path::values_at(entries, &object.name, true));
            for (name, values) in &leaves {
                let outcome = self.check_found_leaf(object, name, values);
                self.note(name, outcome);
                if self.has_enough_errors() {
                    return;
                }
            }
        }
    }

    fn check_found_leaf(&mut self, object: &Field, name: &str, values: &Values) -> Checked {
        let schema = self.schema;
        if let Some(field) = schema.field(name) {
            self.widen_if(check_leaf(field, values)?, field);
            return Ok(());
        }
        // The document may have the same name as a flat key too.
        if let Some(earlier) = self.changes.iter().find(|it| it.name == name).cloned() {
            self.widen_if(check_leaf(&earlier, values)?, &earlier);
            return Ok(());
        }
        if !path::is_leaf_name(name) {
            let message = "a path into an object has up to 500 bytes, no NUL and no key that \
                           starts with *";
            return self.refuse_if_new(message);
        }
        let first = values.items.first().and_then(|first| kind_of(first)).unwrap_or(Kind::String);
        let has_own_type = |it: &&Field| {
            it.name != ".*" && !it.field_type.kind.is_open() && it.field_type.kind != Kind::Object
        };
        let mut field = match schema.patterns_matching(name).find(has_own_type) {
            Some(pattern) => instantiate(pattern, name, pattern.field_type),
            None => {
                let parent = schema.objects_around(name).last().unwrap_or(object);
                instantiate(parent, name, FieldType { kind: first, list: values.in_list })
            }
        };
        if check_leaf(&field, values)? == Fit::IfWidened {
            field.field_type.kind = Kind::Float;
        }
        self.add_found_field(field)
    }

    fn widen_if(&mut self, fit: Fit, field: &Field) {
        if fit == Fit::IfWidened {
            let mut widened = field.clone();
            widened.field_type.kind = Kind::Float;
            self.changes.push(widened);
        }
    }

    fn add_found_field(&mut self, field: Field) -> Checked {
        let is_new = |change: &&Field| self.schema.field(&change.name).is_none();
        let room = limits::FOUND_FIELDS.saturating_sub(self.schema.found().len());
        if self.changes.len() >= room && self.changes.iter().filter(is_new).count() >= room {
            return self.refuse_if_new(
                "documents have brought the index its 1,000 fields; declare what holds this key \
                 with index: false, in a reindex",
            );
        }
        let clashes = |other: &&Field| {
            path::is_misread_as(&field.name, &other.name)
                || path::is_misread_as(&other.name, &field.name)
        };
        let clash = self.schema.concrete_fields().chain(&self.changes).find(clashes);
        if let Some(Field { name, .. }) = clash.filter(|_| self.schema.nests()) {
            return self.refuse_if_new(&format!(
                "Typesense cannot tell this key from {name:?}; rename one"
            ));
        }
        self.changes.push(field);
        Ok(())
    }

    /// Refuses a key in a request. In a stored document it passes, and gets no field.
    fn refuse_if_new(&self, message: &str) -> Checked {
        match self.origin {
            Origin::Request => Err(WriteError::new(FailureCode::InvalidKey, message)),
            Origin::Store => Ok(()),
        }
    }
}

/// Checks what is nested at a declared field's path. `None` if there is nothing.
fn check_nested(field: &Field, values: &Values) -> Result<Option<Fit>, WriteError> {
    let check = |value: &&str| {
        let mut plain = String::new();
        path::push_indexable(&mut plain, value).map_err(json::invalid_escape)?;
        let is_point = field.field_type.kind == Kind::Geopoint && !plain.starts_with("[[");
        match values.in_list {
            true if !field.field_type.list => Err(list_error(field)),
            true if is_point || !plain.starts_with('[') => value::check_items(field, &[&plain]),
            _ => value::check_whole(field, &plain),
        }
    };
    values.items.iter().try_fold(None, |fit, value| Ok(fit.max(Some(check(value)?))))
}

fn check_leaf(field: &Field, values: &Values) -> Result<Fit, WriteError> {
    match field.field_type {
        // These are lists of numbers in a document, and `check_nested` has seen their whole values.
        FieldType { kind: Kind::Geopoint | Kind::Geopolygon, .. } => Ok(Fit::AsItIs),
        FieldType { list: false, .. } if values.in_list => Err(list_error(field)),
        FieldType { list: true, .. } if !values.in_list => {
            Err(type_error(&field.field_type.to_string(), values.items[0]))
        }
        _ => value::check_items(field, &values.items),
    }
}

fn list_error(field: &Field) -> WriteError {
    type_error(&field.field_type.to_string(), "a list, or a value inside one")
}

/// A found field, with those options of its pattern or its object that suit its type.
fn instantiate(template: &Field, name: &str, field_type: FieldType) -> Field {
    let FieldType { kind, list } = field_type;
    let mut field = template.clone();
    (field.name, field.field_type, field.optional) = (name.to_owned(), field_type, true);
    field.inferred = field_type != template.field_type;
    field.sort = template.sort.filter(|sort| *sort && !list && kind != Kind::Object);
    field.stem &= kind == Kind::String;
    field.range_index &= kind.is_number();
    field.infix &= matches!(kind, Kind::String | Kind::Object);
    field.num_dim = template.num_dim.filter(|_| field_type == template.field_type);
    field
}
