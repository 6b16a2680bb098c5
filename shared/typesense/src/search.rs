//! Runs searches, always under the tenant's filter.

use std::time::Instant;

use penstock_domain::{filter::Filter, schema::Schema};
use penstock_wire::Kind;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::{
    Error, Highlights, LeafTypes, QueryText, Result, Target, Typesense, answer, filter::Purpose,
    highlight::Tags, http::Call, names, parameters::as_text, server::Requirement,
    translator::Translator,
};

/// How many words a prefix in a filter may stand for. Typesense's own 4 leaves out most matches.
const PREFIX_CANDIDATES: usize = 100_000;

#[derive(Debug, thiserror::Error)]
#[error("{parameter}: {reason}")]
pub struct InvalidSearch {
    parameter: String,
    reason: String,
}

impl InvalidSearch {
    pub(crate) fn new(parameter: &str, reason: impl Into<String>) -> Self {
        Self { parameter: parameter.to_owned(), reason: reason.into() }
    }
}

/// One search, as its caller asked for it.
pub struct SearchRequest<'a> {
    pub target: Target<'a>,
    /// What the caller calls the index.
    pub name: &'a str,
    /// New fields whose digests some records still lack.
    pub refreshing: &'a [String],
    pub parameters: &'a Map<String, Value>,
    /// A second `filter_by` that also has to hold: the one for all searches of a request.
    pub common_filter: Option<&'a Value>,
    /// What the caller may see. It is compared byte for byte.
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

/// One checked search.
#[derive(Debug)]
pub struct Search {
    pub(crate) parameters: Map<String, Value>,
    /// What the caller calls the index.
    pub(crate) name: String,
    /// Whether a token's filter hides part of the index.
    pub(crate) restricted: bool,
    /// The declared objects, by their names in Typesense.
    pub(crate) objects: Vec<String>,
    pub(crate) query_text: Option<QueryText>,
    /// The caller's `q`, where Typesense gets only its vector.
    pub(crate) words: Option<Value>,
    /// Absent if highlights stay as Typesense gives them.
    pub(crate) tags: Option<Tags>,
    pub(crate) requirements: Vec<Requirement>,
}

impl Search {
    /// Without `leaf_types`, a filter inside an object matches nothing. That is right for a
    /// collection that has yet to be made.
    pub fn new(
        request: &SearchRequest,
        leaf_types: Option<&LeafTypes>,
    ) -> Result<Self, InvalidSearch> {
        let SearchRequest { target, refreshing, restriction, .. } = *request;
        let Target { schema, layout, .. } = target;
        let mut translator =
            Translator { layout, refreshing, leaf_types, ..Translator::new(schema) };
        let mut filters = vec![format!("{}:={}", names::TENANT, names::tenant(target.tenant))];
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
        settle_paging(&mut parameters)?;
        if translator.has_prefix {
            parameters.insert("max_filter_by_candidates".into(), PREFIX_CANDIDATES.into());
        }
        let escaped = request.highlights == Highlights::Escaped;
        let mut search = Self {
            tags: escaped.then(|| Tags::replace_in(&mut parameters, target.collection)),
            parameters,
            name: request.name.to_owned(),
            restricted: restriction.is_some(),
            objects: objects(schema).map(|name| names::stored_key(name).into_owned()).collect(),
            query_text: None,
            words: None,
            requirements: translator.requirements,
        };
        search.plan_vector_query(schema)?;
        search.hide_vectors(schema);

        let parameters = &mut search.parameters;
        let wildcard = parameters.entry("q").or_insert("*".into()) == "*";
        if !wildcard && !parameters.contains_key("query_by") {
            let texts = schema.fields().iter().filter(|f| f.field_type.kind == Kind::String);
            let texts: Vec<_> = texts.map(|field| names::stored_key(&field.name)).collect();
            parameters.insert("query_by".into(), texts.join(",").into());
        }
        parameters.insert("filter_by".into(), filters.join(" && ").into());
        parameters.insert("collection".into(), target.collection.to_string().into());
        Ok(search)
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

/// `limit` is a newer name for `per_page`. Of two parameters that disagree, Typesense drops one.
fn settle_paging(parameters: &mut Map<String, Value>) -> Result<(), InvalidSearch> {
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

impl Typesense {
    /// One answer for each search. A POST, because Typesense caps a GET at 4,000 bytes.
    pub async fn search(
        &self,
        searches: &[&Search],
        deadline: Instant,
    ) -> Result<Vec<Result<Value>>> {
        let parameters = searches.iter().map(|search| &search.parameters);
        let results = self.multi_search(&parameters.collect::<Vec<_>>(), deadline).await?;
        let clean =
            |(search, result): (&&Search, Result<Value>)| Ok(answer::clean(search, result?));
        Ok(searches.iter().zip(results).map(clean).collect())
    }

    pub(crate) async fn multi_search(
        &self,
        searches: &[impl serde::Serialize],
        deadline: Instant,
    ) -> Result<Vec<Result<Value>>> {
        let body = json!({"searches": searches}).to_string();
        let answer = self.send(Call::new(Method::POST, &["multi_search"]).body(body), deadline);
        match serde_json::from_slice::<Value>(&answer.await?)?.get_mut("results").map(Value::take) {
            Some(Value::Array(results)) if results.len() == searches.len() => {
                Ok(results.into_iter().map(outcome).collect())
            }
            _ => Err(Error::Unanswered("a search drew no result".to_owned())),
        }
    }
}

/// Each search of a `multi_search` fails by itself, inside a 200.
fn outcome(result: Value) -> Result<Value> {
    let Some(code) = result["code"].as_u64() else { return Ok(result) };
    let message = names::for_caller(result["error"].as_str().unwrap_or_default());
    Err(match code {
        404 if names_a_missing_collection(&message) => Error::NotFound,
        400 | 404 | 422 => Error::Refused(message),
        _ => Error::Outage(message),
    })
}

/// A search also draws a 404 for an unknown field, a sort that does not apply, and more. Only the
/// text tells them apart: 0.24 has the first of these, and 29 the second.
fn names_a_missing_collection(message: &str) -> bool {
    let message = message.trim_end_matches('.').to_lowercase();
    matches!(message.as_str(), "not found" | "collection not found")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_collection_is_taken_for_one() {
        let error = |message| outcome(json!({"code": 404, "error": message}));
        for message in ["Not found.", "Not Found", "Collection not found"] {
            assert!(matches!(error(message), Err(Error::NotFound)), "{message}");
        }
        for message in [
            "sort_by vector_distance is only supported for vector queries, semantic search and \
             hybrid search.",
            "Only prefix matching with a wildcard is allowed.",
            "Could not find a filter field named `not found` in the schema.",
        ] {
            assert!(matches!(error(message), Err(Error::Refused(_))), "{message}");
        }
    }
}
