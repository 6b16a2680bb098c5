//! The search service, through which every dialect searches.
//!
//! It takes Typesense's parameters and gives Typesense's answers. In between it applies presets
//! and a token's filter, embeds queries, wakes indexes, and notices when Typesense has lost a collection.

mod asleep;
mod dispatch;
mod embeddings;
mod lost;
pub(crate) mod multi;
pub(crate) mod parameters;
pub(crate) mod searcher;
mod settings;
pub(crate) mod target;
