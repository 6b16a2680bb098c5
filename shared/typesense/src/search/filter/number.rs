//! The values of clauses on numbers and geopoints.

use penstock_domain::filter::Value;
use penstock_wire::{Field, Kind};

use super::syntax::{Written, list};

/// Whether a value is a range, such as `>=5` or `1..9`, and not a single number.
pub(super) fn is_range(value: &Value) -> bool {
    value.text.starts_with(['<', '>']) || value.text.contains("..")
}

/// Writes one condition on a number: `5`, `>=5` or `1..9`. `None` if no value can meet it.
///
/// Whether a found field holds floats depends on the documents so far, so it takes decimals either way.
pub(super) fn condition(field: &Field, value: &Value) -> Result<Option<String>, &'static str> {
    let kind = field.field_type.kind;
    let rounded = |text: &str, round: fn(f64) -> f64| match field.inferred && kind == Kind::Int64 {
        true => whole(text, round),
        false => number(kind, text),
    };
    if let Some((low, high)) = value.text.split_once("..") {
        let (low, high) = (rounded(low, f64::ceil)?, rounded(high, f64::floor)?);
        let is_empty =
            low.parse::<i64>().ok().zip(high.parse::<i64>().ok()).is_some_and(|(a, b)| a > b);
        return Ok((!is_empty).then(|| format!("{low}..{high}")));
    }
    let sign = ["<=", ">=", "<", ">"].into_iter().find(|sign| value.text.starts_with(sign));
    let sign = sign.unwrap_or_default();
    let text = &value.text[sign.len()..];
    let (down, up) = (rounded(text, f64::floor)?, rounded(text, f64::ceil)?);
    Ok(match sign {
        "<=" | ">" => Some(format!("{sign}{down}")),
        ">=" | "<" => Some(format!("{sign}{up}")),
        _ => (down == up).then_some(down),
    })
}

/// Writes the lowest whole number that is at least this number.
pub(in crate::search) fn next_whole(text: &str) -> Written {
    whole(text, f64::ceil)
}

fn whole(text: &str, round: fn(f64) -> f64) -> Written {
    number(Kind::Int64, text).or_else(|_| {
        let decimal = text.trim().parse::<f64>().map_err(|_| "expected a number")?;
        number(Kind::Int64, &format!("{:.0}", round(decimal)))
    })
}

/// Parses a number and prints it again, so that the result is only digits, a sign and a point.
pub(in crate::search) fn number(kind: Kind, text: &str) -> Written {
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

/// Writes a circle or a polygon. Typesense would read a circle with no unit as an empty polygon.
pub(super) fn area(values: &[Value]) -> Written {
    if let [latitude, longitude, radius] = values {
        let with_unit = |unit| Some((radius.text.strip_suffix(unit)?, unit));
        let (length, unit) = (with_unit("km").or(with_unit("mi")))
            .ok_or("a circle's radius needs a unit, km or mi")?;
        if length.starts_with('-') {
            return Err("a radius is not negative");
        }
        let centre = point(latitude, longitude)?;
        return Ok(format!("{centre},{} {unit}", number(Kind::Float, length)?));
    }
    match values.as_chunks() {
        (corners @ [_, _, _, ..], []) => list(corners, |[north, east]| point(north, east)),
        _ => Err("expected (latitude, longitude, 5 km), or three or more corners"),
    }
}

/// Writes the point that a geopolygon has to contain.
pub(super) fn single_point(values: &[Value]) -> Written {
    match values {
        [latitude, longitude] => point(latitude, longitude),
        _ => Err("expected (latitude, longitude)"),
    }
}

fn point(latitude: &Value, longitude: &Value) -> Written {
    let degrees = |value: &Value| value.text.trim().parse::<f64>().ok().filter(|n| n.is_finite());
    let (latitude, longitude) =
        degrees(latitude).zip(degrees(longitude)).ok_or("expected a number")?;
    // Longitudes past 180 are valid: a map that is panned across the date line gives them.
    match latitude.abs() <= 90.0 && (longitude as f32).is_finite() {
        true => Ok(format!("{latitude},{longitude}")),
        false => Err("a point is a latitude from -90 to 90, and then a longitude"),
    }
}
