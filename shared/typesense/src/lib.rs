//! Everything that Penstock knows about Typesense's HTTP API.

mod answer;
mod collections;
mod equality;
mod error;
mod filter;
mod highlight;
mod http;
mod import;
mod inventory;
mod listing;
mod names;
mod parameters;
mod record;
mod search;
mod semantic;
mod server;
mod sort;
mod translator;
mod vector;

pub use error::{Error, Result};
pub use highlight::Highlights;
pub use http::Typesense;
pub use import::ImportResult;
pub use inventory::{DocumentCounts, SLOTS};
pub use parameters::search_parameters;
pub use search::{InvalidSearch, Search, SearchRequest};
pub use semantic::QueryText;
pub use server::LeafTypes;

use penstock_domain::{layout::Layout, schema::Schema};
use penstock_wire::{CollectionId, OrganizationId};

/// A collection, always by its own name. Typesense can lose what is written through an alias.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub collection: CollectionId,
    pub tenant: OrganizationId,
    pub schema: &'a Schema,
    pub layout: Layout,
}
