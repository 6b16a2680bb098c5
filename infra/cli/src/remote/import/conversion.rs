//! How a column's cells become JSON.

use penstock_client::{FieldType, Kind};
use penstock_domain::json;
use serde::de::IgnoredAny;

use super::numbers::{self, Decimal};

#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub field_type: FieldType,
    pub decimal: Decimal,
}

impl Conversion {
    /// A cell that does not fit goes as text, and the server's answer names it and its field.
    pub(super) fn push(self, out: &mut String, cell: &str, list_separator: char) {
        let FieldType { kind, list } = self.field_type;
        let structured = list || matches!(kind, Kind::Object | Kind::Geopoint);
        if structured
            && cell.starts_with(['[', '{'])
            && serde_json::from_str::<IgnoredAny>(cell).is_ok()
        {
            out.push_str(cell);
        } else if kind == Kind::Geopoint {
            push_list(out, cell.split(','), Kind::Float, Decimal::Point);
        } else if list {
            push_list(out, cell.split(list_separator), kind, self.decimal);
        } else {
            push_one(out, cell, kind, self.decimal);
        }
    }
}

fn push_list<'a>(
    out: &mut String,
    items: impl Iterator<Item = &'a str>,
    kind: Kind,
    mark: Decimal,
) {
    out.push('[');
    for (place, item) in items.map(str::trim).filter(|item| !item.is_empty()).enumerate() {
        out.push_str(if place == 0 { "" } else { "," });
        push_one(out, item, kind, mark);
    }
    out.push(']');
}

fn push_one(out: &mut String, cell: &str, kind: Kind, decimal: Decimal) {
    let value = match kind {
        Kind::Float => numbers::read(cell, decimal),
        // Data frames write whole numbers as `12.0`.
        Kind::Int32 | Kind::Int64 => numbers::read(cell, decimal).map(|number| {
            let whole = number.trim_end_matches('0').strip_suffix('.').map(str::to_owned);
            whole.unwrap_or(number)
        }),
        Kind::Bool => match cell.to_lowercase().as_str() {
            "true" | "yes" | "1" => Some("true".to_owned()),
            "false" | "no" | "0" => Some("false".to_owned()),
            _ => None,
        },
        Kind::String | Kind::Object | Kind::Geopoint | Kind::Unknown => None,
    };
    match value {
        Some(value) => out.push_str(&value),
        None => json::push_string(out, cell),
    }
}
