//! The catalog: indexes, their schemas, rules and collections, and the engines that group them.

pub(crate) mod collections;
pub(crate) mod connectors;
pub(crate) mod deletion;
pub(crate) mod engines;
pub(crate) mod fields;
pub(crate) mod indexes;
pub(crate) mod rules;
pub(crate) mod status;
pub(crate) mod warnings;

pub use collections::RetiredCollection;
pub use engines::{DocumentType, Engine, EngineRef};
pub use indexes::IndexRecord;
pub use rules::{AppliedRule, RuleRecord};

/// The store's operations on the catalog.
#[derive(Clone)]
pub struct Catalog {
    pub(crate) db: crate::db::Database,
}
