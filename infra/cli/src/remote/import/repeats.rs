//! Records that share an id: counting them, and finding what the last one would lose.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use clap::ValueEnum;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use penstock_client::{DocumentId, WriteError};
use penstock_domain::json::Entry;
use penstock_wire::clip;
use serde::Serialize;

use super::{
    ids,
    read::Source,
    sorter::{Item, Sorted, Sorter},
};
use crate::remote::output::count;

pub(super) const VERSION: &str = "_version";
const EXAMPLES: usize = 5;

/// What to make of several records with one id.
#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Repeats {
    /// The last one is the document
    Last,
    /// Each field has its last value
    Merge,
    /// A field whose values differ is a list of them, as for a product's variants
    Group,
}

#[derive(Default, Serialize)]
pub(super) struct RepeatedIds {
    /// Records whose id an earlier one has.
    pub count: u64,
    pub examples: Vec<RepeatedId>,
}

#[derive(Serialize)]
pub(super) struct RepeatedId {
    pub id: String,
    pub lines: [u64; 2],
}

impl RepeatedIds {
    /// `ids` has an item for each record.
    pub(super) fn among(ids: &Sorted) -> Result<Self> {
        let mut repeated = Self::default();
        for_each_repeat(ids, |first, later| {
            repeated.count += 1;
            let place = repeated.examples.partition_point(|known| known.lines[1] <= later.line);
            if place < EXAMPLES {
                let example = RepeatedId { id: later.key.clone(), lines: [first.line, later.line] };
                repeated.examples.insert(place, example);
                repeated.examples.truncate(EXAMPLES);
            }
        })?;
        Ok(repeated)
    }
}

/// Calls `repeat` with each item whose key an earlier one has, after the first with that key.
pub(super) fn for_each_repeat(items: &Sorted, mut repeat: impl FnMut(&Item, &Item)) -> Result<()> {
    let mut first: Option<Item> = None;
    for item in items.items()? {
        let item = item?;
        match &first {
            Some(first) if first.key == item.key => repeat(first, &item),
            _ => first = Some(item),
        }
    }
    Ok(())
}

/// A file's records in the order of their ids, so that those with one id come together.
pub(super) struct RecordsById(Sorted);

/// One step through [`RecordsById`].
pub(super) enum Step<'a> {
    Unusable {
        line: u64,
        error: WriteError,
    },
    Record {
        line: u64,
        entries: Vec<Entry<'a>>,
    },
    /// The records since the last `End` had this id, and the first was on this line.
    End {
        id: DocumentId,
        line: u64,
    },
}

/// The key of the records that have no id. No id is empty.
const UNUSABLE: &str = "";

impl RecordsById {
    pub(super) fn sort(source: &Source, progress: &ProgressBar) -> Result<Self> {
        let mut sorter = Sorter::default();
        source.read(progress, &mut |line, record| match ids::identify(source, record) {
            Ok((id, entries)) => sorter.add(id.as_str(), line, serde_json::to_string(&entries)?),
            Err(error) => sorter.add(UNUSABLE, line, serde_json::to_string(&error)?),
        })?;
        sorter.finish().map(Self)
    }

    pub(super) fn walk(&self, mut visit: impl FnMut(Step) -> Result<()>) -> Result<()> {
        let end = |(id, line)| Step::End { id: DocumentId::trusted(id), line };
        let mut open: Option<(String, u64)> = None;
        for item in self.0.items()? {
            let Item { key, line, payload } = item?;
            if key == UNUSABLE {
                visit(Step::Unusable { line, error: serde_json::from_str(&payload)? })?;
                continue;
            }
            if let Some(ended) = open.take_if(|(id, _)| *id != key) {
                visit(end(ended))?;
            }
            open.get_or_insert((key, line));
            let entries: Vec<(String, String)> = serde_json::from_str(&payload)?;
            let entries = entries.iter().map(|(key, value)| (key.into(), value.as_str()));
            visit(Step::Record { line, entries: entries.collect() })?;
        }
        open.map_or(Ok(()), |ended| visit(end(ended)))
    }

    /// The columns in which two records with one id have different values.
    pub(super) fn varying_columns(&self, source: &Source) -> Result<HashSet<String>> {
        let (mut varying, mut first_values) = (HashSet::new(), HashMap::new());
        self.walk(|step| {
            match step {
                Step::Record { entries, .. } => {
                    for (key, value) in entries {
                        if key == VERSION || key == source.id_field || source.is_null(value) {
                            continue;
                        }
                        let first = first_values.entry(key.to_string());
                        if first.or_insert_with(|| value.to_owned()) != value {
                            varying.insert(key.into_owned());
                        }
                    }
                }
                Step::End { .. } => first_values.clear(),
                Step::Unusable { .. } => {}
            }
            Ok(())
        })?;
        Ok(varying)
    }

    /// Refuses a file in which the record that wins lacks a field that another with its id has.
    ///
    /// When the records are sent as `patches`, no field is lost that way. But rows that also
    /// overwrite one another are most likely a product's variants, so those are still refused.
    pub(super) fn refuse_losses(&self, source: &Source, patches: bool) -> Result<()> {
        if patches && source.delimiter().is_none() {
            return Ok(());
        }
        let (mut rivals, mut affected) = (Rivals::default(), 0_u64);
        let mut example: Option<(u64, String)> = None;
        self.walk(|step| {
            match step {
                Step::Record { line, entries } => rivals.add(source, line, &entries),
                Step::End { id, line } => {
                    let rivals = std::mem::take(&mut rivals);
                    let lost = rivals.lost_fields();
                    if !lost.is_empty() && (!patches || rivals.overwrite) {
                        affected += 1;
                        if example.as_ref().is_none_or(|(earliest, _)| line < *earliest) {
                            let (id, lost) = (clip(id.as_str(), 80), clip(&lost.join(", "), 200));
                            let last = rivals.winner_line;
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
}

/// The records of one id, of which only one would be kept.
#[derive(Default)]
struct Rivals {
    /// Every field with a value in any of them, and its latest value.
    values: IndexMap<String, String>,
    /// Whether one changes a value that another gave.
    overwrite: bool,
    /// A field that the winner sets to null is among these, since that is deliberate.
    winner_fields: HashSet<String>,
    winner_line: u64,
    version: Option<i64>,
}

impl Rivals {
    fn add(&mut self, source: &Source, line: u64, entries: &[Entry]) {
        let version = entries.iter().find(|(key, _)| key == VERSION);
        let version = version.and_then(|(_, value)| value.trim_matches('"').parse().ok());
        if !is_stale(version, self.version) {
            self.winner_fields = entries.iter().map(|(key, _)| key.to_string()).collect();
            (self.winner_line, self.version) = (line, self.version.max(version));
        }
        for (key, value) in entries {
            if key != VERSION && !source.is_null(value) {
                let before = self.values.insert(key.to_string(), (*value).to_owned());
                self.overwrite |= before.is_some_and(|before| before != *value);
            }
        }
    }

    fn lost_fields(&self) -> Vec<&str> {
        let fields = self.values.keys().map(String::as_str);
        fields.filter(|field| !self.winner_fields.contains(*field)).collect()
    }
}

/// As the server decides it: a record with no version always applies.
pub(super) fn is_stale(version: Option<i64>, highest: Option<i64>) -> bool {
    version.zip(highest).is_some_and(|(version, highest)| version < highest)
}
