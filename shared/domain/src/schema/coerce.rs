//! Typesense's `dirty_values`: converts or drops the values that do not have their field's type, and
//! removes the nulls of optional fields. Whatever is left is validated like any other document.
//!
//! No conversion loses anything. Typesense would cut 9.99 to 9, and pass decimals through 32 bits.

use std::borrow::Cow;

use penstock_wire::{FieldType, Kind, limits};

use super::{Schema, path, value::kind_of};
use crate::{
    format::DirtyValues,
    json::{self, Entry},
};

/// How the values of one write are brought to fit a schema.
#[derive(Clone, Copy)]
pub(crate) struct Coercion<'a> {
    pub schema: &'a Schema,
    pub dirty_values: DirtyValues,
    /// In a patch, a null removes the stored value, and so has to stay.
    pub keeps_nulls: bool,
}

/// What a schema asks of the value at one path.
#[derive(Clone, Copy)]
struct Expected {
    field_type: FieldType,
    optional: bool,
    /// A decimal makes it a float.
    widens: bool,
}

/// Where in a document a value is.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    path: &'a str,
    /// How many objects lie around it, the document not counted.
    depth: usize,
    in_list: bool,
}

impl Coercion<'_> {
    /// Writes a document or a patch with its values converted.
    pub fn apply(self, entries: &[Entry]) -> String {
        self.object(entries, Place::default())
    }

    fn object(self, entries: &[Entry], place: Place) -> String {
        let mut out = String::from("{");
        for (key, value) in entries {
            let path = match place.depth {
                0 => Cow::Borrowed(&**key),
                _ => Cow::Owned(format!("{}.{key}", place.path)),
            };
            if let Some(value) = self.member(value, Place { path: &path, ..place }) {
                json::push_key(&mut out, key);
                out.push_str(&value);
            }
        }
        out + "}"
    }

    /// `None` if the key is to be left out.
    fn member<'v>(self, value: &'v str, place: Place) -> Option<Cow<'v, str>> {
        let Some(expected) = self.expected(value, place) else {
            let is_inside = |name: &str| name != place.path && path::is_within(name, place.path);
            let leads_to_fields = value.starts_with(['{', '['])
                && self.schema.nests()
                && self.schema.declared_fields().any(|field| is_inside(&field.name));
            return Some(if leads_to_fields { self.inside(value, place) } else { value.into() });
        };
        let FieldType { kind, list } = expected.field_type;
        let is_point = kind == Kind::Geopoint && !value.starts_with("[[") && place.in_list;
        match value {
            "null" if !expected.optional && list => Some("[]".into()),
            "null" if expected.optional && !self.keeps_nulls => None,
            "null" => Some(value.into()),
            "[]" if kind == Kind::Auto => Some(value.into()),
            _ if kind == Kind::Object && value.starts_with(['{', '[']) => {
                Some(self.inside(value, place))
            }
            _ if list && value.starts_with('[') && !is_point => {
                Some(self.list(value, expected, place).into())
            }
            _ if list && !place.in_list => self.misfit(value, expected),
            _ => self.item(value, expected),
        }
    }

    /// Converts what is inside an object, or inside each of a list of them.
    fn inside<'v>(self, value: &'v str, place: Place) -> Cow<'v, str> {
        let deeper = Place { depth: place.depth + 1, ..place };
        if deeper.depth >= limits::DOCUMENT_DEPTH {
            value.into()
        } else if let Ok(entries) = json::entries(value) {
            self.object(&entries, deeper).into()
        } else if let Ok(items) = json::items(value) {
            // A patch replaces a list whole, so a null in it removes nothing that is stored.
            let whole = Self { keeps_nulls: false, ..self };
            let inside = |item| whole.inside(item, Place { in_list: true, ..deeper });
            format!("[{}]", Vec::from_iter(items.into_iter().map(inside)).join(",")).into()
        } else {
            value.into()
        }
    }

    fn list(self, value: &str, expected: Expected, place: Place) -> String {
        let Ok(items) = json::items(value) else { return value.to_owned() };
        // Inside an object, Typesense skips nulls and flattens lists.
        let is_skipped = |item: &str| {
            place.depth > 0
                && (item == "null"
                    || item.starts_with('[') && expected.field_type.kind != Kind::Geopoint)
        };
        let convert =
            |item| if is_skipped(item) { Some(item.into()) } else { self.item(item, expected) };
        format!("[{}]", Vec::from_iter(items.into_iter().filter_map(convert)).join(","))
    }

    fn item<'v>(self, value: &'v str, expected: Expected) -> Option<Cow<'v, str>> {
        let kind = expected.field_type.kind;
        let fits = match (kind, kind_of(value)) {
            (Kind::Int32 | Kind::Float, Some(Kind::Int64)) | (Kind::Geopolygon, _) => true,
            (Kind::Int32 | Kind::Int64, Some(Kind::Float)) => expected.widens,
            // Typesense rejects anything but a pair, whatever it was asked to do.
            (Kind::Geopoint, _) => !json::items(value).is_ok_and(|pair| {
                pair.len() == 2 && pair.iter().any(|number| number.parse::<f64>().is_err())
            }),
            (kind, own) => Some(kind) == own,
        };
        if fits {
            return Some(value.into());
        }
        if !self.dirty_values.coerces() {
            return self.misfit(value, expected);
        }
        match convert(value, kind) {
            Some(converted) => Some(converted.into()),
            // Likewise, it rejects text that is no boolean.
            None if kind == Kind::Bool && value.starts_with('"') => Some(value.into()),
            None => self.misfit(value, expected),
        }
    }

    /// Drops a value that does not fit, or leaves it to fail the document.
    fn misfit<'v>(self, value: &'v str, expected: Expected) -> Option<Cow<'v, str>> {
        (!(self.dirty_values.drops() && expected.optional)).then_some(value.into())
    }

    /// `None` if the value is only stored.
    fn expected(self, value: &str, Place { path, depth, .. }: Place) -> Option<Expected> {
        let schema = self.schema;
        if let Some(field) = schema.field(path) {
            let is_checked = field.index || schema.is_declared(path) && !value.starts_with('{');
            let optional = field.optional || field.embed.is_some();
            let (field_type, widens) = (field.field_type, field.inferred);
            return is_checked.then_some(Expected { field_type, optional, widens });
        }
        let pattern = schema.patterns_matching(path).next().filter(|it| it.index && path != "id");
        let is_leaf = depth > 0 && schema.is_inside_indexed_object(path);
        let given = pattern.map(|pattern| pattern.field_type).filter(|it| !it.kind.is_open());
        if pattern.is_none() && !is_leaf {
            return None;
        }
        let list = value.starts_with('[');
        let items = json::items(value).unwrap_or_else(|_| vec![value]);
        let field_type = match (items.first().and_then(|first| kind_of(first)), given) {
            (Some(Kind::Object), _) if !schema.nests() => return None,
            (Some(Kind::Object), _) => FieldType { kind: Kind::Object, list },
            (_, Some(given)) => given,
            _ if depth == 0 && pattern.is_some_and(|it| it.field_type.kind != Kind::Auto) => {
                FieldType { kind: Kind::String, list }
            }
            (Some(kind), None) => FieldType { kind, list },
            (None, None) if depth > 0 && value != "null" => return None,
            (None, None) => FieldType { kind: Kind::Auto, list: false },
        };
        Some(Expected { field_type, optional: true, widens: given.is_none() })
    }
}

/// The same value as another kind, if there is one.
fn convert(value: &str, to: Kind) -> Option<String> {
    let text = json::text(value).ok();
    match (to, value) {
        (Kind::String, _) if value.starts_with(['{', '[', 'n']) => None,
        (Kind::String, _) => Some(format!("\"{value}\"")),
        (Kind::Int32 | Kind::Int64, "true") => Some("1".to_owned()),
        (Kind::Int32 | Kind::Int64, "false") => Some("0".to_owned()),
        (Kind::Int32 | Kind::Int64, _) => match text {
            Some(text) => text.parse::<i64>().ok().map(|number| number.to_string()),
            None => whole_part(value).map(str::to_owned),
        },
        (Kind::Float, "true") => Some("1.0".to_owned()),
        (Kind::Float, "false") => Some("0.0".to_owned()),
        (Kind::Float, _) => float(&text?),
        (Kind::Bool, "0" | "1") => Some((value == "1").to_string()),
        (Kind::Bool, _) => text?.to_lowercase().parse::<bool>().ok().map(|flag| flag.to_string()),
        (Kind::Geopoint, _) => {
            let degrees = |item: &str| float(&json::text(item).unwrap_or(item.into()));
            let pair = json::items(value).ok()?.into_iter().map(degrees);
            Some(format!("[{}]", pair.collect::<Option<Vec<_>>>()?.join(",")))
        }
        _ => None,
    }
}

/// The digits of a decimal such as `5.00`, unless it has a fraction.
fn whole_part(number: &str) -> Option<&str> {
    let (whole, fraction) = number.split_once('.')?;
    (json::is_integer(whole) && fraction.bytes().all(|digit| digit == b'0')).then_some(whole)
}

fn float(text: &str) -> Option<String> {
    serde_json::Number::from_f64(text.parse().ok()?).map(|number| number.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use DirtyValues::*;

    fn coerced(dirty_values: DirtyValues, document: &str) -> String {
        let fields = json!([
            {"name": "s", "type": "string", "optional": true},
            {"name": "n", "type": "int32", "optional": true},
            {"name": "f", "type": "float", "optional": true},
            {"name": "b", "type": "bool", "optional": true},
            {"name": "at", "type": "geopoint", "optional": true},
            {"name": "ns", "type": "int64[]", "optional": true},
            {"name": "needed", "type": "int32[]"},
            {"name": "o", "type": "object[]", "optional": true},
            {"name": "o.n", "type": "int32[]", "optional": true},
            {"name": "any_.*", "type": "auto"},
        ]);
        let schema = Schema::trusted(serde_json::from_value(fields).expect("fields"));
        let entries = json::entries(document).expect("an object");
        Coercion { schema: &schema, dirty_values, keeps_nulls: false }.apply(&entries)
    }

    #[test]
    fn values_are_converted_only_if_nothing_is_lost() {
        for (sent, stored) in [
            (r#"{"s":1.2345678901,"n":"+07"}"#, r#"{"s":"1.2345678901","n":7}"#),
            (r#"{"n":5.00,"f":"5","b":"TRUE"}"#, r#"{"n":5,"f":5.0,"b":true}"#),
            (r#"{"n":true,"f":false,"b":0}"#, r#"{"n":1,"f":0.0,"b":false}"#),
            (r#"{"at":["1.5",2],"ns":["1",2]}"#, r#"{"at":[1.5,2.0],"ns":[1,2]}"#),
            (r#"{"o":[{"n":"1"},{"n":["2"],"x":null}]}"#, r#"{"o":[{"n":1},{"n":[2]}]}"#),
            (r#"{"any_1":["a",1],"any_2":[1,2.5]}"#, r#"{"any_1":["a","1"],"any_2":[1,2.5]}"#),
            (r#"{"s":null,"needed":null,"other":null}"#, r#"{"needed":[],"other":null}"#),
        ] {
            assert_eq!(coerced(CoerceOrReject, sent), stored);
        }
        let unchanged = r#"{"n":9.99,"f":"NaN","b":2,"s":{},"ns":1}"#;
        assert_eq!(coerced(CoerceOrReject, unchanged), unchanged);
    }

    #[test]
    fn only_optional_values_are_dropped() {
        let sent = r#"{"n":"1","ns":[1,"x"],"needed":["x"],"any_1":[null],"b":"maybe"}"#;
        assert_eq!(coerced(Drop, sent), r#"{"ns":[1],"needed":["x"]}"#);
        assert_eq!(coerced(CoerceOrDrop, sent), r#"{"n":1,"ns":[1],"needed":["x"],"b":"maybe"}"#);
        assert_eq!(coerced(Reject, sent), sent);
    }
}
