//! Records that share an id: counting them, and finding what would be lost if only the last were kept.

use std::collections::HashSet;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use penstock_domain::{json::Entry, plural::count};
use penstock_wire::clip;
use serde::Serialize;

use super::{
    records_by_id::{RecordsById, Step},
    sorter::Sorted,
};
use crate::{
    options::WriteMode,
    read::{record::VERSION_KEY, source::Source},
};

const MAX_EXAMPLES: usize = 5;

/// How many records repeat an id, with the first few as examples.
#[derive(Clone, Default, Serialize)]
pub struct RepeatedIds {
    /// How many records have the id of an earlier one.
    pub count: u64,
    pub examples: Vec<RepeatedId>,
}

/// An id, the line that first has it, and a later line that repeats it.
#[derive(Clone, Serialize)]
pub struct RepeatedId {
    pub id: String,
    pub lines: [u64; 2],
}

impl RepeatedIds {
    /// Counts the repeats in `ids`, which has an item for each record.
    pub(crate) fn among(ids: &Sorted) -> Result<Self> {
        let mut repeated = Self::default();
        ids.for_each_repeat(|first, later| {
            repeated.count += 1;
            let position = repeated.examples.partition_point(|known| known.lines[1] <= later.line);
            if position < MAX_EXAMPLES {
                let example = RepeatedId { id: later.key.clone(), lines: [first.line, later.line] };
                repeated.examples.insert(position, example);
                repeated.examples.truncate(MAX_EXAMPLES);
            }
        })?;
        Ok(repeated)
    }
}

/// Refuses a file in which the record that wins lacks a field that another with its id has.
///
/// When the records are sent as patches, no field is lost that way. But rows that also
/// overwrite one another are most likely a product's variants, so those are still refused.
pub(crate) fn refuse_losses(records: &RecordsById, source: &Source, mode: WriteMode) -> Result<()> {
    let patches = mode == WriteMode::Merge;
    if patches && !source.is_table() {
        return Ok(());
    }
    let (mut same_id, mut affected) = (SameIdRecords::default(), 0_u64);
    let mut example: Option<(u64, String)> = None;
    records.walk(|step| {
        match step {
            Step::Record { line, entries } => same_id.add(source, line, &entries),
            Step::End { id, line } => {
                let same_id = std::mem::take(&mut same_id);
                let lost = same_id.lost_fields();
                if !lost.is_empty() && (!patches || same_id.overwrites) {
                    affected += 1;
                    if example.as_ref().is_none_or(|(earliest, _)| line < *earliest) {
                        let (id, lost) = (clip(id.as_str(), 80), clip(&lost.join(", "), 200));
                        let last = same_id.winner_line;
                        let text = format!("{id:?} starts on line {line}, and line {last}");
                        example = Some((line, format!("{text} lacks its {lost}")));
                    }
                }
            }
            Step::Unusable { .. } => {}
        }
        Ok(())
    })?;
    let Some((_, example)) = example else { return Ok(()) };
    bail!(
        "{} would lose values to a later record with the same id: {example}. Pass --repeats \
         group to make lists of the values that differ, as for a shop's variants, --repeats \
         merge to keep each field's last value, or --repeats last to keep the last record alone",
        count(affected, "document")
    )
}

/// The records of one id, of which only one would be kept.
#[derive(Default)]
struct SameIdRecords {
    /// Every field with a value in any of them, and its latest value.
    values: IndexMap<String, String>,
    /// Whether any record changes a value that an earlier one gave.
    overwrites: bool,
    /// The fields of the record that is kept. Those set to null count, since that is deliberate.
    winner_fields: HashSet<String>,
    winner_line: u64,
    version: Option<i64>,
}

impl SameIdRecords {
    fn add(&mut self, source: &Source, line: u64, entries: &[Entry]) {
        let version = entries.iter().find(|(key, _)| key == VERSION_KEY);
        let version = version.and_then(|(_, value)| value.trim_matches('"').parse().ok());
        if !is_stale(version, self.version) {
            self.winner_fields = entries.iter().map(|(key, _)| key.to_string()).collect();
            (self.winner_line, self.version) = (line, self.version.max(version));
        }
        for (key, value) in entries {
            if key != VERSION_KEY && !source.is_null(value) {
                let before = self.values.insert(key.to_string(), (*value).to_owned());
                self.overwrites |= before.is_some_and(|before| before != *value);
            }
        }
    }

    fn lost_fields(&self) -> Vec<&str> {
        let fields = self.values.keys().map(String::as_str);
        fields.filter(|field| !self.winner_fields.contains(*field)).collect()
    }
}

/// Whether the server would ignore a write. One with no version always applies.
pub(crate) fn is_stale(version: Option<i64>, highest: Option<i64>) -> bool {
    version.zip(highest).is_some_and(|(version, highest)| version < highest)
}
