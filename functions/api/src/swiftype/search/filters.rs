//! Swiftype's filters as clauses. They are built as a tree, so no value is ever read as syntax.

use penstock_domain::filter::{self, Clause, Operator};
use penstock_wire::Field;
use serde_json::{Map, Value};

use crate::swiftype::{
    fields::{self, Type},
    options::list,
};

const CLAUSES: usize = 40;
const VALUES: usize = 1_000;
/// Only text up to this long can be compared exactly.
const TEXT_BYTES: usize = 100;

/// A document has to pass them all.
pub(super) fn clauses(known: &[Field], filters: &Value) -> Result<Vec<Clause>, String> {
    if !filters.is_object() && !filters.is_null() {
        return Err("expected an object with a key for each field".to_owned());
    }
    let mut clauses = Vec::new();
    for (name, wanted) in filters.as_object().into_iter().flatten() {
        let (field, kind) = match fields::find(known, name) {
            _ if name == "external_id" => ("id", Type::Enum),
            Some((_, Type::Text | Type::Location)) => {
                return Err(format!("{name}: text and location fields cannot be filtered"));
            }
            Some((_, kind)) => (name.as_str(), kind),
            None => return Err(format!("no such field: {name}")),
        };
        for texts in alternatives(kind, wanted).map_err(|reason| format!("{name}: {reason}"))? {
            if field != "id" && kind.is_textual() && texts.iter().any(|t| t.len() > TEXT_BYTES) {
                return Err(format!("{name}: a filter compares text of up to {TEXT_BYTES} bytes"));
            }
            let values = texts.into_iter().map(|text| filter::Value { text, quoted: true });
            let operator = if kind.is_textual() { Operator::Equal } else { Operator::Match };
            clauses.push(Clause { field: field.to_owned(), operator, values: values.collect() });
        }
        if clauses.len() > CLAUSES {
            return Err(format!("a search takes {CLAUSES} conditions"));
        }
    }
    Ok(clauses)
}

/// One list for each condition, of the values that would meet it.
fn alternatives(kind: Type, wanted: &Value) -> Result<Vec<Vec<String>>, String> {
    let Value::Object(parts) = wanted else { return Ok(vec![values(kind, wanted)?]) };
    let only = |allowed: &[&str]| {
        let other = parts.keys().find(|key| *key != "type" && !allowed.contains(&key.as_str()));
        other.map_or(Ok(()), |key| Err(format!("Penstock does not support {key} here")))
    };
    let listed = || only(&["values"]).and_then(|()| values(kind, &wanted["values"]));
    match parts.get("type").map_or(Some("or"), Value::as_str) {
        Some("or") => Ok(vec![listed()?]),
        Some("and") => Ok(listed()?.into_iter().map(|value| vec![value]).collect()),
        Some("range") => only(&["from", "to"]).and_then(|()| Ok(vec![vec![range(kind, parts)?]])),
        _ => Err("a filter's type is and, or, or range".to_owned()),
    }
}

fn values(kind: Type, wanted: &Value) -> Result<Vec<String>, String> {
    let one = |value| match kind.read(value)? {
        Value::String(text) => Ok(text),
        number if kind == Type::Float => Ok(format!("{number}..{number}")),
        number => Ok(number.to_string()),
    };
    match list(wanted) {
        items if (1..=VALUES).contains(&items.len()) => items.iter().map(one).collect(),
        _ => Err(format!("expected 1 to {VALUES} values")),
    }
}

/// Both ends are included.
fn range(kind: Type, parts: &Map<String, Value>) -> Result<String, String> {
    if kind.is_textual() {
        return Err("a range needs an integer, a float or a date".to_owned());
    }
    let end = |name| {
        let given = parts.get(name).filter(|end| !end.is_null() && *end != "" && *end != "*");
        given.map(|end| kind.read(end)).transpose()
    };
    match (end("from")?, end("to")?) {
        (Some(from), Some(to)) => Ok(format!("{from}..{to}")),
        (Some(from), None) => Ok(format!(">={from}")),
        (None, Some(to)) => Ok(format!("<={to}")),
        (None, None) => Err("a range needs from, to or both".to_owned()),
    }
}
