//! Turns Swiftype's documents into Penstock's, and notes the fields that they introduce.

use std::{borrow::Cow, collections::HashMap};

use penstock_domain::{
    json,
    schema::Schema,
    write::{Operation, Submitted},
};
use penstock_store::Writes;
use penstock_wire::{DocumentId, FailureCode, Field, WriteError, clip, limits};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{
    fields::{self, Type},
    missing,
    options::list,
};

/// Keys of the flat documents and hits that clients get back.
const RESERVED: [&str; 5] = ["id", "external_id", "engine_id", "document_type_id", "highlight"];
/// More would not change an order.
const SORTED_CHARACTERS: usize = 100;

type Result<T> = std::result::Result<T, WriteError>;
type Body = Map<String, Value>;

/// Its parts stay text until the id is known, so that any failure can name the document.
#[derive(Deserialize)]
struct Sent<'a> {
    #[serde(borrow)]
    external_id: Option<&'a RawValue>,
    fields: Option<&'a RawValue>,
}

/// The writes, and the fields that the index needs for them. A document that fails adds no field.
pub(super) fn convert<'a>(
    schema: &Schema,
    operation: Operation,
    documents: &[&'a str],
) -> (Writes<'a>, Vec<Field>) {
    let mut known = schema.fields().to_vec();
    let (mut writes, mut refused) = (Vec::new(), HashMap::new());
    for (position, text) in documents.iter().copied().enumerate() {
        let (mut id, before) = (None, known.len());
        writes.push(match body(text, operation, &mut id, &mut known) {
            Ok(body) => Submitted { operation, id, json: Value::from(body).to_string().into() },
            Err(error) => {
                known.truncate(before);
                refused.insert(position, error);
                // A create is never replayed, and what is kept here is not in Penstock's form.
                Submitted { operation: Operation::Create, id, json: Cow::Borrowed(text) }
            }
        });
    }
    (Writes::Screened(writes, refused), known.split_off(schema.fields().len()))
}

fn body(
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
    let sent = text.starts_with('{').then(|| serde_json::from_str::<Sent>(text).ok()).flatten();
    let sent = sent.ok_or_else(|| malformed("expected an object with external_id and fields"))?;
    let absent = || WriteError::new(FailureCode::InvalidId, missing("external_id"));
    *id = Some(external_id(sent.external_id.ok_or_else(absent)?.get())?);
    if text.len() > limits::DOCUMENT_BYTES {
        return Err(WriteError::new(FailureCode::DocumentTooLarge, "the document is over 1 MiB"));
    }
    let given = serde_json::from_str(sent.fields.map_or("null", RawValue::get));
    match (operation, given.map_err(|error| malformed(&format!("fields: {error}")))?) {
        (Operation::Patch, Value::Object(values)) => store(values, known),
        (Operation::Patch, _) => Err(malformed("fields must be an object of names and values")),
        (_, Value::Null) => Ok(Body::new()),
        (_, Value::Array(definitions)) => {
            let mut body = store(declare(definitions, known)?, known)?;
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

/// The values by name. A name that is repeated has them all.
fn declare(definitions: Vec<Value>, known: &mut Vec<Field>) -> Result<Body> {
    let mut values = Body::new();
    for mut definition in definitions {
        let absent = |part, at| WriteError::new(FailureCode::MissingField, missing(part)).at(at);
        let value = definition.get_mut("value").map(Value::take);
        let name = definition["name"].as_str().ok_or_else(|| absent("name", "fields"))?;
        let value = value.ok_or_else(|| absent("value", name))?;
        let wanted = definition["type"].as_str().ok_or_else(|| absent("type", name))?;
        introduce(name, wanted, known).map_err(|error| error.at(name))?;
        match values.get_mut(name) {
            Some(Value::Array(earlier)) => earlier.extend_from_slice(list(&value)),
            Some(earlier) => *earlier = [list(earlier), list(&value)].concat().into(),
            None => drop(values.insert(name.to_owned(), value)),
        }
    }
    Ok(values)
}

fn introduce(name: &str, wanted: &str, known: &mut Vec<Field>) -> Result<()> {
    let mistyped = |message: String| WriteError::new(FailureCode::InvalidType, message);
    let wanted = Type::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(wanted));
    let wanted = wanted.ok_or_else(|| {
        mistyped(format!("the type must be one of {}", Type::ALL.map(Type::name).join(", ")))
    })?;
    match fields::find(known, name) {
        Some((_, held)) if held == wanted => return Ok(()),
        Some((_, held)) => {
            return Err(mistyped(format!("its type is {}, and cannot change", held.name())));
        }
        None => {}
    }
    let new = wanted.declare(name);
    let fault = if name.starts_with('_') || RESERVED.contains(&name) {
        "the name is reserved"
    } else if !Field::is_declarable(name) || !Field::is_declarable(&fields::sort_key(name)) {
        "a name is up to 94 bytes of letters, digits, _, - and inner spaces"
    } else if known.iter().any(|held| new.iter().any(|field| field.name == held.name)) {
        "the index has declared it with a type that Swiftype lacks"
    } else if known.len() + new.len() > limits::SCHEMA_FIELDS {
        "the document type has no room for more fields"
    } else {
        known.extend(new);
        return Ok(());
    };
    Err(WriteError::new(FailureCode::InvalidKey, fault))
}

/// Every key that belongs to a field is set, if only to null, so this also serves as a merge patch.
fn store(values: Body, known: &[Field]) -> Result<Body> {
    let mut body = Body::new();
    for (name, value) in values {
        let refusal = |code, message: &str| WriteError::new(code, message).at(&name);
        let (field, kind) = fields::find(known, &name).ok_or_else(|| {
            refusal(FailureCode::InvalidKey, "the document type has no such field")
        })?;
        let items = list(&value).iter().filter(|item| !item.is_null());
        let items = items.map(|item| kind.read(item)).collect::<std::result::Result<Vec<_>, _>>();
        let mut items = items.map_err(|reason| refusal(FailureCode::InvalidType, &reason))?;

        let sort_key = fields::sort_key(&name);
        if known.iter().any(|field| field.name == sort_key) {
            let first = items.first().map(|first| match first.as_str() {
                Some(text) => clip(text, SORTED_CHARACTERS).into(),
                None => first.clone(),
            });
            body.insert(sort_key, first.unwrap_or_default());
        }
        let list_of_one = field.field_type.list && value.is_array() && items.len() == 1;
        body.insert(fields::list_mark(&name), list_of_one.then_some(true).into());
        let is_list = value.is_array() || (field.field_type.list && !value.is_null());
        body.insert(name, if is_list { items.into() } else { items.pop().into() });
    }
    Ok(body)
}
