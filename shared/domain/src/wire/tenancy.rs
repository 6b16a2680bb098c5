//! Keys, tokens, plans and usage.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    ids::{IndexId, JobId, KeyId},
    key::Scope,
};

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
    /// The sites whose pages may use the key, such as `https://shop.example`. Unset allows all.
    pub allowed_origins: Option<Vec<String>>,
    pub expires_at: Option<DateTime<Utc>>,
}

impl NewKey {
    pub fn new(name: impl Into<String>, scopes: &[Scope]) -> Self {
        Self { name: name.into(), scopes: scopes.to_vec(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Key {
    pub id: KeyId,
    /// Only in the answer that creates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub name: String,
    #[serde(deserialize_with = "super::newer::scopes")]
    pub scopes: Vec<Scope>,
    pub index: Option<IndexId>,
    pub rate_limit_per_minute: Option<i32>,
    pub allowed_origins: Option<Vec<String>>,
    pub expires_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Keys {
    pub keys: Vec<Key>,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// A slug or an id.
    pub index: String,
    pub filter_by: String,
    /// Seconds. An hour unless set.
    #[serde(rename = "expiresIn")]
    pub expires_in: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Token {
    pub token: String,
    pub expires_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Usage {
    pub plan: Option<String>,
    /// The first day of this month in UTC, from which `writes`, `embeddings` and `overage` count.
    pub month: NaiveDate,
    pub writes: Meter,
    /// Texts that the provider has embedded, for documents and for searches.
    #[serde(default)]
    pub embeddings: Meter,
    pub documents: Meter,
    pub indexes: Meter,
    pub backlog: Meter,
    /// Those of `writes.used` that the wallet paid for.
    pub overage: i64,
    /// Writes that may still be made past the plan's.
    pub wallet: i64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Meter {
    pub used: i64,
    pub limit: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Throughput {
    /// The length of each point's period.
    pub step_seconds: i32,
    /// Oldest first, with no gaps. The last period is still under way.
    pub points: Vec<ThroughputPoint>,
}

/// What the worker decided in one period. Writes that needed no worker are not counted.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct ThroughputPoint {
    /// The start of the period.
    pub at: DateTime<Utc>,
    /// Writes that became searchable.
    pub complete: i64,
    /// Stored writes that could not be indexed.
    pub failed: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct LedgerEntry {
    pub number: i64,
    pub created_at: DateTime<Utc>,
    /// Writes added to the wallet or, if negative, taken from it.
    pub amount: i64,
    pub balance: i64,
    pub job_id: Option<JobId>,
    pub note: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Ledger {
    pub entries: Vec<LedgerEntry>,
    pub next: Option<String>,
}
