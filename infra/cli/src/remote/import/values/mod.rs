//! Single values: which type those of a column suggest, and how each becomes JSON of that type.

pub(super) mod cells;
pub(super) mod conversion;
pub(super) mod lists;
pub(super) mod markers;
pub(super) mod names;
pub(super) mod numbers;
mod points;
pub(super) mod shapes;
pub(super) mod sighting;
