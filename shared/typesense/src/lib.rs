//! Everything that Penstock knows about Typesense's HTTP API.

mod answer_limit;
mod cluster;
mod collections;
mod definition;
mod equality;
mod error;
mod http;
mod import;
mod inventory;
mod names;
mod record;
mod release;
mod rules;
mod search;

pub use answer_limit::AnswerLimit;
pub use cluster::{SelfReport, is_mark};
pub use collections::Creation;
pub use error::{Error, Result};
pub use http::Typesense;
pub use import::ImportResult;
pub use inventory::DocumentCounts;
pub use names::{SLOT_SPACING, SLOTS};
pub use record::ShortHash;
pub use rules::{RuleComparison, check_rule};
pub use search::{
    InvalidSearch, QueryText, Search, cutoff::Cutoff, highlight::Highlights,
    parameters::search_parameters, request::SearchRequest,
};

use penstock_domain::{layout::Layout, schema::Schema};
use penstock_wire::{CollectionId, OrganizationId};

/// The collection that a call is for. Never an alias, since Typesense can lose writes through one.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub collection: CollectionId,
    pub tenant: OrganizationId,
    pub schema: &'a Schema,
    pub layout: Layout,
}

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// Makes a property test run the same cases every time, and leave no file behind.
    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }
}
