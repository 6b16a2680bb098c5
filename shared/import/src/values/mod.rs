//! Single values: which type those of a column suggest, and how each becomes JSON of that type.

pub(crate) mod cells;
pub(crate) mod conversion;
pub(crate) mod lists;
pub(crate) mod markers;
pub(crate) mod names;
pub(crate) mod numbers;
pub(crate) mod occurrences;
mod points;
pub(crate) mod shapes;
