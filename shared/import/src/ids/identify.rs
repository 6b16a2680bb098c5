//! A record's id, and which fields could serve as one.

use std::borrow::Cow;

use anyhow::Result;
use indexmap::IndexMap;
use penstock_domain::{
    json::{self, Entry},
    plural::count,
};
use penstock_wire::{DocumentId, FailureCode, WriteError, clip};

use super::sorter::Sorter;
use crate::{
    read::{record::Record, source::Source},
    values::markers,
};

/// The key that keeps a record's own `id` when another field is the document's id.
pub(crate) const ORIGINAL_ID_KEY: &str = "original_id";

/// A record whose id has been read. No entry has the key `id`.
pub(crate) struct Identified<'a> {
    pub id: DocumentId,
    pub entries: Vec<Entry<'a>>,
}

pub(crate) fn identify<'a>(
    source: &Source,
    record: Record<'a>,
) -> Result<Identified<'a>, WriteError> {
    let mut entries = record?;
    let field = &source.id_field;
    let invalid = |reason: String| WriteError::new(FailureCode::InvalidId, reason).at(field);
    let value = entries.iter().find(|(key, _)| key == field).map(|(_, value)| *value);
    let value = value.ok_or_else(|| invalid("the record has no id".to_owned()))?;
    let id = read_id(source, value).map_err(invalid)?;
    if let Some(own) = entries.iter().position(|(key, _)| key == "id") {
        if field == "id" || read_id(source, entries[own].1).as_ref() == Ok(&id) {
            entries.remove(own);
        } else {
            entries[own].0 = Cow::Borrowed(ORIGINAL_ID_KEY);
        }
    }
    Ok(Identified { id, entries })
}

fn read_id(source: &Source, value: &str) -> Result<DocumentId, String> {
    let in_table = source.is_table();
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

/// Makes the error for a file in which no record has an id. It names the fields that could serve.
pub(crate) fn suggest_id_field(source: &Source) -> Result<String> {
    // Each field of the first record, with the number of records where it is missing or a repeat.
    let mut misses = IndexMap::<String, u64>::new();
    let (mut records, mut values, mut list_key) = (0, Sorter::default(), None);
    source.read(&mut |line, record| {
        let Ok(entries) = record else { return Ok(()) };
        if records == 0 {
            misses.extend(entries.iter().take(200).map(|(key, _)| (key.to_string(), 0)));
            let holds_records = |value: &str| {
                value.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{'))
            };
            let found = entries.iter().find(|(_, value)| holds_records(value));
            list_key = found.map(|(key, _)| key.to_string());
        }
        records += 1;
        for (position, (name, misses)) in misses.iter_mut().enumerate() {
            let value = entries.iter().find(|(key, _)| key == name);
            match value.and_then(|(_, value)| read_id(source, value).ok()) {
                Some(id) => values.add(&format!("{position} {id}"), line, name.clone())?,
                None => *misses += 1,
            }
        }
        Ok(())
    })?;
    values.finish()?.for_each_repeat(|_, repeat| misses[&repeat.payload] += 1)?;

    let unique = misses.iter().filter(|(_, misses)| **misses == 0).map(|(name, _)| name.as_str());
    let unique: Vec<_> = unique.collect();
    let advice = match (list_key, &unique[..], misses.iter().min_by_key(|(_, misses)| **misses)) {
        (Some(key), ..) if records == 1 => {
            format!("The file is one object. To import the list in it, pass --records {key:?}")
        }
        _ if misses.contains_key("handle") && misses.contains_key("variant_price") => {
            "For Shopify's products, pass --id-field Handle --repeats group".to_owned()
        }
        (_, [only], _) => format!("{only} is unique, so try --id-field {only:?}"),
        (_, [_, ..], _) => {
            format!("Name one of these unique fields with --id-field: {}", unique.join(", "))
        }
        (_, [], Some((name, misses))) => format!(
            "No field is unique, so add one. The nearest is {name}, which is missing or repeated \
             in {}",
            count(*misses, "record")
        ),
        (_, [], None) => "Add one".to_owned(),
    };
    Ok(format!("no record has the id field {:?}. {advice}", source.id_field))
}
