//! Finds the fields that an import would remove from stored documents. A record replaces its whole
//! document, so a file of prices alone would wipe everything else.
//!
//! An empty cell or a missing key is also the usual way to clear one value. So a loss counts only
//! if the file names the field nowhere, or if the document would lose most of its fields.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail};
use penstock_domain::{json, plural::count};
use penstock_wire::{DocumentId, clip};
use serde::Serialize;

use crate::read::{record::VERSION_KEY, source::Source};

/// How many field names are kept. It bounds the memory for files that use ids as keys.
const MAX_PATHS: usize = 10_000;
/// How far into nested objects fields are compared.
const MAX_COMPARED_DEPTH: usize = 4;

/// The fields that a file names anywhere, with those inside objects as `maker.name`.
pub(crate) struct NamedFields(HashSet<String>);

impl NamedFields {
    pub(crate) fn new(source: &Source) -> Self {
        Self(source.table().iter().flat_map(|table| table.names.clone()).collect())
    }

    pub(crate) fn add(&mut self, document: &str) {
        self.add_within("", document, 0);
    }

    fn add_within(&mut self, prefix: &str, object: &str, depth: usize) {
        for (key, value) in json::entries(object).unwrap_or_default() {
            let path = format!("{prefix}{key}");
            if value.starts_with('{') && depth < MAX_COMPARED_DEPTH {
                self.add_within(&format!("{path}."), value, depth + 1);
            }
            if self.0.len() < MAX_PATHS {
                self.0.insert(path);
            }
        }
    }
}

/// The fields that stored documents would lose.
#[derive(Default, Serialize)]
pub struct LostFields {
    /// How many stored documents would lose a field.
    pub documents: u64,
    /// How many documents would lose each field.
    pub fields: BTreeMap<String, u64>,
    /// The line and id of the first such document in the file.
    #[serde(skip)]
    example: Option<(u64, DocumentId)>,
}

impl LostFields {
    /// Compares a stored document with the one that would replace it.
    pub(crate) fn add(
        &mut self,
        id: &DocumentId,
        line: u64,
        before: &str,
        after: &str,
        named: &NamedFields,
    ) {
        let mut lost = Vec::new();
        let FieldCounts { stored, dropped } = find_lost("", before, after, 0, &mut lost);
        if dropped < 2 || dropped * 2 <= stored {
            lost.retain(|path| !named.0.contains(path));
        }
        if lost.is_empty() {
            return;
        }
        self.documents += 1;
        if self.example.as_ref().is_none_or(|(earliest, _)| line < *earliest) {
            self.example = Some((line, id.clone()));
        }
        for path in lost {
            if self.fields.len() < MAX_PATHS || self.fields.contains_key(&path) {
                *self.fields.entry(path).or_default() += 1;
            }
        }
    }

    /// Says what would be lost, as in `2 stored documents would lose…`, if anything would.
    pub fn describe(&self) -> Option<String> {
        let (line, id) = self.example.as_ref()?;
        let fields: Vec<_> = self.fields.keys().map(String::as_str).collect();
        Some(format!(
            "{} would lose fields that the file leaves out, such as {:?} on line {line}: {}",
            count(self.documents, "stored document"),
            clip(id.as_str(), 80),
            clip(&fields.join(", "), 300),
        ))
    }

    /// Fails, with the options that let the import go on, if any field would be lost.
    pub fn ensure_none(&self) -> Result<()> {
        let Some(loss) = self.describe() else { return Ok(()) };
        bail!(
            "the import is held and nothing was written, since {loss}. Pass --merge to change only \
             the fields that the file has, or --force to replace the documents whole"
        )
    }
}

/// How many of an object's own fields have a value, and how many of those are dropped.
struct FieldCounts {
    stored: usize,
    dropped: usize,
}

/// Adds the paths that have a value in `before` and are absent from `after`.
fn find_lost(
    prefix: &str,
    before: &str,
    after: &str,
    depth: usize,
    lost: &mut Vec<String>,
) -> FieldCounts {
    let kept: HashMap<_, _> = json::entries(after).unwrap_or_default().into_iter().collect();
    let mut counts = FieldCounts { stored: 0, dropped: 0 };
    for (key, value) in json::entries(before).unwrap_or_default() {
        let is_envelope = depth == 0 && (key == "id" || key == VERSION_KEY);
        if is_envelope || matches!(value, "null" | "\"\"" | "[]" | "{}") {
            continue;
        }
        counts.stored += 1;
        match kept.get(&key) {
            None => {
                counts.dropped += 1;
                lost.push(format!("{prefix}{key}"));
            }
            Some(next)
                if value.starts_with('{')
                    && next.starts_with('{')
                    && depth < MAX_COMPARED_DEPTH =>
            {
                find_lost(&format!("{prefix}{key}."), value, next, depth + 1, lost);
            }
            Some(_) => {}
        }
    }
    counts
}
