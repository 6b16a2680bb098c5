//! Turns a caller's search into Typesense's parameters.
//!
//! As a rule it adds no filter for the tenant. A collection belongs to one, and a clause that matches
//! every document costs Typesense a pass over them all.

use penstock_domain::{
    filter::{Filter, MAX_CLAUSES},
    hidden::HiddenFields,
    schema::Schema,
};
use penstock_wire::{Field, Kind};
use serde_json::{Map, Value};

use super::{
    InvalidSearch, Search,
    fields::stored_name,
    highlight::{Highlights, Tags},
    syntax::{as_text, boolean, text},
    translator::{Purpose, Translator},
};
use crate::{Target, names};

/// How many words a prefix in a filter may expand to. Typesense's default of 4 misses most matches.
pub(super) const MAX_PREFIX_CANDIDATES: usize = 100_000;

/// One search, as its caller asked for it.
pub struct SearchRequest<'a> {
    pub target: Target<'a>,
    /// The caller's name for the index.
    pub name: &'a str,
    /// Fields that a refresh is still adding, so that some records lack their digests.
    pub refreshing: &'a [String],
    pub parameters: &'a Map<String, Value>,
    /// The `filter_by` of a multi-search and of a preset, which apply beside the search's own.
    pub other_filters: &'a [Value],
    /// A token's filter, which limits what the caller may see. Its text is compared byte for byte.
    pub restriction: Option<&'a Filter>,
    /// The `restriction` is a scoped search key's, and so may use all that a search's filter can.
    pub is_scoped_key: bool,
    /// The names of the fields that the caller's key and token hide. `restriction` may name them.
    pub hidden: &'a [String],
    pub stop_words: &'a [String],
    pub highlights: Highlights,
}

impl SearchRequest<'_> {
    /// Whether it may name a field whose type only Typesense knows, so that the schema has to be
    /// given [`detected_fields`](crate::Typesense::detected_fields).
    pub fn needs_detected_fields(&self) -> bool {
        let schema = self.target.schema;
        let own = self.parameters.iter().filter(|(name, _)| *name != "q").map(|(_, value)| value);
        let mut texts = own.chain(self.other_filters).filter_map(as_text);
        schema.is_typed_by_typesense()
            && texts
                .any(|text| objects(schema).any(|it| text.contains(&it.name) || text.contains('*')))
    }
}

fn objects(schema: &Schema) -> impl Iterator<Item = &Field> {
    schema.declared_fields().filter(|field| field.field_type.kind == Kind::Object)
}

impl Search {
    /// Checks and translates a search.
    pub fn new(request: &SearchRequest) -> Result<Self, InvalidSearch> {
        let SearchRequest { target, refreshing, restriction, hidden, .. } = *request;
        let Target { schema, layout, .. } = target;
        let mut translator = Translator { layout, refreshing, ..Translator::new(schema) };
        let purpose = if request.is_scoped_key { Purpose::ScopedKey } else { Purpose::Restriction };
        let restriction = restriction.map(|filter| translator.filter(filter, purpose));
        let restriction = restriction.transpose().map_err(invalid_token)?;
        let validates = request.parameters.get("validate_field_names").and_then(as_text);
        translator.skips_unknown_fields =
            validates.is_some_and(|it| boolean(it.trim()).as_deref() == Ok("false"));
        translator.hidden = HiddenFields::new(hidden.to_vec()).with_vectors(schema);

        let mut parameters = translate(request, &mut translator, restriction)?;
        normalize_paging(&mut parameters)?;
        let escaped = request.highlights == Highlights::Escaped;
        let unstored = schema.concrete_fields().filter(|it| !it.store).map(|it| it.name.clone());
        // Typesense adds a key to a hit for each null inside an object, and only old records have those.
        let with_nulls = objects(schema).filter(|_| schema.is_typed_by_typesense());
        let mut search = Self {
            tags: escaped.then(|| Tags::replace_in(&mut parameters, target.collection)),
            parameters,
            name: request.name.to_owned(),
            tenant: names::tenant(target.tenant),
            restricted: request.restriction.is_some(),
            omitted: translator.hidden.clone().with(unstored),
            objects: with_nulls.map(stored_name).collect(),
            empty_facets: std::mem::take(&mut translator.empty_facets),
            wildcard_facets: std::mem::take(&mut translator.wildcard_facets),
            finds_nothing: false,
            query_text: None,
            original_q: None,
            requirements: std::mem::take(&mut translator.requirements),
        };
        search.expand_query_by(&translator)?;
        search.plan_vector_query(schema)?;
        search.complete_query(&translator, request.stop_words)?;
        search.choose_returned_fields(&translator)?;
        search.guard_pins()?;
        search.send_both_names()?;
        search.guard_hidden_fields(&translator)?;

        search.parameters.insert("collection".into(), target.collection.to_string().into());
        if search.needs_tenant_filter() {
            search.parameters = search.parameters_with_tenant_filter();
        }
        Ok(search)
    }

    /// Whether it is known to have no hits, so that [`Self::no_hits`] is its answer.
    pub fn finds_nothing(&self) -> bool {
        self.finds_nothing
    }

    /// The bytes that its parameters take.
    pub fn size(&self) -> usize {
        self.parameters.keys().map(|name| text(&self.parameters, name).len()).sum()
    }

    /// Whether this is one of the few searches that would go wrong with no filter at all: releases
    /// before 28 then stop grouping after one page, and every release ignores the cutoff.
    fn needs_tenant_filter(&self) -> bool {
        let text = |name| text(&self.parameters, name);
        let needs_any_filter = (text("q") == "*" && !text("group_by").is_empty())
            || text("vector_query").contains("flat_search_cutoff");
        needs_any_filter && text("filter_by").is_empty()
    }

    /// The parameters of this search, narrowed to the documents that have the tenant's tag.
    pub(super) fn parameters_with_tenant_filter(&self) -> Map<String, Value> {
        let mut filter = format!("{}:={}", names::TENANT, self.tenant);
        if let Some(Value::String(others)) = self.parameters.get("filter_by") {
            filter = format!("{filter} && {others}");
        }
        let mut parameters = self.parameters.clone();
        parameters.insert("filter_by".into(), filter.into());
        parameters
    }

    /// Refuses a filter for a new token unless it can be enforced exactly as it is written.
    pub fn check_token_filter(filter: &Filter, schema: &Schema) -> Result<(), InvalidSearch> {
        Translator::new(schema)
            .filter(filter, Purpose::NewRestriction)
            .map(drop)
            .map_err(invalid_token)
    }
}

/// Translates each parameter by itself, and joins the filters to the `restriction` that has been written.
fn translate<'a>(
    request: &SearchRequest<'a>,
    translator: &mut Translator<'a>,
    restriction: Option<String>,
) -> Result<Map<String, Value>, InvalidSearch> {
    let (mut parameters, mut filters) = (Map::new(), Vec::from_iter(restriction));
    let own = request.parameters.iter().map(|(name, value)| (name.as_str(), value));
    for (parameter, value) in
        own.chain(request.other_filters.iter().map(|text| ("filter_by", text)))
    {
        let invalid = |reason| InvalidSearch::new(parameter, reason);
        match translator.translate(parameter, value).map_err(invalid)? {
            Some(filter) if parameter == "filter_by" => filters.push(filter),
            Some(text) => drop(parameters.insert(parameter.to_owned(), text.into())),
            None => {}
        }
    }
    let (own, of_token) =
        (translator.clauses, request.restriction.map_or(0, |it| it.clauses().len()));
    if own + of_token > MAX_CLAUSES {
        let reason = format!(
            "the search has {own} clauses and its token {of_token}, and Typesense takes {MAX_CLAUSES} in \
             all; use a list such as field:=[a,b]"
        );
        return Err(InvalidSearch::new("filter_by", reason));
    }
    if !filters.is_empty() {
        parameters.insert("filter_by".into(), filters.join(" && ").into());
    }
    if translator.has_prefix {
        parameters
            .entry("max_filter_by_candidates")
            .or_insert(MAX_PREFIX_CANDIDATES.to_string().into());
    }
    Ok(parameters)
}

fn invalid_token(reason: String) -> InvalidSearch {
    InvalidSearch::new("the token's filter_by", reason)
}

/// Renames `limit` to `per_page`, and refuses conflicting parameters: Typesense would ignore one.
fn normalize_paging(parameters: &mut Map<String, Value>) -> Result<(), InvalidSearch> {
    if let Some(limit) = parameters.remove("limit")
        && parameters.insert("per_page".into(), limit.clone()).is_some_and(|other| other != limit)
    {
        return Err(InvalidSearch::new("limit", "give either limit or per_page"));
    }
    match parameters.contains_key("page") && parameters.get("offset").is_some_and(|n| n != "0") {
        true => Err(InvalidSearch::new("offset", "give either offset or page")),
        false => Ok(()),
    }
}
