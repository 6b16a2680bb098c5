//! Synonyms, curations, stop words and presets. Their bodies are Typesense's, and so are their keys.
//!
//! Each has the `id` that its path gives it. A request may leave that out of its body.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Words that a search takes for one another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Synonym {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// If set, a search for this also finds the `synonyms`, and not the other way round.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub root: String,
    pub synonyms: Vec<String>,
    /// The language of the words, as two letters.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub locale: String,
    /// The symbols that count as letters in the words: the index's unless given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols_to_index: Vec<char>,
}

/// A change to the results of the searches that match a rule. Typesense 29 calls it an override.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Curation {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub rule: CurationRule,
    /// The documents to pin.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<Pin>,
    /// The documents to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excludes: Vec<Exclusion>,
    /// A filter to add. `{field}` in it stands for what the rule's `{field}` has matched.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub filter_by: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub sort_by: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub replace_query: String,
    /// Whether the words that the rule matched leave the query. If unset, they do with `filter_by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remove_matched_tokens: Option<bool>,
    /// Whether a pinned document has to pass the search's filter. It always has to pass a token's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter_curated_hits: Option<bool>,
    /// Whether curations with later ids are skipped once this one matches. They are unless `false`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_processing: Option<bool>,
    /// When it starts to apply, in Unix seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_from_ts: Option<i64>,
    /// When it stops applying, in Unix seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_to_ts: Option<i64>,
    /// Returned with the results of each search that it matches.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

/// Which searches a curation applies to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct CurationRule {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub query: String,
    /// How `query` is compared with a search's `q`.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matching: Option<Matching>,
    /// The whole `filter_by` that a search must have.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub filter_by: String,
    /// A search has to name one of these in `curation_tags`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Matching {
    Exact,
    Contains,
}

/// A document, by your own id, and its place among the hits, from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Pin {
    pub id: String,
    pub position: u32,
}

/// A document that a curation leaves out, by your own id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Exclusion {
    pub id: String,
}

/// Words that are taken out of the query of a search which names this set in `stopwords`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct StopWords {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub stopwords: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub locale: String,
}

/// Search parameters that a search can name in `preset`, in place of giving them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Preset {
    #[serde(default, alias = "name", skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The parameters of one search, or the body of a multi-search.
    pub value: Map<String, Value>,
}

/// A page of synonyms.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Synonyms {
    pub synonyms: Vec<Synonym>,
    pub next: Option<String>,
}

/// A page of curations.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Curations {
    pub curations: Vec<Curation>,
    pub next: Option<String>,
}

/// A page of sets of stop words.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct StopWordSets {
    pub stopwords: Vec<StopWords>,
    pub next: Option<String>,
}

/// A page of presets.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Presets {
    pub presets: Vec<Preset>,
    pub next: Option<String>,
}
