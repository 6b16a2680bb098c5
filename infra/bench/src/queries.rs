//! The benchmark's searches, made of the words and values in its documents.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::catalogue::{Catalogue, texts};

/// The parameters of one search.
pub type Query = Vec<(&'static str, String)>;

/// How many different searches there are of each kind.
const QUERIES: usize = 100;

#[derive(Clone, Copy)]
pub enum QueryKind {
    Everything,
    TwoWords,
    /// A word, `:=` on a facet's value, and the counts of another facet.
    Faceted,
}

impl QueryKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Everything => "q=*",
            Self::TwoWords => "two words",
            Self::Faceted => "a word, a filter and a facet",
        }
    }

    /// Searches of this kind, each of which finds at least the document that it is made from.
    pub fn queries(self, catalogue: &Catalogue) -> Result<Vec<Query>> {
        let text_fields = |facet: bool| {
            let fields = catalogue.fields.as_array().into_iter().flatten();
            let is_text = |field: &&Value| field["type"] == "string" || field["type"] == "string[]";
            let fields = fields.filter(is_text).filter(|field| field["facet"] == facet);
            fields.filter_map(|field| field["name"].as_str()).take(2).collect::<Vec<_>>()
        };
        let (searched, facets) = (text_fields(false), text_fields(true));
        let query = |number: usize| {
            let document = catalogue.document(31 * number);
            let words = texts(&document[*searched.first()?]).flat_map(str::split_whitespace);
            let mut words = words.filter(|word| word.chars().all(char::is_alphanumeric));
            let mut query = vec![("query_by", searched.join(","))];
            match self {
                Self::Everything => query.push(("q", "*".to_owned())),
                Self::TwoWords => query.push(("q", [words.next()?, words.next()?].join(" "))),
                Self::Faceted => {
                    let (counted, filtered) = (*facets.first()?, *facets.last()?);
                    let value = texts(&document[filtered]).next()?;
                    query.push(("q", words.next()?.to_owned()));
                    query.push(("filter_by", format!("{filtered}:=[`{value}`]")));
                    query.push(("facet_by", counted.to_owned()));
                }
            }
            Some(query)
        };
        let queries: Vec<_> = (0..QUERIES).filter_map(query).collect();
        (!queries.is_empty()).then_some(queries).context("the documents lack text or a facet")
    }
}
