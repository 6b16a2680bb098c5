//! Searches. `request` checks and translates one, `send` runs it, and `response` translates back.

mod curations;
pub(crate) mod cutoff;
mod facet;
mod fields;
mod filter;
mod hidden;
pub(crate) mod highlight;
mod hits;
pub(crate) mod parameters;
mod query;
pub(crate) mod request;
mod response;
mod semantic;
mod send;
mod sort;
mod syntax;
pub(crate) mod translator;
mod union;
mod vector;

use penstock_domain::hidden::HiddenFields;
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
    /// The fields that are taken out of hits and highlights.
    omitted: HiddenFields,
    /// The declared objects, by their names in Typesense, where Typesense may add keys for them to a hit.
    objects: Vec<String>,
    /// The facets that no document has a value for yet, and that Typesense is not asked for.
    empty_facets: Vec<String>,
    /// The facets that a wildcard stands for. As in Typesense, those with no value are left out.
    wildcard_facets: Vec<String>,
    /// It has no field or no word left to look for, so Typesense need not be asked.
    finds_nothing: bool,
    query_text: Option<QueryText>,
    /// The caller's `q`, if Typesense is sent another.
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
