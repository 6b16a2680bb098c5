//! Sends searches to Typesense, and classifies its errors.

use std::time::Instant;

use penstock_domain::json::{self, Entries, Entry};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Search, syntax::text};
use crate::{
    Error, Result, Typesense,
    http::{Call, MAX_QUERY_BYTES},
    names,
    release::Release,
};

impl Typesense {
    /// Fits a search to the server's release, or returns `Error::BadRequest` if that is too old for it.
    pub async fn adapt(&self, search: &mut Search, deadline: Instant) -> Result<()> {
        if search.requirements.is_empty() && !search.parameters.contains_key("filter_curated_hits")
        {
            return Ok(());
        }
        let release = self.release(deadline).await?;
        // Before 27 this is a number, and a word is refused. From 27 a number would be read as false.
        if let Some(flag) =
            search.parameters.get_mut("filter_curated_hits").filter(|_| release < Release::V27)
        {
            *flag = u8::from(flag == "true").to_string().into();
        }
        release.check(&search.requirements).map_err(Error::BadRequest)
    }

    /// Runs searches and returns the JSON of each one's response.
    pub async fn search(
        &self,
        searches: &[&Search],
        deadline: Instant,
    ) -> Result<Vec<Result<String>>> {
        let parameters = Vec::from_iter(searches.iter().map(|search| &search.parameters));
        let translate =
            |place: usize, response: &[Entry]| searches[place].translate_response(response);
        let responses = match parameters[..] {
            [only] if fits_in_url(only) => vec![self.get_search(only, translate, deadline).await?],
            _ => self.multi_search(&parameters, translate, deadline).await?,
        };
        let mut results = Vec::new();
        for (search, response) in searches.iter().zip(responses) {
            results.push(match response.transpose() {
                Some(result) => result,
                None => self.search_with_tenant_filter(search, deadline).await,
            });
        }
        Ok(results)
    }

    /// Repeats a search that has found another tenant's document. Only a program that writes to
    /// Typesense behind Penstock's back can have put one there.
    async fn search_with_tenant_filter(
        &self,
        search: &Search,
        deadline: Instant,
    ) -> Result<String> {
        let collection = text(&search.parameters, "collection");
        tracing::warn!(collection, "a collection holds a document with another tenant's tag");
        let parameters = [search.parameters_with_tenant_filter()];
        let translate = |_, response: &[Entry]| search.translate_response(response);
        let response = self.multi_search(&parameters, translate, deadline).await?.swap_remove(0)?;
        response.ok_or(Error::Outage("it returned a document that is not this tenant's".to_owned()))
    }

    /// Like `multi_search`, for one short search. This route costs Typesense less.
    async fn get_search<T>(
        &self,
        parameters: &Map<String, Value>,
        read: impl Fn(usize, &[Entry]) -> serde_json::Result<T>,
        deadline: Instant,
    ) -> Result<Result<T>> {
        let path = ["collections", text(parameters, "collection"), "documents", "search"];
        let names = parameters.keys().filter(|name| *name != "collection");
        let query = Vec::from_iter(names.map(|name| (name.as_str(), text(parameters, name))));
        let call = Call::new(Method::GET, &path).query(&query).read_error(whole_search_error);
        match self.send(call, deadline).await {
            Ok(answer) => Ok(Ok(read(0, &serde_json::from_slice::<Entries>(&answer)?.0)?)),
            Err(error @ (Error::NotFound | Error::BadRequest(_) | Error::SearchFailed(_))) => {
                Ok(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Sends searches as they are, and gives each response that is no error to `read`, with its place.
    pub(crate) async fn multi_search<T>(
        &self,
        searches: &[impl Serialize],
        read: impl Fn(usize, &[Entry]) -> serde_json::Result<T>,
        deadline: Instant,
    ) -> Result<Vec<Result<T>>> {
        #[derive(Deserialize)]
        struct Responses<'a> {
            #[serde(borrow, default)]
            results: Vec<Entries<'a>>,
        }
        let body = format!(r#"{{"searches":{}}}"#, serde_json::to_string(searches)?);
        let answer = self.send(multi_search_call(body), deadline).await?;
        let Responses { results } = serde_json::from_slice(&answer)?;
        if results.len() != searches.len() {
            return Err(Error::Unanswered("a search returned no result".to_owned()));
        }
        let result = |(place, Entries(response)): (usize, Entries)| match search_error(&response) {
            Some(error) => Err(error),
            None => Ok(read(place, &response)?),
        };
        Ok(results.into_iter().enumerate().map(result).collect())
    }
}

pub(super) fn multi_search_call<'a>(body: String) -> Call<'a> {
    let read_error = |status, body: &[u8]| match whole_search_error(status, body) {
        Error::CutOff => Error::CutOff,
        _ => Error::from_response(status, body),
    };
    Call::new(Method::POST, &["multi_search"]).body(body).read_error(read_error)
}

fn fits_in_url(parameters: &Map<String, Value>) -> bool {
    // Escaping can turn a byte into three.
    let size = |name: &String| name.len() + 2 + 3 * text(parameters, name).len();
    parameters.keys().map(size).sum::<usize>() <= MAX_QUERY_BYTES
}

/// The error for an answer that is no success. Only Typesense's own has a `message`.
fn whole_search_error(status: StatusCode, body: &[u8]) -> Error {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let error = answer["message"].as_str().and_then(|message| match status.as_str() {
        "500" => Some(Error::SearchFailed(names::callers_message(message))),
        status => refusal(status, message),
    });
    error.unwrap_or_else(|| Error::from_response(status, body))
}

/// Finds the error, if any, in one result of a `multi_search`, whose own status is 200 regardless.
pub(super) fn search_error(result: &[Entry]) -> Option<Error> {
    let code = json::value_of(result, "code")?;
    let message = json::parse_value::<String>(result, "error").unwrap_or_default();
    refusal(code, &message).or(Some(Error::Outage(names::callers_message(&message))))
}

/// The error for a status by which Typesense refuses a search. `None` for any other status.
fn refusal(status: &str, message: &str) -> Option<Error> {
    match status {
        "404" if names_a_missing_collection(message) => Some(Error::NotFound),
        "400" if message.contains("has too many operations") => Some(Error::BadRequest(
            "filter_by: as Penstock writes it, with a token's filter, it has more operations than \
                 this Typesense allows; use fewer clauses, above all with != on text"
                .to_owned(),
        )),
        "408" => Some(Error::CutOff),
        "400" | "404" | "422" => Some(Error::BadRequest(names::callers_message(message))),
        _ => None,
    }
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
    fn a_search_that_a_node_gives_up_on_is_no_failure_of_the_node() {
        let answer = br#"{"message": "Request Timeout"}"#;
        assert!(matches!(whole_search_error(StatusCode::REQUEST_TIMEOUT, answer), Error::CutOff));
        assert!(matches!(
            whole_search_error(StatusCode::INTERNAL_SERVER_ERROR, answer),
            Error::SearchFailed(_)
        ));
        assert!(matches!(
            whole_search_error(StatusCode::SERVICE_UNAVAILABLE, answer),
            Error::Outage(_)
        ));
        // With no message, the answer is a proxy's.
        assert!(matches!(whole_search_error(StatusCode::REQUEST_TIMEOUT, b""), Error::TimedOut(_)));
    }

    #[test]
    fn only_a_missing_collection_is_taken_for_one() {
        let error = |message: &str| {
            let result = serde_json::json!({"code": 404, "error": message}).to_string();
            search_error(&json::entries(&result).expect("an object"))
        };
        for message in ["Not found.", "Not Found", "Collection not found"] {
            assert!(matches!(error(message), Some(Error::NotFound)), "{message}");
        }
        for message in [
            "sort_by vector_distance is only supported for vector queries, semantic search and \
             hybrid search.",
            "Only prefix matching with a wildcard is allowed.",
            "Could not find a filter field named `not found` in the schema.",
        ] {
            assert!(matches!(error(message), Some(Error::BadRequest(_))), "{message}");
        }
    }
}
