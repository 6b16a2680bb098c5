//! The first pass: what the whole file holds, learned before anything is written.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use anyhow::{Result, bail};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use penstock_domain::json;
use serde::Serialize;

use super::{cells::Cells, ids, read::Source, repeats::Repeats, shapes::Shapes};
use crate::remote::output::reasons;

/// Keys past this many, as when ids are used for keys, are stored without being looked at.
const MAX_COLUMNS: usize = 2_000;
const MAX_FACET_VALUES: usize = 1_000;
const MAX_FACET_BYTES: usize = 100;
const REPEATS_SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct Survey {
    pub records: u64,
    pub columns: IndexMap<String, Column>,
    pub repeated: RepeatedIds,
}

#[derive(Default)]
pub(super) struct Column {
    /// Filled for a table.
    pub cells: Cells,
    /// Filled for JSON.
    pub shapes: Shapes,
    values: usize,
    distinct: HashSet<u64>,
    too_varied: bool,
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

impl Column {
    /// Whether it holds short labels that many records share, such as brands.
    pub(super) fn suits_facet(&self) -> bool {
        !self.too_varied && self.distinct.len() * 2 <= self.values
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
        let (mut survey, mut repeats, hasher) =
            (Self::default(), Repeats::new(), RandomState::new());
        let (mut usable, mut id_seen, mut readable, mut first_fault) = (false, false, false, None);
        source.read(progress, &mut |line, record| {
            survey.records += 1;
            let identified = record.and_then(|mut entries| {
                readable = true;
                id_seen = id_seen || entries.iter().any(|(key, _)| *key == source.id_field);
                Ok((ids::take(source, &mut entries)?, entries))
            });
            match identified {
                Ok((id, entries)) => {
                    usable = true;
                    repeats.add(id.as_str().as_bytes(), line)?;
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
        repeats.find(|id, first, line| survey.repeated.add(id, [first, line]))?;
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
        if source.delimiter().is_some() {
            column.cells.add(line, value);
            column.count_value(value, hasher);
        } else if value != "null" {
            column.shapes.add(line, value);
            if !value.starts_with('[') {
                column.count_value(value, hasher);
            } else if !column.too_varied {
                for item in json::items(value).unwrap_or_default() {
                    column.count_value(item, hasher);
                }
            }
        }
    }

    fn has_room_for(&self, key: &str) -> bool {
        self.columns.len() < MAX_COLUMNS && key.len() <= 1_000
    }
}

impl RepeatedIds {
    fn add(&mut self, id: &[u8], lines: [u64; 2]) {
        self.count += 1;
        let place = self.examples.partition_point(|example| example.lines[1] <= lines[1]);
        if place < REPEATS_SHOWN {
            let id = String::from_utf8_lossy(id).into_owned();
            self.examples.insert(place, RepeatedId { id, lines });
            self.examples.truncate(REPEATS_SHOWN);
        }
    }
}
