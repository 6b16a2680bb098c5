//! The first pass: what the whole file holds, learned before anything is written.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use anyhow::{Result, bail};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use penstock_domain::json;

use super::{
    ids,
    read::Source,
    repeats::RepeatedIds,
    sorter::Sorter,
    values::{
        cells::Cells,
        lists::{self, Separator},
        markers::{self, Unguarded},
        shapes::Shapes,
        sighting::Sighting,
    },
};
use crate::remote::output::reasons;

/// Keys past this many, as when ids are used for keys, are stored without being looked at.
const MAX_COLUMNS: usize = 2_000;
const MAX_FACET_VALUES: usize = 1_000;
const MAX_FACET_BYTES: usize = 100;
/// JSON holds longer whole numbers in strings on purpose, because JavaScript would round them.
const SAFE_DIGITS: usize = 15;

#[derive(Default)]
pub(super) struct Survey {
    pub records: u64,
    pub columns: IndexMap<String, Column>,
    pub repeated: RepeatedIds,
}

/// What is known of one column of a table, or of one key of JSON records.
#[derive(Default)]
pub(super) struct Column {
    /// A table's cells, or the strings among JSON values.
    pub cells: Cells,
    /// The strings among JSON values.
    pub strings: Sighting,
    /// The other JSON values.
    pub shapes: Shapes,
    /// Whether any value has a character that could start a fraction or an exponent.
    pub may_have_decimals: bool,
    has_comma: bool,
    other_separator: Option<(Separator, Sighting)>,
    values: usize,
    distinct: HashSet<u64>,
    too_varied: bool,
}

impl Column {
    /// Whether it holds short labels that many records share, such as brands.
    pub(super) fn suits_facet(&self) -> bool {
        !self.too_varied && self.distinct.len() * 2 <= self.values
    }

    /// What seems to separate the items of its cells, if no cell has a comma.
    pub(super) fn other_separator(&self) -> Option<&(Separator, Sighting)> {
        self.other_separator.as_ref().filter(|_| !self.has_comma)
    }

    fn add_cell(&mut self, line: u64, cell: &str, hasher: &RandomState) {
        match markers::unguard(cell) {
            Unguarded { text, is_text: true } => self.cells.add_text(line, text),
            Unguarded { text, .. } => self.cells.add(line, text),
        }
        self.has_comma = self.has_comma || cell.contains(',');
        if !self.has_comma
            && let Some(separator) = lists::other_separator(cell)
        {
            self.other_separator.get_or_insert((separator, Sighting::default())).1.add(line, cell);
        }
        self.count_value(cell, hasher);
    }

    fn add_json(&mut self, line: u64, value: &str, hasher: &RandomState) {
        if let Some(text) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            self.strings.add(line, value);
            match text.len() > SAFE_DIGITS && json::is_integer(text) {
                true => self.cells.add_text(line, text),
                false => self.cells.add(line, text.trim()),
            }
        } else {
            self.shapes.add(line, value);
        }
        if !value.starts_with('[') {
            self.count_value(value, hasher);
        } else if !self.too_varied {
            for item in json::items(value).unwrap_or_default() {
                self.count_value(item, hasher);
            }
        }
    }

    fn count_value(&mut self, value: &str, hasher: &RandomState) {
        if self.too_varied {
            return;
        }
        self.values += 1;
        self.distinct.insert(hasher.hash_one(value));
        if value.len() > MAX_FACET_BYTES || self.distinct.len() > MAX_FACET_VALUES {
            (self.too_varied, self.distinct) = (true, HashSet::new());
        }
    }
}

impl Survey {
    /// Refuses a file in which nothing could be imported.
    pub(super) fn of(source: &Source, progress: &ProgressBar) -> Result<Self> {
        let (mut survey, mut ids, hasher) =
            (Self::default(), Sorter::default(), RandomState::new());
        let (mut usable, mut id_seen, mut readable, mut first_fault) = (false, false, false, None);
        source.read(progress, &mut |line, record| {
            survey.records += 1;
            if let Ok(entries) = &record {
                readable = true;
                id_seen = id_seen || entries.iter().any(|(key, _)| *key == source.id_field);
            }
            match ids::identify(source, record) {
                Ok((id, entries)) => {
                    usable = true;
                    ids.add(id.as_str(), line, String::new())?;
                    for (key, value) in &entries {
                        survey.add(source, line, key, value, &hasher);
                    }
                }
                Err(fault) => drop(first_fault.get_or_insert((line, fault))),
            }
            Ok(())
        })?;

        match first_fault {
            _ if usable => {}
            None => bail!("it holds no records"),
            Some(_) if readable && !id_seen => bail!(ids::suggest(source, progress)?),
            Some((line, fault)) => bail!("no record is usable; line {line}: {}", reasons(&[fault])),
        }
        survey.repeated = RepeatedIds::among(&ids.finish()?)?;
        Ok(survey)
    }

    fn add(&mut self, source: &Source, line: u64, key: &str, value: &str, hasher: &RandomState) {
        let column = match self.columns.get_index_of(key) {
            Some(place) => &mut self.columns[place],
            None if source.delimiter().is_some() || self.has_room_for(key) => {
                self.columns.entry(key.to_owned()).or_default()
            }
            None => return,
        };
        column.may_have_decimals = column.may_have_decimals || value.contains(['.', ',', 'e', 'E']);
        if source.delimiter().is_some() {
            column.add_cell(line, value, hasher);
        } else if value != "null" {
            column.add_json(line, value, hasher);
        }
    }

    fn has_room_for(&self, key: &str) -> bool {
        self.columns.len() < MAX_COLUMNS && key.len() <= 1_000
    }
}
