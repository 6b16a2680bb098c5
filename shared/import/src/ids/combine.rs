//! Makes one document of the records that share an id, as `--repeats` says.

use indexmap::{IndexMap, IndexSet};
use penstock_domain::json;
use penstock_wire::{DocumentId, FailureCode, WriteError, limits};

use super::repeats::is_stale;
use crate::{
    fields::mapping::{Mapping, Values, write_document},
    options::Repeats,
    read::record::VERSION_KEY,
};

/// How much is kept of one document. Past this it is sure to be too large.
const MAX_COMBINED_BYTES: usize = 2 * limits::DOCUMENT_BYTES;

/// The records of one id, combined as far as they have been added.
pub(crate) struct Combination {
    repeats: Repeats,
    /// Each field's distinct values, as JSON. Only `group` keeps more than one.
    fields: IndexMap<String, IndexSet<String>>,
    bytes: usize,
    /// The highest `_version` among the records.
    version: Option<i64>,
    error: Option<WriteError>,
}

impl Combination {
    pub(crate) fn new(repeats: Repeats) -> Self {
        Self { repeats, fields: IndexMap::new(), bytes: 0, version: None, error: None }
    }

    /// Adds a record. One that could not be converted fails the whole document.
    pub(crate) fn add(&mut self, record: Result<Values, WriteError>) {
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
            let distinct = self.fields.entry(key.to_owned()).or_default();
            let earlier = if self.repeats == Repeats::Group { None } else { distinct.pop() };
            self.bytes -= earlier.as_ref().map_or(0, |earlier| key.len() + earlier.len());
            let value = match earlier {
                Some(earlier) if stale => overlay(&value, &earlier, 0),
                Some(earlier) => overlay(&earlier, &value, 0),
                None => value.into_owned(),
            };
            let bytes = key.len() + value.len();
            self.bytes += if distinct.insert(value) { bytes } else { 0 };
        }
        if self.bytes > MAX_COMBINED_BYTES {
            let message = "the records with this id add up to over 1 MiB, a document's limit";
            return Err(WriteError::new(FailureCode::DocumentTooLarge, message));
        }
        Ok(())
    }

    pub(crate) fn finish(self, id: &DocumentId, mapping: &Mapping) -> Result<String, WriteError> {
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
                _ => flatten_to_list(key, &present, mapping).into(),
            };
            values.push((key, value));
        }
        values.extend(self.version.map(|version| (VERSION_KEY, version.to_string().into())));
        Ok(write_document(id, &values))
    }
}

fn take_version(values: &mut Values) -> Result<Option<i64>, WriteError> {
    let position = values.iter().position(|(key, _)| *key == VERSION_KEY);
    let version =
        position.map(|position| values.remove(position).1).filter(|version| version != "null");
    version.map(|version| version.parse()).transpose().map_err(|_| {
        WriteError::new(FailureCode::InvalidVersion, "expected a 64-bit integer").at(VERSION_KEY)
    })
}

/// Makes a JSON list of the distinct values in order. A value that is a list gives its items.
fn flatten_to_list(key: &str, values: &[&str], mapping: &Mapping) -> String {
    let mut items = IndexSet::new();
    for value in values {
        match json::items(value).ok().filter(|_| mapping.holds_items(key, value)) {
            Some(inner) => items.extend(inner),
            None => drop(items.insert(*value)),
        }
    }
    format!("[{}]", Vec::from_iter(items).join(","))
}

/// Gives `later`, with the keys that it lacks taken from `earlier` where both are objects. Unlike a
/// merge patch this keeps nulls, which `--merge` needs in order to clear stored fields.
fn overlay(earlier: &str, later: &str, depth: usize) -> String {
    let (Ok(kept), Ok(added), ..limits::DOCUMENT_DEPTH) =
        (json::entries(earlier), json::entries(later), depth)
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
