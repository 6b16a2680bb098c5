//! The ids of records, and what becomes of records that share one.

pub(crate) mod combine;
pub(crate) mod identify;
pub(crate) mod records_by_id;
pub(crate) mod repeats;
pub(crate) mod sorter;
