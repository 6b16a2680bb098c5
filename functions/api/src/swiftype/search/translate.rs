//! Translates one document type's options to Typesense's parameters.
//!
//! An option may name a field that the worker has yet to add to Typesense. No searchable document
//! has that field, so it matches no filter, has no facet values and changes no order.

use penstock_domain::{filter::Filter, hidden::HiddenFields, schema::Schema};
use penstock_store::catalog::DocumentType;
use penstock_wire::{Field, Kind, limits};
use serde_json::Value;
use strum::IntoEnumIterator;

use super::{
    filters,
    request::{Mode, OptionErrors, SearchOptions, TypeOption},
};
use crate::{
    search::parameters::Parameters,
    swiftype::{
        conventions::as_list,
        fields::{self, SwiftypeType},
    },
};

const MAX_FACET_VALUES: usize = 100;
/// How many words a prefix may stand for. Typesense's own 4 leaves out most completions.
const MAX_COMPLETIONS: usize = 100;
/// The keys that every hit has. They are not fields, but `fetch_fields` may name them.
const ALWAYS_FETCHED: [&str; 3] = ["id", "external_id", "updated_at"];

/// The search of one document type.
pub(super) struct TypeSearch<'a> {
    pub doc_type: &'a DocumentType,
    pub parameters: Parameters,
    pub filter: Option<Filter>,
    pub facets: Vec<(&'a str, SwiftypeType)>,
    /// The search need not be sent: a restriction is invalid, or is on no searchable field.
    pub finds_nothing: bool,
    /// The fields that Typesense has so far.
    searchable: &'a Schema,
    hidden: &'a HiddenFields,
}

impl<'a> TypeSearch<'a> {
    pub fn new(
        options: &SearchOptions,
        doc_type: &'a DocumentType,
        hidden: &'a HiddenFields,
        errors: &mut OptionErrors,
    ) -> Self {
        let mut search = Self {
            doc_type,
            parameters: Parameters::new(),
            filter: None,
            facets: Vec::new(),
            finds_nothing: options.bad_restriction,
            searchable: doc_type.index.live.searchable(),
            hidden,
        };
        search.set("page", options.page.number);
        search.set("per_page", options.page.size);
        for option in TypeOption::iter() {
            let value = options.for_type(option, doc_type).unwrap_or(&Value::Null);
            let outcome = match option {
                TypeOption::SearchFields => search.set_query(options, value),
                TypeOption::FetchFields => search.set_fetch_fields(value),
                TypeOption::Filters => search.set_filter(value),
                TypeOption::Facets => search.set_facets(options.mode, value),
                TypeOption::SortField => search.set_sort_field(value),
                TypeOption::SortDirection => search.set_sort_direction(value),
            };
            if let Err(reason) = outcome {
                errors.add(option.as_ref(), format!("{}: {reason}", doc_type.slug));
                search.finds_nothing |= option.restricts_results();
            }
        }
        search
    }

    fn set(&mut self, parameter: &str, value: impl Into<Value>) {
        self.parameters.insert(parameter.to_owned(), value.into());
    }

    fn fields(&self) -> &'a [Field] {
        self.doc_type.index.live.schema.fields()
    }

    fn field(&self, name: &str) -> Result<(&'a Field, SwiftypeType), String> {
        fields::find(self.fields(), name).ok_or_else(|| format!("no such field: {name}"))
    }

    fn is_searchable(&self, name: &str) -> bool {
        self.searchable.field(name).is_some()
    }

    /// Sets the query and the fields to search, each of which may have a weight, as in `title^3`.
    fn set_query(&mut self, options: &SearchOptions, named: &Value) -> Result<(), String> {
        let mut weighted = Vec::new();
        for item in field_names(named)? {
            let (name, weight) = item.split_once('^').unwrap_or((item, "1"));
            let weight = weight.parse().ok().filter(|weight: &f64| *weight > 0.0);
            let weight = weight.ok_or_else(|| format!("{item} needs a weight above 0"))?;
            match self.field(name)? {
                (field, kind) if kind.is_textual() => weighted.push((&field.name, weight)),
                (_, kind) => return Err(format!("{name} is of type {kind}, not text")),
            }
        }
        if weighted.is_empty() {
            let by_default = |(field, kind): (&'a Field, SwiftypeType)| match (kind, options.mode) {
                (SwiftypeType::String, _) => Some((&field.name, 2.0)),
                (SwiftypeType::Text, Mode::Search) => Some((&field.name, 1.0)),
                _ => None,
            };
            weighted.extend(fields::typed(self.fields()).filter_map(by_default));
            weighted.retain(|(name, _)| !self.hidden.hides(name));
        }
        if options.query.trim().is_empty() {
            return Ok(());
        }
        weighted.retain(|(name, _)| self.is_searchable(name));
        weighted.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.finds_nothing |= weighted.is_empty();
        // Typesense takes whole weights up to 15, so only their order carries over.
        let levels = (1..=15).rev().chain(std::iter::repeat(1));
        let ranks = weighted.chunk_by(|a, b| a.1 == b.1).zip(levels);
        let ranks = ranks.flat_map(|(equals, level)| equals.iter().map(move |_| level));
        self.set("query_by_weights", ranks.collect::<Value>());
        self.set("query_by", weighted.iter().map(|(name, _)| name.as_str()).collect::<Value>());
        self.set("q", options.query.as_str());
        self.set("prefix", options.mode == Mode::Suggest);
        self.set("max_candidates", (options.mode == Mode::Suggest).then_some(MAX_COMPLETIONS));
        self.set("drop_tokens_threshold", 0);
        self.set("highlight_start_tag", "<em>");
        self.set("highlight_end_tag", "</em>");
        Ok(())
    }

    fn set_fetch_fields(&mut self, named: &Value) -> Result<(), String> {
        let (named, mut keys, mut outcome) = (field_names(named)?, vec!["id".to_owned()], Ok(()));
        for name in &named {
            match self.field(name) {
                Ok(_) => keys.extend([name.to_string(), fields::list_marker(name)]),
                Err(_) if ALWAYS_FETCHED.contains(name) => {}
                Err(reason) => outcome = Err(reason),
            }
        }
        self.set("include_fields", (!named.is_empty()).then_some(keys));
        outcome
    }

    fn set_filter(&mut self, wanted: &Value) -> Result<(), String> {
        let clauses = filters::clauses(self.fields(), wanted)?;
        self.finds_nothing |=
            clauses.iter().any(|c| c.field != "id" && !self.is_searchable(&c.field));
        self.filter = clauses.into_iter().map(Filter::Clause).reduce(Filter::and);
        Ok(())
    }

    fn set_facets(&mut self, mode: Mode, named: &Value) -> Result<(), String> {
        let mut outcome = Ok(());
        for name in field_names(named)? {
            match self.field(name) {
                _ if mode == Mode::Suggest => return Err("suggest has no facets".to_owned()),
                Ok((field, kind)) if field.facet => self.facets.push((&field.name, kind)),
                Ok((_, kind)) => outcome = Err(format!("{name} is of type {kind}")),
                Err(reason) => outcome = Err(reason),
            }
        }
        self.facets.sort_by_key(|(name, _)| *name);
        self.facets.dedup();
        let ready =
            self.facets.iter().map(|(name, _)| *name).filter(|name| self.is_searchable(name));
        self.set("facet_by", ready.collect::<Value>());
        self.set("max_facet_values", MAX_FACET_VALUES);
        outcome
    }

    fn set_sort_field(&mut self, name: &Value) -> Result<(), String> {
        let name = match name {
            Value::Null => return Ok(()),
            Value::String(name) if name == "_score" => return Ok(()),
            Value::String(name) => name,
            _ => return Err("expected one field's name".to_owned()),
        };
        let ((field, kind), first) = (self.field(name)?, fields::sort_key(name));
        let is_number = !matches!(field.field_type.kind, Kind::String | Kind::Geopoint);
        let key = match self.doc_type.index.live.schema.field(&first) {
            Some(_) => &first,
            None if !field.field_type.list && field.sort.unwrap_or(is_number) => name,
            None => return Err(format!("{name} is of type {kind}, which has no order")),
        };
        self.set(
            "sort_by",
            self.is_searchable(key).then(|| format!("{key}(missing_values: last):desc")),
        );
        Ok(())
    }

    /// Reverses the order, which is descending so far, if `asc` is asked for.
    fn set_sort_direction(&mut self, direction: &Value) -> Result<(), String> {
        match direction.as_str().map(str::to_lowercase).as_deref() {
            Some("asc") => {
                let order = self.parameters.get("sort_by").and_then(Value::as_str);
                let key = order.and_then(|order| order.strip_suffix(":desc"));
                self.set("sort_by", format!("{}:asc", key.unwrap_or("_text_match")));
                Ok(())
            }
            Some("desc") => Ok(()),
            _ if direction.is_null() => Ok(()),
            _ => Err("expected asc or desc".to_owned()),
        }
    }
}

fn field_names(value: &Value) -> Result<Vec<&str>, String> {
    let names: Option<Vec<_>> = as_list(value).iter().map(Value::as_str).collect();
    let names = names.filter(|names| names.len() <= limits::SCHEMA_FIELDS);
    names.ok_or_else(|| format!("expected up to {} names of fields", limits::SCHEMA_FIELDS))
}
