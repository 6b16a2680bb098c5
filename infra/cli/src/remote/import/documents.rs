//! A surveyed file as the documents to send, one at a time or in batches.

use std::mem;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use penstock_client::{DocumentId, WriteError};
use penstock_wire::limits;
use serde_json::value::RawValue;

use super::{
    combine::Combination,
    ids,
    mapping::{Mapping, write_document},
    read::Source,
    repeats::{RecordsById, Repeats, Step},
    report::Failed,
};

/// Typesense gains little from more, and smaller batches keep the progress bar moving.
const BATCH_RECORDS: usize = 2_000;
/// One more document then still fits in the same request.
const BATCH_BYTES: usize = limits::REQUEST_BYTES / 2;
const CHANGED: &str = "the file changed while it was being imported";

pub(super) struct Documents {
    pub source: Source,
    pub mapping: Mapping,
    /// Present if the records that share an id become one document.
    pub combined: Option<(RecordsById, Repeats)>,
    /// How many there are, counting the records that cannot be made into one.
    pub count: u64,
}

pub(super) struct Document {
    pub id: DocumentId,
    /// The line of its first record.
    pub line: u64,
    pub json: String,
}

#[derive(Default)]
pub(super) struct Batch {
    pub documents: Vec<Box<RawValue>>,
    /// The line of each document.
    pub lines: Vec<u64>,
    /// The records among them that could not be made into documents.
    pub unusable: Vec<Failed>,
    bytes: usize,
}

impl Documents {
    /// In the order of the file, or of the ids if records are combined.
    pub(super) fn each(
        &self,
        mut visit: impl FnMut(Result<Document, Failed>) -> Result<()>,
    ) -> Result<()> {
        let Self { source, mapping, .. } = self;
        let mut seen = 0;
        let mut visit = |document| {
            seen += 1;
            visit(document)
        };
        let unusable = |line, error| Err(Failed { line, id: None, errors: vec![error] });
        let made = |line, id, json: Result<String, WriteError>| match json {
            Ok(json) => Ok(Document { id, line, json }),
            Err(error) => Err(Failed { line, id: Some(id), errors: vec![error] }),
        };
        if let Some((records, repeats)) = &self.combined {
            let mut combination = Combination::new(*repeats);
            records.walk(|step| match step {
                Step::Unusable { line, error } => visit(unusable(line, error)),
                Step::Record { entries, .. } => {
                    combination.add(mapping.convert(&entries));
                    Ok(())
                }
                Step::End { id, line } => {
                    let whole = mem::replace(&mut combination, Combination::new(*repeats));
                    let json = whole.finish(&id, mapping);
                    visit(made(line, id, json))
                }
            })?;
        } else {
            let hidden = ProgressBar::hidden();
            source.read(&hidden, &mut |line, record| match ids::identify(source, record) {
                Ok((id, entries)) => {
                    let json = mapping.convert(&entries).map(|values| write_document(&id, &values));
                    visit(made(line, id, json))
                }
                Err(error) => visit(unusable(line, error)),
            })?;
        }
        ensure!(seen == self.count, CHANGED);
        Ok(())
    }

    pub(super) fn each_batch(&self, mut deliver: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let mut batch = Batch::default();
        self.each(|document| {
            match document {
                Ok(Document { line, json, .. }) => {
                    batch.bytes += json.len();
                    batch.documents.push(RawValue::from_string(json).context(CHANGED)?);
                    batch.lines.push(line);
                }
                Err(failed) => batch.unusable.push(failed),
            }
            let records = batch.lines.len() + batch.unusable.len();
            if records == BATCH_RECORDS || batch.bytes >= BATCH_BYTES {
                deliver(mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        deliver(batch)
    }
}
