//! Conditions on numbers, compared as Typesense indexes them: whole ones exactly, and floats in 32 bits.

use std::ops::{Bound, RangeBounds};

use penstock_wire::{Field, Kind};

use crate::filter::Value;

type Range<T> = (Bound<T>, Bound<T>);

/// The ranges in one of which a number has to lie.
#[derive(Debug)]
pub(super) enum Numbers {
    /// These count in halves, so that a decimal bound can lie between two whole numbers.
    Whole(Vec<Range<i128>>),
    Float(Vec<Range<f32>>),
}

impl Numbers {
    pub fn new(values: &[Value], field: &Field) -> Result<Self, &'static str> {
        let kind = field.field_type.kind;
        if kind == Kind::Float {
            return ranges(values, float).map(Self::Float).ok_or("expected a number");
        }
        let halves = |text: &str| match text.parse::<i64>() {
            Ok(whole) if kind == Kind::Int32 && i32::try_from(whole).is_err() => None,
            Ok(whole) => Some(2 * i128::from(whole)),
            // Whether a found field holds floats depends on the documents so far.
            Err(_) => {
                let decimal =
                    text.parse::<f64>().ok().filter(|it| field.inferred && it.abs() < 1e15)?;
                Some(decimal.floor() as i128 + decimal.ceil() as i128)
            }
        };
        ranges(values, halves).map(Self::Whole).ok_or("expected a whole number of the field's type")
    }

    pub fn include(&self, value: &str) -> bool {
        match self {
            Self::Whole(ranges) => value.parse::<i64>().is_ok_and(|whole| {
                ranges.iter().any(|range| range.contains(&(2 * i128::from(whole))))
            }),
            Self::Float(ranges) => {
                float(value).is_some_and(|float| ranges.iter().any(|range| range.contains(&float)))
            }
        }
    }
}

fn float(text: &str) -> Option<f32> {
    text.parse::<f64>().ok().map(|number| number as f32).filter(|number| number.is_finite())
}

/// Reads each value as `5`, `>=5` or `1..9`.
fn ranges<T: Copy>(values: &[Value], read: impl Fn(&str) -> Option<T>) -> Option<Vec<Range<T>>> {
    use Bound::{Excluded, Included, Unbounded};
    let number = |text: &str| read(text.trim());
    let range = |Value { text, .. }: &Value| {
        if let Some((low, high)) = text.split_once("..") {
            return Some((Included(number(low)?), Included(number(high)?)));
        }
        let sign = ["<=", ">=", "<", ">"].into_iter().find(|sign| text.starts_with(sign));
        let bound = number(&text[sign.map_or(0, str::len)..])?;
        Some(match sign {
            Some("<=") => (Unbounded, Included(bound)),
            Some("<") => (Unbounded, Excluded(bound)),
            Some(">=") => (Included(bound), Unbounded),
            Some(_) => (Excluded(bound), Unbounded),
            None => (Included(bound), Included(bound)),
        })
    };
    values.iter().map(range).collect()
}
