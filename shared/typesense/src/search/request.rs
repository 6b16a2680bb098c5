//! Turns a caller's search into Typesense's parameters.
//!
//! As a rule it adds no filter for the tenant. A collection belongs to one, and a clause that matches
//! every document costs Typesense a pass over them all.

use penstock_domain::{filter::Filter, schema::Schema};
use penstock_wire::Kind;
use serde_json::{Map, Value};

use super::{
    InvalidSearch, Search,
    highlight::{Highlights, Tags},
    parameters::{as_text, list, set_list, text},
    translator::{Purpose, Translator},
};
use crate::{LeafTypes, Target, names};

/// How many words a prefix in a filter may expand to. Typesense's default of 4 misses most matches.
const MAX_PREFIX_CANDIDATES: usize = 100_000;

/// One search, as its caller asked for it.
pub struct SearchRequest<'a> {
    pub target: Target<'a>,
    /// The caller's name for the index.
    pub name: &'a str,
    /// Fields that a refresh is still adding, so that some records lack their digests.
    pub refreshing: &'a [String],
    pub parameters: &'a Map<String, Value>,
    /// The `filter_by` that a multi-search gives for all its searches. It applies as well.
    pub common_filter: Option<&'a Value>,
    /// A token's filter, which limits what the caller may see. Its text is compared byte for byte.
    pub restriction: Option<&'a Filter>,
    pub highlights: Highlights,
}

impl SearchRequest<'_> {
    /// Whether a filter may name a field inside an object, so that `Search::new` needs its type.
    pub fn needs_leaf_types(&self) -> bool {
        let own = ["filter_by", "sort_by"].map(|name| self.parameters.get(name));
        let mut texts = own.into_iter().chain([self.common_filter]).flatten().filter_map(as_text);
        texts.any(|text| objects(self.target.schema).any(|name| text.contains(&format!("{name}."))))
    }
}

fn objects(schema: &Schema) -> impl Iterator<Item = &str> {
    let objects = schema.fields().iter().filter(|field| field.field_type.kind == Kind::Object);
    objects.map(|field| field.name.as_str())
}

impl Search {
    /// Checks and translates a search. Without `leaf_types`, a filter on a field inside an object
    /// matches nothing, which is right for a collection that does not exist yet.
    pub fn new(
        request: &SearchRequest,
        leaf_types: Option<&LeafTypes>,
    ) -> Result<Self, InvalidSearch> {
        let SearchRequest { target, refreshing, restriction, .. } = *request;
        let Target { schema, layout, .. } = target;
        let mut translator =
            Translator { layout, refreshing, leaf_types, ..Translator::new(schema) };
        let mut filters = Vec::new();
        if let Some(filter) = restriction {
            filters.push(translator.filter(filter, Purpose::Restriction).map_err(invalid_token)?);
        }

        let mut parameters = Map::new();
        let own = request.parameters.iter().map(|(name, value)| (name.as_str(), value));
        for (parameter, value) in own.chain(request.common_filter.map(|text| ("filter_by", text))) {
            let invalid = |reason| InvalidSearch::new(parameter, reason);
            match translator.translate(parameter, value).map_err(invalid)? {
                Some(filter) if parameter == "filter_by" => filters.push(filter),
                Some(text) => drop(parameters.insert(parameter.to_owned(), text.into())),
                None => {}
            }
        }
        normalize_paging(&mut parameters)?;
        if translator.has_prefix {
            parameters.insert(
                "max_filter_by_candidates".into(),
                MAX_PREFIX_CANDIDATES.to_string().into(),
            );
        }
        let escaped = request.highlights == Highlights::Escaped;
        let mut search = Self {
            tags: escaped.then(|| Tags::replace_in(&mut parameters, target.collection)),
            parameters,
            name: request.name.to_owned(),
            tenant: names::tenant(target.tenant),
            restricted: restriction.is_some(),
            objects: objects(schema).map(|name| names::stored_key(name).into_owned()).collect(),
            query_text: None,
            original_q: None,
            requirements: translator.requirements,
        };
        search.plan_vector_query(schema)?;
        search.choose_returned_fields(schema);

        let parameters = &mut search.parameters;
        let wildcard = parameters.entry("q").or_insert("*".into()) == "*";
        if !wildcard && !parameters.contains_key("query_by") {
            let texts = schema.fields().iter().filter(|f| f.field_type.kind == Kind::String);
            let texts: Vec<_> = texts.map(|field| names::stored_key(&field.name)).collect();
            parameters.insert("query_by".into(), texts.join(",").into());
        }
        if !filters.is_empty() {
            parameters.insert("filter_by".into(), filters.join(" && ").into());
        }
        parameters.insert("collection".into(), target.collection.to_string().into());
        if search.needs_tenant_filter() {
            search.parameters = search.parameters_with_tenant_filter();
        }
        Ok(search)
    }

    /// Asks for each hit's tenant tag. Leaves out Penstock's other fields, and generated vectors,
    /// which are large, unless the search names them.
    fn choose_returned_fields(&mut self, schema: &Schema) {
        let mut asked = list(&self.parameters, "include_fields");
        let mut hidden = list(&self.parameters, "exclude_fields");
        let vectors = schema.embedded().map(|field| names::stored_key(field.name).into_owned());
        hidden.extend(vectors.filter(|name| !asked.contains(name)));
        hidden.extend([names::EXACT, names::SYMBOLS, names::HASH, names::SLOT].map(String::from));
        asked.extend((!asked.is_empty()).then(|| names::TENANT.to_owned()));
        set_list(&mut self.parameters, "include_fields", &asked);
        set_list(&mut self.parameters, "exclude_fields", &hidden);
    }

    /// Whether this is one of the few searches that would go wrong without a filter on the tenant.
    fn needs_tenant_filter(&self) -> bool {
        let text = |name| text(&self.parameters, name);
        let may_hide_the_tag = text("exclude_fields").contains('*');
        // With no filter at all, releases before 28 stop grouping after one page, and every release
        // ignores the cutoff.
        let needs_any_filter = (text("q") == "*" && !text("group_by").is_empty())
            || text("vector_query").contains("flat_search_cutoff");
        may_hide_the_tag || (needs_any_filter && text("filter_by").is_empty())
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
