//! Writes a parsed filter in Typesense's syntax, from checked parts only.

use penstock_domain::{
    filter::{Clause, Filter, Operator, Value},
    schema::{Kind, Schema},
};

use crate::names;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Matching {
    /// As Typesense compares text: by words, ignoring case, accents and symbols.
    Loose,
    /// Byte for byte, for a filter that decides who may see a document.
    Exact,
}

pub(crate) fn write(filter: &Filter, schema: &Schema, how: Matching) -> Result<String, String> {
    let (left, join, right) = match filter {
        Filter::Clause(clause) => {
            return write_clause(clause, schema, how)
                .map_err(|reason| format!("field {:?}: {reason}", clause.field));
        }
        Filter::And(left, right) => (left, "&&", right),
        Filter::Or(left, right) => (left, "||", right),
    };
    Ok(format!("({} {join} {})", write(left, schema, how)?, write(right, schema, how)?))
}

/// The name in Typesense of a declared field, or of a path into a declared object.
pub(crate) fn indexed_field(schema: &Schema, name: &str) -> Option<String> {
    let nested = schema.parent_object(name).is_some()
        && name.split('.').all(penstock_domain::schema::Field::is_declarable);
    (nested || schema.field(name).is_some()).then(|| names::stored_key(name).into_owned())
}

fn write_clause(clause: &Clause, schema: &Schema, how: Matching) -> Result<String, &'static str> {
    let Clause { field, operator, values } = clause;
    let list = |write: &dyn Fn(&Value) -> Result<String, &'static str>| {
        values.iter().map(write).collect::<Result<Vec<_>, _>>().map(|values| values.join(","))
    };
    let sign = match operator {
        Operator::NotEqual => "!=",
        Operator::Equal => "=",
        Operator::Match | Operator::Within => "",
    };
    let kind = schema.field(field).map(|field| field.field_type.kind);
    if (*operator == Operator::Within) != (kind == Some(Kind::Geopoint)) {
        return Err("a geopoint, and nothing else, takes (latitude, longitude, 5 km) or a polygon");
    }
    // Versions of Typesense differ on what it means for lists, and some refuse it on numbers.
    let is_not_flag = kind == Some(Kind::Bool) && values.len() == 1;
    if how == Matching::Exact && *operator == Operator::NotEqual && !is_not_flag {
        return Err("a token can use != only on one boolean; list the values that it may see");
    }
    if field == "id" {
        return Ok(format!("id:{sign}[{}]", list(&|value| id(&value.text))?));
    }
    let name = indexed_field(schema, field).ok_or("the index does not declare it")?;
    let values = match (kind, how) {
        (Some(Kind::Geopoint), _) => return Ok(format!("{name}:({})", list(&coordinate)?)),
        (Some(Kind::Object), _) => return Err("name a field inside it, as in brand.name"),
        (None, Matching::Exact) => return Err("a token cannot filter on a nested field"),
        (Some(Kind::String), Matching::Exact) => {
            let digest = |value: &Value| match value.text.len() <= names::EXACT_BYTES {
                true => Ok(names::exact(field, &value.text).to_string()),
                false => Err("a token compares text of up to 100 bytes"),
            };
            return Ok(format!("{}:[{}]", names::EXACT, list(&digest)?));
        }
        (Some(Kind::String), Matching::Loose) => list(&text)?,
        (Some(Kind::Bool), _) => list(&boolean)?,
        (Some(Kind::Float), Matching::Exact) if !values.iter().all(is_comparison) => {
            return Err("floats are too coarse for a token's equality; use an integer or text");
        }
        (Some(kind), _) => list(&|value| comparison(kind, value))?,
        // Only Typesense knows a nested field's type, so the value's own form has to do.
        (None, Matching::Loose) => list(&|value| match value.quoted {
            true => text(value),
            false if overflows(value) => Err("the number is too large; put text in backticks"),
            false => boolean(value).or(comparison(Kind::Float, value)).or(text(value)),
        })?,
    };
    Ok(format!("{name}:{sign}[{values}]"))
}

fn id(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("an id is never empty") } else { Ok(names::stored_id(text)) }
}

/// Typesense drops symbols before it compares, so leaving out those that could end the quote, or
/// start a join, changes no result.
fn text(value: &Value) -> Result<String, &'static str> {
    let kept = value.text.replace(['`', '\\', '$', '"', '\0'], "");
    match kept.chars().any(|c| c.is_alphanumeric() || !c.is_ascii()) {
        true => Ok(format!("`{kept}`")),
        false => Err("a value needs a letter or a digit"),
    }
}

fn boolean(value: &Value) -> Result<String, &'static str> {
    value.text.parse::<bool>().map(|value| value.to_string()).map_err(|_| "expected true or false")
}

/// Typesense never answers if it meets such a number on what turns out to be an integer field.
fn overflows(value: &Value) -> bool {
    let too_large = |text: &str| {
        let text = text.trim_start_matches(['<', '>', '=']).trim();
        let rough = text.parse::<f64>().ok().filter(|number| number.is_finite());
        text.parse::<i64>().is_err() && rough.is_some_and(|n| n.abs() >= i64::MAX as f64)
    };
    value.text.split("..").any(too_large)
}

fn is_comparison(value: &Value) -> bool {
    value.text.starts_with(['<', '>']) || value.text.contains("..")
}

fn comparison(kind: Kind, value: &Value) -> Result<String, &'static str> {
    if let Some((low, high)) = value.text.split_once("..") {
        return Ok(format!("{}..{}", number(kind, low)?, number(kind, high)?));
    }
    let sign = ["<=", ">=", "<", ">"].into_iter().find(|sign| value.text.starts_with(sign));
    let sign = sign.unwrap_or_default();
    Ok(format!("{sign}{}", number(kind, &value.text[sign.len()..])?))
}

/// Printed anew, so it is only ever digits, a sign and a point.
fn number(kind: Kind, text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let integer = text.parse::<i64>().ok();
    match kind {
        Kind::Int32 => (integer.filter(|number| i32::try_from(*number).is_ok()))
            .map(|number| number.to_string())
            .ok_or("expected an int32"),
        Kind::Int64 => integer.map(|number| number.to_string()).ok_or("expected an int64"),
        _ => (integer.map(|number| number.to_string()))
            .or(text.parse::<f64>().ok().filter(|n| (*n as f32).is_finite()).map(|n| n.to_string()))
            .ok_or("expected a number"),
    }
}

fn coordinate(value: &Value) -> Result<String, &'static str> {
    match ["km", "mi"].into_iter().find_map(|unit| Some((value.text.strip_suffix(unit)?, unit))) {
        Some((radius, unit)) => Ok(format!("{} {unit}", number(Kind::Float, radius)?)),
        None => number(Kind::Float, &value.text),
    }
}
