//! A record's id, and which fields could serve as one.

use std::borrow::Cow;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use penstock_client::{DocumentId, FailureCode, WriteError};
use penstock_domain::json::{self, Entry};
use penstock_wire::clip;

use super::{
    read::{Record, Source},
    repeats::for_each_repeat,
    sorter::Sorter,
    values::markers,
};
use crate::remote::output::count;

/// Where a record's own `id` goes when another field is the document's id.
pub(super) const DISPLACED: &str = "original_id";

/// A record's id, and its entries without an `id`.
pub(super) fn identify<'a>(
    source: &Source,
    record: Record<'a>,
) -> Result<(DocumentId, Vec<Entry<'a>>), WriteError> {
    let mut entries = record?;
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
    Ok((id, entries))
}

fn read(source: &Source, value: &str) -> Result<DocumentId, String> {
    let in_table = source.delimiter().is_some();
    if in_table && markers::is_rounded(value) {
        return Err(format!(
            "a spreadsheet has rounded the id to {value}; format it as text there"
        ));
    }
    let text = match in_table || json::is_integer(value) {
        true => markers::unguard(value).text.to_owned(),
        false => serde_json::from_str(value)
            .map_err(|_| format!("an id is a string or an integer, not {}", clip(value, 40)))?,
    };
    text.parse().map_err(|error| format!("{error}"))
}

/// Says that no record has an id, and which fields are different in every record.
pub(super) fn suggest(source: &Source, progress: &ProgressBar) -> Result<String> {
    // Each field of the first record, with the number of records where it is missing or a repeat.
    let mut flaws = IndexMap::<String, u64>::new();
    let (mut records, mut values, mut list) = (0, Sorter::default(), None);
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
        for (place, (name, flaws)) in flaws.iter_mut().enumerate() {
            let value = entries.iter().find(|(key, _)| key == name);
            match value.and_then(|(_, value)| read(source, value).ok()) {
                Some(id) => values.add(&format!("{place} {id}"), line, name.clone())?,
                None => *flaws += 1,
            }
        }
        Ok(())
    })?;
    for_each_repeat(&values.finish()?, |_, repeat| flaws[&repeat.payload] += 1)?;

    let unique = flaws.iter().filter(|(_, flaws)| **flaws == 0).map(|(name, _)| name.as_str());
    let unique: Vec<_> = unique.collect();
    let advice = match (list, &unique[..], flaws.iter().min_by_key(|(_, flaws)| **flaws)) {
        (Some(key), ..) if records == 1 => {
            format!("The file is one object. To import the list in it, pass --records {key:?}")
        }
        _ if flaws.contains_key("handle") && flaws.contains_key("variant_price") => {
            "For Shopify's products, pass --id-field Handle --repeats group".to_owned()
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
