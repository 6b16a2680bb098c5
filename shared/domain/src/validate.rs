//! Checks a document against a schema, more strictly than Typesense, which would silently wrap an
//! integer that overflows and accept a latitude of 999.

use penstock_wire::{FailureCode, Field, Kind, WriteError, clip, limits};

use crate::{
    json::{self, Entry},
    schema::Schema,
};

pub(crate) fn check(schema: &Schema, entries: &[Entry]) -> Result<(), Vec<WriteError>> {
    let key_errors = entries.iter().filter_map(|(key, _)| check_key(schema, key).err());
    let field_errors = schema.fields().iter().filter_map(|field| {
        let value = json::value_of(entries, &field.name);
        check_field(field, value).err().map(|error| error.at(&field.name))
    });
    let errors: Vec<_> = key_errors.chain(field_errors).take(limits::ERRORS_PER_RECEIPT).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn check_key(schema: &Schema, key: &str) -> Result<(), WriteError> {
    let message = if key.starts_with('.') {
        "a key may not start with a dot, which Typesense keeps for itself"
    } else if schema.parent_object(key).is_some() {
        "Typesense would take this key for a part of the declared object; nest the value in it"
    } else {
        return Ok(());
    };
    Err(WriteError::new(FailureCode::InvalidKey, message).at(key))
}

fn check_field(field: &Field, value: Option<&str>) -> Result<(), WriteError> {
    let Some(value) = value.filter(|value| *value != "null") else {
        return match field.optional || field.embed.is_some() {
            true => Ok(()),
            false => Err(WriteError::new(FailureCode::MissingField, "the field is required")),
        };
    };
    let kind = field.field_type.kind;
    if !field.field_type.list {
        return check_value(kind, value);
    }
    let items = json::items(value).map_err(|_| type_error(&format!("{}[]", kind.name()), value))?;
    if let Some(dimensions) = field.num_dim.filter(|n| *n as usize != items.len()) {
        let message = format!("expected {dimensions} numbers, got {}", items.len());
        return Err(WriteError::new(FailureCode::InvalidValue, message));
    }
    items.iter().try_for_each(|item| check_value(kind, item))
}

fn check_value(kind: Kind, value: &str) -> Result<(), WriteError> {
    // `None` is the wrong type, and `Some(false)` the right type out of its range.
    let in_range = match kind {
        Kind::String => value.starts_with('"').then_some(true),
        Kind::Object => value.starts_with('{').then_some(true),
        Kind::Bool => matches!(value, "true" | "false").then_some(true),
        Kind::Int32 => json::is_integer(value).then(|| value.parse::<i32>().is_ok()),
        Kind::Int64 => json::is_integer(value).then(|| value.parse::<i64>().is_ok()),
        Kind::Float => value.parse::<f64>().ok().map(|number| number.abs() <= f32::MAX.into()),
        // A type from a newer server can be checked only by that server.
        Kind::Unknown => Some(true),
        Kind::Geopoint => serde_json::from_str::<(f64, f64)>(value)
            .ok()
            .map(|(latitude, longitude)| latitude.abs() <= 90.0 && longitude.abs() <= 180.0),
    };
    let expected = match kind {
        Kind::Geopoint => "geopoint, as [latitude, longitude]",
        _ => kind.name(),
    };
    match in_range {
        Some(true) => Ok(()),
        Some(false) => {
            let message = format!("{} is out of range for {expected}", clip(value, 40));
            Err(WriteError::new(FailureCode::OutOfRange, message))
        }
        None => Err(type_error(expected, value)),
    }
}

fn type_error(expected: &str, value: &str) -> WriteError {
    let message = format!("expected {expected}, got {}", clip(value, 40));
    WriteError::new(FailureCode::InvalidType, message)
}
