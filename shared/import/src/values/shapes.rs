//! Which type holds the JSON values under one key.

use std::collections::HashMap;

use penstock_domain::json;
use penstock_wire::{FieldType, Kind};

use super::{numbers::Precision, occurrences::Occurrences, points};

/// An object with more nested keys than this, or deeper ones, is not declared as a field.
const MAX_NESTED_PATHS: usize = 100;
const MAX_NESTED_DEPTH: usize = 4;

/// The type of one JSON value, or of several together.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Of(FieldType),
    EmptyList,
    /// Values of several types, or a list with nulls or lists in it.
    Mixed,
}

impl Shape {
    fn of(value: &str) -> Self {
        if !value.starts_with('[') {
            return kind(value)
                .map_or(Self::Mixed, |kind| Self::Of(FieldType { kind, list: false }));
        }
        let items = json::items(value).unwrap_or_default().into_iter();
        let shape = |kind| Self::Of(FieldType { kind, list: true });
        items.map(|item| kind(item).map_or(Self::Mixed, shape)).fold(Self::EmptyList, Self::unify)
    }

    /// The shape that holds both.
    fn unify(self, other: Self) -> Self {
        let number = |t: FieldType| matches!(t.kind, Kind::Int64 | Kind::Float);
        match (self, other) {
            _ if self == other => self,
            (Self::EmptyList, Self::Of(t)) | (Self::Of(t), Self::EmptyList) if t.list => {
                Self::Of(t)
            }
            (Self::Of(a), Self::Of(b)) if a.list == b.list && number(a) && number(b) => {
                Self::Of(FieldType { kind: Kind::Float, ..a })
            }
            _ => Self::Mixed,
        }
    }
}

fn kind(value: &str) -> Option<Kind> {
    match value.as_bytes().first()? {
        b'"' => Some(Kind::String),
        b'{' => Some(Kind::Object),
        b't' | b'f' => Some(Kind::Bool),
        b'[' | b'n' => None,
        _ if value.parse::<i64>().is_ok() => Some(Kind::Int64),
        _ => Some(Kind::Float),
    }
}

/// The objects that a value of this shape is or holds.
fn objects(value: &str, shape: Shape) -> Vec<&str> {
    match shape {
        Shape::Of(FieldType { kind: Kind::Object, list: false }) => vec![value],
        Shape::Of(FieldType { kind: Kind::Object, .. }) => json::items(value).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// What the values under one key of JSON records are, apart from strings and nulls.
#[derive(Default)]
pub(crate) struct JsonShapes {
    shape: Option<Shape>,
    pub first: Occurrences,
    /// Whether any object is not a point such as `{"lat": 1, "lng": 2}`.
    has_other_objects: bool,
    /// The precision of the values that are single numbers.
    precision: Precision,
    /// The first value whose type does not go with those before it.
    conflict: Occurrences,
    /// The type at each dotted path inside objects.
    nested: HashMap<String, Shape>,
}

impl JsonShapes {
    /// Counts a value, which must not be null.
    pub(crate) fn add(&mut self, line: u64, value: &str) {
        if self.shape == Some(Shape::Mixed) || (self.conflict.count > 0 && self.has_other_objects) {
            return;
        }
        self.first.add(line, value);
        if matches!(kind(value), Some(Kind::Int64 | Kind::Float)) {
            self.precision.add(value);
        }
        let shape = Shape::of(value);
        let shape = self.shape.map_or(shape, |before| before.unify(shape));
        self.shape = Some(shape);
        self.has_other_objects = self.has_other_objects
            || objects(value, shape).iter().any(|object| points::coordinates(object).is_none());
        if shape == Shape::Mixed || !self.nested_types_agree("", value, shape, 0) {
            self.conflict.add(line, value);
        }
    }

    /// Whether an object's values have the types that earlier objects' had. Typesense fixes a
    /// nested type by the first value, and then rejects even 19.99 after 10.
    fn nested_types_agree(&mut self, path: &str, value: &str, shape: Shape, depth: usize) -> bool {
        let objects = objects(value, shape);
        let mut entries = objects.iter().flat_map(|text| json::entries(text).unwrap_or_default());
        (depth < MAX_NESTED_DEPTH || objects.is_empty())
            && entries.all(|(key, value)| {
                let (path, shape) = (format!("{path}.{key}"), Shape::of(value));
                matches!(shape, Shape::Of(_))
                    && *self.nested.entry(path.clone()).or_insert(shape) == shape
                    && self.nested.len() <= MAX_NESTED_PATHS
                    && self.nested_types_agree(&path, value, shape, depth + 1)
            })
    }

    /// The type that holds every value, if there were any, or why there is none.
    pub(crate) fn infer(&self) -> Result<Option<FieldType>, String> {
        let Self { first, conflict, .. } = self;
        match self.shape {
            Some(Shape::Of(FieldType { kind: Kind::Object, list })) if !self.has_other_objects => {
                Ok(Some(FieldType { kind: Kind::Geopoint, list }))
            }
            _ if conflict.count > 0 && conflict.line == first.line => Err(format!("{conflict}")),
            _ if conflict.count > 0 => Err(format!("{first} and {conflict}")),
            Some(Shape::Of(FieldType { kind: Kind::Float, list: false })) => {
                Ok(Some(FieldType { kind: self.precision.kind(), list: false }))
            }
            Some(Shape::Of(field_type)) => Ok(Some(field_type)),
            _ => Ok(None),
        }
    }
}
