//! Swiftype's field types, and how an index holds them.
//!
//! Any field may have one value or several, so each is declared as a list. Typesense cannot sort by
//! a list, so a second field holds the first value. The schema is the only record of a field's
//! type, which lets one transaction settle a race to introduce it.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};
use penstock_wire::{Field, FieldType, Kind, clip};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Type {
    String,
    Text,
    Enum,
    Integer,
    Float,
    Date,
    Location,
}

pub(super) fn sort_key(name: &str) -> String {
    format!("_sort_{name}")
}

/// Stored beside a list of one, which would otherwise be shown as that one value.
pub(super) fn list_mark(name: &str) -> String {
    format!("_list_{name}")
}

/// The fields that Swiftype's clients can use.
pub(super) fn typed(fields: &[Field]) -> impl Iterator<Item = (&Field, Type)> {
    fields.iter().filter_map(|field| Some((field, Type::of(field)?)))
}

pub(super) fn find<'a>(fields: &'a [Field], name: &str) -> Option<(&'a Field, Type)> {
    let field = fields.iter().find(|field| field.name == name)?;
    Some((field, Type::of(field)?))
}

impl Type {
    pub const ALL: [Self; 7] = [
        Self::String,
        Self::Text,
        Self::Enum,
        Self::Integer,
        Self::Float,
        Self::Date,
        Self::Location,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Text => "text",
            Self::Enum => "enum",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Date => "date",
            Self::Location => "location",
        }
    }

    pub fn is_textual(self) -> bool {
        matches!(self, Self::String | Self::Text | Self::Enum)
    }

    /// `sort: false` changes nothing for a list. It tells an enum from a string, and a date from an
    /// integer.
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

    /// Also for a field that was declared through Penstock's own API.
    fn of(field: &Field) -> Option<Self> {
        let marked = field.field_type.list && field.facet && field.sort == Some(false);
        match field.field_type.kind {
            _ if field.name.starts_with('_') || field.num_dim.is_some() => None,
            Kind::String if marked => Some(Self::Enum),
            Kind::String if field.facet => Some(Self::String),
            Kind::String => Some(Self::Text),
            Kind::Int64 if marked => Some(Self::Date),
            Kind::Int32 | Kind::Int64 => Some(Self::Integer),
            Kind::Float => Some(Self::Float),
            Kind::Geopoint => Some(Self::Location),
            Kind::Bool | Kind::Object | Kind::Unknown => None,
        }
    }

    /// One value as it is stored. Clients send numbers as text, and text as numbers.
    pub fn read(self, value: &Value) -> Result<Value, String> {
        let (stored, expected) = match self {
            Self::String | Self::Text | Self::Enum => (text(value).map(Value::from), "text"),
            Self::Integer => (integer(value).map(Value::from), "a 64-bit integer"),
            Self::Float => (float(value, f32::MAX.into()).map(Value::from), "a 32-bit float"),
            Self::Date => {
                let time = value.as_str().and_then(|text| date(text.trim()));
                (time.map(|time| time.timestamp_millis().into()), "an ISO 8601 date")
            }
            Self::Location => {
                let point = float(&value["lat"], 90.0).zip(float(&value["lon"], 180.0));
                (point.map(|point| json!(point)), "lat from -90 to 90 and lon from -180 to 180")
            }
        };
        stored.ok_or_else(|| format!("expected {expected}, got {}", clip(&value.to_string(), 40)))
    }

    pub fn show(self, stored: &Value) -> Value {
        match (self, stored.as_i64().and_then(DateTime::from_timestamp_millis)) {
            (Self::Date, Some(time)) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true).into(),
            (Self::Location, _) => json!({"lat": stored[0], "lon": stored[1]}),
            _ => stored.clone(),
        }
    }
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn integer(value: &Value) -> Option<i64> {
    let digits = text(value)?;
    digits.trim().strip_suffix(".0").unwrap_or(digits.trim()).parse().ok()
}

fn float(value: &Value, bound: f64) -> Option<f64> {
    text(value)?.trim().parse().ok().filter(|number: &f64| number.abs() <= bound)
}

/// With no zone it is UTC, which is how WordPress means it. Ruby puts a space before the zone.
fn date(text: &str) -> Option<DateTime<Utc>> {
    let zoned = text.parse::<DateTime<Utc>>().ok();
    let local = || text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok();
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN));
    zoned.or_else(|| Some(local().or_else(day)?.and_utc()))
}
