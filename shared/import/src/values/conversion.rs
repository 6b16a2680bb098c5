//! How one column's cells, or one key's JSON values, become JSON of their field's type.
//!
//! A value that does not fit goes as it is, and the server's answer names it and its field.

use std::borrow::Cow;

use penstock_domain::json;
use penstock_wire::{FieldType, Kind};
use serde::de::IgnoredAny;

use super::{
    lists, markers,
    numbers::{self, Price, without_zero_fraction},
    points,
};
use crate::options::Decimal;

#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub field_type: FieldType,
    pub decimal: Decimal,
    /// Whether a currency beside a number is dropped. It is if the column has only one.
    pub drops_currency: bool,
    pub list_separator: char,
}

impl Conversion {
    /// Converts a table's cell, or gives `None` if it stands for no value.
    pub(crate) fn convert_cell(self, cell: &str) -> Option<String> {
        let FieldType { kind, list } = self.field_type;
        let text = markers::unguard(cell).text;
        if text.is_empty() || (kind != Kind::String && markers::is_missing(text)) {
            return None;
        }
        let structured = list || matches!(kind, Kind::Object | Kind::Geopoint | Kind::Geopolygon);
        // In a list, `{}` is PostgreSQL's empty array.
        let is_json = structured
            && text.starts_with(['[', '{'])
            && !(list && text == "{}")
            && serde_json::from_str::<IgnoredAny>(text).is_ok();
        let converted = match kind {
            Kind::String if is_json => json::items(text).ok().map(|items| {
                array(items.into_iter().map(|item| match item.as_bytes().first() {
                    Some(b'"' | b'[' | b'{' | b'n') => item.to_owned(),
                    _ => quoted(item),
                }))
            }),
            _ if is_json => Some(self.convert_json(text).into_owned()),
            _ if !list => self.parse(text),
            Kind::Geopoint if text != "{}" => self.parse(text).map(|point| array([point])),
            _ => lists::items(text, self.list_separator).map(|items| {
                array(items.iter().map(|item| self.parse(item).unwrap_or_else(|| quoted(item))))
            }),
        };
        Some(converted.unwrap_or_else(|| quoted(text)))
    }

    /// Converts a JSON value. A string in a field of another type is read as a cell is.
    pub(crate) fn convert_json(self, value: &str) -> Cow<'_, str> {
        let FieldType { kind, list } = self.field_type;
        if matches!(kind, Kind::String | Kind::Object | Kind::Unknown) {
            return value.into();
        }
        let item = |item| self.convert_json_item(item).map_or(Cow::Borrowed(item), Cow::Owned);
        match json::items(value).ok().filter(|_| list) {
            Some(items) => array(items.into_iter().map(item)).into(),
            None => item(value),
        }
    }

    fn convert_json_item(self, value: &str) -> Option<String> {
        match (value.as_bytes().first()?, self.field_type.kind) {
            (b'"', _) => match serde_json::from_str::<String>(value).ok()?.trim() {
                text if markers::is_missing(text) => Some("null".to_owned()),
                text => self.parse(text),
            },
            (b'{', Kind::Geopoint) => points::from_object(value),
            (b'[', Kind::Geopoint) => match json::items(value).ok()?[..] {
                [latitude, longitude] => points::pair(latitude, longitude),
                _ => None,
            },
            (b'-' | b'0'..=b'9', Kind::Int32 | Kind::Int64) => {
                Some(without_zero_fraction(value).to_owned())
            }
            _ => None,
        }
    }

    /// Reads one number, boolean or point, whichever the field holds.
    fn parse(self, text: &str) -> Option<String> {
        let number = || match numbers::split_currency(text).filter(|_| self.drops_currency) {
            Some(Price { amount, .. }) => numbers::to_json(&amount, self.decimal),
            None => numbers::to_json(text, self.decimal),
        };
        match self.field_type.kind {
            Kind::Float => number(),
            Kind::Int32 | Kind::Int64 => {
                number().map(|number| without_zero_fraction(&number).to_owned())
            }
            Kind::Bool => markers::boolean(text).map(|value| value.to_string()),
            Kind::Geopoint => points::from_text(text),
            _ => None,
        }
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn array(items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut out = String::from("[");
    for item in items {
        out.extend([if out.len() == 1 { "" } else { "," }, item.as_ref()]);
    }
    out + "]"
}
