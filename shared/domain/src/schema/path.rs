//! Dotted paths into a document, read as Typesense reads them.

use indexmap::IndexMap;
use penstock_wire::{Field, limits};

use crate::json::{self, Entry};

/// The JSON values at one path of a document. Nulls are left out.
#[derive(Debug, Default)]
pub struct Values<'a> {
    pub items: Vec<&'a str>,
    /// Whether the way to any of them leads through a list.
    pub in_list: bool,
}

/// The strings, numbers and booleans inside an object, by their whole paths.
pub type Leaves<'a> = IndexMap<String, Values<'a>>;

/// The paths that lead to this one: `a` and `a.b` for `a.b.c`.
pub fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(at, _)| &path[..at])
}

/// Whether `path` is `other`, or lies inside it.
pub fn is_within(path: &str, other: &str) -> bool {
    path.strip_prefix(other).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether a field of a fixed type may be declared under this name. Unlike a key that a pattern finds,
/// it may have any symbol that is no syntax in a search, as `@timestamp` does.
pub(super) fn is_declared_name(path: &str) -> bool {
    let first = path.split('.').next().unwrap_or(path);
    (1..=100).contains(&first.len())
        && is_nameable(first)
        && !Field::is_reserved(first)
        && is_leaf_name(path)
}

/// Whether a pattern may find a field of this name. Keys inside objects are often people's own
/// labels, such as `Size (cm)`, so only the first part is held to the rule for names.
pub fn is_field_name(path: &str) -> bool {
    Field::is_declarable(path.split('.').next().unwrap_or(path)) && is_leaf_name(path)
}

/// Whether Typesense can be told of a field with this name. It would take `.*` for a pattern.
pub(super) fn is_leaf_name(path: &str) -> bool {
    path.len() <= limits::PATH_BYTES && !path.contains(".*") && !path.contains('\0')
}

/// Whether Typesense would look for the first path's value where the second, another one, leads. It
/// skips a path's empty parts, so that it reads `spec.No.` at `spec.No`.
pub(super) fn is_misread_as(path: &str, other: &str) -> bool {
    let read = || Vec::from_iter(path.split('.').filter(|part| !part.is_empty())).join(".");
    (path.ends_with('.') || path.contains("..")) && path != other && is_within(other, &read())
}

/// Whether a search can name this field, because nothing in it is syntax in any parameter.
pub fn is_nameable(path: &str) -> bool {
    !path.contains(|c: char| ",:()[]{}*$`\\&|!\"".contains(c) || c.is_control())
        && path.trim() == path
}

/// The values at a path. A flat key such as `"a.b"` comes before what is nested under `a`.
pub fn values_at<'a>(entries: &[Entry<'a>], path: &str, nests: bool) -> Values<'a> {
    let mut values = Values::default();
    if let Some(flat) = json::value_of(entries, path).filter(|value| *value != "null") {
        values.items.push(flat);
    } else if nests && path.contains('.') {
        descend(entries, path, &mut values);
    }
    values
}

fn descend<'a>(entries: &[Entry<'a>], path: &str, values: &mut Values<'a>) {
    let Some((key, rest)) = path.split_once('.') else {
        return values.items.extend(json::value_of(entries, path).filter(|it| *it != "null"));
    };
    let Some(value) = json::value_of(entries, key) else { return };
    let (before, is_list) = (values.items.len(), value.starts_with('['));
    for object in if is_list { json::items(value).unwrap_or_default() } else { vec![value] } {
        descend(&json::entries(object).unwrap_or_default(), rest, values);
    }
    values.in_list |= is_list && values.items.len() > before;
}

/// Flattens the objects at a path. A path that is too long to be a field's is not followed further.
pub fn leaves<'a>(path: &str, objects: &Values<'a>) -> Leaves<'a> {
    let mut leaves = Leaves::new();
    for object in &objects.items {
        flatten(path, object, objects.in_list, &mut leaves);
    }
    leaves
}

fn flatten<'a>(path: &str, value: &'a str, in_list: bool, leaves: &mut Leaves<'a>) {
    match value.as_bytes() {
        b"null" => {}
        [b'[', ..] => {
            for item in json::items(value).unwrap_or_default() {
                flatten(path, item, true, leaves);
            }
        }
        [b'{', ..] if path.len() <= limits::PATH_BYTES => {
            for (key, inner) in json::entries(value).unwrap_or_default().iter().filter(is_indexable)
            {
                flatten(&format!("{path}.{key}"), inner, in_list, leaves);
            }
        }
        _ => {
            let place = leaves.get_index_of(path);
            let place =
                place.unwrap_or_else(|| leaves.insert_full(path.into(), Values::default()).0);
            leaves[place].items.push(value);
            leaves[place].in_list |= in_list;
        }
    }
}

/// Whether Typesense may be sent this entry of an indexed object. After an update, a null leaves the
/// old value matching. After a key that is empty or only dots, it refuses every other document.
fn is_indexable((key, value): &&Entry) -> bool {
    *value != "null" && !key.trim_matches('.').is_empty()
}

/// Appends a value without the nulls inside it, and without the keys that Typesense cannot index.
pub fn push_indexable(out: &mut String, value: &str) -> serde_json::Result<()> {
    let may_change = || ["null", "\"\":", ".\":"].iter().any(|text| value.contains(text));
    match value.as_bytes() {
        [b'[', ..] if may_change() => {
            let items = json::items(value)?.into_iter().filter(|item| *item != "null");
            json::push_array(out, items, push_indexable)
        }
        [b'{', ..] if may_change() => {
            let entries = json::entries(value)?;
            let kept = entries.iter().filter(is_indexable).map(|(key, inner)| (key, *inner));
            json::push_object(out, kept, |out, _, inner| push_indexable(out, inner))
        }
        _ => {
            out.push_str(value);
            Ok(())
        }
    }
}
