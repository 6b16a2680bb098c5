//! The options of a search that hold for every document type, and the report of what is wrong.

use std::collections::{BTreeMap, HashMap};

use penstock_store::{DocumentType, Engine};
use penstock_wire::{IndexId, clip};
use serde::Serialize;
use serde_json::Value;

use crate::{
    problem::{Problem, Result},
    swiftype::{
        fields,
        options::{Options, Page, list},
        place::find_type,
    },
};

const COMMON: [&str; 4] = ["q", "page", "per_page", "document_types"];
const BY_TYPE: [&str; 6] =
    ["search_fields", "fetch_fields", "filters", "facets", "sort_field", "sort_direction"];
/// Keeps an answer from growing with the number of mistakes.
const ERRORS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Search,
    Suggest,
}

/// Messages, by the option that they concern.
#[derive(Default, Serialize)]
pub(super) struct Errors(BTreeMap<String, Vec<String>>);

impl Errors {
    pub fn add(&mut self, option: &str, message: impl AsRef<str>) {
        if self.0.len() < ERRORS {
            let messages = self.0.entry(clip(option, 100)).or_default();
            messages.extend((messages.len() < ERRORS).then(|| clip(message.as_ref(), 300)));
        }
    }
}

pub(super) struct Asked<'a> {
    pub mode: Mode,
    pub query: String,
    pub page: Page,
    /// Some `filters` or `search_fields` are for no known type, so might have been meant for any.
    pub stray_condition: bool,
    types: &'a [Value],
    by_type: HashMap<(&'static str, IndexId), &'a Value>,
}

impl<'a> Asked<'a> {
    pub fn read(
        mode: Mode,
        options: &'a Options,
        engine: &Engine,
        errors: &mut Errors,
    ) -> Result<Self> {
        let query = match options.0.get("q") {
            None | Some(Value::Null) => String::new(),
            Some(query) => fields::text(query).ok_or(Problem::invalid("q must be text"))?,
        };
        let usual = if mode == Mode::Search { 20 } else { 10 };
        let number = options.page_number().map_err(|e| errors.add("page", e)).unwrap_or(1);
        let size = options.page_size(usual).map_err(|e| errors.add("per_page", e)).unwrap_or(usual);

        let (mut by_type, mut stray_condition) = (HashMap::new(), false);
        for (name, value) in options.0.iter().filter(|(_, value)| !is_blank(value)) {
            let Some(option) = BY_TYPE.into_iter().find(|option| option == name) else {
                if !COMMON.contains(&name.as_str()) {
                    errors.add(name, "Penstock does not support this option");
                }
                continue;
            };
            let mut stray = |message: String| {
                errors.add(option, message);
                stray_condition |= matches!(option, "filters" | "search_fields");
            };
            if !value.is_object() {
                stray("expected an object with a key for each document type".to_owned());
            }
            for (name, value) in value.as_object().into_iter().flatten() {
                let earlier = find_type(engine, name)
                    .map(|kind| by_type.insert((option, kind.index.id), value));
                match earlier {
                    None => stray(format!("no such document type: {name}")),
                    Some(Some(_)) => stray(format!("the document type is named twice: {name}")),
                    Some(None) => {}
                }
            }
        }
        let types = options.0.get("document_types").map(list).unwrap_or_default();
        Ok(Self { mode, query, page: Page { number, size }, stray_condition, types, by_type })
    }

    pub fn option(&self, name: &'static str, kind: &DocumentType) -> Option<&'a Value> {
        self.by_type.get(&(name, kind.index.id)).copied().filter(|value| !is_blank(value))
    }

    /// Those of the open types that `document_types` names, or all if it names none.
    pub fn choose<'t>(
        &self,
        mut open: Vec<&'t DocumentType>,
        engine: &Engine,
        errors: &mut Errors,
    ) -> Vec<&'t DocumentType> {
        let mut chosen = Vec::new();
        for name in self.types {
            let id = name.as_str().and_then(|name| Some(find_type(engine, name)?.index.id));
            match id.filter(|id| open.iter().any(|kind| kind.index.id == *id)) {
                Some(id) => chosen.push(id),
                None => errors.add("document_types", format!("{name} cannot be searched here")),
            }
        }
        open.retain(|kind| self.types.is_empty() || chosen.contains(&kind.index.id));
        open
    }
}

/// Front ends send options that ask for nothing.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}
