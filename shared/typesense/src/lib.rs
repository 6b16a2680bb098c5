//! Everything that Penstock knows about Typesense's HTTP API.

mod answer;
mod collections;
mod error;
mod filter;
mod http;
mod import;
mod inventory;
mod listing;
mod names;
mod parameters;
mod record;
mod search;
mod semantic;

pub use error::{Error, Result};
pub use http::Typesense;
pub use import::Line;
pub use inventory::{Census, SLOTS};
pub use parameters::search_parameters;
pub use search::{InvalidSearch, Search};
pub use semantic::QueryText;

use penstock_domain::{
    ids::{CollectionId, OrganizationId},
    schema::Schema,
};

/// A collection, always by its own name. Typesense can lose what is written through an alias.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub collection: CollectionId,
    pub tenant: OrganizationId,
    pub schema: &'a Schema,
}
