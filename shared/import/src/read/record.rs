//! A record: one row of a table or one JSON object, before its values are converted.

use anyhow::Result;
use penstock_domain::json::Entry;
use penstock_wire::{FailureCode, WriteError};

/// The key under which a record gives its source's version.
pub(crate) const VERSION_KEY: &str = "_version";

/// A record's keys and values, or why it is unusable. A value is a cell's text, or JSON text.
pub(crate) type Record<'a> = Result<Vec<Entry<'a>>, WriteError>;

/// A callback that takes the line on which a record starts, and the record.
pub(crate) type RecordVisitor<'v> = &'v mut dyn FnMut(u64, Record) -> Result<()>;

pub(crate) fn invalid_record(message: impl AsRef<str>) -> WriteError {
    WriteError::new(FailureCode::InvalidDocument, message)
}
