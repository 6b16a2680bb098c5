//! The type of a JSON value, and whether a value fits a type.
//!
//! The checks are stricter than Typesense's, which would silently wrap an integer that overflows
//! and accept a latitude of 999.

use penstock_wire::{FailureCode, Field, Kind, WriteError, clip};

use crate::json;

/// How values fit a field that takes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    AsItIs,
    /// The field has to become a float first.
    IfWidened,
}

/// The kind of a field that is found with this value. A list has none.
pub(super) fn kind_of(value: &str) -> Option<Kind> {
    match value.as_bytes().first()? {
        b'"' => Some(Kind::String),
        b'{' => Some(Kind::Object),
        b't' | b'f' => Some(Kind::Bool),
        b'[' | b'n' => None,
        _ if json::is_integer(value) => Some(Kind::Int64),
        _ => Some(Kind::Float),
    }
}

/// Checks a field's whole value, which is a JSON array if the field is a list.
pub(super) fn check_whole(field: &Field, value: &str) -> Result<Fit, WriteError> {
    if !field.field_type.list {
        // PHP writes an empty object as an empty list.
        let is_empty_object = field.field_type.kind == Kind::Object
            && value.starts_with('[')
            && json::items(value).is_ok_and(|items| items.is_empty());
        return if is_empty_object { Ok(Fit::AsItIs) } else { check_item(field, value) };
    }
    let items = json::items(value).map_err(|_| type_error(&field.field_type.to_string(), value))?;
    if let Some(dimensions) = field.num_dim.filter(|n| *n as usize != items.len()) {
        let message = format!("expected {dimensions} numbers, got {}", items.len());
        return Err(WriteError::new(FailureCode::InvalidValue, message));
    }
    check_items(field, &items)
}

pub(super) fn check_items(field: &Field, items: &[&str]) -> Result<Fit, WriteError> {
    items.iter().try_fold(Fit::AsItIs, |fit, item| Ok(fit.max(check_item(field, item)?)))
}

fn check_item(field: &Field, value: &str) -> Result<Fit, WriteError> {
    let own = field.field_type.kind;
    let widens = field.inferred && own.is_whole_number() && kind_of(value) == Some(Kind::Float);
    let (kind, fit) = if widens { (Kind::Float, Fit::IfWidened) } else { (own, Fit::AsItIs) };
    // `None` is the wrong type, and `Some(false)` the right type out of its range.
    let in_range = match kind {
        Kind::String => value.starts_with('"').then_some(true),
        Kind::Object => value.starts_with('{').then_some(true),
        Kind::Bool => matches!(value, "true" | "false").then_some(true),
        Kind::Int32 => json::is_integer(value).then(|| value.parse::<i32>().is_ok()),
        Kind::Int64 => json::is_integer(value).then(|| value.parse::<i64>().is_ok()),
        Kind::Float => value.parse::<f64>().ok().map(|number| number.abs() <= f32::MAX.into()),
        Kind::Geopoint => serde_json::from_str(value).ok().map(|point| is_on_earth(&point)),
        Kind::Geopolygon => serde_json::from_str::<Vec<f64>>(value).ok().and_then(|numbers| {
            match numbers.as_chunks() {
                (corners @ [_, _, _, ..], []) => Some(corners.iter().all(is_on_earth)),
                _ => None,
            }
        }),
        // No value is checked against a pattern, and only a newer server can check its own types.
        Kind::Auto | Kind::StringOrList | Kind::Unknown => Some(true),
    };
    let expected = match kind {
        Kind::Geopoint => "geopoint, as [latitude, longitude]",
        Kind::Geopolygon => "geopolygon, as the latitude and longitude of three or more corners",
        _ => kind.name(),
    };
    match in_range {
        Some(true) => Ok(fit),
        Some(false) => {
            let message = format!("{} is out of range for {expected}", clip(value, 40));
            Err(WriteError::new(FailureCode::OutOfRange, message))
        }
        None => Err(type_error(expected, value)),
    }
}

fn is_on_earth([latitude, longitude]: &[f64; 2]) -> bool {
    latitude.abs() <= 90.0 && longitude.abs() <= 180.0
}

pub(super) fn type_error(expected: &str, value: &str) -> WriteError {
    let message = format!("expected {expected}, got {}", clip(value, 40));
    WriteError::new(FailureCode::InvalidType, message)
}
