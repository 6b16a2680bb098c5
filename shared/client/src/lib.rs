//! A client for Penstock's HTTP API.
//!
//! Start with [`Client::new`]. Wherever a method takes an `index`, it is a slug or an index id.

mod by_filter;
mod client;
mod documents;
mod error;
mod failures;
mod history;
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
mod webhooks;
mod writes;

pub use client::Client;
pub use documents::Lookup;
pub use error::{Error, Result};
pub use pages::Pages;
pub use penstock_wire::{
    ChangeAction, Connector, Counts, Curation, CurationRule, DeleteByFilter, Delivery, DeliveryId,
    DocumentChange, DocumentId, DocumentState, Embed, Erased, Event, EventType, Exclusion, Failure,
    FailureCode, Field, FieldChange, FieldType, Findings, FullSync, Heartbeat, HnswParams,
    ImportId, Index, IndexId, IndexOptions, Job, JobId, Key, KeyId, Kind, LedgerEntry, Matching,
    Meter, NewKey, NewToken, Pin, Preset, Problem, Progress, Receipt, ReceiptId, Reindex, Restore,
    Results, Sample, SampleAction, Scope, Status, StopWords, SyncId, Synonym, Token, Undo,
    UpdateByFilter, Usage, VectorDistance, Webhook, WebhookId, WriteError, WriteResult,
};
pub use submission::{FailedWrite, Submission};
pub use typesense::{ImportedLine, TypesenseRoutes};
