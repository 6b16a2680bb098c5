//! A record's id, and which fields could serve as one.

use std::borrow::Cow;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use penstock_client::{DocumentId, FailureCode, WriteError};
use penstock_domain::{
    code::clip,
    json::{self, Entry},
};

use super::{read::Source, repeats::Repeats};
use crate::remote::output::count;

/// Where a record's own `id` goes when another field is the document's id.
pub(super) const DISPLACED: &str = "original_id";

/// Leaves `entries` without an `id`.
pub(super) fn take(source: &Source, entries: &mut Vec<Entry>) -> Result<DocumentId, WriteError> {
    let field = &source.id_field;
    let invalid = |reason: String| WriteError::new(FailureCode::InvalidId, reason).at(field);
    let value = entries.iter().find(|(key, _)| key == field).map(|(_, value)| *value);
    let value = value.ok_or_else(|| invalid("the record has no id".to_owned()))?;
    let id = read(source, value).map_err(invalid)?;
    if let Some(own) = entries.iter().position(|(key, _)| key == "id") {
        if field == "id" || read(source, entries[own].1).as_ref() == Ok(&id) {
            entries.remove(own);
        } else {
            entries[own].0 = Cow::Borrowed(DISPLACED);
        }
    }
    Ok(id)
}

fn read(source: &Source, value: &str) -> Result<DocumentId, String> {
    let in_table = source.delimiter().is_some();
    if in_table && is_rounded(value) {
        return Err(format!(
            "a spreadsheet has rounded the id to {value}; format it as text there"
        ));
    }
    let text = match in_table || json::is_integer(value) {
        true => value.to_owned(),
        false => serde_json::from_str(value)
            .map_err(|_| format!("an id is a string or an integer, not {}", clip(value, 40)))?,
    };
    text.parse().map_err(|error| format!("{error}"))
}

/// As in `4.00638E+12`, which many different barcodes become.
fn is_rounded(cell: &str) -> bool {
    cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok()
}

/// Says that no record has an id, and which fields are different in every record.
pub(super) fn suggest(source: &Source, progress: &ProgressBar) -> Result<String> {
    // Each field of the first record, with the number of records where it is missing or a repeat.
    let mut flaws = IndexMap::<String, u64>::new();
    let (mut records, mut repeats, mut list) = (0, Repeats::new(), None);
    source.read(progress, &mut |line, record| {
        let Ok(entries) = record else { return Ok(()) };
        if records == 0 {
            flaws.extend(entries.iter().take(200).map(|(key, _)| (key.to_string(), 0)));
            let holds_records = |value: &str| {
                value.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{'))
            };
            let found = entries.iter().find(|(_, value)| holds_records(value));
            list = found.map(|(key, _)| key.to_string());
        }
        records += 1;
        for (place, (name, flaws)) in (0_u8..).zip(&mut flaws) {
            let value = entries.iter().find(|(key, _)| key == name);
            match value.and_then(|(_, value)| read(source, value).ok()) {
                Some(id) => repeats.add(&[&[place], id.as_str().as_bytes()].concat(), line)?,
                None => *flaws += 1,
            }
        }
        Ok(())
    })?;
    repeats.find(|value, _, _| flaws[usize::from(value[0])] += 1)?;

    let unique = flaws.iter().filter(|(_, flaws)| **flaws == 0).map(|(name, _)| name.as_str());
    let unique: Vec<_> = unique.collect();
    let advice = match (list, &unique[..], flaws.iter().min_by_key(|(_, flaws)| **flaws)) {
        (Some(key), ..) if records == 1 => {
            format!("The file is one object. To import the list in it, pass --records {key:?}")
        }
        (_, [only], _) => format!("{only} is unique, so try --id-field {only:?}"),
        (_, [_, ..], _) => {
            format!("Name one of these unique fields with --id-field: {}", unique.join(", "))
        }
        (_, [], Some((name, flaws))) => format!(
            "No field is unique, so add one. The nearest is {name}, which is missing or repeated \
             in {}",
            count(*flaws, "record")
        ),
        (_, [], None) => "Add one".to_owned(),
    };
    Ok(format!("no record has the id field {:?}. {advice}", source.id_field))
}
