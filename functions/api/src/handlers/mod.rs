//! One module for each group of routes.

pub(crate) mod documents;
pub(crate) mod failures;
pub(crate) mod health;
pub(crate) mod indexes;
pub(crate) mod jobs;
pub(crate) mod keys;
pub(crate) mod search;
pub(crate) mod syncs;
pub(crate) mod upkeep;
pub(crate) mod usage;
pub(crate) mod writes;
