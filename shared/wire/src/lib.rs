//! The ids, bodies, error codes and limits of the HTTP API, shared by the server and the client.
//!
//! docs/client.md promises that bodies can grow. So a type that the client exports is
//! `non_exhaustive`, a new field of an answer has a default, and a new field of a request is left
//! out while it is unset. Doc comments here are also the descriptions in docs/openapi.json.

mod documents;
mod errors;
mod fields;
mod history;
mod ids;
mod indexes;
mod jobs;
mod keys;
pub mod limits;
#[cfg(feature = "openapi")]
pub mod openapi;
mod options;
mod relevance;
mod upkeep;
mod usage;
mod webhooks;

pub use self::{
    documents::*, errors::*, fields::*, history::*, ids::*, indexes::*, jobs::*, keys::*,
    options::*, relevance::*, upkeep::*, usage::*, webhooks::*,
};
