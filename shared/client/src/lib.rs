//! A client for Penstock's HTTP API.
//!
//! Start with [`Client::new`]. Wherever a method takes an `index`, it is a slug or an index id.

mod client;
mod documents;
mod error;
mod failures;
mod indexes;
mod jobs;
mod keys;
mod pages;
mod request;
mod submission;
mod syncs;
mod upkeep;
mod writes;

pub use client::Client;
pub use documents::Lookup;
pub use error::{Error, Result};
pub use pages::Pages;
pub use penstock_domain::{
    code::{FailureCode, WriteError},
    embed::Embed,
    ids::{DocumentId, IndexId, JobId, KeyId, ReceiptId, SyncId},
    key::Scope,
    schema::{Field, FieldType, Kind},
    wire::{
        Connector, Counts, DocumentState, Failure, Findings, FullSync, Heartbeat, Index, Job, Key,
        LedgerEntry, Meter, NewKey, Problem, Progress, Receipt, Reindex, Results, Status, Token,
        Usage, WriteResult,
    },
};
pub use submission::{FailedWrite, Submission};
