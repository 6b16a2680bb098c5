//! The catalog: indexes, their schemas, rules, aliases and collections, and the engines that group them.

pub(crate) mod aliases;
pub(crate) mod alteration;
pub(crate) mod collections;
pub(crate) mod connectors;
pub(crate) mod deletion;
pub(crate) mod engines;
pub(crate) mod fields;
pub(crate) mod indexes;
pub(crate) mod rule_sets;
pub(crate) mod rules;
pub(crate) mod status;
pub(crate) mod summaries;
pub(crate) mod warnings;

pub use aliases::Alias;
pub use alteration::StoredFit;
pub use collections::RetiredCollection;
pub use engines::{DocumentType, Engine, EngineRef};
pub use indexes::IndexRecord;
pub use rule_sets::{RuleSet, SetChange};
pub use rules::{AppliedRule, RuleRecord};
pub use summaries::IndexSummary;

/// The store's operations on the catalog.
#[derive(Clone)]
pub struct Catalog {
    pub(crate) db: crate::db::Database,
}
