//! What a schema has beside its fields.

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Map, Value};

/// The settings of a whole index, which stand beside its fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct IndexOptions {
    /// A required field whose highest values come first among equal matches. Empty for none.
    #[serde(alias = "default_sorting_field", skip_serializing_if = "Option::is_none")]
    pub default_sorting_field: Option<String>,
    /// The characters that split words, as a space does: `-` and `/` unless given.
    #[serde(alias = "token_separators", skip_serializing_if = "Option::is_none")]
    pub token_separators: Option<Vec<char>>,
    /// The symbols that count as letters, such as `+` and `#`. Any other is dropped.
    #[serde(alias = "symbols_to_index", skip_serializing_if = "Option::is_none")]
    pub symbols_to_index: Option<Vec<char>>,
    /// With `false`, a dotted name is only ever a flat key, and `auto` indexes no object.
    #[serde(alias = "enable_nested_fields", skip_serializing_if = "Option::is_none")]
    pub enable_nested_fields: Option<bool>,
    /// Anything that you want to keep with the schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
    /// A top-level key whose whole number orders a document's writes, as `_version` does. Empty for none.
    #[serde(alias = "version_field", skip_serializing_if = "Option::is_none")]
    pub version_field: Option<String>,
}

/// What Typesense shows for a collection apart from its fields and options. A request may have
/// these keys, so that a schema can be copied whole.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct CollectionSummary {
    pub name: Option<String>,
    pub created_at: IgnoredAny,
    pub num_documents: IgnoredAny,
    pub synonym_sets: Vec<String>,
    pub curation_sets: Vec<String>,
    pub voice_query_model: Option<IgnoredAny>,
}
