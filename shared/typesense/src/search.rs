//! Runs searches, always under the tenant's filter.

use std::time::Instant;

use penstock_domain::{
    filter::Filter,
    schema::{Kind, Schema},
};
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::{
    Error, QueryText, Result, Target, Typesense, answer,
    filter::{Matching, write},
    http::Call,
    names,
    parameters::translate,
};

#[derive(Debug, thiserror::Error)]
#[error("{parameter}: {reason}")]
pub struct InvalidSearch {
    pub(crate) parameter: String,
    pub(crate) reason: String,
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
}

impl Search {
    pub fn new(
        target: Target,
        name: &str,
        asked: &Map<String, Value>,
        restriction: Option<&Filter>,
    ) -> Result<Self, InvalidSearch> {
        let schema = target.schema;
        let mut filters = vec![format!("{}:={}", names::TENANT, names::tenant(target.tenant))];
        filters.extend(restriction.map(|filter| Self::restriction(filter, schema)).transpose()?);

        let mut parameters = Map::new();
        for (parameter, value) in asked {
            let invalid = |reason| InvalidSearch { parameter: parameter.clone(), reason };
            match translate(parameter, value, schema).map_err(invalid)? {
                Some(filter) if parameter == "filter_by" => filters.push(filter),
                Some(text) => drop(parameters.insert(parameter.clone(), text.into())),
                None => {}
            }
        }
        let (name, restricted) = (name.to_owned(), restriction.is_some());
        let objects = schema.fields().iter().filter(|f| f.field_type.kind == Kind::Object);
        let objects = objects.map(|field| names::stored_key(&field.name).into_owned()).collect();
        let mut search =
            Self { parameters, name, restricted, objects, query_text: None, words: None };
        search.read_meaning(schema)?;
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

    /// A token's filter as Typesense gets it, or why it cannot be enforced exactly.
    pub fn restriction(filter: &Filter, schema: &Schema) -> Result<String, InvalidSearch> {
        write(filter, schema, Matching::Exact)
            .map_err(|reason| InvalidSearch { parameter: "the token's filter_by".into(), reason })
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
        let clean = |(search, result): (&&Search, Result<Value>)| {
            Ok(answer::clean(search, result.map_err(|error| search.explain(error))?))
        };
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
        // Only the text tells a missing collection from a missing field.
        404 if !message.to_lowercase().contains("field") => Error::Missing,
        400 | 404 | 422 => Error::Refused(message),
        _ => Error::Outage(message),
    })
}
