//! Which type holds the JSON values under one key.

use std::collections::HashMap;

use penstock_client::{FieldType, Kind};
use penstock_domain::json;

use super::{numbers::Precision, points, sighting::Sighting};

const MAX_PATHS: usize = 100;
const MAX_DEPTH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Of(FieldType),
    EmptyList,
    /// A list with nulls, lists or several types in it.
    Jumble,
}

impl Shape {
    fn of(value: &str) -> Self {
        if !value.starts_with('[') {
            return kind(value)
                .map_or(Self::Jumble, |kind| Self::Of(FieldType { kind, list: false }));
        }
        let items = json::items(value).unwrap_or_default().into_iter();
        let shape = |kind| Self::Of(FieldType { kind, list: true });
        items.map(|item| kind(item).map_or(Self::Jumble, shape)).fold(Self::EmptyList, Self::with)
    }

    /// The shape that holds both.
    fn with(self, other: Self) -> Self {
        let number = |t: FieldType| matches!(t.kind, Kind::Int64 | Kind::Float);
        match (self, other) {
            _ if self == other => self,
            (Self::EmptyList, Self::Of(t)) | (Self::Of(t), Self::EmptyList) if t.list => {
                Self::Of(t)
            }
            (Self::Of(a), Self::Of(b)) if a.list == b.list && number(a) && number(b) => {
                Self::Of(FieldType { kind: Kind::Float, ..a })
            }
            _ => Self::Jumble,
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

#[derive(Default)]
pub(crate) struct Shapes {
    shape: Option<Shape>,
    pub first: Sighting,
    /// Some object is not a point such as `{"lat": 1, "lng": 2}`.
    has_other_objects: bool,
    /// Of the values that are single numbers.
    precision: Precision,
    /// The first value that does not go with those before it.
    misfit: Sighting,
    nested: HashMap<String, Shape>,
}

impl Shapes {
    /// `value` is not null.
    pub(crate) fn add(&mut self, line: u64, value: &str) {
        if self.shape == Some(Shape::Jumble) || (self.misfit.count > 0 && self.has_other_objects) {
            return;
        }
        self.first.add(line, value);
        if matches!(kind(value), Some(Kind::Int64 | Kind::Float)) {
            self.precision.add(value);
        }
        let shape = Shape::of(value);
        let shape = self.shape.map_or(shape, |before| before.with(shape));
        self.shape = Some(shape);
        self.has_other_objects = self.has_other_objects
            || objects(value, shape).iter().any(|object| points::coordinates(object).is_none());
        if shape == Shape::Jumble || !self.agrees_within("", value, shape, 0) {
            self.misfit.add(line, value);
        }
    }

    /// Typesense fixes the type of a nested value by the first one it gets, and then rejects
    /// others, even 19.99 after 10. So objects are declared only if they all agree exactly.
    fn agrees_within(&mut self, path: &str, value: &str, shape: Shape, depth: usize) -> bool {
        let objects = objects(value, shape);
        let mut entries = objects.iter().flat_map(|text| json::entries(text).unwrap_or_default());
        (depth < MAX_DEPTH || objects.is_empty())
            && entries.all(|(key, value)| {
                let (path, shape) = (format!("{path}.{key}"), Shape::of(value));
                matches!(shape, Shape::Of(_))
                    && *self.nested.entry(path.clone()).or_insert(shape) == shape
                    && self.nested.len() <= MAX_PATHS
                    && self.agrees_within(&path, value, shape, depth + 1)
            })
    }

    /// The type that holds every value, if there were any, or why there is none.
    pub(crate) fn infer(&self) -> Result<Option<FieldType>, String> {
        let Self { first, misfit, .. } = self;
        match self.shape {
            Some(Shape::Of(FieldType { kind: Kind::Object, list })) if !self.has_other_objects => {
                Ok(Some(FieldType { kind: Kind::Geopoint, list }))
            }
            _ if misfit.count > 0 && misfit.line == first.line => Err(format!("{misfit}")),
            _ if misfit.count > 0 => Err(format!("{first} and {misfit}")),
            Some(Shape::Of(FieldType { kind: Kind::Float, list: false })) => {
                Ok(Some(FieldType { kind: self.precision.kind(), list: false }))
            }
            Some(Shape::Of(field_type)) => Ok(Some(field_type)),
            _ => Ok(None),
        }
    }
}
