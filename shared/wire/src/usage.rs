//! What an organization has used of its plan, and how fast its writes become searchable.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use crate::ids::JobId;

/// What an organization has used, beside its plan's limits.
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
    /// The size of documents' earlier states. Past the limit, the oldest go early.
    #[serde(default)]
    pub history_bytes: Meter,
    /// How many of `writes.used` the wallet paid for.
    pub overage: i64,
    /// How many writes may still be made once the plan's are used up.
    pub wallet: i64,
}

/// The use of one thing that a plan limits. A null limit means that there is none.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Meter {
    pub used: i64,
    pub limit: Option<i64>,
}

/// How many writes the worker finished, over time.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Throughput {
    /// The length of each point's period.
    pub step_seconds: i32,
    /// One point for each period, oldest first. The last period is still under way.
    pub points: Vec<ThroughputPoint>,
}

/// The writes that the worker finished in one period. Those that needed no worker are not counted.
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

/// One change to an organization's wallet of writes.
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

/// A page of the wallet's changes, newest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
pub struct Ledger {
    pub entries: Vec<LedgerEntry>,
    pub next: Option<String>,
}
