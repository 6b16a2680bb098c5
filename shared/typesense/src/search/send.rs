//! Sends searches to Typesense, and classifies its errors.

use std::{
    sync::PoisonError,
    time::{Duration, Instant},
};

use reqwest::Method;
use serde_json::{Value, json};

use super::Search;
use crate::{Error, Result, Typesense, http::Call, names, release::Release};

/// How long the server's release is cached. After an upgrade, new features are refused that long.
const RELEASE_CACHE_TTL: Duration = Duration::from_secs(60);

impl Typesense {
    /// Returns `Error::BadRequest` if the server is too old for this search. Few searches need a call.
    pub async fn ensure_supported(&self, search: &Search, deadline: Instant) -> Result<()> {
        if search.requirements.is_empty() {
            return Ok(());
        }
        let release = self.release(deadline).await?;
        match search.requirements.iter().find(|required| required.release > release) {
            Some(unmet) => {
                Err(Error::BadRequest(format!("{}, and this is {release}", unmet.refusal)))
            }
            None => Ok(()),
        }
    }

    async fn release(&self, deadline: Instant) -> Result<Release> {
        let cache = || self.release_cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((release, _)) = cache().filter(|(_, at)| at.elapsed() < RELEASE_CACHE_TTL) {
            return Ok(release);
        }
        let debug = match self.get::<Value>(&["debug"], deadline).await {
            Err(Error::NotFound) => return Err(Error::Outage("it has no /debug".to_owned())),
            debug => debug?,
        };
        let release = Release::parse(debug["version"].as_str().unwrap_or_default());
        *cache() = Some((release, Instant::now()));
        Ok(release)
    }

    /// Runs searches and returns a result for each. It uses POST, as a GET has only 4,000 bytes.
    pub async fn search(
        &self,
        searches: &[&Search],
        deadline: Instant,
    ) -> Result<Vec<Result<Value>>> {
        let parameters = searches.iter().map(|search| &search.parameters);
        let results = self.multi_search(&parameters.collect::<Vec<_>>(), deadline).await?;
        let results = searches.iter().zip(results);
        Ok(results.map(|(search, result)| Ok(search.translate_response(result?))).collect())
    }

    /// Sends searches as they are, with no translation.
    pub(crate) async fn multi_search(
        &self,
        searches: &[impl serde::Serialize],
        deadline: Instant,
    ) -> Result<Vec<Result<Value>>> {
        let body = json!({"searches": searches}).to_string();
        let answer = self.send(Call::new(Method::POST, &["multi_search"]).body(body), deadline);
        match serde_json::from_slice::<Value>(&answer.await?)?.get_mut("results").map(Value::take) {
            Some(Value::Array(results)) if results.len() == searches.len() => {
                Ok(results.into_iter().map(search_result).collect())
            }
            _ => Err(Error::Unanswered("a search returned no result".to_owned())),
        }
    }
}

/// Finds the error, if any, in one result of a `multi_search`, whose own status is 200 regardless.
fn search_result(result: Value) -> Result<Value> {
    let Some(code) = result["code"].as_u64() else { return Ok(result) };
    let message = names::callers_message(result["error"].as_str().unwrap_or_default());
    Err(match code {
        404 if names_a_missing_collection(&message) => Error::NotFound,
        400 | 404 | 422 => Error::BadRequest(message),
        _ => Error::Outage(message),
    })
}

/// Whether a 404 is for the collection, and not for an unknown field or a sort that does not apply.
/// Only the message tells: 0.24 says the first of these, and 29 the second.
fn names_a_missing_collection(message: &str) -> bool {
    let message = message.trim_end_matches('.').to_lowercase();
    matches!(message.as_str(), "not found" | "collection not found")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_collection_is_taken_for_one() {
        let error = |message| search_result(json!({"code": 404, "error": message}));
        for message in ["Not found.", "Not Found", "Collection not found"] {
            assert!(matches!(error(message), Err(Error::NotFound)), "{message}");
        }
        for message in [
            "sort_by vector_distance is only supported for vector queries, semantic search and \
             hybrid search.",
            "Only prefix matching with a wildcard is allowed.",
            "Could not find a filter field named `not found` in the schema.",
        ] {
            assert!(matches!(error(message), Err(Error::BadRequest(_))), "{message}");
        }
    }
}
