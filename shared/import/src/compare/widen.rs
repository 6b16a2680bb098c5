//! Finds the whole-number fields that will become floats, because a file has decimals for them.
//!
//! The index widens such a field by itself, unless its type was declared. But Typesense indexes floats
//! in 32 bits, so where that would confuse large numbers, an import holds the decimals back.

use std::collections::BTreeMap;

use anyhow::Result;
use penstock_domain::{json, schema::Schema};
use penstock_wire::{Field, Index, Kind};
use serde_json::value::RawValue;

use crate::{
    documents::Documents,
    values::{numbers::MAX_EXACT_IN_FLOAT, occurrences::Occurrences},
};

/// The fields of an index that a file's decimals would change from `int64` to `float`.
#[derive(Default)]
pub struct Widening {
    /// The fields that will widen.
    pub names: Vec<String>,
    /// Why other fields that the file has decimals for are not widened.
    pub notes: Vec<String>,
}

/// What has been seen of the numbers in one field.
#[derive(Default)]
struct Numbers {
    decimals: Occurrences,
    /// A whole number that a float would not keep exact.
    large: Option<String>,
}

impl Widening {
    /// Looks for decimals in the file. If it finds any, it also reads the stored documents, since
    /// one large number among them rules a float out.
    pub async fn find(
        documents: &mut Documents,
        index: &Index,
        mut next_stored_page: impl AsyncFnMut() -> Result<Option<Vec<Box<RawValue>>>>,
    ) -> Result<Self> {
        let names = documents.mapping.may_have_decimals.clone();
        let mut candidates =
            BTreeMap::from_iter(names.iter().map(|name| (&**name, Numbers::default())));
        if !candidates.is_empty() {
            documents.each(|document| {
                if let Ok(document) = document {
                    observe(&mut candidates, document.line, &document.json);
                }
                Ok(())
            })?;
        }
        let mut widening = Self::default();
        candidates.retain(|name, numbers| {
            let inferred = documents.mapping.schema.field(name).is_some_and(|field| field.inferred);
            if numbers.decimals.count > 0 && !inferred {
                widening.decline(index, name, numbers, "it was declared so");
            }
            numbers.decimals.count > 0 && inferred
        });

        while candidates.values().any(|numbers| numbers.large.is_none())
            && let Some(page) = next_stored_page().await?
        {
            page.iter().for_each(|stored| observe(&mut candidates, 0, stored.get()));
        }
        for (name, numbers) in &candidates {
            match &numbers.large {
                Some(large) => {
                    let reason =
                        format!("searches on a float could not tell {large} from the next");
                    widening.decline(index, name, numbers, &reason);
                }
                None => widening.names.push((*name).to_owned()),
            }
        }
        let schema = Schema::of(index);
        let would_widen = |name: &&String| schema.field(name).is_some_and(|it| it.inferred);
        let held_back =
            names.iter().filter(would_widen).filter(|name| !widening.names.contains(name));
        documents.mapping.whole_numbers_only = held_back.cloned().collect();
        Ok(widening)
    }

    fn decline(&mut self, index: &Index, name: &str, numbers: &Numbers, reason: &str) {
        self.notes.push(format!(
            "{name} takes only whole numbers, since {reason}, but {}; {}",
            numbers.decimals,
            advice(index, name)
        ));
    }

    /// Gives an index's fields as they are once widened.
    pub fn widened(&self, mut fields: Vec<Field>) -> Vec<Field> {
        for field in &mut fields {
            if field.field_type.kind == Kind::Int64 && self.names.contains(&field.name) {
                field.field_type.kind = Kind::Float;
            }
        }
        fields
    }
}

fn observe(candidates: &mut BTreeMap<&str, Numbers>, line: u64, document: &str) {
    for (key, value) in json::entries(document).unwrap_or_default() {
        let Some(numbers) = candidates.get_mut(key.as_ref()) else { continue };
        for item in json::items(value).unwrap_or_else(|_| vec![value]) {
            let Ok(number) = item.parse::<f64>() else { continue };
            if !json::is_integer(item) {
                numbers.decimals.add(line, item);
            }
            if number.fract() == 0.0 && number.abs() > f64::from(MAX_EXACT_IN_FLOAT) {
                numbers.large.get_or_insert_with(|| item.to_owned());
            }
        }
    }
}

fn advice(index: &Index, name: &str) -> String {
    let is_list = index.fields.iter().any(|field| field.name == name && field.field_type.list);
    let (slug, list) = (&index.slug, if is_list { "[]" } else { "" });
    format!("`penstock reindex -i {slug} --field '{name}:float{list}'` lets decimals in")
}
