//! Compares a file's documents with those that an index holds, before anything is written.

pub(crate) mod losses;
pub(crate) mod preview;
pub(crate) mod widen;
