//! Makes one document of the records that share an id, as `--repeats` says.

use indexmap::{IndexMap, IndexSet};
use penstock_client::{DocumentId, FailureCode, WriteError};
use penstock_domain::json;
use penstock_wire::limits;

use super::{
    mapping::{Mapping, Values, write_document},
    repeats::{Repeats, VERSION, is_stale},
};

/// Past this much, the document is sure to be too large, and no more is kept of it.
const MAX_BYTES: usize = 2 * limits::DOCUMENT_BYTES;
/// The server refuses a document that is nested deeper.
const MAX_DEPTH: usize = 32;

/// A document so far.
pub(super) struct Combination {
    repeats: Repeats,
    /// Each field's distinct values, as JSON. Only `group` keeps more than one.
    fields: IndexMap<String, IndexSet<String>>,
    bytes: usize,
    /// The highest `_version` among the records.
    version: Option<i64>,
    error: Option<WriteError>,
}

impl Combination {
    pub(super) fn new(repeats: Repeats) -> Self {
        Self { repeats, fields: IndexMap::new(), bytes: 0, version: None, error: None }
    }

    /// A record that cannot be converted fails the whole document, which would be wrong without it.
    pub(super) fn add(&mut self, record: Result<Values, WriteError>) {
        if self.error.is_none() {
            self.error = record.and_then(|values| self.add_values(values)).err();
        }
    }

    fn add_values(&mut self, mut values: Values) -> Result<(), WriteError> {
        let version = take_version(&mut values)?;
        let stale = is_stale(version, self.version);
        self.version = self.version.max(version);
        if self.repeats == Repeats::Last {
            if stale {
                return Ok(());
            }
            self.fields.clear();
            self.bytes = 0;
        }
        for (key, value) in values {
            let held = self.fields.entry(key.to_owned()).or_default();
            let earlier = if self.repeats == Repeats::Group { None } else { held.pop() };
            self.bytes -= earlier.as_ref().map_or(0, |earlier| key.len() + earlier.len());
            let value = match earlier {
                Some(earlier) if stale => overlay(&value, &earlier, 0),
                Some(earlier) => overlay(&earlier, &value, 0),
                None => value.into_owned(),
            };
            let bytes = key.len() + value.len();
            self.bytes += if held.insert(value) { bytes } else { 0 };
        }
        if self.bytes > MAX_BYTES {
            let message = "the records with this id add up to over 1 MiB, a document's limit";
            return Err(WriteError::new(FailureCode::DocumentTooLarge, message));
        }
        Ok(())
    }

    pub(super) fn finish(self, id: &DocumentId, mapping: &Mapping) -> Result<String, WriteError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let mut values = Values::new();
        for (key, distinct) in &self.fields {
            let present: Vec<_> =
                distinct.iter().map(String::as_str).filter(|value| *value != "null").collect();
            let as_list = self.repeats == Repeats::Group && mapping.is_list(key);
            let value = match present[..] {
                [] => "null".into(),
                [only] if !as_list || mapping.holds_items(key, only) => only.into(),
                _ => list(key, &present, mapping).into(),
            };
            values.push((key, value));
        }
        values.extend(self.version.map(|version| (VERSION, version.to_string().into())));
        Ok(write_document(id, &values))
    }
}

fn take_version(values: &mut Values) -> Result<Option<i64>, WriteError> {
    let place = values.iter().position(|(key, _)| *key == VERSION);
    let version = place.map(|place| values.remove(place).1).filter(|version| version != "null");
    version.map(|version| version.parse()).transpose().map_err(|_| {
        WriteError::new(FailureCode::InvalidVersion, "expected a 64-bit integer").at(VERSION)
    })
}

/// The distinct values in order. Those that are lists themselves give their items.
fn list(key: &str, values: &[&str], mapping: &Mapping) -> String {
    let mut items = IndexSet::new();
    for value in values {
        match json::items(value).ok().filter(|_| mapping.holds_items(key, value)) {
            Some(inner) => items.extend(inner),
            None => drop(items.insert(*value)),
        }
    }
    format!("[{}]", Vec::from_iter(items).join(","))
}

/// `later`, with the keys that it lacks taken from `earlier` where both are objects. Unlike a merge
/// patch this keeps nulls, which `--merge` needs in order to clear stored fields.
fn overlay(earlier: &str, later: &str, depth: usize) -> String {
    let (Ok(kept), Ok(added), ..MAX_DEPTH) = (json::entries(earlier), json::entries(later), depth)
    else {
        return later.to_owned();
    };
    let mut merged: IndexMap<_, _> =
        kept.into_iter().map(|(key, value)| (key, value.to_owned())).collect();
    for (key, value) in added {
        let slot = merged.entry(key).or_default();
        *slot = overlay(slot, value, depth + 1);
    }
    let mut out = String::from("{");
    for (key, value) in &merged {
        json::push_key(&mut out, key);
        out.push_str(value);
    }
    out + "}"
}
