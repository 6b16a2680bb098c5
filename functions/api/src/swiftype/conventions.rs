//! How Swiftype spells paths, slugs, times, lists and errors.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::Value;

pub(super) const BASE_PATH: &str = "/api/v1";

/// Returns Swiftype's message for a missing parameter, which its clients' tests compare.
pub(super) fn missing_parameter(name: &str) -> String {
    format!("Missing required parameter: {name}")
}

pub(super) fn timestamp(time: DateTime<Utc>) -> Value {
    time.to_rfc3339_opts(SecondsFormat::Secs, true).into()
}

/// Returns the slug of an engine's or a document type's name. It never holds an underscore, so one
/// can join the two slugs into that of an index.
pub(super) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// Reads any value as a list: null is an empty one, and a single value is a list of one.
pub(super) fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}
