//! Reads a search's options, and collects the mistakes in them.

use std::collections::{BTreeMap, HashMap};

use penstock_store::catalog::{DocumentType, Engine};
use penstock_wire::{IndexId, clip};
use serde::Serialize;

use crate::{
    prelude::*,
    swiftype::{
        conventions::as_list,
        fields,
        options::{Options, Page},
        path::find_type,
    },
};

/// The options that hold for all document types.
const COMMON_OPTIONS: [&str; 4] = ["q", "page", "per_page", "document_types"];
/// Keeps an answer from growing with the number of mistakes.
const MAX_ERRORS: usize = 20;

/// An option that has a value for each document type. They are translated in this order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::AsRefStr, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum TypeOption {
    SearchFields,
    FetchFields,
    Filters,
    Facets,
    SortField,
    SortDirection,
}

impl TypeOption {
    /// Whether the option narrows a search. If such an option is invalid the search finds nothing,
    /// since to search without it would show what it was meant to hide.
    pub fn restricts_results(self) -> bool {
        matches!(self, Self::SearchFields | Self::Filters)
    }
}

/// Which route was called. `Suggest` matches prefixes, in `string` fields by default.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Search,
    Suggest,
}

/// The `errors` of an answer: messages, by the option that they concern.
#[derive(Default, Serialize)]
pub(super) struct OptionErrors(BTreeMap<String, Vec<String>>);

impl OptionErrors {
    pub fn add(&mut self, option: &str, message: impl AsRef<str>) {
        if self.0.len() < MAX_ERRORS {
            let messages = self.0.entry(clip(option, 100)).or_default();
            messages.extend((messages.len() < MAX_ERRORS).then(|| clip(message.as_ref(), 300)));
        }
    }
}

/// The options of a search or a suggest request.
pub(super) struct SearchOptions<'a> {
    pub mode: Mode,
    pub query: String,
    pub page: Page,
    /// Whether some `filters` or `search_fields` name no known type, and so may be meant for any.
    pub bad_restriction: bool,
    types: &'a [Value],
    by_type: HashMap<(TypeOption, IndexId), &'a Value>,
}

impl<'a> SearchOptions<'a> {
    pub fn parse(
        mode: Mode,
        options: &'a Options,
        engine: &Engine,
        errors: &mut OptionErrors,
    ) -> Result<Self> {
        let query = match options.0.get("q") {
            None | Some(Value::Null) => String::new(),
            Some(query) => fields::as_text(query).ok_or(Problem::invalid("q must be text"))?,
        };
        let default = if mode == Mode::Search { 20 } else { 10 };
        let number = options.page_number().map_err(|e| errors.add("page", e)).unwrap_or(1);
        let size =
            options.page_size(default).map_err(|e| errors.add("per_page", e)).unwrap_or(default);

        let (mut by_type, mut bad_restriction) = (HashMap::new(), false);
        for (name, value) in options.0.iter().filter(|(_, value)| !is_blank(value)) {
            let Ok(option) = name.parse::<TypeOption>() else {
                if !COMMON_OPTIONS.contains(&name.as_str()) {
                    errors.add(name, "Penstock does not support this option");
                }
                continue;
            };
            let mut report = |message: String| {
                errors.add(option.as_ref(), message);
                bad_restriction |= option.restricts_results();
            };
            if !value.is_object() {
                report("expected an object with a key for each document type".to_owned());
            }
            for (name, value) in value.as_object().into_iter().flatten() {
                let earlier = find_type(engine, name)
                    .map(|one| by_type.insert((option, one.index.id), value));
                match earlier {
                    None => report(format!("no such document type: {name}")),
                    Some(Some(_)) => report(format!("the document type is named twice: {name}")),
                    Some(None) => {}
                }
            }
        }
        let types = options.0.get("document_types").map(as_list).unwrap_or_default();
        Ok(Self { mode, query, page: Page { number, size }, bad_restriction, types, by_type })
    }

    /// Returns an option's value for one document type, unless it is blank.
    pub fn for_type(&self, name: TypeOption, doc_type: &DocumentType) -> Option<&'a Value> {
        self.by_type.get(&(name, doc_type.index.id)).copied().filter(|value| !is_blank(value))
    }

    /// Returns the `allowed` types that `document_types` names, or all of them if it names none.
    pub fn select_types<'t>(
        &self,
        mut allowed: Vec<&'t DocumentType>,
        engine: &Engine,
        errors: &mut OptionErrors,
    ) -> Vec<&'t DocumentType> {
        let mut chosen = Vec::new();
        for name in self.types {
            let id = name.as_str().and_then(|name| Some(find_type(engine, name)?.index.id));
            match id.filter(|id| allowed.iter().any(|one| one.index.id == *id)) {
                Some(id) => chosen.push(id),
                None => errors.add("document_types", format!("{name} cannot be searched here")),
            }
        }
        allowed.retain(|one| self.types.is_empty() || chosen.contains(&one.index.id));
        allowed
    }
}

/// Whether an option asks for nothing. Front ends send such options, and they are no mistake.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}
