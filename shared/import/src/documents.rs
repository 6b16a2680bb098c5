//! A checked file, as the documents to send.

use std::{mem, path::Path};

use anyhow::{Result, ensure};
use penstock_domain::schema::Schema;
use penstock_wire::{DocumentId, WriteError};
use serde::Serialize;

use crate::{
    fields::{
        mapping::{Mapping, write_document},
        profile::FileProfile,
    },
    ids::{
        combine::Combination,
        identify::{Identified, identify},
        records_by_id::{RecordsById, Step},
        repeats::{RepeatedIds, refuse_losses},
    },
    options::{DeclaredFields, Options, Repeats, WriteMode},
    read::{input::Progress, source::Source},
};

/// A file that has been read through once, and can give its documents any number of times.
pub struct Documents {
    pub record_count: u64,
    /// How many results `each` gives. It is less than `record_count` if records are combined.
    pub count: u64,
    pub repeated_ids: RepeatedIds,
    pub mode: WriteMode,
    pub(crate) source: Source,
    pub(crate) mapping: Mapping,
    /// The sorted records and how to combine them, if those that share an id become one document.
    combined: Option<(RecordsById, Repeats)>,
}

pub struct Document {
    pub id: DocumentId,
    /// The line on which its first record starts.
    pub line: u64,
    pub json: String,
}

/// A record that could not become a document, or whose document was refused.
#[derive(Debug, Serialize)]
pub struct FailedRecord {
    pub line: u64,
    pub id: Option<DocumentId>,
    pub errors: Vec<WriteError>,
}

impl Documents {
    /// Reads a whole file, or standard input for `-`, and infers the fields that are not declared.
    /// It fails if the file cannot be read, or could be read in more than one way.
    pub fn read(
        path: &Path,
        options: &Options,
        declared: &DeclaredFields,
        on_progress: impl Fn(Progress) + Send + 'static,
    ) -> Result<Self> {
        let mut source = Source::open(path, options, declared.schema.fields())?;
        source.input.on_progress = Some(Box::new(on_progress));
        let profile = FileProfile::of(&source)?;
        let (mut combined, mut varying) = (None, None);
        match options.repeats {
            Some(Repeats::Group) => {
                let records = RecordsById::sort(&source)?;
                varying = Some(records.varying_columns(&source)?);
                combined = Some((records, Repeats::Group));
            }
            _ if profile.repeated.count == 0 => {}
            None => refuse_losses(&RecordsById::sort(&source)?, &source, options.mode)?,
            // Sent in order, each whole document replaces the one before.
            Some(Repeats::Last) if options.mode == WriteMode::Upsert => {}
            Some(repeats) => combined = Some((RecordsById::sort(&source)?, repeats)),
        }
        source.input.on_progress = None;
        Ok(Self {
            mapping: Mapping::new(&source, &profile, declared, varying.as_ref(), options)?,
            record_count: profile.records,
            count: profile.records - combined.as_ref().map_or(0, |_| profile.repeated.count),
            repeated_ids: profile.repeated,
            mode: options.mode,
            source,
            combined,
        })
    }

    /// The declared fields, followed by the inferred ones.
    pub fn schema(&self) -> &Schema {
        &self.mapping.schema
    }

    /// Remarks for the user on each choice that was made in reading the file.
    pub fn notes(&self) -> &[String] {
        &self.mapping.notes
    }

    /// Visits each document, in the order of the file, or of the ids if records are combined.
    pub fn each(
        &self,
        mut visit: impl FnMut(Result<Document, FailedRecord>) -> Result<()>,
    ) -> Result<()> {
        let Self { source, mapping, .. } = self;
        let mut seen = 0;
        let mut visit = |document| {
            seen += 1;
            visit(document)
        };
        let unusable = |line, error| Err(FailedRecord { line, id: None, errors: vec![error] });
        let converted = |line, id, json: Result<String, WriteError>| match json {
            Ok(json) => Ok(Document { id, line, json }),
            Err(error) => Err(FailedRecord { line, id: Some(id), errors: vec![error] }),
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
                    visit(converted(line, id, json))
                }
            })?;
        } else {
            source.read(&mut |line, record| match identify(source, record) {
                Ok(Identified { id, entries }) => {
                    let json = mapping.convert(&entries).map(|values| write_document(&id, &values));
                    visit(converted(line, id, json))
                }
                Err(error) => visit(unusable(line, error)),
            })?;
        }
        ensure!(seen == self.count, "the file changed while it was being imported");
        Ok(())
    }
}
