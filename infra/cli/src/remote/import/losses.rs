//! The hold on lost fields. A record replaces its whole document, so a file of prices alone would
//! wipe everything else.
//!
//! An empty cell or a missing key is also the usual way to clear one value. So a loss counts only
//! if the file names the field nowhere, or if the document would lose most of its fields.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail};
use penstock_client::DocumentId;
use penstock_domain::json;
use penstock_wire::clip;
use serde::Serialize;

use super::{read::Source, repeats::VERSION};
use crate::remote::output::count;

/// Bounds the memory for files that use ids as keys.
const MAX_PATHS: usize = 10_000;
/// How far into nested objects fields are compared.
const MAX_DEPTH: usize = 4;

/// The fields that a file names anywhere, with those inside objects as `maker.name`.
pub(super) struct NamedFields(HashSet<String>);

impl NamedFields {
    pub(super) fn new(source: &Source) -> Self {
        Self(source.column_names().iter().cloned().collect())
    }

    pub(super) fn add(&mut self, document: &str) {
        self.add_within("", document, 0);
    }

    fn add_within(&mut self, prefix: &str, object: &str, depth: usize) {
        for (key, value) in json::entries(object).unwrap_or_default() {
            let path = format!("{prefix}{key}");
            if value.starts_with('{') && depth < MAX_DEPTH {
                self.add_within(&format!("{path}."), value, depth + 1);
            }
            if self.0.len() < MAX_PATHS {
                self.0.insert(path);
            }
        }
    }
}

#[derive(Default, Serialize)]
pub(super) struct LostFields {
    /// How many stored documents would lose a field.
    pub documents: u64,
    /// How many would lose each one.
    pub fields: BTreeMap<String, u64>,
    /// The one that comes first in the file.
    #[serde(skip)]
    example: Option<(u64, DocumentId)>,
}

impl LostFields {
    /// Compares a stored document with the one that would replace it.
    pub(super) fn add(
        &mut self,
        id: &DocumentId,
        line: u64,
        before: &str,
        after: &str,
        named: &NamedFields,
    ) {
        let mut lost = Vec::new();
        let Share { held, dropped } = find_lost("", before, after, 0, &mut lost);
        if dropped < 2 || dropped * 2 <= held {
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

    /// Such as `2 stored documents would lose brand, name`, if any would.
    pub(super) fn describe(&self) -> Option<String> {
        let (line, id) = self.example.as_ref()?;
        let fields: Vec<_> = self.fields.keys().map(String::as_str).collect();
        Some(format!(
            "{} would lose fields that the file leaves out, such as {:?} on line {line}: {}",
            count(self.documents, "stored document"),
            clip(id.as_str(), 80),
            clip(&fields.join(", "), 300),
        ))
    }

    pub(super) fn hold(&self) -> Result<()> {
        let Some(loss) = self.describe() else { return Ok(()) };
        bail!(
            "the import is held and nothing was written, since {loss}. Pass --merge to change only \
             the fields that the file has, or --force to replace the documents whole"
        )
    }
}

/// How many of an object's own fields have a value, and how many of those are dropped.
struct Share {
    held: usize,
    dropped: usize,
}

/// Adds the paths that have a value in `before` and are absent from `after`.
fn find_lost(
    prefix: &str,
    before: &str,
    after: &str,
    depth: usize,
    lost: &mut Vec<String>,
) -> Share {
    let kept: HashMap<_, _> = json::entries(after).unwrap_or_default().into_iter().collect();
    let mut share = Share { held: 0, dropped: 0 };
    for (key, value) in json::entries(before).unwrap_or_default() {
        let is_envelope = depth == 0 && (key == "id" || key == VERSION);
        if is_envelope || matches!(value, "null" | "\"\"" | "[]" | "{}") {
            continue;
        }
        share.held += 1;
        match kept.get(&key) {
            None => {
                share.dropped += 1;
                lost.push(format!("{prefix}{key}"));
            }
            Some(next) if value.starts_with('{') && next.starts_with('{') && depth < MAX_DEPTH => {
                find_lost(&format!("{prefix}{key}."), value, next, depth + 1, lost);
            }
            Some(_) => {}
        }
    }
    share
}
