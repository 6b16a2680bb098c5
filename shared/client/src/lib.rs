//! A client for Penstock's HTTP API.
//!
//! Start with [`Client::new`]. Wherever a method takes an `index`, it is a slug or an index id.

mod by_filter;
mod client;
mod documents;
mod error;
mod failures;
mod indexes;
mod jobs;
mod keys;
mod pages;
mod relevance;
mod request;
mod submission;
mod syncs;
mod typesense;
mod upkeep;
mod writes;

pub use client::Client;
pub use documents::Lookup;
pub use error::{Error, Result};
pub use pages::Pages;
pub use penstock_wire::{
    Connector, Counts, Curation, CurationRule, DeleteByFilter, DocumentId, DocumentState, Embed,
    Exclusion, Failure, FailureCode, Field, FieldType, Findings, FullSync, Heartbeat, HnswParams,
    Index, IndexId, IndexOptions, Job, JobId, Key, KeyId, Kind, LedgerEntry, Matching, Meter,
    NewKey, NewToken, Pin, Preset, Problem, Progress, Receipt, ReceiptId, Reindex, Results, Scope,
    Status, StopWords, SyncId, Synonym, Token, UpdateByFilter, Usage, VectorDistance, WriteError,
    WriteResult,
};
pub use submission::{FailedWrite, Submission};
pub use typesense::{ImportedLine, TypesenseRoutes};
