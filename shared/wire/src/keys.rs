//! API keys, their scopes, and the search tokens that they make.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::ids::{IndexId, KeyId};

/// What a key may do. `admin` includes the other scopes.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Scope {
    Admin,
    Ingest,
    Search,
}

impl Scope {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    pub fn is_granted_by(self, scopes: &[Self]) -> bool {
        scopes.contains(&Self::Admin) || scopes.contains(&self)
    }
}

/// A request to create an API key.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewKey {
    #[cfg_attr(feature = "openapi", schemars(length(min = 1, max = 200)))]
    pub name: String,
    #[cfg_attr(feature = "openapi", schemars(length(min = 1)))]
    pub scopes: Vec<Scope>,
    /// The slug or id of the one index that the key may use.
    pub index: Option<String>,
    #[cfg_attr(feature = "openapi", schemars(range(min = 1)))]
    pub rate_limit_per_minute: Option<i32>,
    /// The sites whose pages may use the key, such as `https://shop.example`. If unset, all may.
    pub allowed_origins: Option<Vec<String>>,
    pub expires_at: Option<DateTime<Utc>>,
    /// The fields that its searches can neither read nor name. Only for the scope `search` alone.
    #[serde(default, alias = "exclude_fields", skip_serializing_if = "Vec::is_empty")]
    pub hidden_fields: Vec<String>,
}

impl NewKey {
    pub fn new(name: impl Into<String>, scopes: &[Scope]) -> Self {
        Self { name: name.into(), scopes: scopes.to_vec(), ..Self::default() }
    }
}

/// An API key and its restrictions.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Key {
    pub id: KeyId,
    /// The secret itself. Only the answer that creates the key has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub name: String,
    #[serde(deserialize_with = "deserialize_known_scopes")]
    pub scopes: Vec<Scope>,
    pub index: Option<IndexId>,
    pub rate_limit_per_minute: Option<i32>,
    pub allowed_origins: Option<Vec<String>>,
    pub expires_at: Option<DateTime<Utc>>,
    #[serde(default)]
    pub hidden_fields: Vec<String>,
    pub created_at: DateTime<Utc>,
    /// When it, or a token that it made, was last used, to within a minute.
    #[serde(default)]
    pub last_used_at: Option<DateTime<Utc>>,
}

/// Reads an answer's scopes, leaving out those that only a newer server knows.
fn deserialize_known_scopes<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Scope>, D::Error> {
    let names = Vec::<String>::deserialize(source)?;
    Ok(names.iter().filter_map(|name| Scope::from_name(name)).collect())
}

/// A page of keys.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Keys {
    pub keys: Vec<Key>,
    pub next: Option<String>,
}

/// A request to create a search token.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct NewToken {
    /// The slug or id of the index that the token may search.
    pub index: String,
    /// The documents that it may see. It can be left out if the token hides fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter_by: Option<String>,
    /// The fields that its searches can neither read nor name, beside those that its key hides.
    #[serde(default, rename = "hiddenFields", alias = "exclude_fields")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden_fields: Vec<String>,
    /// How many seconds the token lasts: 3,600 unless given.
    #[serde(rename = "expiresIn")]
    pub expires_in: Option<u32>,
}

/// A short-lived search key, which sees only a part of one index.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Token {
    pub token: String,
    pub expires_at: DateTime<Utc>,
}
