//! A file's records sorted by id, so that those with one id come together.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use penstock_domain::json::Entry;
use penstock_wire::{DocumentId, WriteError};

use super::{
    identify::{Identified, identify},
    sorter::{Item, Sorted, Sorter},
};
use crate::read::{record::VERSION_KEY, source::Source};

pub(crate) struct RecordsById(Sorted);

/// One event in a walk through the sorted records.
pub(crate) enum Step<'a> {
    Unusable {
        line: u64,
        error: WriteError,
    },
    Record {
        line: u64,
        entries: Vec<Entry<'a>>,
    },
    /// The end of the records with one id. `line` is that of the first.
    End {
        id: DocumentId,
        line: u64,
    },
}

/// The sort key of unusable records, which no id can equal.
const UNUSABLE_KEY: &str = "";

impl RecordsById {
    pub(crate) fn sort(source: &Source) -> Result<Self> {
        let mut sorter = Sorter::default();
        source.read(&mut |line, record| match identify(source, record) {
            Ok(Identified { id, entries }) => {
                sorter.add(id.as_str(), line, serde_json::to_string(&entries)?)
            }
            Err(error) => sorter.add(UNUSABLE_KEY, line, serde_json::to_string(&error)?),
        })?;
        sorter.finish().map(Self)
    }

    pub(crate) fn walk(&self, mut visit: impl FnMut(Step) -> Result<()>) -> Result<()> {
        let end = |(id, line)| Step::End { id: DocumentId::trusted(id), line };
        let mut open: Option<(String, u64)> = None;
        for item in self.0.items()? {
            let Item { key, line, payload } = item?;
            if key == UNUSABLE_KEY {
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
    pub(crate) fn varying_columns(&self, source: &Source) -> Result<HashSet<String>> {
        let (mut varying, mut first_values) = (HashSet::new(), HashMap::new());
        self.walk(|step| {
            match step {
                Step::Record { entries, .. } => {
                    for (key, value) in entries {
                        if key == VERSION_KEY || key == source.id_field || source.is_null(value) {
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
}
