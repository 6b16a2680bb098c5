//! The ingest service, through which every dialect changes indexes and documents.
//!
//! Each call commits to PostgreSQL and then wakes the worker. None calls Typesense.

pub(crate) mod accept;
mod ambiguous_id;
pub(crate) mod by_filter;
pub(crate) mod idempotency;
pub(crate) mod indexes;
pub(crate) mod request;
