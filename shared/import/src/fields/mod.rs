//! Decides an index's fields from a file: `profile` counts what each column holds, `inference`
//! chooses its type, and `mapping` converts records accordingly.

mod inference;
pub(crate) mod mapping;
pub(crate) mod profile;
mod scripts;
