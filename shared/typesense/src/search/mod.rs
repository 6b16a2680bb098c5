//! Searches. `request` checks and translates one, `send` runs it, and `response` translates back.

mod filter;
pub(crate) mod highlight;
pub(crate) mod parameters;
pub(crate) mod request;
mod response;
mod semantic;
mod send;
mod sort;
mod translator;
mod vector;

use serde_json::{Map, Value};

use self::highlight::Tags;
use crate::release::Requirement;

/// A search that has been checked and translated, with what it takes to translate its response.
#[derive(Debug)]
pub struct Search {
    /// Each value is text.
    parameters: Map<String, Value>,
    /// The caller's name for the index.
    name: String,
    /// The tag that each hit must have.
    tenant: String,
    /// Whether a token's filter hides part of the index.
    restricted: bool,
    /// The declared object fields, by their names in Typesense.
    objects: Vec<String>,
    query_text: Option<QueryText>,
    /// The caller's `q`, if Typesense is sent only its vector.
    original_q: Option<Value>,
    /// The highlight tags, if highlights are to be escaped.
    tags: Option<Tags>,
    requirements: Vec<Requirement>,
}

/// The text that has to be embedded for a semantic search.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueryText {
    pub model: String,
    pub dimensions: usize,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{parameter}: {reason}")]
pub struct InvalidSearch {
    parameter: String,
    reason: String,
}

impl InvalidSearch {
    fn new(parameter: &str, reason: impl Into<String>) -> Self {
        Self { parameter: parameter.to_owned(), reason: reason.into() }
    }
}
