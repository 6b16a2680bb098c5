//! The first pass over a file, which counts what each of its columns holds.

use std::{collections::HashSet, hash::BuildHasher};

use anyhow::{Result, bail};
use indexmap::IndexMap;
use penstock_domain::json;

use super::scripts::Scripts;
use crate::{
    ids::{
        identify::{Identified, identify, suggest_id_field},
        repeats::RepeatedIds,
        sorter::Sorter,
    },
    read::source::Source,
    values::{
        cells::CellStats,
        lists,
        markers::{self, Unguarded},
        occurrences::Occurrences,
        shapes::JsonShapes,
    },
};

/// How many keys of JSON records are profiled. More, as when ids are keys, are stored as they are.
const MAX_COLUMNS: usize = 2_000;
const MAX_FACET_VALUES: usize = 1_000;
const MAX_FACET_BYTES: usize = 100;
/// The most digits that JavaScript never rounds. A longer number is in a string on purpose.
const MAX_SAFE_DIGITS: usize = 15;

#[derive(Default)]
pub(crate) struct FileProfile {
    pub records: u64,
    pub columns: IndexMap<String, ColumnProfile>,
    pub repeated: RepeatedIds,
}

/// What is known of one column of a table, or of one key of JSON records.
#[derive(Default)]
pub(crate) struct ColumnProfile {
    /// A table's cells, or the strings among JSON values.
    pub cells: CellStats,
    /// The strings among JSON values.
    pub strings: Occurrences,
    /// The other JSON values.
    pub shapes: JsonShapes,
    /// Whether any value has a character that could start a fraction or an exponent.
    pub may_have_decimals: bool,
    pub scripts: Scripts,
    has_comma: bool,
    /// The first character other than a comma that may separate items, and the cells with any such.
    other_separator: Option<char>,
    pub with_other_separator: Occurrences,
    value_count: usize,
    /// The hashes of the distinct values, until there are too many for a facet.
    distinct: HashSet<u64>,
    too_varied_for_facet: bool,
}

impl ColumnProfile {
    /// Whether it holds short labels that many records share, such as brands.
    pub(crate) fn suits_facet(&self) -> bool {
        !self.too_varied_for_facet && self.distinct.len() * 2 <= self.value_count
    }

    /// What seems to separate the items of its cells, if no cell has a comma.
    pub(crate) fn other_separator(&self) -> Option<char> {
        self.other_separator.filter(|_| !self.has_comma)
    }

    fn add_cell(&mut self, line: u64, cell: &str) {
        match markers::unguard(cell) {
            Unguarded { text, is_text: true } => self.cells.add_text(line, text),
            Unguarded { text, .. } => self.cells.add(line, text),
        }
        self.has_comma = self.has_comma || cell.contains(',');
        if !self.has_comma
            && let Some(separator) = lists::other_separator(cell)
        {
            self.other_separator.get_or_insert(separator);
            self.with_other_separator.add(line, cell);
        }
        self.scripts.add(cell);
        self.count_value(cell);
    }

    fn add_json(&mut self, line: u64, value: &str) {
        if let Some(text) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            self.strings.add(line, value);
            match text.len() > MAX_SAFE_DIGITS && json::is_integer(text) {
                true => self.cells.add_text(line, text),
                false => self.cells.add(line, text.trim()),
            }
        } else {
            self.shapes.add(line, value);
        }
        // Many programs write all that is not ASCII as escapes.
        let parsed =
            value.contains("\\u").then(|| serde_json::from_str::<serde_json::Value>(value).ok());
        self.scripts.add(parsed.flatten().map(|it| it.to_string()).as_deref().unwrap_or(value));
        if !value.starts_with('[') {
            self.count_value(value);
        } else if !self.too_varied_for_facet {
            for item in json::items(value).unwrap_or_default() {
                self.count_value(item);
            }
        }
    }

    fn count_value(&mut self, value: &str) {
        if self.too_varied_for_facet {
            return;
        }
        self.value_count += 1;
        self.distinct.insert(self.distinct.hasher().hash_one(value));
        if value.len() > MAX_FACET_BYTES || self.distinct.len() > MAX_FACET_VALUES {
            (self.too_varied_for_facet, self.distinct) = (true, HashSet::new());
        }
    }
}

impl FileProfile {
    /// Reads the whole file. It fails if no record could be imported.
    pub(crate) fn of(source: &Source) -> Result<Self> {
        let (mut profile, mut ids) = (Self::default(), Sorter::default());
        let (mut usable, mut id_seen, mut readable, mut first_error) = (false, false, false, None);
        source.read(&mut |line, record| {
            profile.records += 1;
            if let Ok(entries) = &record {
                readable = true;
                id_seen = id_seen || entries.iter().any(|(key, _)| *key == source.id_field);
            }
            match identify(source, record) {
                Ok(Identified { id, entries }) => {
                    usable = true;
                    ids.add(id.as_str(), line, String::new())?;
                    for (key, value) in &entries {
                        profile.add(source, line, key, value);
                    }
                }
                Err(error) => drop(first_error.get_or_insert((line, error))),
            }
            Ok(())
        })?;

        match first_error {
            _ if usable => {}
            None => bail!("it holds no records"),
            Some(_) if readable && !id_seen => bail!(suggest_id_field(source)?),
            Some((line, error)) => bail!("no record is usable; line {line}: {error}"),
        }
        profile.repeated = RepeatedIds::among(&ids.finish()?)?;
        Ok(profile)
    }

    fn add(&mut self, source: &Source, line: u64, key: &str, value: &str) {
        let column = match self.columns.get_index_of(key) {
            Some(position) => &mut self.columns[position],
            None if source.is_table() || self.has_room_for(key) => {
                self.columns.entry(key.to_owned()).or_default()
            }
            None => return,
        };
        column.may_have_decimals = column.may_have_decimals || value.contains(['.', ',', 'e', 'E']);
        if source.is_table() {
            column.add_cell(line, value);
        } else if value != "null" {
            column.add_json(line, value);
        }
    }

    fn has_room_for(&self, key: &str) -> bool {
        self.columns.len() < MAX_COLUMNS && key.len() <= 1_000
    }
}
