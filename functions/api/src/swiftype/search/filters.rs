//! Converts Swiftype's filters to clauses. They are built as a tree, so no value is read as syntax.

use penstock_domain::filter::{self, Clause, Operator};
use penstock_wire::Field;
use serde_json::{Map, Value};

use crate::swiftype::{
    conventions::as_list,
    fields::{self, SwiftypeType},
};

const MAX_CLAUSES: usize = 40;
const MAX_VALUES: usize = 1_000;
/// Only text up to this long can be compared exactly.
const MAX_TEXT_BYTES: usize = 100;

/// Returns the clauses of one document type's `filters`. A document has to pass them all.
pub(super) fn clauses(known: &[Field], filters: &Value) -> Result<Vec<Clause>, String> {
    if !filters.is_object() && !filters.is_null() {
        return Err("expected an object with a key for each field".to_owned());
    }
    let mut clauses = Vec::new();
    for (name, wanted) in filters.as_object().into_iter().flatten() {
        let (field, kind) = match fields::find(known, name) {
            _ if name == "external_id" => ("id", SwiftypeType::Enum),
            Some((_, SwiftypeType::Text | SwiftypeType::Location)) => {
                return Err(format!("{name}: text and location fields cannot be filtered"));
            }
            Some((_, kind)) => (name.as_str(), kind),
            None => return Err(format!("no such field: {name}")),
        };
        for texts in conditions(kind, wanted).map_err(|reason| format!("{name}: {reason}"))? {
            if field != "id" && kind.is_textual() && texts.iter().any(|t| t.len() > MAX_TEXT_BYTES)
            {
                return Err(format!(
                    "{name}: a filter compares text of up to {MAX_TEXT_BYTES} bytes"
                ));
            }
            let values = texts.into_iter().map(|text| filter::Value { text, quoted: true });
            let operator = if kind.is_textual() { Operator::Equal } else { Operator::Match };
            clauses.push(Clause { field: field.to_owned(), operator, values: values.collect() });
        }
        if clauses.len() > MAX_CLAUSES {
            return Err(format!("a search takes {MAX_CLAUSES} conditions"));
        }
    }
    Ok(clauses)
}

/// Returns the conditions on one field. Each is a list of values, any of which would meet it.
fn conditions(kind: SwiftypeType, wanted: &Value) -> Result<Vec<Vec<String>>, String> {
    let Value::Object(parts) = wanted else { return Ok(vec![values(kind, wanted)?]) };
    let allow_only = |allowed: &[&str]| {
        let other = parts.keys().find(|key| *key != "type" && !allowed.contains(&key.as_str()));
        other.map_or(Ok(()), |key| Err(format!("Penstock does not support {key} here")))
    };
    let listed = || allow_only(&["values"]).and_then(|()| values(kind, &wanted["values"]));
    match parts.get("type").map_or(Some("or"), Value::as_str) {
        Some("or") => Ok(vec![listed()?]),
        Some("and") => Ok(listed()?.into_iter().map(|value| vec![value]).collect()),
        Some("range") => {
            allow_only(&["from", "to"]).and_then(|()| Ok(vec![vec![range(kind, parts)?]]))
        }
        _ => Err("a filter's type is and, or, or range".to_owned()),
    }
}

fn values(kind: SwiftypeType, wanted: &Value) -> Result<Vec<String>, String> {
    let one = |value| match kind.to_stored(value)? {
        Value::String(text) => Ok(text),
        number if kind == SwiftypeType::Float => Ok(format!("{number}..{number}")),
        number => Ok(number.to_string()),
    };
    match as_list(wanted) {
        items if (1..=MAX_VALUES).contains(&items.len()) => items.iter().map(one).collect(),
        _ => Err(format!("expected 1 to {MAX_VALUES} values")),
    }
}

/// Returns a range in the filter syntax. Both of its ends are included.
fn range(kind: SwiftypeType, parts: &Map<String, Value>) -> Result<String, String> {
    if kind.is_textual() {
        return Err("a range needs an integer, a float or a date".to_owned());
    }
    let end = |name| {
        let given = parts.get(name).filter(|end| !end.is_null() && *end != "" && *end != "*");
        given.map(|end| kind.to_stored(end)).transpose()
    };
    match (end("from")?, end("to")?) {
        (Some(from), Some(to)) => Ok(format!("{from}..{to}")),
        (Some(from), None) => Ok(format!(">={from}")),
        (None, Some(to)) => Ok(format!("<={to}")),
        (None, None) => Err("a range needs from, to or both".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn or_is_one_condition_and_is_several_and_a_range_may_be_open() {
        let of =
            |filter: Value| conditions(SwiftypeType::Integer, &filter).map(|found| json!(found));
        assert_eq!(of(json!([1, "2"])), Ok(json!([["1", "2"]])));
        assert_eq!(of(json!({"type": "and", "values": [1, 2]})), Ok(json!([["1"], ["2"]])));
        assert_eq!(of(json!({"type": "range", "from": 1, "to": "*"})), Ok(json!([[">=1"]])));
        for wrong in [json!([]), json!("1..9"), json!({"values": [1], "not": true})] {
            assert!(of(wrong).is_err());
        }
    }
}
