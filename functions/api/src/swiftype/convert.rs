//! Turns Swiftype's documents into Penstock's, and finds the fields that they introduce.

use std::collections::HashMap;

use penstock_domain::{
    json,
    schema::Schema,
    write::{Operation, Submitted},
};
use penstock_wire::{DocumentId, FailureCode, Field, WriteError, clip, limits};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};
use strum::VariantNames;

use super::{
    conventions::{as_list, missing_parameter},
    fields::{self, SwiftypeType},
};
use crate::ingest::accept::TranslatedWrites;

/// The names that no field may have, since documents and hits are returned flat, with these keys.
const RESERVED_NAMES: [&str; 5] =
    ["id", "external_id", "engine_id", "document_type_id", "highlight"];
/// How much of a text is copied to its sort field. More would hardly change an order.
const SORT_KEY_CHARACTERS: usize = 100;

type Result<T, E = WriteError> = std::result::Result<T, E>;
type Body = Map<String, Value>;

/// A document as it was sent. Its parts stay text until its id is known, so that any failure can
/// name the document.
#[derive(Deserialize)]
struct RawDocument<'a> {
    #[serde(borrow)]
    external_id: Option<&'a RawValue>,
    fields: Option<&'a RawValue>,
}

/// Converts each document to a write. A document that fails adds no field.
pub(super) fn to_writes<'a>(
    schema: &Schema,
    operation: Operation,
    documents: &[&'a str],
) -> TranslatedWrites<'a> {
    let mut known = schema.fields().to_vec();
    let (mut writes, mut errors) = (Vec::new(), HashMap::new());
    for (position, text) in documents.iter().copied().enumerate() {
        let (mut id, before) = (None, known.len());
        writes.push(match convert_document(text, operation, &mut id, &mut known) {
            Ok(body) => Submitted::new(operation, id, Value::from(body).to_string()),
            Err(error) => {
                known.truncate(before);
                errors.insert(position, error);
                // This text is in Swiftype's form and so must not be replayed. A create never is.
                Submitted::new(Operation::Create, id, text)
            }
        });
    }
    TranslatedWrites { writes, errors, new_fields: known.split_off(schema.fields().len()) }
}

/// Returns the body to store, and adds new fields to `known`. It sets `id` even if it then fails.
fn convert_document(
    text: &str,
    operation: Operation,
    id: &mut Option<DocumentId>,
    known: &mut Vec<Field>,
) -> Result<Body> {
    if operation == Operation::Delete {
        *id = Some(external_id(text)?);
        return Ok(Body::new());
    }
    let malformed = |message: &str| WriteError::new(FailureCode::InvalidDocument, message);
    let sent =
        text.starts_with('{').then(|| serde_json::from_str::<RawDocument>(text).ok()).flatten();
    let sent = sent.ok_or_else(|| malformed("expected an object with external_id and fields"))?;
    let absent = || WriteError::new(FailureCode::InvalidId, missing_parameter("external_id"));
    *id = Some(external_id(sent.external_id.ok_or_else(absent)?.get())?);
    if text.len() > limits::DOCUMENT_BYTES {
        return Err(WriteError::new(FailureCode::DocumentTooLarge, "the document is over 1 MiB"));
    }
    let given = serde_json::from_str(sent.fields.map_or("null", RawValue::get));
    match (operation, given.map_err(|error| malformed(&format!("fields: {error}")))?) {
        (Operation::Patch, Value::Object(values)) => to_stored(values, known),
        (Operation::Patch, _) => Err(malformed("fields must be an object of names and values")),
        (_, Value::Null) => Ok(Body::new()),
        (_, Value::Array(definitions)) => {
            let mut body = to_stored(read_definitions(definitions, known)?, known)?;
            body.retain(|_, value| !value.is_null());
            Ok(body)
        }
        _ => Err(malformed("fields must be an array of objects with name, type and value")),
    }
}

fn external_id(json: &str) -> Result<DocumentId> {
    let invalid = |reason: &str| WriteError::new(FailureCode::InvalidId, reason);
    let text = match json::is_integer(json) {
        true => json.to_owned(),
        false => serde_json::from_str(json)
            .map_err(|_| invalid("external_id must be a string or an integer"))?,
    };
    text.parse().map_err(|error| invalid(&format!("external_id: {error}")))
}

/// Reads a list of `{name, type, value}`, declares its new fields, and returns the values by name.
/// A name that is repeated gets a list of all its values.
fn read_definitions(definitions: Vec<Value>, known: &mut Vec<Field>) -> Result<Body> {
    let mut values = Body::new();
    for mut definition in definitions {
        let absent =
            |part, at| WriteError::new(FailureCode::MissingField, missing_parameter(part)).at(at);
        let value = definition.get_mut("value").map(Value::take);
        let name = definition["name"].as_str().ok_or_else(|| absent("name", "fields"))?;
        let value = value.ok_or_else(|| absent("value", name))?;
        let type_name = definition["type"].as_str().ok_or_else(|| absent("type", name))?;
        declare_field(name, type_name, known).map_err(|error| error.at(name))?;
        match values.get_mut(name) {
            Some(Value::Array(earlier)) => earlier.extend_from_slice(as_list(&value)),
            Some(earlier) => *earlier = [as_list(earlier), as_list(&value)].concat().into(),
            None => drop(values.insert(name.to_owned(), value)),
        }
    }
    Ok(values)
}

/// Adds a field to `known` if it is new, and otherwise checks that its type is the same.
fn declare_field(name: &str, type_name: &str, known: &mut Vec<Field>) -> Result<()> {
    let mistyped = |message: String| WriteError::new(FailureCode::InvalidType, message);
    let wanted: SwiftypeType = type_name.parse().map_err(|_| {
        mistyped(format!("the type must be one of {}", SwiftypeType::VARIANTS.join(", ")))
    })?;
    match fields::find(known, name) {
        Some((_, existing)) if existing == wanted => return Ok(()),
        Some((_, existing)) => {
            return Err(mistyped(format!("its type is {existing}, and cannot change")));
        }
        None => {}
    }
    let new = wanted.declare(name);
    let reason = if name.starts_with('_') || RESERVED_NAMES.contains(&name) {
        "the name is reserved"
    } else if !Field::is_declarable(name) || !Field::is_declarable(&fields::sort_key(name)) {
        "a name is up to 94 bytes of letters, digits, _, - and inner spaces"
    } else if known.iter().any(|existing| new.iter().any(|field| field.name == existing.name)) {
        "the index has declared it with a type that Swiftype lacks"
    } else if known.len() + new.len() > limits::SCHEMA_FIELDS {
        "the document type has no room for more fields"
    } else {
        known.extend(new);
        return Ok(());
    };
    Err(WriteError::new(FailureCode::InvalidKey, reason))
}

/// Converts values to their stored form, with their sort fields and list markers. Each of those
/// keys is set, if only to null, so that the result also serves as a merge patch.
fn to_stored(values: Body, known: &[Field]) -> Result<Body> {
    let mut body = Body::new();
    for (name, value) in values {
        let error = |code, message: &str| WriteError::new(code, message).at(&name);
        let (field, field_type) = fields::find(known, &name)
            .ok_or_else(|| error(FailureCode::InvalidKey, "the document type has no such field"))?;
        let items = as_list(&value).iter().filter(|item| !item.is_null());
        let items: Result<Vec<_>, _> = items.map(|item| field_type.to_stored(item)).collect();
        let mut items = items.map_err(|reason| error(FailureCode::InvalidType, &reason))?;

        let sort_key = fields::sort_key(&name);
        if known.iter().any(|field| field.name == sort_key) {
            let first = items.first().map(|first| match first.as_str() {
                Some(text) => clip(text, SORT_KEY_CHARACTERS).into(),
                None => first.clone(),
            });
            body.insert(sort_key, first.unwrap_or_default());
        }
        let list_of_one = field.field_type.list && value.is_array() && items.len() == 1;
        body.insert(fields::list_marker(&name), list_of_one.then_some(true).into());
        let is_list = value.is_array() || (field.field_type.list && !value.is_null());
        body.insert(name, if is_list { items.into() } else { items.pop().into() });
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn document(id: &str, fields: &[(&str, &str, Value)]) -> String {
        let define = |(name, kind, value): &_| json!({"name": name, "type": kind, "value": value});
        json!({"external_id": id, "fields": Value::from_iter(fields.iter().map(define))})
            .to_string()
    }

    #[test]
    fn the_first_document_fixes_a_type_and_one_that_fails_adds_no_field() {
        let first = document("a", &[("year", "INTEGER", json!("1999"))]);
        let second = document("b", &[("body", "text", json!("x")), ("year", "enum", json!("y"))]);
        let translated = to_writes(&Schema::default(), Operation::Upsert, &[&first, &second]);

        let names = Vec::from_iter(translated.new_fields.iter().map(|field| &field.name));
        assert_eq!(names, ["year", "_sort_year"]);
        assert_eq!(translated.writes[0].json, r#"{"_sort_year":1999,"year":[1999]}"#);
        assert_eq!(translated.errors[&1].message, "its type is integer, and cannot change");
        assert_eq!(translated.writes[1].id.as_ref().map(DocumentId::as_str), Some("b"));
    }
}
