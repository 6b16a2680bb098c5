//! The second pass: records as batches of documents.

use std::mem;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use penstock_domain::limits;
use serde_json::value::RawValue;

use super::{ids, mapping::Mapping, read::Source, report::Failed};

/// Typesense gains little from more, and smaller batches keep the progress bar moving.
const BATCH_RECORDS: usize = 2_000;
/// One more document then still fits in the same request.
const BATCH_BYTES: usize = limits::REQUEST_BYTES / 2;
const CHANGED: &str = "the file changed while it was being imported";

#[derive(Default)]
pub(super) struct Batch {
    pub documents: Vec<Box<RawValue>>,
    /// The line of each document.
    pub lines: Vec<u64>,
    /// The records among them that could not be made into documents.
    pub unusable: Vec<Failed>,
    bytes: usize,
}

/// `records` is how many the first pass found.
pub(super) fn read(
    source: &Source,
    mapping: &Mapping,
    records: u64,
    mut deliver: impl FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let (mut batch, mut seen) = (Batch::default(), 0);
    source.read(&ProgressBar::hidden(), &mut |line, record| {
        seen += 1;
        match record.and_then(|mut entries| Ok((ids::take(source, &mut entries)?, entries))) {
            Ok((id, entries)) => {
                let document = mapping.document(&id, &entries);
                batch.bytes += document.len();
                batch.documents.push(RawValue::from_string(document).context(CHANGED)?);
                batch.lines.push(line);
            }
            Err(error) => batch.unusable.push(Failed { line, id: None, errors: vec![error] }),
        }
        if batch.lines.len() + batch.unusable.len() == BATCH_RECORDS || batch.bytes >= BATCH_BYTES {
            deliver(mem::take(&mut batch))?;
        }
        Ok(())
    })?;
    ensure!(seen == records, CHANGED);
    deliver(batch)
}
