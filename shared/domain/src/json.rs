//! JSON handled as text. Numbers are never parsed and printed again, so their digits survive.

use std::{borrow::Cow, fmt};

use indexmap::IndexMap;
use penstock_wire::{FailureCode, WriteError, limits};
use serde::{
    Deserialize,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// An object's key and the text of its value.
pub type Entry<'a> = (Cow<'a, str>, &'a str);

/// The entries of an object, in order, repeated keys included.
pub fn entries(object: &str) -> serde_json::Result<Vec<Entry<'_>>> {
    serde_json::from_str::<Entries>(object).map(|entries| entries.0)
}

/// The text of an object's value for this key.
pub fn value_of<'a>(entries: &[Entry<'a>], key: &str) -> Option<&'a str> {
    entries.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
}

/// Parses an object's value for this key. A missing one counts as `null`.
pub fn parse_value<'a, T: Deserialize<'a>>(
    entries: &[Entry<'a>],
    key: &str,
) -> serde_json::Result<T> {
    serde_json::from_str(value_of(entries, key).unwrap_or("null"))
}

/// The text of each item of an array.
pub fn items(array: &str) -> serde_json::Result<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(array)?;
    Ok(items.into_iter().map(RawValue::get).collect())
}

/// The text of a JSON string, borrowed unless it has an escape.
pub fn text(string: &str) -> serde_json::Result<Cow<'_, str>> {
    serde_json::from_str::<Text>(string).map(|text| text.0)
}

pub fn is_integer(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn push_string(out: &mut String, text: &str) {
    if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Appends `"key":` to an open object, after a comma unless it is the first.
pub fn push_key(out: &mut String, key: &str) {
    if !out.ends_with('{') {
        out.push(',');
    }
    push_string(out, key);
    out.push(':');
}

/// Appends an array, with whatever `push_item` appends for each of the items.
pub fn push_array<T, E>(
    out: &mut String,
    items: impl IntoIterator<Item = T>,
    mut push_item: impl FnMut(&mut String, T) -> Result<(), E>,
) -> Result<(), E> {
    out.push('[');
    for (position, item) in items.into_iter().enumerate() {
        out.extend((position > 0).then_some(','));
        push_item(out, item)?;
    }
    out.push(']');
    Ok(())
}

/// Appends an object, with each entry's key and whatever `push_value` appends for its value.
pub fn push_object<'a, K: AsRef<str>, E>(
    out: &mut String,
    entries: impl IntoIterator<Item = (K, &'a str)>,
    mut push_value: impl FnMut(&mut String, &str, &'a str) -> Result<(), E>,
) -> Result<(), E> {
    out.push('{');
    for (key, value) in entries {
        push_key(out, key.as_ref());
        push_value(out, key.as_ref(), value)?;
    }
    out.push('}');
    Ok(())
}

/// Appends a value in canonical form: no spaces, and one spelling of each string. It refuses what
/// Typesense would reject or silently alter. `depth` counts the containers around the value.
pub(crate) fn push_canonical(
    out: &mut String,
    value: &str,
    depth: usize,
) -> Result<(), WriteError> {
    match value.as_bytes().first() {
        Some(b'{' | b'[') if depth >= limits::DOCUMENT_DEPTH => {
            let message = "the document is nested deeper than 32 levels";
            return Err(WriteError::new(FailureCode::DocumentTooDeep, message));
        }
        Some(b'{') => {
            let entries = entries(value).map_err(invalid_escape)?;
            refuse_repeated_keys(&entries)?;
            push_object(out, entries, |out, _, value| push_canonical(out, value, depth + 1))?;
        }
        Some(b'[') => {
            let items = items(value).map_err(invalid_escape)?;
            push_array(out, items, |out, item| push_canonical(out, item, depth + 1))?;
        }
        Some(b'"') if value.contains('\\') => {
            push_string(out, &serde_json::from_str::<String>(value).map_err(invalid_escape)?);
        }
        Some(b'-' | b'0'..=b'9') if !fits_64_bits(value) => {
            let message = "the number does not fit in 64 bits; send it as a string";
            return Err(WriteError::new(FailureCode::OutOfRange, message));
        }
        _ => out.push_str(value),
    }
    Ok(())
}

fn fits_64_bits(number: &str) -> bool {
    if is_integer(number) {
        number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
    } else {
        number.parse::<f64>().is_ok_and(f64::is_finite)
    }
}

/// The error for JSON that fails to parse after the request's syntax check: a bad `\u` escape.
pub(crate) fn invalid_escape(_: serde_json::Error) -> WriteError {
    WriteError::new(FailureCode::InvalidValue, "the text has an unpaired surrogate escape")
}

pub(crate) fn refuse_repeated_keys(entries: &[Entry]) -> Result<(), WriteError> {
    let mut keys: Vec<&str> = entries.iter().map(|(key, _)| key.as_ref()).collect();
    keys.sort_unstable();
    match keys.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => {
            let message = format!("the key {:?} appears more than once", pair[0]);
            Err(WriteError::new(FailureCode::DuplicateKey, message).at(pair[0]))
        }
        None => Ok(()),
    }
}

/// Applies the entries of an RFC 7396 merge patch. Both must have passed `push_canonical`'s checks.
pub(crate) fn merge<'a>(target: &'a str, patch: Vec<Entry<'a>>) -> serde_json::Result<String> {
    let kept = if target.starts_with('{') { entries(target)? } else { Vec::new() };
    let mut merged: IndexMap<_, _> =
        kept.into_iter().map(|(key, value)| (key, Some(Cow::Borrowed(value)))).collect();
    for (key, value) in patch {
        let slot = merged.entry(key).or_default();
        *slot = match value {
            "null" => None,
            _ if !value.starts_with('{') => Some(Cow::Borrowed(value)),
            _ => Some(Cow::Owned(merge(slot.as_deref().unwrap_or("null"), entries(value)?)?)),
        };
    }
    let mut out = String::from("{");
    for (key, value) in &merged {
        if let Some(value) = value {
            push_key(&mut out, key);
            out.push_str(value);
        }
    }
    out.push('}');
    Ok(out)
}

/// Room for this many keys spares most objects a second allocation.
const USUAL_KEYS: usize = 16;

/// An object that is deserialized as its [`entries`].
pub struct Entries<'a>(pub Vec<Entry<'a>>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Entries<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Entries(Vec::with_capacity(USUAL_KEYS)))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}
