//! One document type's options, as Typesense's parameters.
//!
//! A field that the worker has yet to give Typesense is no mistake. No searchable document has it,
//! so it matches no filter, has no facet values and changes no order.

use penstock_domain::{filter::Filter, schema::Schema};
use penstock_store::DocumentType;
use penstock_wire::{Field, Kind, limits};
use serde_json::Value;

use super::{
    filters,
    request::{Asked, Errors, Mode},
};
use crate::{
    searcher::Parameters,
    swiftype::{
        fields::{self, Type},
        options::list,
    },
};

const FACET_VALUES: usize = 100;
/// How many words a prefix may stand for. Typesense's own 4 leaves out most completions.
const COMPLETIONS: usize = 100;
/// Every hit has these, so asking for them is no mistake.
const ALWAYS_FETCHED: [&str; 3] = ["id", "external_id", "updated_at"];

pub(super) struct Plan<'a> {
    pub kind: &'a DocumentType,
    pub parameters: Parameters,
    pub filter: Option<Filter>,
    pub facets: Vec<(&'a str, Type)>,
    /// Also when a filter is wrong: to search without it would show what it was meant to hide.
    pub finds_nothing: bool,
    searchable: Schema,
}

impl<'a> Plan<'a> {
    pub fn new(asked: &Asked, kind: &'a DocumentType, errors: &mut Errors) -> Self {
        let mut plan = Self {
            kind,
            parameters: Parameters::new(),
            filter: None,
            facets: Vec::new(),
            finds_nothing: asked.stray_condition,
            searchable: kind.index.live.searchable(),
        };
        plan.set("page", asked.page.number);
        plan.set("per_page", asked.page.size);
        type Step<'a> = fn(&mut Plan<'a>, &Asked, &Value) -> Result<(), String>;
        let steps: [(_, Step); 6] = [
            ("search_fields", Self::words),
            ("fetch_fields", Self::fetch),
            ("filters", Self::narrow),
            ("facets", Self::count),
            ("sort_field", Self::sort),
            ("sort_direction", Self::direct),
        ];
        for (option, step) in steps {
            let value = asked.option(option, kind).unwrap_or(&Value::Null);
            if let Err(reason) = step(&mut plan, asked, value) {
                errors.add(option, format!("{}: {reason}", kind.slug));
                plan.finds_nothing |= matches!(option, "filters" | "search_fields");
            }
        }
        plan
    }

    fn set(&mut self, parameter: &str, value: impl Into<Value>) {
        self.parameters.insert(parameter.to_owned(), value.into());
    }

    fn field(&self, name: &str) -> Result<(&'a Field, Type), String> {
        let found = fields::find(self.kind.index.live.schema.fields(), name);
        found.ok_or_else(|| format!("no such field: {name}"))
    }

    fn is_ready(&self, name: &str) -> bool {
        self.searchable.field(name).is_some()
    }

    fn words(&mut self, asked: &Asked, named: &Value) -> Result<(), String> {
        let mut weighted = Vec::new();
        for item in names(named)? {
            let (name, weight) = item.split_once('^').unwrap_or((item, "1"));
            let weight = weight.parse().ok().filter(|weight: &f64| *weight > 0.0);
            let weight = weight.ok_or_else(|| format!("{item} needs a weight above 0"))?;
            match self.field(name)? {
                (field, kind) if kind.is_textual() => weighted.push((&field.name, weight)),
                (_, kind) => return Err(format!("{name} is of type {}, not text", kind.name())),
            }
        }
        if weighted.is_empty() {
            let usual = |(field, kind): (&'a Field, Type)| match (kind, asked.mode) {
                (Type::String, _) => Some((&field.name, 2.0)),
                (Type::Text, Mode::Search) => Some((&field.name, 1.0)),
                _ => None,
            };
            weighted.extend(fields::typed(self.kind.index.live.schema.fields()).filter_map(usual));
        }
        if asked.query.trim().is_empty() {
            return Ok(());
        }
        weighted.retain(|(name, _)| self.is_ready(name));
        weighted.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.finds_nothing |= weighted.is_empty();
        // Typesense takes whole weights up to 15, so only their order carries over.
        let levels = (1..=15).rev().chain(std::iter::repeat(1));
        let ranks = weighted.chunk_by(|a, b| a.1 == b.1).zip(levels);
        let ranks = ranks.flat_map(|(equals, level)| equals.iter().map(move |_| level));
        self.set("query_by_weights", ranks.collect::<Value>());
        self.set("query_by", weighted.iter().map(|(name, _)| name.as_str()).collect::<Value>());
        self.set("q", asked.query.as_str());
        self.set("prefix", asked.mode == Mode::Suggest);
        self.set("max_candidates", (asked.mode == Mode::Suggest).then_some(COMPLETIONS));
        self.set("drop_tokens_threshold", 0);
        self.set("highlight_start_tag", "<em>");
        self.set("highlight_end_tag", "</em>");
        Ok(())
    }

    fn fetch(&mut self, _: &Asked, named: &Value) -> Result<(), String> {
        let (named, mut keys, mut outcome) = (names(named)?, vec!["id".to_owned()], Ok(()));
        for name in &named {
            match self.field(name) {
                Ok(_) => keys.extend([name.to_string(), fields::list_mark(name)]),
                Err(_) if ALWAYS_FETCHED.contains(name) => {}
                Err(reason) => outcome = Err(reason),
            }
        }
        self.set("include_fields", (!named.is_empty()).then_some(keys));
        outcome
    }

    fn narrow(&mut self, _: &Asked, wanted: &Value) -> Result<(), String> {
        let clauses = filters::clauses(self.kind.index.live.schema.fields(), wanted)?;
        self.finds_nothing |= clauses.iter().any(|c| c.field != "id" && !self.is_ready(&c.field));
        self.filter = clauses.into_iter().map(Filter::Clause).reduce(Filter::and);
        Ok(())
    }

    fn count(&mut self, asked: &Asked, named: &Value) -> Result<(), String> {
        let mut outcome = Ok(());
        for name in names(named)? {
            match self.field(name) {
                _ if asked.mode == Mode::Suggest => return Err("suggest has no facets".to_owned()),
                Ok((field, kind)) if field.facet => self.facets.push((&field.name, kind)),
                Ok((_, kind)) => outcome = Err(format!("{name} is of type {}", kind.name())),
                Err(reason) => outcome = Err(reason),
            }
        }
        self.facets.sort_by_key(|(name, _)| *name);
        self.facets.dedup();
        let ready = self.facets.iter().map(|(name, _)| *name).filter(|name| self.is_ready(name));
        self.set("facet_by", ready.collect::<Value>());
        self.set("max_facet_values", FACET_VALUES);
        outcome
    }

    fn sort(&mut self, _: &Asked, name: &Value) -> Result<(), String> {
        let name = match name {
            Value::Null => return Ok(()),
            Value::String(name) if name == "_score" => return Ok(()),
            Value::String(name) => name,
            _ => return Err("expected one field's name".to_owned()),
        };
        let ((field, kind), first) = (self.field(name)?, fields::sort_key(name));
        let is_number = !matches!(field.field_type.kind, Kind::String | Kind::Geopoint);
        let key = match self.kind.index.live.schema.field(&first) {
            Some(_) => &first,
            None if !field.field_type.list && field.sort.unwrap_or(is_number) => name,
            None => return Err(format!("{name} is of type {}, which has no order", kind.name())),
        };
        self.set(
            "sort_by",
            self.is_ready(key).then(|| format!("{key}(missing_values: last):desc")),
        );
        Ok(())
    }

    fn direct(&mut self, _: &Asked, direction: &Value) -> Result<(), String> {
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

fn names(value: &Value) -> Result<Vec<&str>, String> {
    let names: Option<Vec<_>> = list(value).iter().map(Value::as_str).collect();
    let names = names.filter(|names| names.len() <= limits::SCHEMA_FIELDS);
    names.ok_or_else(|| format!("expected up to {} names of fields", limits::SCHEMA_FIELDS))
}
