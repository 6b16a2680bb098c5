//! Swiftype's field types, and how an index holds them.
//!
//! Any field may have one value or several, so each is declared as a list. Typesense cannot sort by
//! a list, so a second field holds the first value. The schema is the only record of a field's
//! type, which lets one transaction settle a race to introduce it.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};
pub(super) use penstock_domain::hidden::sort_key;
use penstock_wire::{Field, FieldType, Kind, clip};
use serde_json::{Value, json};

/// A type that Swiftype's clients can give a field.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(super) enum SwiftypeType {
    String,
    Text,
    Enum,
    Integer,
    Float,
    Date,
    Location,
}

/// Returns the key that marks a value which was sent as a list of one. Without the marker, a list
/// of one is returned as a single value.
pub(super) fn list_marker(name: &str) -> String {
    format!("_list_{name}")
}

/// Returns the fields that Swiftype's clients can use, each with its type.
pub(super) fn typed(fields: &[Field]) -> impl Iterator<Item = (&Field, SwiftypeType)> {
    fields.iter().filter_map(|field| Some((field, SwiftypeType::of(field)?)))
}

pub(super) fn find<'a>(fields: &'a [Field], name: &str) -> Option<(&'a Field, SwiftypeType)> {
    let field = fields.iter().find(|field| field.name == name)?;
    Some((field, SwiftypeType::of(field)?))
}

impl SwiftypeType {
    pub fn is_textual(self) -> bool {
        matches!(self, Self::String | Self::Text | Self::Enum)
    }

    /// Returns the schema's fields for a field of this type. `sort: false` has no effect on a list,
    /// so it serves to tell an enum from a string, and a date from an integer.
    pub fn declare(self, name: &str) -> Vec<Field> {
        let kind = match self {
            Self::String | Self::Text | Self::Enum => Kind::String,
            Self::Integer | Self::Date => Kind::Int64,
            Self::Float => Kind::Float,
            Self::Location => Kind::Geopoint,
        };
        let mut values = Field::new(name, FieldType { kind, list: true });
        values.optional = true;
        if matches!(self, Self::Text | Self::Location) {
            return vec![values];
        }
        values.facet = true;
        values.sort = matches!(self, Self::Enum | Self::Date).then_some(false);
        let mut first = Field::new(sort_key(name), FieldType { kind, list: false });
        (first.optional, first.sort) = (true, Some(true));
        vec![values, first]
    }

    /// Returns the type of a schema's field, even one that was declared through `/v1`.
    fn of(field: &Field) -> Option<Self> {
        let marked = field.field_type.list && field.facet && field.sort == Some(false);
        match field.field_type.kind {
            _ if field.name.starts_with('_') || field.num_dim.is_some() => None,
            _ if field.is_pattern() || field.name.contains('.') => None,
            Kind::String if marked => Some(Self::Enum),
            Kind::String if field.facet => Some(Self::String),
            Kind::String => Some(Self::Text),
            Kind::Int64 if marked => Some(Self::Date),
            Kind::Int32 | Kind::Int64 => Some(Self::Integer),
            Kind::Float => Some(Self::Float),
            Kind::Geopoint => Some(Self::Location),
            _ => None,
        }
    }

    /// Converts one value to its stored form. Clients send numbers as text, and text as numbers.
    pub fn to_stored(self, value: &Value) -> Result<Value, String> {
        let (stored, expected) = match self {
            Self::String | Self::Text | Self::Enum => (as_text(value).map(Value::from), "text"),
            Self::Integer => (as_integer(value).map(Value::from), "a 64-bit integer"),
            Self::Float => (as_float(value, f32::MAX.into()).map(Value::from), "a 32-bit float"),
            Self::Date => {
                let time = value.as_str().and_then(|text| parse_date(text.trim()));
                (time.map(|time| time.timestamp_millis().into()), "an ISO 8601 date")
            }
            Self::Location => {
                let point = as_float(&value["lat"], 90.0).zip(as_float(&value["lon"], 180.0));
                (point.map(|point| json!(point)), "lat from -90 to 90 and lon from -180 to 180")
            }
        };
        stored.ok_or_else(|| format!("expected {expected}, got {}", clip(&value.to_string(), 40)))
    }

    /// Converts a stored value to the form that clients expect.
    pub fn render(self, stored: &Value) -> Value {
        match (self, stored.as_i64().and_then(DateTime::from_timestamp_millis)) {
            (Self::Date, Some(time)) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true).into(),
            (Self::Location, _) => json!({"lat": stored[0], "lon": stored[1]}),
            _ => stored.clone(),
        }
    }
}

pub(super) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn as_integer(value: &Value) -> Option<i64> {
    let digits = as_text(value)?;
    digits.trim().strip_suffix(".0").unwrap_or(digits.trim()).parse().ok()
}

fn as_float(value: &Value, bound: f64) -> Option<f64> {
    as_text(value)?.trim().parse().ok().filter(|number: &f64| number.abs() <= bound)
}

/// Parses a date. One with no zone is in UTC, as WordPress means it. Ruby's has a space before its
/// zone.
fn parse_date(text: &str) -> Option<DateTime<Utc>> {
    let zoned = text.parse::<DateTime<Utc>>().ok();
    let local = || text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok();
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN));
    zoned.or_else(|| Some(local().or_else(day)?.and_utc()))
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;

    #[test]
    fn each_type_is_recognized_from_the_fields_that_declare_it() {
        for name in SwiftypeType::VARIANTS {
            let declared: SwiftypeType = name.parse().expect("a type's own name");
            let fields = declared.declare("a");
            assert_eq!(Vec::from_iter(typed(&fields).map(|(_, found)| found)), [declared]);
        }
    }

    #[test]
    fn dates_are_stored_as_milliseconds_in_utc() {
        for text in ["1970-01-02", "1970-01-02 00:00:00", "1970-01-02 01:00:00 +0100"] {
            assert_eq!(SwiftypeType::Date.to_stored(&json!(text)), Ok(json!(86_400_000)), "{text}");
        }
        assert_eq!(SwiftypeType::Date.render(&json!(86_400_000)), "1970-01-02T00:00:00Z");
    }
}
